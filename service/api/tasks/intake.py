"""Turn an upload into a staged dataset, or into a checked job. Runs in a helper process."""

import pickle
from dataclasses import dataclass
from typing import Any

from service import limits
from service.api.schemas.field_errors import validated
from service.api.tasks.upload import Upload
from service.errors import InvalidInput, UnsupportedFormat
from service.jobs.job import JobRequest
from service.jobs.like import Original, request_like
from service.tables.dataset import Dataset, write_dataset
from service.tables.formats.archives import unzip
from service.tables.formats.json_table import json_table, load_json, parse_json
from service.tables.formats.opening import is_gzip
from service.tables.formats.text import blocks, charset_of
from service.tables.options import ReadOptions
from service.tables.table import Table
from service.training.preflight import preflight


@dataclass
class StagedJob:
    """A well-formed request. It may be megabytes long, so it stays pickled until it has passed every check."""

    pickled_request: bytes
    webhook_url: str | None
    dataset_ids: list[str]
    overrides: dict[str, Any] | None  # What was sent, apart from the table, if it starts from another request.
    staged: Dataset | None  # The table that it brought, with which it has passed every check.

    def request(self) -> JobRequest:
        return pickle.loads(self.pickled_request)


def stage_dataset(upload: Upload, options: ReadOptions) -> Dataset:
    return _stage(upload, upload.table(options), options)


def stage_job(upload: Upload, memory_limit: int, original: Original | None = None) -> StagedJob | str:
    """Or the name in its `like`, until it is given that model's request as `original`."""
    document, overrides = _job_document(upload), None
    has_file = upload.is_multipart and upload.file.exists()
    if isinstance(document, dict) and isinstance(like := document.get("like"), str):
        if original is None:
            return like
        overrides = {name: value for name, value in document.items() if name != "data"}
        document = request_like(original, document, has_file=has_file)
    request = validated(JobRequest, document)
    if has_file + sum(own is not None for own in (request.data, request.dataset_id, request.dataset_ids)) != 1:
        raise InvalidInput("Send exactly one table: `dataset_id`, `dataset_ids`, `data`, or a multipart `file`.")
    staged = None
    if not request.stored_ids:
        staged = _stage(upload, upload.table(request.read) if has_file else json_table(request.data), request.read)
        request.data = None
        preflight(staged, request, memory_limit)
    return StagedJob(pickle.dumps(request), request.webhook_url, request.stored_ids, overrides, staged)


def check_against_stored(datasets: dict[str, Dataset], job: StagedJob, memory_limit: int) -> None:
    request = job.request()
    for dataset in datasets.values():
        dataset.refuse_file_options(request.read, "read.")
    preflight(request.table_of(datasets), request, memory_limit)


def _job_document(upload: Upload) -> object:
    if upload.is_multipart:
        if not upload.config.exists():
            raise InvalidInput('The form has no part `config`. Send the job in it, such as {"target": "price"}.')
        return parse_json(upload.config.read_bytes(), "The part `config`")
    if upload.media_type in ("text/csv", "text/tab-separated-values"):
        raise UnsupportedFormat("A job is JSON. To send a file with it, use multipart parts `file` and `config`.")
    if is_gzip(upload.file):
        unzip(upload.file, min(upload.max_bytes, limits.JSON_BYTES))
    return load_json(upload.file, charset_of(blocks(upload.file), upload.charset))


def _stage(upload: Upload, table: Table, options: ReadOptions) -> Dataset:
    path = upload.folder / f"{upload.folder.name}.parquet"
    return Dataset(write_dataset(table, options, path), path)
