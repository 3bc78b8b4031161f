"""Stream a request's body to disk."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

from service.api.headers import headers_of
from service.api.runtime import Runtime
from service.api.tasks.forms import append
from service.api.tasks.upload import SMALL_BYTES, Upload, unzipped
from service.errors import TooLarge, quoted
from service.tables.formats.json_table import check_json_size

_WRITE_BYTES = 2**21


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
            upload = await runtime.lanes.heavy.run(request.receive, unzipped, upload, boundary)
        yield upload


def _content_coding(request: Request, supported: str) -> str:
    """The body's Content-Encoding: `identity` or the supported one."""
    listed = headers_of(request.scope).get(b"content-encoding", b"").decode("latin-1").lower()
    codings = [name for name in listed.replace("x-gzip", "gzip").replace(",", " ").split() if name != "identity"]
    if codings and codings != [supported]:
        detail = f"`Content-Encoding` {quoted(listed)} cannot be read here. Send the body as {supported}."
        raise HTTPException(415, detail, {"accept-encoding": supported})
    return supported if codings else "identity"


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
