"""What a serving process holds, and how it starts and stops."""

import asyncio
import shutil
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated
from weakref import WeakValueDictionary

import anyio.to_thread
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from service.api.monitoring import Monitoring
from service.api.tasks import describing
from service.api.tasks.lanes import Lanes
from service.jobs.queue import JobQueue
from service.jobs.worker import Worker
from service.periodic import Periodic
from service.store.cache import ModelCache

# Enough that requests stuck on a frozen database or storage never keep another from a thread.
_WAITING_THREADS = 1_000
_CACHE_REFRESH_SECONDS = 0.4


class Runtime:
    def __init__(self, queue: JobQueue) -> None:
        self.queue, self.store, self.settings = queue, queue.store, queue.store.settings
        self.cache = ModelCache(self.store)
        self.lanes = Lanes(self.settings, self.store.scratch.path)
        self.monitoring = Monitoring(self.store, self.lanes)
        self.worker = Worker(queue) if self.settings.workers else None
        self.is_closing = False
        self._job_ends: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    def start(self) -> None:
        """Call on the event loop. Returns at once."""
        loop = asyncio.get_running_loop()
        anyio.to_thread.current_default_thread_limiter().total_tokens = _WAITING_THREADS
        self.queue.signals.listeners.append(
            lambda job_id: loop.is_closed() or loop.call_soon_threadsafe(self._wake, job_id)
        )
        Periodic(self.cache.refresh, _CACHE_REFRESH_SECONDS)
        Periodic(self.store.reap, 60)
        threading.Thread(target=self._warm_up, daemon=True).start()

    def _warm_up(self) -> None:
        if self.worker:
            self.worker.start()
        self.lanes.heavy.helpers.warm_up(describing.warm_up)

    @asynccontextmanager
    async def scratch_folder(self) -> AsyncIterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self.store.scratch.path))
        try:
            yield folder
        finally:
            if _holds_little(folder):  # On a busy machine, waking a thread takes longer.
                shutil.rmtree(folder, ignore_errors=True)
            else:
                await run_in_threadpool(shutil.rmtree, folder, ignore_errors=True)

    def _wake(self, job_id: str) -> None:
        if event := self._job_ends.pop(job_id, None):
            event.set()

    def end_of(self, job_id: str) -> asyncio.Event:
        """An event that is set when word next comes that the job has ended."""
        return self._job_ends.setdefault(job_id, asyncio.Event())


def _holds_little(folder: Path) -> bool:
    with suppress(OSError):
        return sum(path.stat().st_size for path in folder.iterdir()) <= 2**20
    return False


async def _runtime(request: Request) -> Runtime:
    return request.app.state.runtime


Service = Annotated[Runtime, Depends(_runtime)]
