"""Stream a request's body to disk, and run the work on it where it blocks nobody."""

import pkgutil
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from service import limits
from service.api.runtime import Runtime
from service.errors import InvalidInput, TooLarge, UnsupportedFormat, quoted
from service.processes import ChildDied
from service.tables.formats import is_packed, open_table
from service.tables.json_table import check_json_size
from service.tables.options import FileOptions
from service.tables.table import Table

SMALL_BYTES = 2**18
_WRITE_BYTES = 2**21
_NOT_TABLES = ("image/", "audio/", "video/", "text/html", "text/xml", "application/xml", "application/pdf")


@dataclass
class Upload:
    folder: Path
    max_bytes: int
    media_type: str = ""
    charset: str | None = None
    is_multipart: bool = False
    config: bytearray = field(default_factory=bytearray)

    @property
    def file(self) -> Path:
        return self.folder / "upload"

    def declare(self, content_type: str | bytes) -> dict[bytes, bytes]:
        """Take note of a Content-Type, and return its parameters."""
        media_type, parameters = parse_options_header(content_type)
        self.media_type = media_type.decode("latin-1").lower()
        self.charset = parameters.get(b"charset", b"").decode("latin-1") or None
        if self.media_type.startswith(_NOT_TABLES):
            raise UnsupportedFormat(f"{quoted(self.media_type)} is not a table. Send CSV, JSON, Parquet or xlsx.")
        return parameters

    def table(self, options: FileOptions, expected: frozenset[str] = frozenset()) -> Table:
        if not self.file.exists():
            raise InvalidInput("The form has no part named `file`. Send the table in it.")
        declared = {"charset": options.charset or self.charset}
        if self.media_type == "application/json" and not self.is_multipart:
            declared["format"] = options.format or "json"
        return open_table(self.file, options.model_copy(update=declared), self.max_bytes, expected)


@asynccontextmanager
async def receive(request: Request, runtime: Runtime, *, takes_config: bool = False) -> AsyncIterator[Upload]:
    """The body as a file in a folder of its own, which is gone afterwards whatever happens."""
    upload = Upload(Path(tempfile.mkdtemp(dir=runtime.store.scratch.path)), runtime.settings.max_upload_bytes)
    form = None
    try:
        boundary = upload.declare(request.headers.get("content-type", "")).get(b"boundary")
        upload.is_multipart = upload.media_type == "multipart/form-data"
        is_json = not upload.is_multipart and (takes_config or upload.media_type == "application/json")

        def check_size(size: int) -> None:
            if size > upload.max_bytes:
                raise TooLarge(
                    f"The body is over the limit of {upload.max_bytes:,} bytes (SHRINKAGE_MAX_UPLOAD_BYTES)."
                )
            if is_json:
                check_json_size(size)

        check_size(int(request.headers.get("content-length", 0)))
        if upload.is_multipart:
            form = _Form(upload, boundary or b"", takes_config)
            await _pump(request, form.write, check_size)
            form.finish()
        else:
            with upload.file.open("wb") as file:
                await _pump(request, file.write, check_size)
        yield upload
    except FormParserError as error:
        raise InvalidInput(f"The multipart body is malformed: {error}") from None
    finally:
        if form:
            form.close()
        await run_in_threadpool(shutil.rmtree, upload.folder, ignore_errors=True)


async def _pump(request: Request, write: Callable[[bytes], object], check_size: Callable[[int], None]) -> None:
    chunks, size, written = [], 0, 0
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        check_size(size)
        if size - written >= _WRITE_BYTES:
            await run_in_threadpool(write, b"".join(chunks))
            chunks, written = [], size
    write(b"".join(chunks))


class _Form:
    """Sends the part `file` to disk and the part `config` to memory."""

    def __init__(self, upload: Upload, boundary: bytes, takes_config: bool) -> None:
        if not boundary:
            raise InvalidInput("The multipart Content-Type has no boundary. Let your HTTP client set it.")
        self._upload = upload
        self._expected = ["file", "config"] if takes_config else ["file"]
        self._headers: list[list[bytes]] = []
        self._file: IO[bytes] | None = None
        self._is_complete = False
        self.write = MultipartParser(
            boundary,
            {
                "on_header_begin": lambda: self._headers.append([b"", b""]),
                "on_header_field": lambda data, start, end: self._extend_header(0, data[start:end]),
                "on_header_value": lambda data, start, end: self._extend_header(1, data[start:end]),
                "on_headers_finished": self._begin_part,
                "on_part_data": lambda data, start, end: self._extend_part(data[start:end]),
                "on_part_end": self.close,
                "on_end": lambda: setattr(self, "_is_complete", True),
            },
        ).write

    def _extend_header(self, side: int, data: bytes) -> None:
        self._headers[-1][side] += data

    def _begin_part(self) -> None:
        headers = {name.lower(): value for name, value in self._headers}
        self._headers.clear()
        name = parse_options_header(headers.get(b"content-disposition"))[1].get(b"name", b"").decode("latin-1")
        if name not in self._expected:
            raise InvalidInput(f"The form has an unknown or repeated part {quoted(name)}. See /docs for its parts.")
        self._expected.remove(name)
        if name == "file":
            self._upload.declare(headers.get(b"content-type", b""))
            self._file = self._upload.file.open("wb")

    def _extend_part(self, data: bytes) -> None:
        if self._file:
            self._file.write(data)
            return
        self._upload.config += data
        if len(self._upload.config) > limits.CONFIG_BYTES:
            raise TooLarge(
                f"The part `config` is over the limit of {limits.CONFIG_BYTES:,} bytes. Send the table as `file`."
            )

    def finish(self) -> None:
        if not self._is_complete:
            raise InvalidInput("The multipart body ends before its closing boundary. Send it again.")

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()


def is_small(upload: Upload) -> bool:
    return not upload.file.exists() or (upload.file.stat().st_size <= SMALL_BYTES and not is_packed(upload.file))


async def work_on(runtime: Runtime, upload: Upload, function: str, *arguments: Any) -> Any:
    """Call "module:function" with the upload: in a thread if it is small, else in a helper process."""
    if is_small(upload):
        return await run_in_threadpool(pkgutil.resolve_name(function), upload, *arguments)
    try:
        return await run_in_threadpool(runtime.helpers.call, function, upload, *arguments)
    except ChildDied as death:
        raise ChildDied(f"{death} Try again, or send a large table as CSV or Parquet.") from None


async def small_body(request: Request) -> bytes:
    """A body that is no table, and so has no reason to be large."""

    def check_size(size: int) -> None:
        if size > SMALL_BYTES:
            raise TooLarge(f"The body is over this route's limit of {SMALL_BYTES:,} bytes.")

    body = bytearray()
    await _pump(request, body.extend, check_size)
    return bytes(body)
