"""Read a request's headers."""

import base64
import binascii
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from starlette.types import Scope

from service.errors import NotAcceptable

_WEIGHT = re.compile(rb";\s*q\s*=\s*(\d*\.?\d+)")
_QUOTED = re.compile(rb'"[^"]*"')


def headers_of(scope: Scope) -> dict[bytes, bytes]:
    """By lower-case name, built once for each request. Repeated lines are one list, as RFC 9110 says."""
    headers = scope.get("headers_by_name")
    if headers is None:
        headers = scope["headers_by_name"] = dict(scope["headers"])
        if len(headers) < len(scope["headers"]):
            lines: dict[bytes, list[bytes]] = {}
            for name, value in scope["headers"]:
                lines.setdefault(name, []).append(value)
            headers.update({name: b", ".join(dict.fromkeys(values)) for name, values in lines.items()})
    return headers


class _Preference(NamedTuple):
    """How much a client wants a media type. Of two, the greater wins."""

    weight: float
    specificity: int  # 2 if the type is named, 1 for `text/*`, 0 for `*/*`.
    earliness: int


def _preference(accept: bytes, media_type: bytes) -> _Preference | None:
    """That of the most specific range in `Accept` that covers the type."""
    covering = [b"*/*", media_type.partition(b"/")[0] + b"/*", media_type]
    matches = []
    for place, entry in enumerate(_QUOTED.sub(b"", accept.lower()).split(b",")):
        if (media_range := entry.partition(b";")[0].strip()) in covering:
            weight = _WEIGHT.search(entry)
            matches.append(_Preference(float(weight[1]) if weight else 1, covering.index(media_range), -place))
    return max(matches, key=lambda match: match.specificity, default=None)


def prefers_to_json(accept: bytes, media_type: bytes) -> bool:
    other, json = _preference(accept, media_type), _preference(accept, b"application/json")
    return bool(other and other.weight and (json is None or other > json))


@lru_cache(maxsize=64)
def prefers_csv(accept: bytes) -> bool:
    """Whether to answer in CSV, not JSON. An `Accept` that covers neither is disregarded, as RFC 9110 allows."""
    if prefers_to_json(accept, b"text/csv"):
        return True
    if (json := _preference(accept, b"application/json")) and not json.weight:
        raise NotAcceptable("The reply can be application/json or text/csv, and `Accept` allows neither.")
    return False


def password_in(authorization: bytes) -> bytes:
    """The password of Basic credentials, or their user name if they have no password."""
    with suppress(binascii.Error):
        user, _, password = base64.b64decode(credentials_in(b"basic", authorization)).partition(b":")
        return password or user
    return b""


def credentials_in(scheme: bytes, authorization: bytes) -> bytes:
    given_scheme, _, credentials = authorization.partition(b" ")
    return credentials.strip() if given_scheme.lower() == scheme else b""
