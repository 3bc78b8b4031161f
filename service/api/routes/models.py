"""/models: what a model is."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import orjson
from fastapi import APIRouter, Request, Response

from service.api.replies.data import file_reply, json_reply, page_reply
from service.api.routes.parameters import InUrl, Loaded, ModelName
from service.api.runtime import Runtime, Service
from service.api.schemas import resources
from service.api.schemas.queries import (
    CoefficientsQuery,
    ExportQuery,
    FilterQuery,
    ForceQuery,
    PathQuery,
    PointQuery,
)
from service.api.tasks import describing
from service.errors import InvalidInput
from service.exports.document import ExportedModel
from service.store import models, sql

router = APIRouter(prefix="/models", tags=["models"])

# A reply takes a few milliseconds to build with this many objects, or with this many numbers in arrays.
_FEW_OBJECTS, _FEW_NUMBERS = 2_000, 50_000


@router.get("", response_model=resources.Page[resources.Model])
def list_models(service: Service, query: InUrl[FilterQuery]) -> Response:
    """Models, newest first."""
    rows, cursor = service.store.page(sql.models, query.limit, query.cursor, *query.conditions(sql.models))
    return page_reply((orjson.Fragment(row.document) for row in rows), cursor)


@router.get("/{model_id}", response_model=resources.Model)
def get_model(model_id: ModelName, service: Service) -> Response:
    """The chosen penalty, the metrics and the verdict on the fit."""
    return json_reply(orjson.Fragment(models.fetch(service.store, model_id).document))


@router.delete("/{model_id}", status_code=204)
def delete_model(model_id: ModelName, service: Service, query: InUrl[ForceQuery]) -> None:
    """Delete a model, unless an alias points to it or could roll back to it."""
    service.cache.forget(models.delete(service.store, model_id, force=query.force))


@router.get("/{model_id}/coefficients", response_model=resources.Coefficients)
async def get_coefficients(
    request: Request, service: Service, loaded: Loaded, query: InUrl[CoefficientsQuery]
) -> Response:
    """Every term's coefficient at one lambda."""
    task = partial(describing.coefficients, loaded, query)
    return await view_reply(request, service, task, objects=len(loaded.model.terms.column))


@router.get("/{model_id}/path", response_model=resources.CoefficientPath)
async def get_path(request: Request, service: Service, loaded: Loaded, query: InUrl[PathQuery]) -> Response:
    """How the coefficients shrink as lambda grows."""
    task, model = partial(describing.path, loaded, query), loaded.model
    return await view_reply(request, service, task, objects=len(model.terms.column), numbers=2 * model.path.coefs.size)


@router.get("/{model_id}/effects", response_model=resources.Effects)
async def get_effects(request: Request, service: Service, loaded: Loaded, query: InUrl[PointQuery]) -> Response:
    """What each column and pair adds to the linear predictor, strongest first."""
    task = partial(describing.effects, loaded, query)
    return await view_reply(request, service, task, objects=len(loaded.model.terms.column))


@router.get("/{model_id}/stability", response_model=resources.StableColumns)
async def get_stability(request: Request, service: Service, loaded: Loaded) -> Response:
    """Which columns to trust, if the job asked for `stability`."""
    return await view_reply(request, service, partial(describing.stability, loaded), objects=len(loaded.model.columns))


@router.get("/{model_id}/cv", response_model=resources.ValidationCurve)
async def get_validation_curve(request: Request, service: Service, loaded: Loaded) -> Response:
    """The validated score of every penalty that was tried."""
    task, curve = partial(describing.validation_curve, loaded), loaded.model.curve
    return await view_reply(request, service, task, objects=len(curve.mean) if curve else 0)


@router.get("/{model_id}/export", response_model=ExportedModel)
async def export_model(request: Request, service: Service, loaded: Loaded, query: InUrl[ExportQuery]) -> Response:
    """The model at one lambda, in a form that predicts without this service."""
    if query.format == "sql":
        select = await service.lanes.heavy.run(request.receive, describing.exported_sql, loaded, query)
        return Response(select, media_type="text/plain")
    if query.dialect or query.table or query.table_schema or query.keep:
        raise InvalidInput("`dialect`, `table`, `table_schema` and `keep` are for SQL. Send `format=sql` with them.")
    if query.format == "json":
        task = partial(describing.exported_document, loaded, query)
        return await view_reply(request, service, task, objects=loaded.entries)
    pipeline = await service.lanes.heavy.run(request.receive, describing.exported_pipeline, loaded, query)
    headers = {"content-disposition": f'attachment; filename="{loaded.id}.joblib"'}
    return Response(pipeline, media_type="application/octet-stream", headers=headers)


async def view_reply(
    request: Request, service: Runtime, task: Callable[[], bytes], *, objects: int, numbers: int = 0
) -> Response:
    """The JSON that the task makes, which is heavy work if it goes through many objects or numbers."""
    if objects <= _FEW_OBJECTS and numbers <= _FEW_NUMBERS:
        return Response(await service.lanes.light.run(request.receive, task), media_type="application/json")
    async with service.scratch_folder() as folder:
        await service.lanes.heavy.run(request.receive, _write, task, folder / "reply")
        return file_reply(folder / "reply", "application/json")


def _write(task: Callable[[], bytes], path: Path) -> None:
    path.write_bytes(task())
