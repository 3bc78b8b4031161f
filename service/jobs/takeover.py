"""Notice workers that have died or frozen, and put their jobs back in the queue."""

import time
from contextlib import suppress

from service.errors import Unavailable
from service.jobs.queue import JobQueue
from service.logs import log
from service.store.database import upsert
from service.store.sql import workers


class Takeover:
    """Each worker counts up in its own row. Watching counts, not clocks, is safe from clock skew."""

    def __init__(self, queue: JobQueue) -> None:
        self._queue, self._store = queue, queue.store
        self._id = self._store.scratch.id
        self._seen: dict[str, tuple[int, float]] = {}  # Each worker's count, and since when.
        self._last_look = 0.0

    def beat(self) -> None:
        with self._store.transaction() as connection:
            insert = upsert(connection, workers).values(id=self._id, beats=0)
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"beats": workers.c.beats + 1}))

    def leave(self) -> None:
        with suppress(Unavailable):
            self._store.reap([self._id])

    def watch(self) -> None:
        # In this order, since a worker has its row before it takes any work.
        busy = self._queue.engine.busy_workers()
        if gone := busy - self._live_workers():
            log.warning("taking over", workers=sorted(gone))
            self._queue.engine.recover(gone)
        self._queue.requeue_stranded()

    def _live_workers(self) -> set[str]:
        self._store.reap()
        with self._store.transaction() as connection:
            counts = {worker.id: worker.beats for worker in connection.execute(workers.select())}
        moment, patience = time.monotonic(), self._store.settings.takeover_seconds
        if moment - self._last_look > patience / 2:
            self._seen.clear()  # After an outage, or a freeze of our own, silence proves nothing.
        self._last_look = moment
        self._seen = {
            worker: seen if (seen := self._seen.get(worker)) and seen[0] == beats else (beats, moment)
            for worker, beats in counts.items()
        }
        silent = [worker for worker, (_, since) in self._seen.items() if moment - since > patience]
        if silent:
            self._store.reap(silent)
        return set(counts) - set(silent)
