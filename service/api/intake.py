"""Turn an upload into a staged dataset, or into a checked job. Runs in a thread or a helper process."""

import hashlib
from pathlib import Path

import orjson

from service import limits
from service.api.field_errors import explained
from service.api.uploads import Upload
from service.errors import InvalidInput, UnsupportedFormat
from service.jobs.schema import JobRequest
from service.store.records import Idempotency
from service.tables.dataset import Dataset, write_dataset
from service.tables.formats import is_gzip, unzip
from service.tables.json_table import json_table, load_json, parse_json
from service.tables.options import ReadOptions
from service.tables.table import Table
from service.tables.text import blocks, charset_of
from service.training.preflight import preflight


def stage_dataset(upload: Upload, options: ReadOptions) -> Dataset:
    return _stage(upload, upload.table(options), options)


def stage_job(upload: Upload, memory_limit: int) -> tuple[JobRequest, Dataset | None]:
    """The request, with its table if it brought one, which has then passed every check."""
    with explained():
        request = JobRequest.model_validate(_job_document(upload))
    has_file = upload.is_multipart and upload.file.exists()
    if has_file + (request.data is not None) + (request.dataset_id is not None) != 1:
        raise InvalidInput("Send exactly one table: `dataset_id`, `data`, or a multipart `file`.")
    if request.dataset_id is not None:
        return request, None
    staged = _stage(upload, upload.table(request.read) if has_file else json_table(request.data), request.read)
    request.data = None
    preflight(staged, request, memory_limit)
    return request, staged


def _job_document(upload: Upload) -> object:
    if upload.is_multipart:
        if not upload.config:
            raise InvalidInput('The form has no part `config`. Send the job in it, such as {"target": "price"}.')
        return parse_json(bytes(upload.config), "The part `config`")
    if upload.media_type in ("text/csv", "text/tab-separated-values"):
        raise UnsupportedFormat("A job is JSON. To send a file with it, use multipart parts `file` and `config`.")
    if is_gzip(upload.file):
        unzip(upload.file, min(upload.max_bytes, limits.JSON_BYTES))
    return load_json(upload.file, charset_of(blocks(upload.file), upload.charset))


def _stage(upload: Upload, table: Table, options: ReadOptions) -> Dataset:
    path = upload.folder / f"{upload.folder.name}.parquet"
    return Dataset(write_dataset(table, options, path), path)


def idempotency_of(key: str | None, staged: Dataset | None, request: JobRequest | None = None) -> Idempotency | None:
    """Content is compared as it was understood, so spacing, key order and multipart boundaries do not count."""
    if key is None:
        return None
    digest = hashlib.sha256(orjson.dumps(request and request.model_dump(), option=orjson.OPT_SORT_KEYS))
    if staged:
        read = staged.profile.read
        digest.update(orjson.dumps([read.decimal, read.day_first, read.missing]))
        digest.update(orjson.dumps([column.name for column in staged.profile.columns]))
        for block in blocks(Path(staged.path)):
            digest.update(block)
    return Idempotency(key, digest.hexdigest())
