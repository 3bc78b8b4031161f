"""Who may ask for what."""

import base64
import binascii
import hashlib
import re
import secrets
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from service.errors import Forbidden, Unauthorized
from service.settings import is_loopback
from service.store.store import Store

_OPEN_PATHS = re.compile(r"/health/(live|ready)|/docs|/openapi\.json|/docs/assets/[\w.-]+")
_PREDICT_PATH = re.compile(r"/models/[^/]+/predict")
PAGES = re.compile(r"/|/models/[^/]+/(report|plots/[^/]+)")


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
        if not keys and (settings.predict_keys or not is_loopback(settings.host)):
            key, is_new = generated_key(store)
            keys = [key]
            shown = f"Made this API key: {key}" if is_new else "An API key is needed. `shrinkage secrets` shows it."
            print(shown, flush=True)
        self._is_full = {_digest(key.get_secret_value().encode()): False for key in settings.predict_keys}
        self._is_full |= {_digest(key.encode()): True for key in keys}

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> None:
        if not self._is_full:
            _check_is_local(headers.get(b"host", b"localhost"), headers.get(b"origin"))
            return
        is_full = self._is_full.get(_digest(_presented_key(method, headers.get(b"authorization", b""))))
        if is_full or _OPEN_PATHS.fullmatch(path):
            return
        if is_full is None:
            raise Unauthorized("Send a valid API key, as `Authorization: Bearer KEY`.")
        if method != "POST" or not _PREDICT_PATH.fullmatch(path):
            raise Forbidden("This key can only predict. Use one from SHRINKAGE_API_KEYS.")


def _presented_key(method: str, authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    # A browser repeats Basic credentials on other sites' requests too, so they may only read.
    if scheme.lower() == b"basic" and method == "GET":
        with suppress(binascii.Error):
            user, _, password = base64.b64decode(credentials).partition(b":")
            return password or user
    return credentials.strip() if scheme.lower() == b"bearer" else b""


@lru_cache(maxsize=64)
def _check_is_local(host: bytes, origin: bytes | None) -> None:
    """Without keys, a web page must not be able to use the browser as a way in."""
    name = ""
    with suppress(ValueError):
        name = urlsplit(f"//{host.decode('latin-1')}").hostname or ""
    if not is_loopback(name):
        raise Forbidden("Without API keys, `Host` must be localhost. To serve other names, set SHRINKAGE_API_KEYS.")
    if origin is not None and origin.partition(b"://")[2] != host:
        raise Forbidden("Without API keys, requests from another `Origin` are refused. Set SHRINKAGE_API_KEYS.")
