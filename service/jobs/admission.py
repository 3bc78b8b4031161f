"""The checks between a well-formed request and a queued job."""

import sqlalchemy as sa

from service.errors import InvalidInput
from service.jobs.queue import JobQueue
from service.jobs.schema import JobRequest
from service.jobs.webhooks import check_url
from service.store import datasets, schema
from service.store.records import Idempotency
from service.tables.dataset import Dataset
from service.tables.options import FileOptions
from service.training.preflight import preflight


def admit(queue: JobQueue, request: JobRequest, staged: Dataset | None, idempotency: Idempotency | None) -> sa.Row:
    """A `staged` table has been checked already; a stored one is checked here."""
    store = queue.store

    def create() -> sa.Row:
        if request.webhook_url is not None:
            check_url(request.webhook_url, store.settings.webhook_hosts)
        if request.dataset_id is not None:
            with datasets.opened(store, request.dataset_id) as dataset:
                _check_read_options(request, dataset)
                preflight(dataset, request, store.settings.max_job_memory_bytes)
        return queue.submit(request, staged, idempotency)

    return store.once(schema.jobs, idempotency, create)


def _check_read_options(request: JobRequest, dataset: Dataset) -> None:
    for option in FileOptions.model_fields:
        if getattr(request.read, option) not in (None, getattr(dataset.profile.read, option)):
            raise InvalidInput(f"`read.{option}` applies when a file is uploaded. Upload it again with that option.")
