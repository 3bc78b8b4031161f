"""Recognise a file's format and open it: the one reader behind datasets, jobs and predictions."""

import gzip
import re
import zlib
from pathlib import Path

from service import limits
from service.errors import InvalidInput, TooLarge, UnsupportedFormat
from service.tables.delimited import read_delimited
from service.tables.json_table import load_json, parse_json, read_json_lines, table_in_document
from service.tables.options import FileOptions, Format
from service.tables.parquet import read_parquet
from service.tables.table import Table
from service.tables.text import blocks, charset_of, decoding
from service.tables.workbook import read_workbook

_BINARY_FORMATS: dict[bytes, Format] = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file",
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
}
_JSON_START = re.compile(r'\s*(//.*\s*|```.*\s*)?(\{\s*["}]|\[\s*[\[{\]])')
_BINARY_START = re.compile(r".*?([\x00-\x08\x0e-\x1a])")
_MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html)", re.IGNORECASE)


def open_table(path: Path, options: FileOptions, max_bytes: int, expected: frozenset[str] = frozenset()) -> Table:
    """A gzipped file is replaced by its content. `expected` holds loose names that mark the header."""
    if is_gzip(path):
        unzip(path, max_bytes)
    signature = _signature(path)
    if signature in _NOT_TABLES:
        raise UnsupportedFormat(f"The file is {_NOT_TABLES[signature]}. Send CSV, JSON, Parquet or xlsx.")
    kind = options.format or _BINARY_FORMATS.get(signature)
    if kind == "parquet":
        table = read_parquet(path, max_bytes)
    elif kind == "xlsx":
        table = read_workbook(path, options, expected, max_bytes)
    else:
        charset = charset_of(blocks(path), options.charset)
        kind = kind or _text_format(path, charset)
        if kind == "csv":
            table = read_delimited(path, charset, options, expected)
        else:
            table = read_json_lines(path, charset) if kind == "jsonl" else table_in_document(load_json(path, charset))
    table.decided["format"] = kind
    return table


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(5)
    # A header may begin with the name PAR1, while Parquet goes on with a Thrift field.
    return b"" if start.startswith(b"PAR1") and start[4:] not in (b"\x15", b"") else start[:4]


def is_gzip(path: Path) -> bool:
    return _signature(path).startswith(b"\x1f\x8b")


def is_packed(path: Path) -> bool:
    """Whether the file's size says little about the work of reading it."""
    return is_gzip(path) or _signature(path) in _BINARY_FORMATS


def unzip(path: Path, max_bytes: int) -> None:
    limit = min(max_bytes, max(limits.ALWAYS_UNZIPPED_BYTES, limits.COMPRESSION_RATIO * path.stat().st_size))
    unzipped = path.with_suffix(".unzipped")
    try:
        with gzip.open(path) as source, unzipped.open("wb") as target:
            while block := source.read(2**20):
                target.write(block)
                if target.tell() > limit:
                    raise TooLarge(f"Unzipped, the file is over its limit of {limit:,} bytes.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"The gzip file is damaged or cut short ({error}). Send it again.") from None
    unzipped.replace(path)


def _text_format(path: Path, charset: str) -> Format:
    # Only a glance: the reader itself refuses text that does not decode.
    with decoding(charset), path.open(encoding=charset, errors="replace") as file:
        start = file.read(2**14).lstrip("\ufeff \r\n\t")
        if control := _BINARY_START.match(start):
            advice = (
                "UTF-16 text without a byte-order mark needs the read option `charset`."
                if "\0" in start
                else f"If it is CSV, remove the control character {control[1]!r} from its first line."
            )
            raise UnsupportedFormat(
                f"The file is not a table. Send CSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not. {advice}"
            )
        if _MARKUP_START.match(start):
            raise UnsupportedFormat("The file is XML or HTML. Send CSV, JSON, JSON Lines, Parquet or xlsx.")
        return _json_format(start + file.read(2**22)) if _JSON_START.match(start) else "csv"


def _json_format(start: str) -> Format:
    first_line, _, rest = start.partition("\n")
    try:
        record = parse_json(first_line)
    except InvalidInput:
        return "json"
    is_a_row = isinstance(record, dict) and not any(isinstance(cell, list | dict) for cell in record.values())
    return "jsonl" if is_a_row or rest.strip() else "json"
