"""/models: what a model is."""

from typing import Annotated

import orjson
import sqlalchemy as sa
from fastapi import APIRouter, Query, Response

from service.api import schemas
from service.api.queries import ExportQuery, PageQuery, PathQuery, PointQuery
from service.api.replies import json_reply, page_reply
from service.api.routes.parameters import Loaded, ModelName
from service.api.runtime import Service
from service.exports.document import ExportedModel, export_document
from service.model import views
from service.store import models, schema

router = APIRouter(prefix="/models", tags=["models"])


def _document(row: sa.Row) -> orjson.Fragment:
    return orjson.Fragment(row.document)


@router.get("", response_model=schemas.Page[schemas.Model])
def list_models(service: Service, query: Annotated[PageQuery, Query()]) -> Response:
    """Models, newest first."""
    rows, cursor = service.store.page(schema.models, query.limit, query.cursor)
    return page_reply(map(_document, rows), cursor)


@router.get("/{model_id}", response_model=schemas.Model)
def get_model(model_id: ModelName, service: Service) -> Response:
    """The chosen penalty, the metrics and the verdict on the fit."""
    return json_reply(_document(models.fetch(service.store, model_id)))


@router.delete("/{model_id}", status_code=204)
def delete_model(model_id: ModelName, service: Service) -> None:
    """Delete a model, unless an alias points to it."""
    service.cache.forget(models.delete(service.store, model_id))


@router.get("/{model_id}/coefficients", response_model=schemas.Coefficients)
def get_coefficients(loaded: Loaded, query: Annotated[PointQuery, Query()]) -> Response:
    """Every term's coefficient at one lambda."""
    return json_reply(views.coefficients(loaded.model, loaded.model.point(query.lambda_)))


@router.get("/{model_id}/path", response_model=schemas.CoefficientPath)
def get_path(loaded: Loaded, query: Annotated[PathQuery, Query()]) -> Response:
    """How the coefficients shrink as lambda grows."""
    return json_reply(views.path(loaded.model, query.top))


@router.get("/{model_id}/cv", response_model=schemas.ValidationCurve)
def get_validation_curve(loaded: Loaded) -> Response:
    """The validated score of every penalty that was tried."""
    return json_reply(views.validation_curve(loaded.model))


@router.get(
    "/{model_id}/export",
    response_model=ExportedModel,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def export_model(loaded: Loaded, service: Service, query: Annotated[ExportQuery, Query()]) -> Response:
    """The model at one lambda, in a form that predicts without this service."""
    point = loaded.model.point(query.lambda_)
    if query.format == "json":
        return json_reply(export_document(loaded.model, point).model_dump())
    pipeline = service.helpers.call("service.api.helper_tasks:pipeline", loaded, point)
    headers = {"content-disposition": f'attachment; filename="{loaded.id}.joblib"'}
    return Response(pipeline, media_type="application/octet-stream", headers=headers)
