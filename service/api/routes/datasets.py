"""/datasets"""

from functools import partial
from typing import Annotated

import orjson
import sqlalchemy as sa
from fastapi import APIRouter, Path, Request, Response
from starlette.concurrency import run_in_threadpool

from service.api import receiving
from service.api.replies.data import json_reply, page_reply, to_json
from service.api.routes.parameters import IdempotencyKey, InUrl
from service.api.runtime import Service
from service.api.schemas import bodies, resources
from service.api.schemas.queries import PageQuery, RowsQuery
from service.api.stored_tables import work_on_datasets
from service.api.tasks import intake
from service.jobs import idempotency
from service.store import datasets, sql
from service.tables.dataset import Dataset
from service.tables.options import ReadOptions
from service.tables.preview import first_rows

router = APIRouter(prefix="/datasets", tags=["datasets"])
DatasetId = Annotated[str, Path(description="The id that POST /datasets or a job gave.")]


def _document(row: sa.Row) -> orjson.Fragment:
    """The row's fields, then the profile's. A wide table's profile is megabytes long, so it is not parsed."""
    own = to_json({"id": row.id, "created_at": row.created_at}).decode()
    return orjson.Fragment(f"{own.removesuffix('}')},{row.profile.removeprefix('{')}")


@router.post("", status_code=201, response_model=resources.Dataset, openapi_extra=bodies.LABELLED_TABLE)
async def create_dataset(
    request: Request, service: Service, options: InUrl[ReadOptions], key: IdempotencyKey = None
) -> Response:
    """Store a table for any number of jobs, and see how it was read."""
    async with receiving.receive(request, service) as upload:
        staged = await upload.lane(service.lanes).run(request.receive, intake.stage_dataset, upload, options)
        row = await run_in_threadpool(lambda: datasets.add(service.store, staged, idempotency.of_dataset(key, staged)))
    return json_reply(_document(row), 201, {"location": f"/datasets/{row.id}"})


@router.get("", response_model=resources.Page[resources.Dataset])
def list_datasets(service: Service, query: InUrl[PageQuery]) -> Response:
    """Stored datasets, newest first."""
    rows, cursor = service.store.page(sql.datasets, query.limit, query.cursor)
    return page_reply(map(_document, rows), cursor)


@router.get("/{dataset_id}", response_model=resources.Dataset)
def get_dataset(dataset_id: DatasetId, service: Service) -> Response:
    """A dataset's columns, and what was decided about them."""
    return json_reply(_document(service.store.fetch(sql.datasets, dataset_id)))


@router.get("/{dataset_id}/rows", response_model=resources.DatasetRows)
async def get_rows(request: Request, dataset_id: DatasetId, service: Service, query: InUrl[RowsQuery]) -> Response:
    """The first rows, to check that the table was read as you meant."""
    rows = await work_on_datasets(request.receive, service, [dataset_id], partial(_rows_as_json, limit=query.limit))
    return json_reply({"data": orjson.Fragment(rows)})


def _rows_as_json(opened: dict[str, Dataset], limit: int) -> bytes:
    [dataset] = opened.values()
    return to_json(first_rows(dataset, limit))


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: DatasetId, service: Service) -> None:
    """Delete a dataset. Its models go on working; a job still waiting for it fails."""
    datasets.delete(service.store, dataset_id)
