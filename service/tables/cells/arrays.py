"""One batch of one column, in the forms that readers hand on, and the text of a single cell."""

import re
import unicodedata
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from service.errors import InvalidInput, quoted
from service.schema import Ints

# Python values from JSON or a workbook, or an Arrow array of float64 or (dictionary) strings.
Cells: TypeAlias = list[Any] | pa.Array

NUMBER_TYPES = frozenset({int, float, type(None)})
EXACT_INTEGERS = 2**53
BLANKS = " \t\r\n\0\u00a0\u3000\u200b\ufeff"

BARE_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)\.\d+(?:e0)?", re.ASCII)


def clean(text: str) -> str:
    text = text.strip(BLANKS)
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def level_of(cell: str | float | None) -> str | None:
    """The level a cell stands for: 3, 3.0 and "3" are one, "03" is another, and None is a gap."""
    if cell is None or cell != cell:
        return None
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < EXACT_INTEGERS else repr(cell)
    text = clean(str(cell))
    if "." in text and BARE_DECIMAL.fullmatch(text):
        return level_of(float(text))
    return text.lower() if text.lower() in ("true", "false") else text or None


def to_arrow(cells: Cells, column: str, first_row: int) -> pa.Array:
    if not isinstance(cells, list):
        return cells
    kinds = set(map(type, cells))
    if kinds <= NUMBER_TYPES:
        try:
            return pa.array(cells, pa.float64())
        except (pa.ArrowInvalid, OverflowError):
            pass  # An integer too long for a float is usually a code, so keep its digits.
    if kinds & {list, dict}:
        row = first_row + next(row for row, cell in enumerate(cells) if isinstance(cell, list | dict))
        raise InvalidInput(
            f"Row {row} of column {quoted(column)} holds a list or an object. "
            "A cell must be a number, text, a boolean or null."
        )
    return pa.array(cells if kinds <= {str, type(None)} else list(map(_spell, cells)), pa.string())


def to_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        return pa.array(map(_spell, cells.to_pylist()), pa.string())
    return cells if pa.types.is_string(cells.type) else cells.cast(pa.string())


def _spell(cell: str | float | None) -> str | None:
    if isinstance(cell, str):
        return cell
    text = level_of(cell)
    # With an exponent, a true number among text reads the same under either decimal mark.
    return text + "e0" if text and "." in text and "e" not in text else text


def try_cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:16].cast(kind)  # A cast runs on after its first failure, and slowly, so try a few cells first.
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def factorize(cells: pa.Array) -> tuple[pa.Array, Ints]:
    """The distinct cells, and each row's place among them. Nulls take the place after the last."""
    encoded = cells.dictionary_encode()
    places = encoded.indices.fill_null(len(encoded.dictionary)) if encoded.null_count else encoded.indices
    return encoded.dictionary, np.asarray(places)


def offsets(cells: pa.Array) -> Ints:
    """Where each cell of a string array starts in its buffer, and where the last ends."""
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def characters(cells: pa.Array) -> bytes:
    """All the text of a string array, end to end."""
    bounds, data = offsets(cells), cells.buffers()[2]
    return data[bounds[0] : bounds[-1]].to_pybytes() if data else b""
