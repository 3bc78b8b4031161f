"""Replies are built from plain data; the schemas in `schemas/` describe them."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

import orjson
from starlette.responses import Response, StreamingResponse

_CHUNK_BYTES = 2**20


def to_json(content: object) -> bytes:
    """Plain data, arrays and schemas. Numbers that are not finite become null."""
    return orjson.dumps(content, default=lambda schema: schema.model_dump(), option=orjson.OPT_SERIALIZE_NUMPY)


def json_reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def file_reply(path: Path, media_type: str, headers: Mapping[str, str] | None = None) -> Response:
    """The file may be deleted as soon as this returns."""
    size = path.stat().st_size
    if size <= _CHUNK_BYTES:
        return Response(path.read_bytes(), 200, headers, media_type)
    return StreamingResponse(
        _chunks(path.open("rb")), 200, {**(headers or {}), "content-length": str(size)}, media_type
    )


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


def page_reply(items: Iterable[object], cursor: str | None) -> Response:
    return json_reply({"items": list(items), "next": cursor})
