"""What tells a repeated request from another under the same Idempotency-Key.

Content is compared as it was understood, so spacing, key order and multipart boundaries do not count.
"""

import hashlib
from pathlib import Path
from typing import Any

import orjson

from service.jobs.job import JobRequest
from service.store.records import Idempotency
from service.store.sql import jobs
from service.store.store import Store
from service.tables.dataset import Dataset


def of_dataset(key: str | None, staged: Dataset) -> Idempotency | None:
    return None if key is None else Idempotency(key, _fingerprint(None, staged))


def of_job(store: Store, key: str, staged: Dataset | None, request: JobRequest) -> Idempotency:
    fields, earlier = request.model_dump(), store.with_key(jobs, key)
    if earlier and fields["cv"] and "family" not in orjson.loads(earlier.request):
        fields["cv"]["metric"] = fields["cv"]["metric"] or "mse"  # The default that 0.1.0 wrote out.
    as_stored = fields | {"dataset_id": earlier.dataset_id} if earlier and staged else fields
    if earlier and JobRequest.of(earlier).model_dump() == as_stored:
        # The first request may have come before an upgrade, and its fingerprint knows only the fields of its day.
        fields = _restricted(fields, orjson.loads(earlier.request))
    return Idempotency(key, _fingerprint(fields, staged))


def of_job_like(key: str, staged: Dataset | None, sent: dict[str, Any]) -> Idempotency:
    """Only what was sent counts, since the alias in `like` may have moved by the time of a retry."""
    return Idempotency(key, _fingerprint(sent, staged))


def _restricted(fields: Any, known: Any) -> Any:
    if not (isinstance(fields, dict) and isinstance(known, dict)):
        return fields
    return {name: _restricted(value, known[name]) for name, value in fields.items() if name in known}


def _fingerprint(fields: dict[str, Any] | None, staged: Dataset | None) -> str:
    digest = hashlib.sha256(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS))
    if staged:
        read = staged.profile.read
        digest.update(orjson.dumps([read.decimal, read.day_first, read.missing]))
        if read.exact_levels or read.latest_year:  # Left out at their defaults, so that older fingerprints hold.
            digest.update(orjson.dumps([read.exact_levels, read.latest_year]))
        digest.update(orjson.dumps([column.name for column in staged.profile.columns]))
        with Path(staged.path).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
