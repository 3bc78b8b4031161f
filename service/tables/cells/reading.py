"""What was decided for a column, and its cells as numbers in that way. `levels` reads them as levels."""

import math
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from service.errors import InvalidInput, quoted
from service.schema import Floats, Schema
from service.tables.cells.arrays import BLANKS, characters, clean, factorize, level_of
from service.tables.cells.dates import USUAL_LATEST_YEAR, cast_iso, parse_date, parse_dates
from service.tables.cells.gaps import is_declared, without_declared, without_gap_words
from service.tables.cells.numbers import BOOLEAN_WORDS, GAP_WORDS, cast_plain, in_range, is_currency, parse_number
from service.tables.cells.shapes import Alike, group_by_shape
from service.tables.options import Decimal

ColumnType = Literal["numeric", "categorical", "date"]
CellKind = Literal["gap", "number", "date", "word"]
LevelNumbers = Literal["trimmed", "by_value", "as_written"]

SETTLE_DECIMAL = "Set the read option `decimal` to '.' or ','."
SETTLE_DAY_FIRST = "Set the read option `day_first` to true or false."
MEND_CELL = "Correct it, or list it in the read option `missing`."

_FEW_CELLS = 32  # Up to here, reading cells one by one is quicker than setting up arrays.


class Reading(Schema):
    """How a column's cells are read."""

    # Stored datasets and models may lack any field with a default, so a default must never change.

    name: str
    """The column's name."""
    type: ColumnType
    """`numeric` includes booleans, as 0 and 1. A `date` counts days since 1970-01-01 UTC."""
    decimal: Decimal | None = "."
    """The decimal mark."""
    grouped: bool = False
    """Whether the other mark separates thousands."""
    unit: str | None = None
    """The currency sign, percent sign or unit beside the numbers. `12%` is 0.12; any other is dropped."""
    boolean: bool = False
    """Whether words such as true and no stand for 1 and 0."""
    day_first: bool | None = None
    """Whether dates put the day before the month. Null where they do not show it."""
    missing_values: tuple[str, ...] = ()
    """The caller's own values that mean missing."""
    latest_year: int = USUAL_LATEST_YEAR
    """The latest year that two digits mean."""
    fold_levels: bool = False
    """Whether levels that differ only by letter case, spacing or character width are one."""
    level_numbers: LevelNumbers = "trimmed"
    """Numbers as levels: without trailing zeros, `by_value` (1e5 is 100000), or `as_written` (2.10 is not 2.1)."""
    irregular_spellings: bool = False
    """Whether those three rules may have changed how one of the column's own cells is read."""
    fill: float | None = Field(None, exclude_if=lambda fill: fill is None)
    """What a gap among numbers counts as, if the job said so."""


class OtherConvention(InvalidInput):
    """A cell that reads only with the other decimal mark, or the other order of day and month."""


def kind_of(text: str) -> CellKind:
    """What a clean cell looks like by itself."""
    if text.lower() in GAP_WORDS:
        return "gap"
    return "number" if parse_number(text) else "date" if parse_date(text) else "word"


def read_numbers(cells: pa.Array, reading: Reading, first_row: int = 0) -> Floats:
    """A numeric or date column's values, with NaN for gaps that are not filled."""
    values = _read_plain(cells, reading)
    if values is None:
        values = _read_spelled(cells, reading, first_row)
    values = without_declared(values, reading.missing_values, dates=reading.type == "date")
    return values if reading.fill is None else np.where(np.isnan(values), reading.fill, values)


def _read_plain(cells: pa.Array, reading: Reading) -> Floats | None:
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        return values if reading.type == "numeric" and in_range(values) else None
    if not pa.types.is_string(cells.type):
        return None
    if reading.type == "date":
        return cast_iso(cells)
    if reading.decimal is None:
        if pc.match_substring_regex(cells, r"[.,]\d{3}$").true_count:
            return None  # That mark may separate thousands.
        return cast_plain(cells, "," if b"," in characters(cells) else ".")
    values = cast_plain(cells, reading.decimal)
    if values is None and len(cells) > _FEW_CELLS:
        return cast_plain(without_gap_words(cells)[0], reading.decimal)
    return values


def _read_spelled(cells: pa.Array, reading: Reading, first_row: int) -> Floats:
    distinct, places = factorize(cells)
    values = np.full(len(distinct) + 1, np.nan)
    if len(distinct) > _FEW_CELLS and pa.types.is_string(distinct.type):
        trimmed = pc.utf8_trim(distinct, BLANKS)
        for alike in group_by_shape(trimmed):
            if (together := _read_alike(alike, reading)) is not None:
                values[alike.places] = together
        values[:-1][is_declared(trimmed, reading.missing_values)] = np.nan
    for place in np.flatnonzero(np.isnan(values[:-1])).tolist():
        cell = distinct[place].as_py()
        try:
            values[place] = read_cell(cell, reading)
        except InvalidInput as error:
            row = first_row + int(np.argmax(places == place))
            text = cell if isinstance(cell, str) else level_of(cell)
            raise type(error)(cell_fault(reading.name, row, text, str(error))) from None
    return values[places]


def _read_alike(alike: Alike, reading: Reading) -> Floats | None:
    """A shortcut past `read_cell`, which still gets whatever is None or NaN here."""
    if reading.type == "numeric":
        with suppress(InvalidInput):
            return alike.scaled_like(_read_number(clean(alike.shape), reading))
    elif (days := parse_dates(alike, reading.latest_year)) is not None:
        if reading.day_first is None:
            return np.where(days[0] == days[1], days[0], np.nan)
        return days[int(reading.day_first)]
    return None


def read_cell(cell: str | float, reading: Reading) -> float:
    text = clean(cell) if isinstance(cell, str) else level_of(cell) or ""
    if text.lower() in GAP_WORDS or text in reading.missing_values:
        return math.nan
    return _read_date(text, reading) if reading.type == "date" else _read_number(text, reading)


def _read_number(text: str, reading: Reading) -> float:
    if reading.boolean and text.lower() in BOOLEAN_WORDS:
        return BOOLEAN_WORDS[text.lower()]
    number = parse_number(text)
    if number is None:
        raise InvalidInput(f"is not a finite number. {MEND_CELL}")
    point, comma, unit = number
    if unit and unit != reading.unit and (reading.unit or not is_currency(unit)):
        expected = f"in {quoted(reading.unit)}" if reading.unit else "bare numbers"
        raise InvalidInput(f"is in {quoted(unit)}, while the column's values are {expected}. Convert it.")
    use_comma = None if reading.decimal is None else reading.decimal == ","
    if not reading.grouped and abs(comma if use_comma else point) > abs(point if use_comma else comma):
        use_comma = None  # Nothing has shown that this column separates thousands.
    return _choose(point, comma, use_comma, SETTLE_DECIMAL)


def _read_date(text: str, reading: Reading) -> float:
    days = parse_date(text, reading.latest_year)
    if days is None:
        mend = "Send the date as text in that form." if parse_number(text) else MEND_CELL
        raise InvalidInput(f"is not a date such as 2024-01-31. {mend}")
    return _choose(*days, reading.day_first, SETTLE_DAY_FIRST)


def _choose(first: float, second: float, use_second: bool | None, advice: str) -> float:
    if use_second is None:
        if first != second and not (math.isnan(first) or math.isnan(second)):
            raise InvalidInput(f"can be read in two ways. {advice}")
        return second if math.isnan(first) else first
    chosen = second if use_second else first
    if math.isnan(chosen):
        raise OtherConvention(f"is not written the way the column is read. Correct it. Otherwise: {advice}")
    return chosen


def cell_fault(column: str, row: int, cell: object, fault: str) -> str:
    return f"Row {row} of column {quoted(column)} holds {quoted(cell)}, which {fault}"
