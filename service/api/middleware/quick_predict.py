"""A short cut for the busiest request: a small JSON table, for a model that is in the cache.

The framework costs more per request than the prediction does. Whatever is at all unusual, errors
included, goes on to the ordinary route, which therefore remains the one definition of behaviour.
"""

from functools import lru_cache
from urllib.parse import parse_qsl

from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.headers import headers_of, prefers_csv
from service.api.replies.data import to_json
from service.api.runtime import Runtime
from service.api.schemas.queries import PredictQuery
from service.api.tasks.prediction_output import Answer, RowCounts
from service.api.tasks.upload import SHORT_LINE_BYTES, SMALL_BYTES
from service.errors import Problem
from service.store.cache import LoadedModel
from service.tables.formats.json_table import parse_json, table_in_document

ROUTE = "/models/{model_id}/predict"
_JSON_TYPES = (b"application/json", b"application/json; charset=utf-8", b"application/json;charset=utf-8")
_QUICK_OPTIONS = {"lambda", "interval", "explain", "scale", "threshold", "keep"}
# Past these, the work would hold up the event loop for more than a few milliseconds.
_MOST_OBJECTS_OR_COLUMNS = 2_000
_MOST_CELLS_IN_OBJECTS = 50_000


class QuickPredict:
    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._app, self._cache, self._light = app, runtime.cache, runtime.lanes.light
        self._count_rows = runtime.monitoring.count_rows
        self._max_bytes = min(SMALL_BYTES, runtime.settings.max_upload_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        query = _parse_query(scope["query_string"]) if _is_candidate(scope, self._max_bytes) else None
        name = scope["path"][len("/models/") : -len("/predict")]
        loaded = query and self._cache.peek(name)
        # Details that are not at hand would come from storage, which would block the event loop.
        if not query or not loaded or (query.interval and not loaded.has_details):
            return await self._app(scope, receive, send)
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        content = b"".join([message.get("body", b"") for message in messages])
        if loaded.is_large:
            answered = await self._light.run(receive, _answer, loaded, query, content)
        else:
            answered = _answer(loaded, query, content)
        if answered is None:

            async def replay() -> Message:
                return messages.pop(0) if messages else await receive()

            return await self._app(scope, replay, send)
        scope["quick_route"], (body, counts) = ROUTE, answered
        self._count_rows(name, counts)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})


def _answer(loaded: LoadedModel, query: PredictQuery, content: bytes) -> tuple[bytes, RowCounts] | None:
    """The reply, or None for a request that the ordinary route should have."""
    try:
        parsed = parse_json(content)
        if len(content) > SHORT_LINE_BYTES and _is_sprawling(parsed):
            return None
        answer = Answer(loaded, table_in_document(parsed), query, None)
        return to_json(answer.whole_document()), answer.counts
    except Problem:
        return None


def _is_sprawling(parsed: object) -> bool:
    """Whether a table takes far longer than its bytes suggest: columns and rows as objects cost the most."""
    data = parsed.get("data", parsed) if isinstance(parsed, dict) else parsed
    if not isinstance(data, list | dict):
        return False
    if len(data) > _MOST_OBJECTS_OR_COLUMNS:
        return True
    rows = [row for row in data if isinstance(row, dict)]
    columns = len(set().union(*rows))
    return columns > _MOST_OBJECTS_OR_COLUMNS or columns * len(rows) > _MOST_CELLS_IN_OBJECTS


def _is_candidate(scope: Scope, max_bytes: int) -> bool:
    if scope["method"] != "POST" or not scope["path"].endswith("/predict") or not scope["path"].startswith("/models/"):
        return False
    headers = headers_of(scope)
    return (
        headers.get(b"content-type", b"").lower() in _JSON_TYPES
        and int(headers.get(b"content-length", max_bytes + 1)) <= max_bytes
        and b"content-encoding" not in headers
        and not prefers_csv(headers.get(b"accept", b""))
    )


@lru_cache(maxsize=256)
def _parse_query(text: bytes) -> PredictQuery | None:
    pairs = parse_qsl(text.decode("latin-1"), keep_blank_values=True)
    options = dict(pairs) | {"keep": [value for key, value in pairs if key == "keep"]}
    try:
        return PredictQuery.model_validate(options) if options.keys() <= _QUICK_OPTIONS else None
    except ValidationError:
        return None
