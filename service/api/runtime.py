"""What a serving process holds, and how it starts and stops."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, Request

from service.api.metrics import Metrics
from service.jobs.queue import JobQueue
from service.jobs.worker import Worker
from service.periodic import Periodic
from service.processes import ChildPool
from service.store.cache import ModelCache

_HELPERS, _WARM_HELPERS = 8, 2
_CACHE_REFRESH_SECONDS = 0.4


class Runtime:
    def __init__(self, queue: JobQueue) -> None:
        self.queue, self.store, self.settings = queue, queue.store, queue.store.settings
        self.cache = ModelCache(self.store)
        self.metrics = Metrics(self.store)
        # Large tables, reports and exports would hold this process's GIL, and so stall predictions.
        self.helpers = ChildPool(self.store.scratch.path, _HELPERS, _WARM_HELPERS)
        self.worker = Worker(queue) if self.settings.workers else None
        self.is_closing = False
        self._waiting: dict[str, set[asyncio.Event]] = defaultdict(set)

    @property
    def is_warm(self) -> bool:
        return self.worker is None or self.worker.is_ready

    def start(self) -> None:
        """Call on the event loop. Returns at once."""
        loop = asyncio.get_running_loop()
        self.queue.signals.listeners.append(
            lambda job_id: loop.is_closed() or loop.call_soon_threadsafe(self._wake, job_id)
        )
        Periodic(self.cache.refresh, _CACHE_REFRESH_SECONDS)
        Periodic(self.store.reap, 60)
        threading.Thread(target=self._warm_up, daemon=True).start()

    def _warm_up(self) -> None:
        if self.worker:
            self.worker.start()
        self.helpers.warm_up(_WARM_HELPERS, "service.api.helper_tasks:warm_up")

    def _wake(self, job_id: str) -> None:
        for event in self._waiting.get(job_id, ()):
            event.set()

    @contextmanager
    def end_of(self, job_id: str) -> Iterator[asyncio.Event]:
        """An event that is set when word comes that the job has ended."""
        event = asyncio.Event()
        self._waiting[job_id].add(event)
        try:
            yield event
        finally:
            self._waiting[job_id].discard(event)
            if not self._waiting[job_id]:
                del self._waiting[job_id]


async def _runtime(request: Request) -> Runtime:
    return request.app.state.runtime


Service = Annotated[Runtime, Depends(_runtime)]
