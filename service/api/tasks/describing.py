"""What routes hand to a lane to describe a model. Each task returns the body of the reply.

Plotting and scikit-learn are imported inside the tasks that need them, so only helper processes ever load them.
"""

import orjson

from service.api.replies.data import to_json
from service.api.schemas import resources
from service.api.schemas.queries import (
    CoefficientsQuery,
    ContourQuery,
    ExportQuery,
    PathQuery,
    PointQuery,
    SignatureQuery,
)
from service.exports.document import export_document
from service.exports.sql.query import export_sql
from service.model import views
from service.model.effects import shown_effects
from service.model.signature import signature
from service.reports import geometry
from service.reports.subject import Subject
from service.store.cache import LoadedModel


def coefficients(loaded: LoadedModel, query: CoefficientsQuery) -> bytes:
    return to_json(views.coefficients(loaded.model, loaded.model.point(query.lambda_), only_nonzero=query.nonzero))


def path(loaded: LoadedModel, query: PathQuery) -> bytes:
    return to_json(views.path(loaded.model, query.top))


def effects(loaded: LoadedModel, query: PointQuery) -> bytes:
    model, point = loaded.model, loaded.model.point(query.lambda_)
    shown = {"base": point.of(model.path.bases), "effects": shown_effects(model, point), "warnings": point.notices()}
    return resources.Effects.model_validate(shown | {"lambda": point.lambda_}).model_dump_json().encode()


def stability(loaded: LoadedModel) -> bytes:
    return to_json(views.stability(loaded.model, loaded.details.stability))


def validation_curve(loaded: LoadedModel) -> bytes:
    return to_json(views.validation_curve(loaded.model))


def contour(loaded: LoadedModel, query: ContourQuery) -> bytes:
    point = loaded.model.point(query.lambda_)
    return to_json(geometry.contour(loaded.model, loaded.details, point, query.x, query.y))


def row_schema(loaded: LoadedModel, query: SignatureQuery) -> bytes:
    distributions = loaded.details.distributions if loaded.has_details else None  # Only its example needs them.
    schema = signature(loaded.predictor(query.lambda_), distributions, strict=query.strict)
    return to_json(schema | {"x-model-id": loaded.id})


def exported_document(loaded: LoadedModel, query: PointQuery) -> bytes:
    return to_json(export_document(loaded.model, loaded.model.point(query.lambda_)))


def exported_sql(loaded: LoadedModel, query: ExportQuery) -> bytes:
    table = [name for name in (query.table_schema, query.table or "data") if name]
    point, keep = loaded.model.point(query.lambda_), query.keep.split(",") if query.keep else []
    return export_sql(loaded.model, point, query.dialect or "postgresql", table, keep).encode()


def exported_pipeline(loaded: LoadedModel, query: PointQuery) -> bytes:
    from service.exports.pipeline import export_pipeline

    standardize = orjson.loads(loaded.document)["config"]["standardize"]
    return export_pipeline(loaded.model, loaded.model.point(query.lambda_), standardize=standardize)


def report(loaded: LoadedModel, query: PointQuery) -> str:
    from service.reports.page import report_page

    return report_page(loaded.id, _subject(loaded, query))


def plot(loaded: LoadedModel, name: str, query: ContourQuery) -> bytes:
    from service.reports.plots import draw_plot

    return draw_plot(name, _subject(loaded, query, query.x, query.y)).svg


def warm_up() -> None:
    from service.reports import page

    page.warm_up()


def _subject(loaded: LoadedModel, query: PointQuery, x: str | None = None, y: str | None = None) -> Subject:
    summary = resources.Model.model_validate_json(loaded.document)
    return Subject(loaded.model, loaded.details, summary, loaded.model.point(query.lambda_), x, y)
