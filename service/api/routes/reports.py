"""Pages and pictures."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from starlette.responses import HTMLResponse

from service.api.replies import pages
from service.api.routes.models import view_reply
from service.api.routes.parameters import InUrl, Loaded
from service.api.runtime import Service
from service.api.schemas.queries import ContourQuery, HomeQuery, PointQuery
from service.api.tasks import describing
from service.reports import EFFECT_PLOT_NAMES, PLOT_NAMES, home
from service.reports.geometry import Contour

router = APIRouter(tags=["reports"])

PlotName = Annotated[
    str, Path(description="Which plot.", json_schema_extra={"enum": [*PLOT_NAMES, *EFFECT_PLOT_NAMES]})
]


class SvgResponse(Response):
    media_type = "image/svg+xml"


@router.get("/", include_in_schema=False)
def home_page(request: Request, service: Service, query: InUrl[HomeQuery]) -> Response:
    values = home.live_part(service.store)
    if not query.only_unfinished:
        filters = [("search", query.search), *(("label", label) for label in query.label)]
        values |= {"search": query.search, "labels": query.label, "cursor": query.cursor, "filters": filters}
        values |= home.listed_part(service.store, query.search, query.label, query.cursor)
    return pages.html_reply(request, pages.render(request, "home.html", **values), policy=pages.OWN_SCRIPTS)


@router.get("/models/{model_id}/report", response_class=HTMLResponse)
async def get_report(request: Request, service: Service, loaded: Loaded, query: InUrl[PointQuery]) -> Response:
    """One page on the model, for people. With keys on, a browser asks for one as the password."""
    page = await service.lanes.heavy.run(request.receive, describing.report, loaded, query)
    return pages.html_reply(request, page)


@router.get("/models/{model_id}/plots/{name}.svg", response_class=SvgResponse)
async def get_plot(
    request: Request, service: Service, loaded: Loaded, name: PlotName, query: InUrl[ContourQuery]
) -> Response:
    """One of the report's plots. `x` and `y` choose the terms of the geometry."""
    svg = await service.lanes.heavy.run(request.receive, describing.plot, loaded, name, query)
    return SvgResponse(svg, headers=pages.INERT)


@router.get("/models/{model_id}/contour", response_model=Contour)
async def get_contour(request: Request, service: Service, loaded: Loaded, query: InUrl[ContourQuery]) -> Response:
    """The RSS over two coefficients, the penalty's constraint region, and where the two touch."""
    task = partial(describing.contour, loaded, query)
    return await view_reply(request, service, task, objects=len(loaded.model.terms.column))
