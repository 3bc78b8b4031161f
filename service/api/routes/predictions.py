"""/models: using a model."""

from collections.abc import Iterator
from typing import IO, Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.responses import StreamingResponse

from service.api import bodies, schemas, uploads
from service.api.queries import EvaluateQuery, PredictQuery
from service.api.replies import json_reply
from service.api.routes.parameters import Loaded
from service.api.runtime import Service

router = APIRouter(prefix="/models", tags=["predictions"])

_CHUNK_BYTES = 2**20


@router.post(
    "/{model_id}/predict",
    response_model=schemas.Predictions,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
    openapi_extra=bodies.TABLE,
)
async def predict(
    request: Request, service: Service, loaded: Loaded, query: Annotated[PredictQuery, Query()]
) -> Response:
    """Predict each row of a table. Columns are matched by name, and extra ones ignored.

    With `Accept: text/csv` the reply is CSV, and the header `Shrinkage-Warnings` lists its warnings' codes.
    """
    accept = request.headers.get("accept", "")
    as_csv = "text/csv" in accept.partition("application/json")[0]
    async with uploads.receive(request, service) as upload:
        path, codes = await uploads.work_on(
            service, upload, "service.api.applying:predict_upload", loaded, query, as_csv
        )
        size, reply = path.stat().st_size, path.open("rb")  # Once open, it outlives its folder.
    headers = {
        "content-length": str(size),
        "content-type": "text/csv; charset=utf-8" if as_csv else "application/json",
    }
    if as_csv:
        headers |= {"shrinkage-model": loaded.id} | ({"shrinkage-warnings": ", ".join(codes)} if codes else {})
    if size <= _CHUNK_BYTES:
        return Response(b"".join(_chunks(reply)), headers=headers)
    return StreamingResponse(_chunks(reply), headers=headers)


@router.post("/{model_id}/evaluate", response_model=schemas.Evaluation, openapi_extra=bodies.LABELLED_TABLE)
async def evaluate(
    request: Request, service: Service, loaded: Loaded, query: Annotated[EvaluateQuery, Query()]
) -> Response:
    """Score the model on a table that has the target. Its weight column counts too, if the table has it."""
    async with uploads.receive(request, service) as upload:
        return json_reply(await uploads.work_on(service, upload, "service.api.applying:evaluate_upload", loaded, query))


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
