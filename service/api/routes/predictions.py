"""/models: using a model."""

from fastapi import APIRouter, Request, Response

from service.api import receiving
from service.api.headers import headers_of, prefers_csv
from service.api.replies.data import file_reply, json_reply
from service.api.routes.parameters import InUrl, Loaded
from service.api.runtime import Service
from service.api.schemas import bodies, resources
from service.api.schemas.queries import EvaluateQuery, PredictQuery
from service.api.tasks.applying import evaluate_upload, predict_upload

router = APIRouter(prefix="/models", tags=["predictions"])


@router.post(
    "/{model_id}/predict",
    response_model=resources.Predictions,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
    openapi_extra=bodies.TABLE,
)
async def predict(request: Request, service: Service, loaded: Loaded, query: InUrl[PredictQuery]) -> Response:
    """Predict each row of a table. Columns are matched by name, and extra ones ignored.

    With `Accept: text/csv` the reply is CSV, and the header `Shrinkage-Warnings` lists its warnings' codes.
    """
    as_csv = prefers_csv(headers_of(request.scope).get(b"accept", b""))
    async with receiving.receive(request, service) as upload:
        lane = upload.predicting_lane(service.lanes, loaded, query)
        path, codes = await lane.run(request.receive, predict_upload, upload, loaded, query, as_csv)
        if not as_csv:
            return file_reply(path, "application/json")
        headers = {"shrinkage-model": loaded.id} | ({"shrinkage-warnings": ", ".join(codes)} if codes else {})
        return file_reply(path, "text/csv", headers)


@router.post("/{model_id}/evaluate", response_model=resources.Evaluation, openapi_extra=bodies.LABELLED_TABLE)
async def evaluate(request: Request, service: Service, loaded: Loaded, query: InUrl[EvaluateQuery]) -> Response:
    """Score the model on a table that has the target. Its weight column counts too, if the table has it."""
    async with receiving.receive(request, service) as upload:
        lane = upload.predicting_lane(service.lanes, loaded, query)
        return json_reply(await lane.run(request.receive, evaluate_upload, upload, loaded, query))
