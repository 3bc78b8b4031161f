"""Every change of a job's state. Each is one conditional write, so the first final state wins."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import sqlalchemy as sa

from service.errors import Conflict, QueueFull, Unavailable
from service.jobs import engine
from service.jobs.comparison import Comparison
from service.jobs.engine import NOTIFY, TRAIN, Engine
from service.jobs.job import UNFINISHED, JobRequest
from service.jobs.publishing import publish
from service.jobs.signals import QUEUED, Signals
from service.logs import log
from service.settings import Settings
from service.store import datasets, records, sql, tags
from service.store.database import take_turn
from service.store.models import ModelFiles
from service.store.records import Idempotency
from service.store.sql import jobs
from service.store.store import Store
from service.tables.dataset import Dataset

Condition = sa.ColumnElement[bool]
_is_unfinished = jobs.c.status.in_(UNFINISHED)


def open_queue(settings: Settings) -> "JobQueue":
    """Open the store and bring it up to date, waiting for the database if it is not up yet."""
    store = Store(settings)
    while True:
        try:
            store.database.migrate(then=lambda: engine.migrate(store.database))
            store.claim_storage()
            return JobQueue(store)
        except Unavailable as error:
            # No caller's data is about yet, and only the driver's words tell a wrong password from an outage.
            log.warning("waiting to start", cause=str(error.__cause__ or error).partition("\n")[0])
            time.sleep(1)


class JobQueue:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.engine = Engine(store.database)
        self.signals = Signals(store.database)

    def submit(self, request: JobRequest, staged: Dataset | None, idempotency: Idempotency | None) -> sa.Row:
        """Store the job, with its table if it brought one, in a single transaction."""
        if staged:
            with datasets.adding(self.store, staged) as (connection, dataset):
                job = self._insert(connection, request.model_copy(update={"dataset_id": dataset.id}), idempotency)
        else:
            with self.store.transaction() as connection:
                job = self._insert(connection, request, idempotency)
        self.signals.send(QUEUED)
        log.info("job queued", job_id=job.id)
        return job

    def _insert(self, connection: sa.Connection, request: JobRequest, idempotency: Idempotency | None) -> sa.Row:
        job_id = records.new_id(records.JOB_PREFIX)
        values = {
            "id": job_id,
            "workflow_id": job_id,
            "created_at": records.now(),
            "status": "queued",
            "stage": "queued",
            "progress": 0,
            "attempts": 0,
            "dataset_id": request.stored_ids[-1],
            "webhook_status": "pending" if request.webhook_url else None,
            "request": request.model_dump_json(),
        }
        take_turn(connection, "admission")  # So that each submission counts the ones before it.
        values |= idempotency._asdict() if idempotency else {}
        job = connection.execute(jobs.insert().returning(jobs), values).one()
        # Retention takes the same turn, and from now on the tags keep it from these datasets.
        for absent in set(request.stored_ids) - records.ids_among(connection, sql.datasets, request.stored_ids):
            raise records.missing(sql.datasets, absent)
        about = request.model_dump(include={"target", "name", "labels"})
        tags.add(connection, job_id, dataset_ids=request.stored_ids, **about)
        limit = self.store.settings.max_queued_jobs
        if connection.execute(sa.select(sa.func.count()).where(jobs.c.status == "queued")).scalar_one() > limit:
            raise QueueFull(f"The queue is full, at {limit:,} waiting jobs. Try again when some have run.")
        self.engine.enqueue(connection, TRAIN, job_id, job_id)
        return job

    def claim(self, job_id: str, attempt_id: str, worker_id: str) -> sa.Row | None:
        """Make this attempt the only one that may publish. Safe to repeat."""
        follows_a_loss = jobs.c.worker_id != worker_id  # A worker that hands a job back takes its name off it.
        return self._update(
            jobs.c.id == job_id,
            status="running",
            stage="starting",
            progress=0,
            attempts=jobs.c.attempts + sa.case((jobs.c.attempt_id == attempt_id, 0), else_=1),
            lost_workers=jobs.c.lost_workers + sa.case((follows_a_loss, 1), else_=0),
            crashes=sa.case((follows_a_loss, 0), else_=jobs.c.crashes),
            attempt_id=attempt_id,
            worker_id=worker_id,
            started_at=sa.func.coalesce(jobs.c.started_at, records.now()),
        )

    def report(self, attempt: sa.Row, stage: str, progress: float) -> bool:
        """Record progress. False once the job has been cancelled or taken over."""
        return self._update(_is_held_by(attempt), stage=stage, progress=progress) is not None

    def hand_back(self, attempt: sa.Row, stage: str = "queued") -> bool:
        """Return the job to the queue as if this attempt had never begun. False if it no longer holds the job."""
        values = {"status": "queued", "stage": stage, "progress": 0, "attempt_id": None, "worker_id": None}
        return self._update(_is_held_by(attempt), attempts=jobs.c.attempts - 1, **values) is not None

    def record_crash(self, attempt: sa.Row) -> bool:
        """False if the attempt no longer holds the job."""
        return self._update(_is_held_by(attempt), crashes=attempt.crashes + 1, stage="retrying", progress=0) is not None

    def succeed(
        self, attempt: sa.Row, stored: ModelFiles, summary: dict[str, Any], comparison: Comparison | None
    ) -> bool:
        """Publish the model in the same transaction, and only if this attempt still holds the job."""
        record = partial(publish, job=attempt, stored=stored, summary=summary, comparison=comparison)
        return bool(self._end(_is_held_by(attempt), "succeeded", record, progress=1, model_id=stored.id))

    def fail(self, attempt: sa.Row, error: str, **values: Any) -> None:
        self._end(_is_held_by(attempt), "failed", error=error, **values)

    def cancel(self, job_id: str) -> sa.Row:
        job = self._end(records.has_id(jobs, job_id), "cancelled") or self.store.fetch(jobs, job_id)
        if job.status != "cancelled":
            raise Conflict(f"Job {job_id} has already {job.status}, so it cannot be cancelled.")
        return job

    def delete(self, job_id: str) -> None:
        with self.store.transaction() as connection:
            if records.fetch(connection, jobs, job_id).status in UNFINISHED:
                raise Conflict(f"Job {job_id} has not ended. Cancel it first.")
            records.remove(connection, jobs, job_id)
            tags.remove(connection, [job_id])

    def requeue_stranded(self) -> None:
        """Give a new workflow to each unfinished job that the engine no longer holds."""
        with self.store.transaction() as connection:
            waiting = connection.execute(sa.select(jobs.c.id, jobs.c.workflow_id).where(_is_unfinished)).all()
        held = self.engine.live_workflows([job.workflow_id for job in waiting]) if waiting else set()
        for job in waiting:
            if job.workflow_id not in held:
                fresh = records.new_id(job.id)
                same = (jobs.c.id == job.id) & (jobs.c.workflow_id == job.workflow_id)
                with self.store.transaction() as connection:
                    if _update(connection, same, {"workflow_id": fresh}):
                        self.engine.enqueue(connection, TRAIN, fresh, job.id)

    def _update(self, which: Condition, **values: Any) -> sa.Row | None:
        with self.store.transaction() as connection:
            return _update(connection, which, values)

    def _end(
        self, which: Condition, status: str, then: Callable[[sa.Connection], object] | None = None, **values: Any
    ) -> sa.Row | None:
        with self.store.transaction() as connection:
            job = _update(connection, which, values | {"status": status, "stage": "done", "finished_at": records.now()})
            if job and then:
                then(connection)
            if job and job.webhook_status:
                self.engine.enqueue(connection, NOTIFY, f"{job.id}-notify-0", job.id, 0)
        if job:
            self.signals.send(job.id)
            log.info(f"job {status}", job_id=job.id, attempts=job.attempts)
        return job


def _is_held_by(attempt: sa.Row) -> Condition:
    return (jobs.c.id == attempt.id) & (jobs.c.attempt_id == attempt.attempt_id)


def _update(connection: sa.Connection, which: Condition, values: dict[str, Any]) -> sa.Row | None:
    return connection.execute(jobs.update().where(which, _is_unfinished).values(values).returning(jobs)).first()
