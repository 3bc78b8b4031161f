"""A request's body on disk, and the lane for the work on it."""

from dataclasses import dataclass
from pathlib import Path

from python_multipart.multipart import parse_options_header

from service.api.schemas.queries import EvaluateQuery
from service.api.tasks.forms import Form
from service.api.tasks.lanes import Lane, Lanes
from service.errors import InvalidInput, UnsupportedFormat, quoted
from service.store.cache import LoadedModel
from service.tables.formats.archives import unzip
from service.tables.formats.expected import Expected
from service.tables.formats.opening import is_packed, open_table
from service.tables.formats.text import blocks
from service.tables.options import FileOptions
from service.tables.table import Table

SMALL_BYTES = 2**18
SHORT_LINE_BYTES = 2**14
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


def unzipped(upload: Upload, boundary: bytes) -> Upload:
    """Undo a Content-Encoding, which covers the whole body, a form's boundaries included."""
    unzip(upload.file, upload.max_bytes)
    if upload.is_multipart:
        body, form = upload.file.rename(upload.folder / "form"), upload.form(boundary)
        for block in blocks(body):
            form.write(block)
        form.finish()
        body.unlink()
    return upload
