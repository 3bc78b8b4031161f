"""/models: using a model."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from fastapi import APIRouter, Request, Response

from service.api import receiving
from service.api.headers import headers_of, prefers_csv
from service.api.replies.data import file_reply, json_reply
from service.api.routes.models import view_reply
from service.api.routes.parameters import InUrl, Loaded
from service.api.runtime import Runtime, Service
from service.api.schemas import bodies, resources
from service.api.schemas.queries import EvaluateQuery, PredictQuery, SignatureQuery
from service.api.stored_tables import work_on_datasets
from service.api.tasks import describing
from service.api.tasks.applying import Source, drift_of_table, evaluate_table, predict_table
from service.api.tasks.upload import Upload
from service.errors import Forbidden, InvalidInput
from service.store.cache import LoadedModel
from service.tables.dataset import Dataset

router = APIRouter(prefix="/models", tags=["predictions"])
Result = TypeVar("Result")


@router.post(
    "/{model_id}/predict",
    response_model=resources.Predictions,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
    openapi_extra=bodies.unless_stored(bodies.TABLE),
)
async def predict(request: Request, service: Service, loaded: Loaded, query: InUrl[PredictQuery]) -> Response:
    """Predict each row of a table. Columns are matched by name, and extra ones ignored.

    With `Accept: text/csv` the reply is CSV, and the header `Shrinkage-Warnings` lists its warnings' codes.
    """
    as_csv = prefers_csv(headers_of(request.scope).get(b"accept", b""))
    async with receiving.receive(request, service) as upload:
        reply = upload.folder / "reply"
        task = partial(predict_table, reply=reply, as_csv=as_csv)
        codes, counts = await _apply(request, service, upload, loaded, query, task)
        service.monitoring.count_rows(request.path_params["model_id"], counts)
        if not as_csv:
            return file_reply(reply, "application/json")
        headers = {"shrinkage-model": loaded.id} | ({"shrinkage-warnings": ", ".join(codes)} if codes else {})
        return file_reply(reply, "text/csv", headers)


@router.post(
    "/{model_id}/evaluate",
    response_model=resources.Evaluation,
    openapi_extra=bodies.unless_stored(bodies.LABELLED_TABLE),
)
async def evaluate(request: Request, service: Service, loaded: Loaded, query: InUrl[EvaluateQuery]) -> Response:
    """Score the model on a table that has the target. Its weight column counts too, if the table has it."""
    async with receiving.receive(request, service) as upload:
        return json_reply(await _apply(request, service, upload, loaded, query, evaluate_table))


@router.post(
    "/{model_id}/drift", response_model=resources.TableDrift, openapi_extra=bodies.unless_stored(bodies.LABELLED_TABLE)
)
async def measure_drift(request: Request, service: Service, loaded: Loaded, query: InUrl[EvaluateQuery]) -> Response:
    """How each feature in a table differs from the training rows, and what that does to the mean prediction."""
    async with receiving.receive(request, service) as upload:
        return json_reply(await _apply(request, service, upload, loaded, query, drift_of_table))


@router.get("/{model_id}/signature", response_model=resources.Signature)
async def get_signature(request: Request, service: Service, loaded: Loaded, query: InUrl[SignatureQuery]) -> Response:
    """A JSON Schema of one row: types, levels, training ranges, what is required, and an example."""
    return await view_reply(request, service, partial(describing.row_schema, loaded, query), objects=loaded.entries)


async def _apply(
    request: Request,
    service: Runtime,
    upload: Upload,
    loaded: LoadedModel,
    query: EvaluateQuery,
    task: Callable[..., Result],
) -> Result:
    """Run the task on the table in the body, or on the stored one that the query names."""
    work = partial(task, loaded=loaded, query=query)
    if query.dataset_id is None:
        return await upload.predicting_lane(service.lanes, loaded, query).run(request.receive, work, upload)
    if request.scope.get("can_only_predict"):  # With `keep`, it could otherwise read any stored table.
        raise Forbidden(
            "This key can only predict rows that it sends. For `dataset_id`, use one from SHRINKAGE_API_KEYS."
        )
    if upload.file.exists() and upload.file.stat().st_size:
        raise InvalidInput("Send either `dataset_id` or a table in the body, not both.")
    on_dataset = partial(_on_the_dataset, work)
    return await work_on_datasets(request.receive, service, [query.dataset_id], on_dataset, is_heavy=loaded.is_large)


def _on_the_dataset(work: Callable[[Source], Result], opened: dict[str, Dataset]) -> Result:
    [dataset] = opened.values()
    return work(dataset)
