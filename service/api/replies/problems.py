"""Every error leaves as one RFC 9457 body, or for a browser as a page that says the same."""

from http import HTTPMethod, HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match

from service.api.replies import pages
from service.api.replies.data import json_reply
from service.api.schemas.field_errors import explain
from service.api.schemas.resources import ProblemDetails
from service.errors import InvalidInput
from service.logs import reported

PROBLEM_JSON = "application/problem+json"
_ROUTING_ADVICE = {
    404: "There is no such route. See /docs.",
    405: "This route does not take that method. See /docs.",
}


def problem_reply(error: BaseException) -> Response:
    """The error as JSON, for when there is no request to suit it to."""
    problem = _described(error)
    return json_reply(problem, problem.status, {"content-type": PROBLEM_JSON})


async def handle(request: Request, error: Exception) -> Response:
    if request.scope["path"].split("/")[1:2] == ["v2"]:  # The Open Inference Protocol has its own form.
        problem = _described(error)
        reply = json_reply({"error": problem.detail}, problem.status)
    else:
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
        problem = reported(error)
        status, detail = problem.status, str(problem)
    return ProblemDetails(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail)


def _next_step(request: Request, status: int) -> dict[str, str]:
    """The header by which HTTP tells a program what would work."""
    if status == 401:
        return {"WWW-Authenticate": _challenge(request)}
    if status == 405:
        return {"Allow": ", ".join(method for method in HTTPMethod if _has_route(request, method))}
    return {"Retry-After": "2"} if status in (429, 503) else {}


def _has_route(request: Request, method: str) -> bool:
    """The framework's own `Allow` names only the first route on a path. It answers HEAD wherever it does GET."""
    scope = {"type": "http", "path": request.scope["path"], "method": "GET" if method == "HEAD" else method}
    return any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)


def _challenge(request: Request) -> str:
    """The `WWW-Authenticate` of a 401. Basic makes a browser ask for the key, which goes in as the password."""
    path = request.scope["path"]
    is_for_people = pages.PAGES.fullmatch(path) or path == "/sign-out" or pages.wants_page(request)
    has_token = request.headers.get("authorization", "").lower().startswith("bearer ")
    return 'Basic realm="Shrinkage: the password is an API key"' if is_for_people and not has_token else "Bearer"
