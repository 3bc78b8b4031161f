"""A folder or an S3 bucket, on which no wait is endless."""

import errno
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.spec import AbstractBufferedFile

from service.errors import READ_ONLY, Unavailable
from service.probe import Probe, in_thread

Result = TypeVar("Result")

OWNER_FILE = "owner"  # Names the installation that the files belong to. Every storage in use has one.
UNREACHABLE = "The server cannot reach its storage. Try again shortly."
_SILENT = "The server's storage does not answer. Try again shortly."
_QUIET_SECONDS, _ANSWER_SECONDS, _LONGEST_SECONDS = 2, 5, 3600


class Storage:
    def __init__(self, url: str) -> None:
        self._url = url
        options = _s3_options() if url.startswith("s3") else {}
        self.system, self.root = fsspec.url_to_fs(url, use_listings_cache=False, **options)
        self.is_local = isinstance(self.system, LocalFileSystem)
        self._pulse = Probe(self._read_owner, _ANSWER_SECONDS, _SILENT)

    def __reduce__(self) -> tuple[Callable[[str], "Storage"], tuple[str]]:
        return _storage_of_this_process, (self._url,)

    def call(self, operation: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        """A large file may take long, so the deadline is on the storage's answer to a small request meanwhile."""
        self._pulse.raise_if_overdue()
        started, outcome = time.monotonic(), in_thread(partial(operation, *arguments, **options))
        while not wait([outcome], _QUIET_SECONDS).done:
            self._pulse.confirm()
            if time.monotonic() - started > _LONGEST_SECONDS:
                raise Unavailable(_SILENT)
        try:
            return outcome.result()
        except Exception as error:
            if isinstance(error, PermissionError) or getattr(error, "errno", None) == errno.EROFS:
                raise Unavailable(READ_ONLY) from error
            if self.is_local or isinstance(error, FileNotFoundError):
                raise
            raise Unavailable(UNREACHABLE) from error  # Each remote file system raises its own client's errors.

    def _read_owner(self) -> None:
        try:
            with suppress(FileNotFoundError):
                self.system.cat_file(f"{self.root}/{OWNER_FILE}")
        except Exception as error:
            raise Unavailable(UNREACHABLE) from error


@cache
def _storage_of_this_process(url: str) -> Storage:
    return Storage(url)


def _s3_options() -> dict[str, Any]:
    client = {"retries": {"total_max_attempts": 2}, "max_pool_connections": 64}  # s3fs retries on top of these.
    operators = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    return {"config_kwargs": client | operators, "max_concurrency": 1}  # Or each read first asks for the size.


class ExactReads(fsspec.AbstractFileSystem):
    """Remote files for the Parquet reader. It knows which bytes it needs, so nothing is read ahead."""

    cachable = False

    def __init__(self, storage: Storage) -> None:
        super().__init__()
        self._storage = storage

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return dict(self._storage.call(self._storage.system.info, path))

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        return bytes(self._storage.call(self._storage.system.cat_file, path, start=start, end=end))

    def _open(self, path: str, *_: Any, **__: Any) -> AbstractBufferedFile:
        return AbstractBufferedFile(self, path, cache_type="none")
