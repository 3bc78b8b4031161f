"""The steps between a job's upload and its place in the queue."""

from functools import partial

import orjson
import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive

from service.api.runtime import Runtime
from service.api.stored_tables import work_on_datasets
from service.api.tasks import intake
from service.api.tasks.upload import Upload
from service.jobs import idempotency
from service.jobs.like import Original
from service.jobs.webhooks import check_url
from service.store import models, sql
from service.store.store import Store


async def admit(receive: Receive, runtime: Runtime, upload: Upload, key: str | None) -> sa.Row:
    store, memory_limit = runtime.store, runtime.settings.max_job_memory_bytes
    lane = upload.lane(runtime.lanes)
    job = await lane.run(receive, intake.stage_job, upload, memory_limit)
    while isinstance(job, str):
        original = await run_in_threadpool(_original, store, job, key)
        job = await lane.run(receive, intake.stage_job, upload, memory_limit, original)
    sameness = None
    if key and job.overrides:
        sameness = await run_in_threadpool(idempotency.of_job_like, key, job.staged, job.overrides)
    elif key:
        sameness = await run_in_threadpool(lambda: idempotency.of_job(store, key, job.staged, job.request()))
    # A retry gets its job even if the checks would fail today, as when the dataset has been deleted.
    if sameness and (earlier := await run_in_threadpool(store.replayed, sql.jobs, sameness)):
        return earlier
    if job.webhook_url is not None:
        check_url(job.webhook_url, runtime.settings.webhook_hosts)
    if job.dataset_ids:
        check = partial(intake.check_against_stored, job=job, memory_limit=memory_limit)
        await work_on_datasets(receive, runtime, job.dataset_ids, check, is_heavy=lane is runtime.lanes.heavy)
    return await run_in_threadpool(
        store.once, sql.jobs, sameness, lambda: runtime.queue.submit(job.request(), job.staged, sameness)
    )


def _original(store: Store, like: str, key: str | None) -> Original:
    if earlier := key and store.with_key(sql.jobs, key):  # A retry must not need the model to be there still.
        return Original(orjson.loads(earlier.request))
    return Original.of_model(models.fetch(store, like))
