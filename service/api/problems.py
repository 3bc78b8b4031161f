"""Every error leaves as one RFC 9457 body."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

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


def problem_reply(error: BaseException, headers: Mapping[str, str] | None = None) -> Response:
    if isinstance(error, RequestValidationError):
        error = InvalidInput(explain(error.errors(), skip=1))
    if isinstance(error, ClientDisconnect):
        error = InvalidInput("The connection closed before the body had arrived.")
    if isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers
        detail = _ROUTING_ADVICE.get(status, error.detail)
    else:
        if not isinstance(error, Problem):
            log.error("request failed", exc_info=error)
        problem = as_problem(error)
        status, detail = problem.status, str(problem)
    body = ProblemDetails(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail)
    retry = {"retry-after": "2"} if status in (429, 503) else {}
    return json_reply(body.model_dump(), status, retry | dict(headers or {}), PROBLEM_JSON)


async def handle(request: Request, error: Exception) -> Response:
    return problem_reply(error)
