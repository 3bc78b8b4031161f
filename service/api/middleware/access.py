"""Who may ask for what."""

import hashlib
import re
import secrets
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import Scope

from service.api.headers import credentials_in, password_in
from service.errors import Forbidden, Unauthorized
from service.settings import is_loopback
from service.store.store import Store

_OPEN_PATHS = re.compile(r"(/v2)?/health/(live|ready)|/sign-out|/docs|/openapi\.json|/docs/assets/[\w.-]+")
_FOR_PREDICT_KEYS = re.compile(r"POST /models/[^/]+/predict|GET /models/[^/]+/signature|(GET|POST) /v2(/models/.+)?")
# Such as Forwarded, X-Forwarded-Host, X-Real-IP, CF-Connecting-IP, X-Original-URI and Via.
_PROXY_HEADER = re.compile(
    rb"forwarded|(real|client|connecting|remote|originating)[-_]?(ip|addr)|^x-(original|envoy|proxy)|^(via|cdn-loop)$"
)
_WHERE_THE_KEY_IS = "On the server, `shrinkage secrets` shows it."


def generated_key(store: Store) -> tuple[str, bool]:
    """The key that the service made for itself, and whether it was made just now."""
    fresh = f"shr_{secrets.token_urlsafe(32)}"
    key = store.secret("api_key", fresh)
    return key, key == fresh


def _digest(key: bytes) -> bytes:
    """Keys are looked up by digest, so that the time a look-up takes reveals nothing of them."""
    return hashlib.sha256(key).digest()


class Access:
    def __init__(self, store: Store) -> None:
        settings = store.settings
        keys = [key.get_secret_value() for key in settings.api_keys]
        self._trusts_local = not keys and not settings.predict_keys and is_loopback(settings.host)
        self._advice = "Send a valid API key, as `Authorization: Bearer KEY`."
        if not keys:
            key, is_new = generated_key(store)
            keys = [key]
            if self._trusts_local:
                self._advice = f"A request that comes through a proxy needs a key. {self._advice} {_WHERE_THE_KEY_IS}"
            else:
                print(
                    f"Made this API key: {key}" if is_new else f"An API key is needed. {_WHERE_THE_KEY_IS}", flush=True
                )
        self._is_full = {_digest(key.get_secret_value().encode()): False for key in settings.predict_keys}
        self._is_full |= {_digest(key.encode()): True for key in keys}

    def check(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        foreign_header = None
        if self._trusts_local and not _is_forwarded(scope["http_version"], headers):
            foreign_header = _foreign_header(headers.get(b"host", b"localhost"), headers.get(b"origin"))
            if not foreign_header:
                return
        method, path, authorization = scope["method"], scope["path"], headers.get(b"authorization", b"")
        # A browser repeats a password on other sites' requests too, so it may only read.
        password = password_in(authorization) if method == "GET" else b""
        is_full = self._is_full.get(_digest(password or credentials_in(b"bearer", authorization)))
        if is_full or _OPEN_PATHS.fullmatch(path):
            return
        if foreign_header:
            raise Forbidden(f"A request with a foreign `{foreign_header}` needs an API key. {_WHERE_THE_KEY_IS}")
        if is_full is None:
            raise Unauthorized(self._advice)
        scope["can_only_predict"] = True
        if password or not _FOR_PREDICT_KEYS.fullmatch(f"{method} {path}"):
            refusal = Unauthorized if password else Forbidden  # Only a 401 makes a browser ask again.
            raise refusal("This key can only predict. Use one from SHRINKAGE_API_KEYS.")


def _is_forwarded(http_version: str, headers: dict[bytes, bytes]) -> bool:
    # A bare `proxy_pass` in nginx adds no header, but gives itself away by this pair.
    is_like_nginx = http_version == "1.0" and headers.get(b"connection") == b"close"
    return is_like_nginx or _has_proxy_header(tuple(headers))


@lru_cache(maxsize=64)
def _has_proxy_header(names: tuple[bytes, ...]) -> bool:
    return any(map(_PROXY_HEADER.search, names))


@lru_cache(maxsize=64)
def _foreign_header(host: bytes, origin: bytes | None) -> str | None:
    """Which header, if any, shows that a web page is using the browser as a way in."""
    name = ""
    with suppress(ValueError):
        name = urlsplit(f"//{host.decode('latin-1')}").hostname or ""
    if not is_loopback(name):
        return "Host"
    return "Origin" if origin is not None and origin.partition(b"://")[2] != host else None
