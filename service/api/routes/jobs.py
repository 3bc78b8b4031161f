"""/jobs"""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

import orjson
import sqlalchemy as sa
from fastapi import APIRouter, Path, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from service.api import receiving
from service.api.admission import admit
from service.api.replies.data import json_reply, page_reply
from service.api.routes.parameters import IdempotencyKey, InUrl
from service.api.runtime import Runtime, Service
from service.api.schemas import bodies, resources
from service.api.schemas.queries import JobsQuery, WaitQuery
from service.errors import Unavailable
from service.jobs.job import UNFINISHED, Job
from service.store import sql

router = APIRouter(prefix="/jobs", tags=["jobs"])
JobId = Annotated[str, Path(description="The id that POST /jobs gave.")]

_POLL_SECONDS = 0.25


@router.post(
    "",
    status_code=202,
    response_model=Job,
    response_description="The job is on disk, and will run.",
    responses={200: {"model": Job, "description": "The job ended within `wait`."}},
    openapi_extra=bodies.JOB,
)
async def create_job(
    request: Request, service: Service, query: InUrl[WaitQuery], key: IdempotencyKey = None
) -> Response:
    """Train a model in the background. Whatever can be known to be wrong is refused now."""
    async with receiving.receive(request, service, takes_config=True) as upload:
        job = await admit(request.receive, service, upload, key)
    job = await _wait(request, service, job, query.wait)
    status = 200 if query.wait and job.status not in UNFINISHED else 202
    return json_reply(Job.of(job), status, {"location": f"/jobs/{job.id}"})


@router.get("", response_model=resources.Page[Job])
def list_jobs(service: Service, query: InUrl[JobsQuery]) -> Response:
    """Jobs, newest first."""
    conditions = query.conditions(sql.jobs) + ([sql.jobs.c.status == query.status] if query.status else [])
    rows, cursor = service.store.page(sql.jobs, query.limit, query.cursor, *conditions)
    return page_reply((Job.of(row) for row in rows), cursor)


@router.get("/{job_id}")
async def get_job(request: Request, job_id: JobId, service: Service, query: InUrl[WaitQuery]) -> Job:
    """A job's status and progress."""
    job = await run_in_threadpool(service.store.fetch, sql.jobs, job_id)
    return Job.of(await _wait(request, service, job, query.wait))


@router.post("/{job_id}/cancel")
def cancel_job(job_id: JobId, service: Service) -> Job:
    """Stop a job that is queued or running. It will make no model."""
    return Job.of(service.queue.cancel(job_id))


@router.delete("/{job_id}", status_code=204)
def delete_job(job_id: JobId, service: Service) -> None:
    """Delete the record of a job that has ended. Its model and dataset stay."""
    service.queue.delete(job_id)


async def _wait(request: Request, service: Runtime, job: sa.Row, seconds: float) -> sa.Row:
    deadline, pause, ended = time.monotonic() + seconds, 0.0, service.end_of(job.id)
    while job.status in UNFINISHED and (left := deadline - time.monotonic()) > 0 and not service.is_closing:
        if await request.is_disconnected():
            raise ClientDisconnect
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), min(pause, left))
        pause, ended = _POLL_SECONDS, service.end_of(job.id)
        with suppress(Unavailable):  # The job is safe, and the caller must learn its id.
            job = await run_in_threadpool(service.store.fetch, sql.jobs, job.id)
    if job.status == "succeeded" and (alias := orjson.loads(job.request).get("name")):
        service.cache.forget(alias)  # Whoever has seen the job succeed must find its model under the name.
    return job
