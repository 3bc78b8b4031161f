"""Queues that keep one kind of work from waiting behind another.

Only computing goes here. A wait for the database or the storage gets a thread of the framework's pool to itself.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar, TypeVarTuple

import anyio
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from service.errors import QueueFull, TooLarge
from service.processes import HELPER_NICENESS, ChildDied, ChildPool
from service.settings import Settings

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_WARM_HELPERS = 2
_SHORT_WORK_WAITING = 1_000


class Lane:
    """Runs `width` functions at once, each in a thread, and lets `max_waiting` more wait in order."""

    def __init__(self, name: str, width: int, max_waiting: int) -> None:
        self.name = name
        self.requests = 0  # Running or waiting.
        self._capacity = width + max_waiting
        self._threads = anyio.CapacityLimiter(width)

    def check_room(self) -> None:
        if self.requests >= self._capacity:
            raise QueueFull(f"The server is busy with {self.requests:,} {self.name} requests. Try again shortly.")

    async def run(self, receive: Receive, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Call once the request's body has been read. The work is given up if its client leaves."""
        self.check_room()
        work = partial(function, *arguments)
        with anyio.CancelScope() as scope:
            watcher = asyncio.create_task(_cancel_on_departure(receive, scope))
            self.requests += 1
            try:  # Work that has begun is awaited even if cancelled: until it stops, it may write to its folder.
                return await anyio.to_thread.run_sync(self._perform, work, limiter=self._threads)
            finally:
                self.requests -= 1
                watcher.cancel()
        raise ClientDisconnect

    def _perform(self, work: Callable[[], Result]) -> Result:
        return work()


class HelperLane(Lane):
    """Its work runs in helper processes, which cannot hold the server's GIL, and can be killed."""

    def __init__(self, name: str, width: int, max_waiting: int, scratch: Path, memory_limit: int) -> None:
        super().__init__(name, width, max_waiting)
        self.helpers = ChildPool(scratch, width, min(width, _WARM_HELPERS), HELPER_NICENESS)
        self._memory_limit = memory_limit

    def _perform(self, work: Callable[[], Result]) -> Result:
        with self.helpers.borrow() as helper:

            def watch() -> None:
                anyio.from_thread.check_cancelled()
                if helper.memory_bytes > self._memory_limit:
                    raise TooLarge(
                        f"The request needs over {self._memory_limit:,} bytes of memory "
                        "(SHRINKAGE_MAX_REQUEST_MEMORY_BYTES). Send a large table as CSV or Parquet."
                    )

            try:
                return helper.call(work, watch)
            except ChildDied as death:
                raise ChildDied(f"{death} Try again, or send a large table as CSV or Parquet.") from None


class Lanes:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        memory = settings.max_request_memory_bytes
        # Milliseconds of work on a cached model. More threads would only take the GIL from the event loop.
        self.light = Lane("light", 2, _SHORT_WORK_WAITING)
        # Small uploads and configs, which nearly always take milliseconds too, but can be made to take seconds.
        self.medium = HelperLane("medium", _WARM_HELPERS, _SHORT_WORK_WAITING, scratch, memory)
        self.heavy = HelperLane("heavy", settings.heavy_requests, settings.max_queued_requests, scratch, memory)
        self.all = (self.light, self.medium, self.heavy)


async def _cancel_on_departure(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
