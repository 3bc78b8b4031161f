"""The steps between a job's upload and its place in the queue."""

from functools import partial

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive

from service.api.runtime import Runtime
from service.api.stored_tables import work_on_dataset
from service.api.tasks import intake
from service.api.tasks.upload import Upload
from service.jobs import idempotency
from service.jobs.webhooks import check_url
from service.store import sql


async def admit(receive: Receive, runtime: Runtime, upload: Upload, key: str | None) -> sa.Row:
    store, memory_limit = runtime.store, runtime.settings.max_job_memory_bytes
    lane = upload.lane(runtime.lanes)
    job = await lane.run(receive, intake.stage_job, upload, memory_limit)
    sameness = None
    if key:
        sameness = await run_in_threadpool(lambda: idempotency.of_job(store, key, job.staged, job.request()))
    # A retry gets its job even if the checks would fail today, as when the dataset has been deleted.
    if sameness and (earlier := await run_in_threadpool(store.replayed, sql.jobs, sameness)):
        return earlier
    if job.webhook_url is not None:
        check_url(job.webhook_url, runtime.settings.webhook_hosts)
    if job.dataset_id is not None:
        check = partial(intake.check_against_stored, job=job, memory_limit=memory_limit)
        await work_on_dataset(receive, runtime, job.dataset_id, check, is_heavy=lane is runtime.lanes.heavy)
    return await run_in_threadpool(
        store.once, sql.jobs, sameness, lambda: runtime.queue.submit(job.request(), job.staged, sameness)
    )
