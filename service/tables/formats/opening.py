"""Recognise a file's format and open it: the one reader behind datasets, jobs and predictions."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from service.errors import InvalidInput, Problem, UnsupportedFormat
from service.tables.formats.archives import expansion_limit, extract_table, opened_zip, unzip
from service.tables.formats.delimited import read_delimited
from service.tables.formats.expected import Expected
from service.tables.formats.json_table import load_json, parse_json, read_json_lines, table_in_document
from service.tables.formats.parquet import read_parquet
from service.tables.formats.text import blocks, decoding, find_charset
from service.tables.formats.workbook import read_workbook
from service.tables.names import loose
from service.tables.options import FileOptions, Format
from service.tables.table import Table

_SEND = "Send CSV, JSON, JSON Lines, Parquet, xlsx, xls or ods, plain or in gzip or zip."
_GZIP, _ZIP, _OFFICE = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# A header may begin with the name PAR1, while Parquet goes on with a Thrift field.
_PARQUET = b"PAR1\x15"
_MOST_LAYERS = 2  # As in a zip of a gzipped table.
_OTHER_FILES = {
    rb"%PDF": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed by bzip2, xz, Zstandard, 7-Zip or RAR",
    rb".{257}ustar[ \0]": "a tar archive",
    rb"ARROW1\0|FEA1\0": "Arrow or Feather",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x89HDF": "HDF5",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x04\x05]\x95": "a pickle",
    rb"(RDX\d\n)?X\n\0": "R's RDS or RData",
    rb"<stata_dta>": "Stata's dta",
    rb"\$FL[23]@": "SPSS's sav",
}
_LABEL, _CLOCK = r"[-+\d][-+.,\de]*", r"[ \t]+\d\d?:[0-5]\d(?!\S)"
_PAIR = r"[ \t]+(qid|\d+):[-+.\deE]+(?!\S)"
_OTHER_TEXT = {
    r"(?i)\s*<(\?xml|!doctype|html|table)": "XML or HTML",
    r"(?i)(%.*\n\s*)*@relation\s": "ARFF",
    # A label, then index:value pairs. Lines whose pairs could all be times of day show nothing.
    rf"((#.*|{_LABEL}({_CLOCK})* *)\n){{,99}}{_LABEL}({_CLOCK})*(?!{_CLOCK}){_PAIR}": "svmlight",
    r"%%MatrixMarket": "Matrix Market",
}
_JSON_START = re.compile(r'\s*(//.*\s*|```.*\s*)?(\{\s*["}]|\[\s*[\[{\]])')
_BINARY_START = re.compile(r".*?([\x00-\x08\x0e-\x1a])")


def open_table(path: Path, options: FileOptions, max_bytes: int, expected: Expected | None = None) -> Table:
    """A gzip or zip file is replaced by its content."""
    expected, max_expanded = expected or Expected(), expansion_limit(path, max_bytes)
    binary_format = _unpack(path, max_expanded)

    def read(options: FileOptions) -> Table:
        kind = options.format or binary_format
        if kind == "parquet":
            table = read_parquet(path, max_bytes, max_expanded)
        elif kind in ("xlsx", "xls", "ods"):
            table = read_workbook(path, options, expected, max_expanded, is_zip=binary_format in ("xlsx", "ods"))
        else:
            return _read_text(path, options, expected)
        table.decided["format"] = kind
        return table

    return _as_it_is_or_as_trained(read, options, expected)


def _as_it_is_or_as_trained(read: Callable[[FileOptions], Table], options: FileOptions, expected: Expected) -> Table:
    """The training file's options are a second try, so that an ordinary file is still read as one."""
    remembered = expected.options.model_dump(exclude={"sheet", "times_as_text"}, exclude_none=True)
    as_trained = options.model_copy(update=remembered | options.model_dump(include=set(remembered), exclude_none=True))
    if as_trained == options:
        return read(options)
    try:
        table = read(options)
    except (InvalidInput, UnsupportedFormat):
        with suppress(Problem):
            if expected.names <= _loose_names(second := read(as_trained)):
                return second
        raise
    has_own_names = table.decided.get("header")
    if has_own_names is None or (has_own_names and expected.names <= _loose_names(table)):
        return table
    with suppress(Problem):
        known = expected.names | expected.other_names
        return max(table, read(as_trained), key=lambda table: len(known & _loose_names(table)))
    return table


def _loose_names(table: Table) -> set[str]:
    return set(map(loose, table.names))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def is_gzip(path: Path) -> bool:
    return _start(path).startswith(_GZIP)


def is_packed(path: Path) -> bool:
    """Whether the file's size says little about the work of reading it."""
    return _start(path).startswith((_GZIP, _ZIP, _OFFICE, _PARQUET))


def _unpack(path: Path, max_bytes: int) -> Format | None:
    """Take the table out of any archive. Returns its format, unless it is text."""
    for _ in range(_MOST_LAYERS + 1):
        start = _start(path)
        if start.startswith(_GZIP):
            unzip(path, max_bytes)
        elif start.startswith(_ZIP):
            with opened_zip(path) as archive:
                if any(name.startswith("xl/") for name in archive.namelist()):
                    return "xlsx"
                if {"mimetype", "content.xml"} <= set(archive.namelist()):
                    return "ods"
                extract_table(path, archive, max_bytes)
        else:
            for signature, description in _OTHER_FILES.items():
                if re.match(signature, start, re.DOTALL):
                    raise UnsupportedFormat(f"The file is {description}. {_SEND}")
            return "parquet" if start.startswith(_PARQUET) else "xls" if start.startswith(_OFFICE) else None
    raise UnsupportedFormat(f"The file is packed more than {_MOST_LAYERS} times over. Unpack it.")


def _read_text(path: Path, options: FileOptions, expected: Expected) -> Table:
    charset, guessed_words = find_charset(blocks(path), options.charset, expected)
    kind = options.format or _text_format(path, charset)
    if kind == "csv":
        table = read_delimited(path, charset, options, expected.names)
    elif kind == "jsonl":
        table = read_json_lines(path, charset, expected.filled)
    else:
        table = table_in_document(load_json(path, charset), expected.filled)
    table.decided |= {"format": kind, "charset": charset}
    if guessed_words:
        table.warn(
            "charset_guessed",
            f"The file is not Unicode, and was read as {charset}, which gives {guessed_words}. "
            "If that is wrong, save it as UTF-8, or set the read option `charset`.",
        )
    return table


def _text_format(path: Path, charset: str) -> Format:
    # Only a glance: the reader itself refuses text that does not decode.
    with decoding(charset), path.open(encoding=charset, errors="replace") as file:
        start = file.read(2**17).lstrip("\ufeff \r\n\t")
        if control := _BINARY_START.match(start, 0, 2**14):
            advice = (
                "UTF-16 text without a byte-order mark needs the read option `charset`."
                if "\0" in start
                else f"If it is CSV, remove the control character {control[1]!r} from its first line."
            )
            raise UnsupportedFormat(f"The file is not a table. {_SEND} {advice}")
        for pattern, description in _OTHER_TEXT.items():
            if re.match(pattern, start):
                raise UnsupportedFormat(f"The file is {description}. {_SEND}")
        return _json_format(start + file.read(2**22)) if _JSON_START.match(start) else "csv"


def _json_format(start: str) -> Format:
    first_line, _, rest = start.partition("\n")
    if first_line.startswith("["):
        return "json"
    try:
        record = parse_json(first_line)
    except InvalidInput:
        return "json"
    is_a_row = isinstance(record, dict) and not any(isinstance(cell, list | dict) for cell in record.values())
    return "jsonl" if is_a_row or rest.strip() else "json"
