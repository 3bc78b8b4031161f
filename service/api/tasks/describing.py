"""What routes hand to a lane to describe a model. Each task returns the body of the reply.

Plotting and scikit-learn are imported inside the tasks that need them, so only helper processes ever load them.
"""

from service.api.replies.data import to_json
from service.api.schemas import resources
from service.api.schemas.queries import CoefficientsQuery, ContourQuery, PathQuery, PointQuery
from service.exports.document import export_document
from service.model import views
from service.reports import geometry
from service.store.cache import LoadedModel


def coefficients(loaded: LoadedModel, query: CoefficientsQuery) -> bytes:
    return to_json(views.coefficients(loaded.model, loaded.model.point(query.lambda_), only_nonzero=query.nonzero))


def path(loaded: LoadedModel, query: PathQuery) -> bytes:
    return to_json(views.path(loaded.model, query.top))


def validation_curve(loaded: LoadedModel) -> bytes:
    return to_json(views.validation_curve(loaded.model))


def contour(loaded: LoadedModel, query: ContourQuery) -> bytes:
    point = loaded.model.point(query.lambda_)
    return to_json(geometry.contour(loaded.model, loaded.details, point, query.x, query.y).model_dump())


def exported_document(loaded: LoadedModel, query: PointQuery) -> bytes:
    return to_json(export_document(loaded.model, loaded.model.point(query.lambda_)).model_dump())


def exported_pipeline(loaded: LoadedModel, query: PointQuery) -> bytes:
    from service.exports.pipeline import export_pipeline

    standardize = _summary(loaded).config["standardize"]
    return export_pipeline(loaded.model, loaded.model.point(query.lambda_), standardize=standardize)


def report(loaded: LoadedModel, query: PointQuery) -> str:
    from service.reports.page import report_page

    return report_page(loaded.id, loaded.model, loaded.details, _summary(loaded), loaded.model.point(query.lambda_))


def plot(loaded: LoadedModel, name: str, query: ContourQuery) -> bytes:
    from service.reports.plots import plot_svg

    point = loaded.model.point(query.lambda_)
    return plot_svg(name, loaded.model, loaded.details, _summary(loaded), point, query.x, query.y)


def warm_up() -> None:
    from service.reports import page

    page.warm_up()


def _summary(loaded: LoadedModel) -> resources.Model:
    return resources.Model.model_validate_json(loaded.document)
