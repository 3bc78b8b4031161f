"""Tell a caller that a job has ended, signed as Standard Webhooks specifies."""

import asyncio
import base64
import calendar
import hmac
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import httpx
import orjson
import sqlalchemy as sa

from service.errors import InvalidInput, NotFound, quoted
from service.jobs.engine import NOTIFY
from service.jobs.job import Job, JobRequest
from service.jobs.queue import JobQueue
from service.logs import log
from service.store.sql import jobs
from service.store.store import Store

_RETRY_SECONDS = (1, 5, 30, 120, 600, 1800, 3600, 7200, 18_000, 36_000)
_LONGEST_RETRY_AFTER_SECONDS = 86_400
_TIMEOUT_SECONDS = 10


def check_url(url: str, allowed_hosts: list[str]) -> httpx.URL:
    """Parsed by the library that will send to it, so that both see the same host."""
    try:
        parsed = httpx.URL(url)
        host = parsed.host
    except (httpx.InvalidURL, ValueError):
        parsed, host = httpx.URL(), ""
    if parsed.scheme not in ("http", "https") or not host:
        raise InvalidInput("`webhook_url` must be an http or https URL.")
    port = parsed.port or {"http": 80, "https": 443}[parsed.scheme]
    if {host, f"{host}:{port}"}.isdisjoint(allowed.lower() for allowed in allowed_hosts):
        raise InvalidInput(
            f"The host of `webhook_url`, {quoted(host)}, is not allowed. "
            "Ask the operator to list it in SHRINKAGE_WEBHOOK_HOSTS."
        )
    return parsed


def signing_secret(store: Store) -> str:
    if given := store.settings.webhook_secret:
        return given.get_secret_value()
    return store.secret("webhook_secret", "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode())


class Webhooks:
    def __init__(self, queue: JobQueue, persist: Callable[[Callable[[], Any]], Any]) -> None:
        self._queue, self._store, self._persist = queue, queue.store, persist

    def deliver(self, job_id: str, attempt: int) -> None:
        """One try. The next is a delayed workflow of its own, so that waiting holds no thread."""
        try:
            job = self._persist(lambda: self._store.fetch(jobs, job_id))
        except NotFound:
            return
        if job.webhook_status != "pending":
            return
        reply = self._post(job, self._persist(lambda: signing_secret(self._store)))
        log.info("webhook sent", job_id=job_id, attempt=attempt + 1, delivered=bool(reply and reply.is_success))
        self._persist(lambda: self._record(job_id, attempt, reply))

    def _record(self, job_id: str, attempt: int, reply: httpx.Response | None) -> None:
        is_delivered = reply is not None and reply.is_success
        is_unwanted = reply is not None and reply.status_code == HTTPStatus.GONE
        with self._store.transaction() as connection:
            if is_delivered or is_unwanted or attempt == len(_RETRY_SECONDS):
                outcome = "delivered" if is_delivered else "failed"
                connection.execute(jobs.update().where(jobs.c.id == job_id).values(webhook_status=outcome))
            else:
                asked = _seconds_until(reply.headers.get("retry-after", "")) if reply else 0
                delay = max(_RETRY_SECONDS[attempt], min(asked, _LONGEST_RETRY_AFTER_SECONDS))
                workflow_id = f"{job_id}-notify-{attempt + 1}"
                self._queue.engine.enqueue(connection, NOTIFY, workflow_id, job_id, attempt + 1, delay=delay)

    def _post(self, job: sa.Row, secret: str) -> httpx.Response | None:
        event = {"type": f"job.{job.status}", "timestamp": job.finished_at, "data": Job.of(job).model_dump()}
        body, message_id, moment = orjson.dumps(event), f"msg_{job.id}", str(int(time.time()))
        key = base64.b64decode(secret.removeprefix("whsec_"))
        signature = hmac.digest(key, f"{message_id}.{moment}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": moment,
            "webhook-signature": "v1," + base64.b64encode(signature).decode(),
        }
        try:
            # Checked again, since the allow-list may have shrunk. The reply's body is never read.
            url = check_url(str(JobRequest.of(job).webhook_url), self._store.settings.webhook_hosts)
            return asyncio.run(_send(url, body, headers))
        except Exception as error:  # Whatever escaped would end the retries.
            log.warning("webhook not answered", job_id=job.id, cause=type(error).__name__)
            return None


def _seconds_until(retry_after: str) -> float:
    """`Retry-After` is a number of seconds or a date. Anything else asks for no wait."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return calendar.timegm(parsedate_to_datetime(retry_after).utctimetuple()) - time.time()
    return 0


async def _send(url: httpx.URL, body: bytes, headers: dict[str, str]) -> httpx.Response:
    """httpx's own timeouts are for each read, which a slow receiver could stretch without end."""
    async with (
        asyncio.timeout(_TIMEOUT_SECONDS),
        httpx.AsyncClient(timeout=None, follow_redirects=False) as client,
        client.stream("POST", url, content=body, headers=headers) as reply,
    ):
        return reply
