"""A short cut for the busiest request: a small JSON table, for a model that is in the cache.

The framework costs more per request than the prediction does. Whatever is at all unusual, errors
included, goes on to the ordinary route, which therefore remains the one definition of behaviour.
"""

from functools import lru_cache
from urllib.parse import parse_qsl

import orjson
from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.prediction_output import document, start_prediction
from service.api.queries import PredictQuery
from service.api.replies import to_json
from service.api.uploads import SMALL_BYTES
from service.errors import Problem
from service.store.cache import LoadedModel, ModelCache
from service.tables.json_table import table_in_document

ROUTE = "/models/{model_id}/predict"
_JSON_TYPES = (b"application/json", b"application/json; charset=utf-8", b"application/json;charset=utf-8")
_QUICK_OPTIONS = {"lambda", "interval", "explain"}


class QuickPredict:
    def __init__(self, app: ASGIApp, cache: ModelCache, max_upload_bytes: int) -> None:
        self._app, self._cache = app, cache
        self._max_bytes = min(SMALL_BYTES, max_upload_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        query = _parse_query(scope["query_string"]) if _is_candidate(scope, self._max_bytes) else None
        loaded = query and self._cache.peek(scope["path"][len("/models/") : -len("/predict")])
        if not query or not loaded or not _is_at_hand(loaded, query):
            return await self._app(scope, receive, send)
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        try:
            table = table_in_document(orjson.loads(b"".join([message.get("body", b"") for message in messages])))
            prediction = start_prediction(loaded, table, query)
            [(_, outputs)] = prediction.batches()
        except (Problem, orjson.JSONDecodeError):

            async def replay() -> Message:
                return messages.pop(0) if messages else await receive()

            return await self._app(scope, replay, send)
        body = to_json(document(loaded.id, prediction, outputs))
        scope["quick_route"] = ROUTE
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})


def _is_candidate(scope: Scope, max_bytes: int) -> bool:
    if scope["method"] != "POST" or not scope["path"].endswith("/predict") or not scope["path"].startswith("/models/"):
        return False
    headers = dict(scope["headers"])
    return (
        headers.get(b"content-type", b"").lower() in _JSON_TYPES
        and int(headers.get(b"content-length", max_bytes + 1)) <= max_bytes
        and b"csv" not in headers.get(b"accept", b"")
    )


def _is_at_hand(loaded: LoadedModel, query: PredictQuery) -> bool:
    """Whether answering needs nothing from storage, which would block the event loop."""
    return not query.interval or loaded.has_details


@lru_cache(maxsize=256)
def _parse_query(text: bytes) -> PredictQuery | None:
    options = dict(parse_qsl(text.decode("latin-1"), keep_blank_values=True))
    try:
        return PredictQuery.model_validate(options) if options.keys() <= _QUICK_OPTIONS else None
    except ValidationError:
        return None
