"""Every error leaves as one RFC 9457 body."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from service.api.replies import json_reply
from service.errors import InvalidInput, Problem, as_problem, quoted
from service.logs import log
from service.schema import Schema

PROBLEM_JSON = "application/problem+json"
_ROUTING_ADVICE = {
    404: "There is no such route. See /docs.",
    405: "This route does not take that method. See /docs.",
}
_FAULTS_SHOWN = 5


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


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InvalidInput(explain(error.errors())) from None


def explain(errors: Sequence[Any], skip: int = 0) -> str:
    """One sentence for each field at fault. `skip` drops leading parts of a location, such as `query`."""
    faults: dict[str, list[str]] = {}
    for error in sorted(errors, key=lambda error: error["type"] == "missing"):
        field = ".".join(str(part)[:60] for part in error["loc"][skip:] if not _is_union_label(part))
        faults.setdefault(field, []).append(_fault(error))
    sentences = [
        f"{f'`{field}`' if field else 'The request'}: {', or '.join(dict.fromkeys(found))}"
        for field, found in list(faults.items())[:_FAULTS_SHOWN]
    ]
    return " ".join(sentence if sentence.endswith("?") else f"{sentence}." for sentence in sentences)


def _is_union_label(part: object) -> bool:
    return isinstance(part, str) and ("[" in part or part.startswith("constrained-") or part == "Ordinal")


def _fault(error: Mapping[str, Any]) -> str:
    if error["type"] != "extra_forbidden":
        message = error["msg"].removeprefix("Value error, ")
        return message[0].lower() + message[1:]
    key = str(error["loc"][-1])
    nearest = difflib.get_close_matches(key[:60], _known_keys(Schema) - {key}, n=1)
    return f"unknown key. Did you mean {quoted(nearest[0])}?" if nearest else "unknown key here; /docs lists them all"


def _known_keys(schema: type[Schema]) -> set[str]:
    own = (
        {field.alias or name for name, field in schema.model_fields.items()}
        if schema.__module__ in _REQUESTS
        else set()
    )
    return own.union(*map(_known_keys, schema.__subclasses__()))


_REQUESTS = ("service.training.config", "service.jobs.schema", "service.api.queries")
