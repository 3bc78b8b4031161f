"""Stream a request's body to disk, and choose the lane for the work on it."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

from service.api.forms import Form, append
from service.api.headers import headers_of
from service.api.lanes import Lane, Lanes
from service.api.queries import EvaluateQuery
from service.api.runtime import Runtime
from service.errors import InvalidInput, TooLarge, UnsupportedFormat, quoted
from service.store.cache import LoadedModel
from service.tables.formats.archives import unzip
from service.tables.formats.expected import Expected
from service.tables.formats.json_table import check_json_size
from service.tables.formats.opening import is_packed, open_table
from service.tables.formats.text import blocks
from service.tables.options import FileOptions
from service.tables.table import Table

SMALL_BYTES = 2**18
SHORT_LINE_BYTES = 2**14
_WRITE_BYTES = 2**21
_NOT_TABLES = ("image/", "audio/", "video/", "text/html", "text/xml", "application/xml", "application/pdf")


@dataclass
class Upload:
    folder: Path
    max_bytes: int
    takes_config: bool = False
    media_type: str = ""
    charset: str | None = None
    is_multipart: bool = False

    @property
    def file(self) -> Path:
        return self.folder / "upload"

    @property
    def config(self) -> Path:
        return self.folder / "config"

    def declare(self, content_type: str | bytes) -> dict[bytes, bytes]:
        """Take note of a Content-Type, and return its parameters."""
        media_type, parameters = parse_options_header(content_type)
        self.media_type = media_type.decode("latin-1").lower()
        self.charset = parameters.get(b"charset", b"").decode("latin-1") or None
        if self.media_type.startswith(_NOT_TABLES):
            raise UnsupportedFormat(f"{quoted(self.media_type)} is not a table. Send CSV, JSON, Parquet or xlsx.")
        return parameters

    def form(self, boundary: bytes) -> Form:
        parts = {"file": self.file, "config": self.config} if self.takes_config else {"file": self.file}
        return Form(boundary, parts, self.declare)

    def table(self, options: FileOptions, expected: Expected | None = None) -> Table:
        if not self.file.exists():
            raise InvalidInput("The form has no part named `file`. Send the table in it.")
        declared = {"charset": options.charset or self.charset}
        if self.media_type == "application/json" and not self.is_multipart:
            declared["format"] = options.format or "json"
        return open_table(self.file, options.model_copy(update=declared), self.max_bytes, expected)

    def lane(self, lanes: Lanes) -> Lane:
        """Where to turn it into a dataset or a job."""
        size = sum(part.stat().st_size for part in (self.file, self.config) if part.exists())
        is_small = size <= SMALL_BYTES and not (self.file.exists() and is_packed(self.file))
        return lanes.medium if is_small else lanes.heavy

    def predicting_lane(self, lanes: Lanes, loaded: LoadedModel, query: EvaluateQuery) -> Lane:
        """Each column costs far more than a cell does, so only a small table with short lines is light work."""
        if loaded.is_large and query.cell_options():
            return lanes.heavy  # Its levels must be indexed afresh under these options.
        lane = self.lane(lanes)
        return lanes.light if lane is lanes.medium and self._longest_line() <= SHORT_LINE_BYTES else lane

    def _longest_line(self) -> int:
        return max(map(len, self.file.read_bytes().splitlines()), default=0) if self.file.exists() else 0


@asynccontextmanager
async def receive(request: Request, runtime: Runtime, *, takes_config: bool = False) -> AsyncIterator[Upload]:
    """The body as files in a folder of their own, which is gone afterwards whatever happens."""
    is_gzipped = _content_coding(request, supported="gzip") == "gzip"
    async with runtime.scratch_folder() as folder:
        upload = Upload(folder, runtime.settings.max_upload_bytes, takes_config)
        boundary = upload.declare(request.headers.get("content-type", "")).get(b"boundary", b"")
        upload.is_multipart = upload.media_type == "multipart/form-data"
        is_json = not upload.is_multipart and (takes_config or upload.media_type == "application/json")

        def check_size(size: int) -> None:
            if size > upload.max_bytes:
                raise TooLarge(
                    f"The body is over the limit of {upload.max_bytes:,} bytes (SHRINKAGE_MAX_UPLOAD_BYTES)."
                )
            if is_json:
                check_json_size(size)

        declared_size = int(request.headers.get("content-length", 0))
        check_size(declared_size)
        if declared_size > SMALL_BYTES:
            runtime.lanes.heavy.check_room()  # Spares the client a long upload that would then be refused.
        if upload.is_multipart and not is_gzipped:
            form = upload.form(boundary)
            await _pump(request, form.write, check_size)
            form.finish()
        else:
            upload.file.touch()  # A disk that takes no more files is found before the body is sent.
            await _pump(request, partial(append, upload.file), check_size)
        if is_gzipped:
            upload = await runtime.lanes.heavy.run(request.receive, _unzipped, upload, boundary)
        yield upload


def _content_coding(request: Request, supported: str) -> str:
    """The body's Content-Encoding: `identity` or the supported one."""
    listed = headers_of(request.scope).get(b"content-encoding", b"").decode("latin-1").lower()
    codings = [name for name in listed.replace("x-gzip", "gzip").replace(",", " ").split() if name != "identity"]
    if codings and codings != [supported]:
        detail = f"`Content-Encoding` {quoted(listed)} cannot be read here. Send the body as {supported}."
        raise HTTPException(415, detail, {"accept-encoding": supported})
    return supported if codings else "identity"


def _unzipped(upload: Upload, boundary: bytes) -> Upload:
    """Undo a Content-Encoding, which covers the whole body, a form's boundaries included."""
    unzip(upload.file, upload.max_bytes)
    if upload.is_multipart:
        body, form = upload.file.rename(upload.folder / "form"), upload.form(boundary)
        for block in blocks(body):
            form.write(block)
        form.finish()
        body.unlink()
    return upload


async def _pump(request: Request, write: Callable[[bytes], object], check_size: Callable[[int], None]) -> None:
    chunks, size, written = [], 0, 0
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        check_size(size)
        if size - written >= _WRITE_BYTES:
            await run_in_threadpool(write, b"".join(chunks))
            chunks, written = [], size
    if size - written > SMALL_BYTES:
        await run_in_threadpool(write, b"".join(chunks))
    else:
        write(b"".join(chunks))


async def small_body(request: Request) -> bytes:
    """A body that is no table, and so has no reason to be large."""
    _content_coding(request, supported="identity")

    def check_size(size: int) -> None:
        if size > SMALL_BYTES:
            raise TooLarge(f"The body is over this route's limit of {SMALL_BYTES:,} bytes.")

    body = bytearray()
    await _pump(request, body.extend, check_size)
    return bytes(body)
