"""Every error leaves as one RFC 9457 body, or for a browser as a page that says the same."""

from http import HTTPMethod, HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match

from service.api import pages
from service.api.access import challenge
from service.api.field_errors import explain
from service.api.replies import json_reply
from service.errors import InvalidInput, Problem, as_problem
from service.logs import log
from service.schema import Schema

PROBLEM_JSON = "application/problem+json"
_ROUTING_ADVICE = {
    404: "There is no such route. See /docs.",
    405: "This route does not take that method. See /docs.",
}


class ProblemDetails(Schema):
    """An error, as RFC 9457 describes."""

    type: str
    """Always `about:blank`: the status says what kind it is."""
    title: str
    """The status in words."""
    status: int
    """The HTTP status."""
    detail: str
    """The field, column or row at fault, and what would work."""


def problem_reply(error: BaseException) -> Response:
    """The error as JSON, for when there is no request to suit it to."""
    problem = _described(error)
    return json_reply(problem.model_dump(), problem.status, media_type=PROBLEM_JSON)


async def handle(request: Request, error: Exception) -> Response:
    reply = _page(request, _described(error)) if pages.wants_page(request) else problem_reply(error)
    own_headers = error.headers if isinstance(error, HTTPException) else None
    reply.headers.update({"Vary": "Accept", **(own_headers or {}), **_next_step(request, reply.status_code)})
    return reply


def _page(request: Request, problem: ProblemDetails) -> Response:
    page = pages.render(request, "error.html", problem=problem, has_query=bool(request.scope["query_string"]))
    return pages.html_reply(request, page, problem.status)


def _described(error: BaseException) -> ProblemDetails:
    if isinstance(error, RequestValidationError):
        error = InvalidInput(explain(error.errors(), skip=1))
    if isinstance(error, ClientDisconnect):
        error = InvalidInput("The connection closed before the reply.")
    if isinstance(error, HTTPException):
        status, detail = error.status_code, _ROUTING_ADVICE.get(error.status_code, error.detail)
    else:
        if not isinstance(error, Problem):
            log.error("request failed", exc_info=error)
        problem = as_problem(error)
        status, detail = problem.status, str(problem)
    return ProblemDetails(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail)


def _next_step(request: Request, status: int) -> dict[str, str]:
    """The header by which HTTP tells a program what would work."""
    if status == 401:
        return {"WWW-Authenticate": challenge(request)}
    if status == 405:
        return {"Allow": ", ".join(method for method in HTTPMethod if _has_route(request, method))}
    return {"Retry-After": "2"} if status in (429, 503) else {}


def _has_route(request: Request, method: str) -> bool:
    """The framework's own `Allow` names only the first route on a path."""
    scope = {"type": "http", "path": request.scope["path"], "method": method}
    return any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)
