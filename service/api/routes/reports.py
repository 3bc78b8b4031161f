"""Pages and pictures."""

from typing import Annotated

import orjson
from fastapi import APIRouter, Path, Query, Response
from starlette.responses import HTMLResponse

from service.api import schemas
from service.api.queries import ContourQuery, PointQuery
from service.api.routes.parameters import Loaded
from service.api.runtime import Runtime, Service
from service.jobs.schema import Job
from service.reports import PLOT_NAMES
from service.reports.geometry import Contour, contour
from service.reports.home import home_page
from service.store import models, schema
from service.store.cache import LoadedModel

router = APIRouter(tags=["reports"])

# Pages show callers' text, so nothing in them may run or load.
_INERT = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:"}
_RECENT = 20
PlotName = Annotated[
    str,
    Path(
        description="Which plot.",
        json_schema_extra={"enum": list(PLOT_NAMES)},
        openapi_examples={"path": {"value": "path"}},
    ),
]


class SvgResponse(Response):
    media_type = "image/svg+xml"


def _summary(service: Runtime, loaded: LoadedModel) -> schemas.Model:
    return schemas.Model.model_validate_json(models.fetch(service.store, loaded.id).document)


@router.get("/", include_in_schema=False)
def home(service: Service) -> Response:
    jobs = [Job.of(row).model_dump() for row in service.store.page(schema.jobs, _RECENT, None)[0]]
    recent = [orjson.loads(row.document) for row in service.store.page(schema.models, _RECENT, None)[0]]
    return HTMLResponse(home_page(jobs, recent), headers=_INERT)


@router.get("/models/{model_id}/report", response_class=HTMLResponse)
def get_report(loaded: Loaded, service: Service, query: Annotated[PointQuery, Query()]) -> Response:
    """One page on the model, for people. With keys on, a browser asks for one as the password."""
    point = loaded.model.point(query.lambda_)
    page = service.helpers.call("service.api.helper_tasks:report", loaded, _summary(service, loaded), point)
    return HTMLResponse(page, headers=_INERT)


@router.get("/models/{model_id}/plots/{name}.svg", response_class=SvgResponse)
def get_plot(loaded: Loaded, name: PlotName, service: Service, query: Annotated[ContourQuery, Query()]) -> Response:
    """One of the report's plots. `x` and `y` choose the terms of the geometry."""
    arguments = (loaded, _summary(service, loaded), loaded.model.point(query.lambda_), name, query.x, query.y)
    return SvgResponse(service.helpers.call("service.api.helper_tasks:plot", *arguments), headers=_INERT)


@router.get("/models/{model_id}/contour")
def get_contour(loaded: Loaded, query: Annotated[ContourQuery, Query()]) -> Contour:
    """The RSS over two coefficients, the penalty's constraint region, and where the two touch."""
    return contour(loaded.model, loaded.details, loaded.model.point(query.lambda_), query.x, query.y)
