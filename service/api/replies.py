"""Replies are built from plain data; the schemas in `schemas` describe them."""

from collections.abc import Iterable, Mapping

import orjson
from starlette.responses import Response


def to_json(content: object) -> bytes:
    """Numbers that are not finite become null."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def json_reply(
    content: object,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    media_type: str = "application/json",
) -> Response:
    return Response(to_json(content), status, headers, media_type)


def page_reply(items: Iterable[object], cursor: str | None) -> Response:
    return json_reply({"items": list(items), "next": cursor})
