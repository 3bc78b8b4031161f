"""The durable queue. This is the only module that knows DBOS."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, EnqueueOptions

from service.probe import in_thread
from service.store.database import Database, outages_translated

# Queued work outlives upgrades only while these names and the version never change.
_APPLICATION, _VERSION = "shrinkage", "1"
TRAIN, NOTIFY = "train", "notify"  # Each names a queue and its workflow.

_POLL_SECONDS = {TRAIN: 0.5, NOTIFY: 1.0}
_WEBHOOKS_AT_ONCE = 16
_LIVE = ["ENQUEUED", "PENDING", "DELAYED"]
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


def migrate(database: Database) -> None:
    DBOS.migrate(database.url)


class Engine:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            application_name=_APPLICATION,
            retry_connection_errors=False,
        )
        self._is_running = self._is_stopped = False
        self._slot_freed = threading.Event()

    def enqueue(
        self, connection: sa.Connection, queue: str, workflow_id: str, *arguments: object, delay: float = 0
    ) -> None:
        """Joins the caller's transaction, so that work and the row it belongs to exist together or not at all."""
        options = EnqueueOptions(workflow_name=queue, queue_name=queue, workflow_id=workflow_id, app_version=_VERSION)
        if delay:
            options["delay_seconds"] = delay
        self._client.enqueue_in_transaction(connection, options, *arguments)

    def define(self, train: Callable[[str], None], notify: Callable[[str, int], None]) -> None:
        """Each workflow is one call that is safe to repeat. It is a step, since only steps may enqueue."""

        @DBOS.step(name="work")
        def step(work: Callable[..., None], *arguments: object) -> None:
            try:
                work(*arguments)
            finally:
                if self._is_stopped:  # No outcome can be recorded now. Wait for the process to end, and be recovered.
                    threading.Event().wait()

        @DBOS.workflow(name=TRAIN)
        def train_workflow(job_id: str) -> None:
            step(train, job_id)
            self._slot_freed.set()

        @DBOS.workflow(name=NOTIFY)
        def notify_workflow(job_id: str, attempt: int) -> None:
            step(notify, job_id, attempt)

    def run(self, worker_id: str, slots: int) -> None:
        """Start taking work. Can be called again if it fails."""
        DBOS.destroy()
        dbos = DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _VERSION,
                "executor_id": worker_id,
                "system_database_url": self._database.url,
                # After each failure DBOS sleeps twice as long, up to a minute, and nothing wakes it. So it sees few.
                "system_database_engine": self._database.patient_engine,
                "run_migrations": False,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        for queue, concurrency in ((TRAIN, slots), (NOTIFY, _WEBHOOKS_AT_ONCE)):
            # The public `register_queue` keeps one limit in the database for all workers, whatever their sizes.
            dbos._registry._register_internal_queue(
                queue, worker_concurrency=concurrency, polling_interval_sec=_POLL_SECONDS[queue]
            )
        with outages_translated():
            DBOS.launch()
        self._is_running = True
        threading.Thread(target=self._refill_slots, daemon=True).start()
        self.wake(TRAIN)

    def _refill_slots(self) -> None:
        """DBOS frees a slot shortly after its workflow returns, and would not look again until its next poll."""
        while self._slot_freed.wait():
            self._slot_freed.clear()
            for pause in (0.003, 0.007, 0.02, 0.07):
                if self._slot_freed.is_set():
                    break
                time.sleep(pause)
                self.wake(TRAIN)

    def wake(self, queue: str) -> None:
        if self._is_running:
            DBOS.wake_queue(queue)

    def stop(self) -> None:
        """Stop taking work. Workflows that are still running stay on record, to be recovered."""
        if self._is_running:
            self._is_running, self._is_stopped = False, True
            wait([in_thread(DBOS.destroy)], 2)  # It stops at once, then joins threads that an outage may hold.

    def busy_workers(self) -> set[str]:
        held = self._client.list_workflows(status="PENDING", load_input=False, load_output=False)
        return {workflow.executor_id for workflow in held if workflow.executor_id}

    def recover(self, worker_ids: set[str]) -> None:
        """Put back in the queue what these workers held."""
        DBOS.recover_workflows(sorted(worker_ids))
        self.wake(TRAIN)

    def live_workflows(self, workflow_ids: list[str]) -> set[str]:
        live = self._client.list_workflows(workflow_ids=workflow_ids, status=_LIVE, load_input=False, load_output=False)
        return {workflow.workflow_id for workflow in live}

    def delete_ended(self, older_than_seconds: float) -> None:
        before = (datetime.now(UTC) - timedelta(seconds=older_than_seconds)).isoformat()
        while ended := self._client.list_workflows(
            status=_ENDED, end_time=before, limit=500, load_input=False, load_output=False
        ):
            self._client.delete_workflows([workflow.workflow_id for workflow in ended])
