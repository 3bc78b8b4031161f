"""/datasets"""

from typing import Annotated, Any

import orjson
import sqlalchemy as sa
from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from service.api import bodies, schemas, uploads
from service.api.intake import idempotency_of
from service.api.queries import PageQuery, RowsQuery
from service.api.replies import json_reply, page_reply
from service.api.routes.parameters import IdempotencyKey
from service.api.runtime import Service
from service.store import datasets, schema
from service.tables.options import ReadOptions
from service.tables.preview import first_rows

router = APIRouter(prefix="/datasets", tags=["datasets"])
DatasetId = Annotated[str, Path(description="The id that POST /datasets or a job gave.")]


def _document(row: sa.Row) -> dict[str, Any]:
    return {"id": row.id, "created_at": row.created_at} | orjson.loads(row.profile)


@router.post("", status_code=201, response_model=schemas.Dataset, openapi_extra=bodies.LABELLED_TABLE)
async def create_dataset(
    request: Request, service: Service, options: Annotated[ReadOptions, Query()], key: IdempotencyKey = None
) -> Response:
    """Store a table for any number of jobs, and see how it was read."""
    async with uploads.receive(request, service) as upload:
        staged = await uploads.work_on(service, upload, "service.api.intake:stage_dataset", options)
        row = await run_in_threadpool(lambda: datasets.add(service.store, staged, idempotency_of(key, staged)))
    return json_reply(_document(row), 201, {"location": f"/datasets/{row.id}"})


@router.get("", response_model=schemas.Page[schemas.Dataset])
def list_datasets(service: Service, query: Annotated[PageQuery, Query()]) -> Response:
    """Stored datasets, newest first."""
    rows, cursor = service.store.page(schema.datasets, query.limit, query.cursor)
    return page_reply(map(_document, rows), cursor)


@router.get("/{dataset_id}", response_model=schemas.Dataset)
def get_dataset(dataset_id: DatasetId, service: Service) -> Response:
    """A dataset's columns, and what was decided about them."""
    return json_reply(_document(service.store.fetch(schema.datasets, dataset_id)))


@router.get("/{dataset_id}/rows", response_model=schemas.DatasetRows)
def get_rows(dataset_id: DatasetId, service: Service, query: Annotated[RowsQuery, Query()]) -> Response:
    """The first rows, to check that the table was read as you meant."""
    with datasets.opened(service.store, dataset_id) as dataset:
        return json_reply({"data": first_rows(dataset, query.limit)})


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: DatasetId, service: Service) -> None:
    """Delete a dataset. Its models go on working; a job still waiting for it fails."""
    datasets.delete(service.store, dataset_id)
