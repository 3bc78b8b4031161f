"""Run jobs in child processes, and see each one through to a final state."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import TypeVar

import sqlalchemy as sa
from structlog.contextvars import bound_contextvars

from service.errors import Conflict, NotFound, Problem, Unavailable, as_problem
from service.jobs import tasks
from service.jobs.engine import NOTIFY, TRAIN
from service.jobs.job import JobRequest
from service.jobs.publishing import AliasMoved
from service.jobs.queue import JobQueue
from service.jobs.signals import QUEUED
from service.jobs.takeover import Takeover
from service.jobs.webhooks import Webhooks
from service.logs import log, reported
from service.periodic import Periodic
from service.processes import JOB_NICENESS, Child, ChildDied, ChildPool
from service.store import models, records, retention, sql

Result = TypeVar("Result")

_MOST_CRASHES = 3
# Workers are mostly lost for reasons of their own, so only a long run of losses points to the job.
_MOST_LOST_WORKERS, _SUSPICIOUS_LOST_WORKERS = 10, 2
_REPORT_SECONDS, _RETRY_SECONDS, _REFIT_SECONDS = 0.2, 0.5, 2


class _Abandoned(Exception):
    """The job was cancelled or taken over, or this worker is stopping."""


class Worker:
    def __init__(self, queue: JobQueue) -> None:
        self._queue, self._store, self._settings = queue, queue.store, queue.store.settings
        self._id = self._store.scratch.id
        workers = self._settings.workers
        self._children = ChildPool(self._store.scratch.path, workers, workers, JOB_NICENESS)
        self._takeover = Takeover(queue)
        self._heart: Periodic | None = None
        self._chores: list[Periodic] = []
        self._draining, self._stopping = threading.Event(), threading.Event()
        self._running = 0
        self._changed = threading.Condition()
        self._suspect_running = threading.Lock()
        self._waits: dict[int, str] = {}  # By thread, the fault that it is waiting out.
        self._is_warm = False

    @property
    def obstacle(self) -> str | None:
        """Why a job could not run at full speed now."""
        if faults := list(self._waits.values()):
            return f"Jobs are waiting. {faults[0]}"
        return None if self._is_warm else "The solvers are still warming up. Try again shortly."

    def start(self) -> None:
        """Blocks until the children are warm and work is being taken, or until the worker is stopped."""
        settings, engine = self._settings, self._queue.engine
        engine.define(self._run, Webhooks(self._queue, self._persist).deliver)
        try:
            self._persist(self._warm_up)
            self._persist(self._takeover.beat)
            self._persist(lambda: engine.run(self._id, settings.workers))
        except _Abandoned:
            return
        except Exception as error:  # A process that looks alive but trains nothing would never be restarted.
            log.error("worker cannot start", cause=str(as_problem(error)), exc_info=error)
            os._exit(1)
        self._queue.signals.listeners.append(lambda message: engine.wake(TRAIN if message == QUEUED else NOTIFY))
        pace = min(2, settings.takeover_seconds / 5)
        # On its own thread: a watch that waits for a frozen worker's lock must not make this one look dead.
        self._heart = Periodic(self._takeover.beat, pace)
        self._chores = [Periodic(self._takeover.watch, pace), Periodic(self._clean_up, settings.cleanup_seconds)]
        self._is_warm = True
        log.info("worker ready", worker_id=self._id, processes=settings.workers)

    def _warm_up(self) -> None:
        for _ in range(_MOST_CRASHES):
            self._store.health.confirm()  # A fault of the surroundings may pass, so it is waited out.
            try:
                return self._children.warm_up(partial(tasks.get_ready, self._settings))
            except ChildDied as error:
                log.warning("warming up failed", cause=str(error))
        raise Problem(f"A training process died while starting, {_MOST_CRASHES} times in a row.")

    def _clean_up(self) -> None:
        self._queue.engine.delete_ended(self._settings.cleanup_seconds)
        self._store.sweep_orphans()
        if self._settings.retain_days:
            retention.remove_expired(self._store, self._settings.retain_days)

    def stop(self) -> None:
        """Let running jobs finish for a while, then hand back the rest."""
        deadline = time.monotonic() + self._settings.drain_seconds
        for chore in self._chores:
            chore.stop()
        self._queue.engine.stop()
        self._draining.set()  # Only now, or the engine would deal the whole queue to workflows that return at once.
        with self._changed:
            self._changed.wait_for(lambda: not self._running, deadline - time.monotonic())
            self._stopping.set()
            self._changed.wait_for(lambda: not self._running, 5)
        if self._heart:
            self._heart.stop()
        self._takeover.leave()

    def _run(self, job_id: str) -> None:
        with self._changed:
            self._running += 1
        try:
            job = self._persist(lambda: self._store.fetch(sql.jobs, job_id))
            # Suspects run one at a time, so that a job that kills its worker takes no other to its end.
            with self._suspect_running if job.lost_workers >= _SUSPICIOUS_LOST_WORKERS else nullcontext():
                needs_attempt = True
                while needs_attempt and not self._draining.is_set():
                    needs_attempt = self._persist(lambda: self._attempt(job_id))
        except (_Abandoned, NotFound):
            pass
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _attempt(self, job_id: str) -> bool:
        """Whether the job needs another."""
        queue, model_id = self._queue, records.new_id(records.MODEL_PREFIX)
        with bound_contextvars(job_id=job_id), self._children.borrow() as child:
            job = None if self._draining.is_set() else self._persist(lambda: queue.claim(job_id, model_id, self._id))
            if job is None:
                return False
            if job.lost_workers >= _MOST_LOST_WORKERS:
                error = (
                    f"The worker running this job died or froze {job.lost_workers} times, so the job may be "
                    "the cause, as when it needs more memory than the worker has."
                )
                self._persist(lambda: queue.fail(job, error, attempts=job.attempts - 1))
                return False
            log.info("job started", attempt=job.attempts)
            problem: Problem | None = None
            try:
                if self._train_and_publish(child, job):
                    return False
            except _Abandoned:
                pass
            except Exception as error:  # Whatever escaped would leave the job running for ever.
                problem = reported(error)
        needs_another = self._settle(job, problem)
        self._persist(lambda: models.discard_unless_published(self._store, model_id))
        if needs_another and not isinstance(problem, ChildDied):
            with self._waiting_out(str(problem)):  # The check may pass on a disk that is too full for this job.
                self._draining.wait(_REFIT_SECONDS)
            self._persist(self._store.health.confirm)
        return needs_another

    def _settle(self, job: sa.Row, problem: Problem | None) -> bool:
        """Record how an attempt without a model ended. Whether the job needs another."""
        if problem is None:
            self._persist(lambda: self._queue.hand_back(job))
            return False
        error = str(problem)
        if isinstance(problem, Unavailable):
            log.warning("attempt failed", job_id=job.id, attempt=job.attempts, cause=error)
            if not isinstance(problem, ChildDied):  # A fault of the surroundings is never the job's.
                return self._persist(lambda: self._queue.hand_back(job, "waiting"))
            if job.crashes + 1 < _MOST_CRASHES:
                return self._persist(lambda: self._queue.record_crash(job))
            error = f"{_MOST_CRASHES} attempts in a row failed. {error}"
        self._persist(lambda: self._queue.fail(job, error))
        return False

    def _train_and_publish(self, child: Child, job: sa.Row) -> bool:
        """False if the attempt no longer holds the job."""
        request, settings = JobRequest.of(job), self._settings
        profiles = {dataset_id: self._profile(dataset_id) for dataset_id in request.stored_ids}
        watch = self._watcher(job, request.timeout_seconds)
        fitted = child.call(partial(tasks.fit, settings, job.attempt_id, job.request, profiles), watch)
        while True:
            comparison, rows = None, fitted.test_rows
            if rows is not None and (present := self._persist(lambda: models.aliased(self._store, str(request.name)))):
                task = partial(tasks.compare_with, settings, present, fitted.stored, rows, job.request, profiles)
                comparison = child.call(task, watch)
            with suppress(AliasMoved):  # It is then compared with the model that has taken the other's place.
                return self._persist(partial(self._queue.succeed, job, fitted.stored, fitted.summary, comparison))

    def _profile(self, dataset_id: str) -> str:
        try:
            return str(self._persist(lambda: self._store.fetch(sql.datasets, dataset_id)).profile)
        except NotFound:
            raise Conflict(f"Dataset {dataset_id} was deleted. Upload it again, and send a new job.") from None

    def _watcher(self, job: sa.Row, timeout: float) -> Callable[..., None]:
        """What to call while a child works: it records progress, and raises when the work must stop."""
        started = last_report = time.monotonic()
        state = ("starting", 0.0)

        def watch(stage: str | None = None, progress: float = 0.0) -> None:
            nonlocal state, started, last_report
            state = stage or state[0], max(progress, state[1])
            if time.monotonic() - started > timeout:
                self._store.files.owner()  # This raises if it is the storage that holds the job up.
                raise Conflict(f"The job timed out after {timeout:g} seconds. Raise `timeout_seconds`, or fit less.")
            if self._stopping.is_set():
                raise _Abandoned
            if time.monotonic() - last_report >= _REPORT_SECONDS:
                reporting = time.monotonic()
                try:
                    if not self._queue.report(job, *state):
                        raise _Abandoned
                except Unavailable:  # The fit goes on through an outage, and a wait for the database is not its time.
                    started += time.monotonic() - reporting
                last_report = time.monotonic()

        return watch

    def _persist(self, action: Callable[[], Result]) -> Result:
        """Repeat through an outage, for as long as this worker lives."""
        is_waiting = False
        while True:
            try:
                return action()
            except Unavailable as error:
                if not is_waiting:
                    log.warning("worker waiting", cause=str(error))
                is_waiting = True
                with self._waiting_out(str(error)):
                    if self._stopping.wait(_RETRY_SECONDS):
                        raise _Abandoned from None

    @contextmanager
    def _waiting_out(self, fault: str) -> Iterator[None]:
        """Meanwhile, readiness names the fault."""
        self._waits[threading.get_ident()] = fault
        try:
            yield
        finally:
            self._waits.pop(threading.get_ident(), None)
