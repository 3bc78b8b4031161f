"""Queues that keep one kind of work from waiting behind another.

Only computing goes here. A wait for the database or the storage gets a thread of the framework's pool to itself.
"""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from service.errors import QueueFull, TooLarge
from service.processes import ChildDied, ChildPool
from service.settings import Settings

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_WARM_HELPERS = 2
_SHORT_WORK_WAITING = 1_000


class Lane:
    """Runs `width` functions at once, each in a thread, and lets `max_waiting` more wait in order."""

    def __init__(self, name: str, width: int, max_waiting: int) -> None:
        self.name = name
        self.requests = 0  # Running or waiting.
        self._capacity = width + max_waiting
        self._threads = ThreadPoolExecutor(width, name)

    def check_room(self) -> None:
        if self.requests >= self._capacity:
            raise QueueFull(f"The server is busy with {self.requests:,} {self.name} requests. Try again shortly.")

    async def run(
        self,
        receive: Receive,
        function: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Call once the request's body has been read. The work is given up if its client leaves."""
        self.check_room()
        abandoned = threading.Event()
        work = self._threads.submit(
            contextvars.copy_context().run, self._perform, partial(function, *arguments, **keywords), abandoned
        )
        ended, departed = asyncio.wrap_future(work), asyncio.create_task(_departure(receive))
        self.requests += 1
        try:
            either: list[asyncio.Future[Any]] = [ended, departed]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if ended.done():
                return ended.result()
            raise ClientDisconnect
        finally:
            self.requests -= 1
            departed.cancel()
            abandoned.set()
            if not ended.done() and not work.cancel():
                await asyncio.gather(ended, return_exceptions=True)  # Until it stops, it may write to its folder.

    def _perform(self, work: Callable[[], Result], abandoned: threading.Event) -> Result:
        return work()


class HelperLane(Lane):
    """Its work runs in helper processes, which cannot hold the server's GIL, and can be killed."""

    def __init__(self, name: str, width: int, max_waiting: int, scratch: Path, memory_limit: int) -> None:
        super().__init__(name, width, max_waiting)
        self._kept, self._memory_limit = min(width, _WARM_HELPERS), memory_limit
        self._helpers = ChildPool(scratch, width, self._kept)

    def warm_up(self, task: Callable[[], None]) -> None:
        self._helpers.warm_up(self._kept, task)

    def _perform(self, work: Callable[[], Result], abandoned: threading.Event) -> Result:
        with self._helpers.borrow() as helper:

            def watch() -> None:
                if abandoned.is_set():
                    raise ClientDisconnect
                if helper.memory_bytes > self._memory_limit:
                    raise TooLarge(
                        f"The request needs over {self._memory_limit:,} bytes of memory "
                        "(SHRINKAGE_MAX_REQUEST_MEMORY_BYTES). Send a large table as CSV or Parquet."
                    )

            try:
                return helper.call(work, watch=watch)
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


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
