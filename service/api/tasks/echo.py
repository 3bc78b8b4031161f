"""Give a caller's own cells back beside the predictions: as they were sent, and harmless in a spreadsheet."""

from collections.abc import Collection
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from service.tables.cells.arrays import EXACT_INTEGERS, Cells, level_of, to_arrow, try_cast
from service.tables.names import Names

_FORMULA = r"^[\s\pZ\pC]*[=+\-@]"
_NEGATIVE_NUMBER = r"^-\d+([.,]\d+)?([eE][-+]?\d+)?$"


def kept_places(keep: list[str], names: list[str]) -> dict[str, int]:
    """By the name that was asked for, each column's place in the table. A name may itself hold a comma."""
    known = Names(names)
    asked = [name for listed in keep for name in ([listed] if known.find(listed) else listed.split(","))]
    return {name.strip(): names.index(known.require(name, "keep")) for name in asked}


def csv_names(kept: Collection[str], results: Collection[str]) -> list[str]:
    """A kept column gives way to a result of its name, and takes one that no other column has."""
    taken, names = {*kept, *results}, []
    for name in kept:
        if name in results:
            while name in taken:
                name = f"kept_{name}"
        names.append(name)
    return names


def as_json(cells: Cells, name: str, first_row: int) -> list[Any]:
    if isinstance(cells, list):
        to_arrow(cells, name, first_row)  # This refuses lists and objects.
        return [orjson.Fragment(str(cell)) if type(cell) is int else cell for cell in cells]  # Of any length.
    if not pa.types.is_floating(cells.type):
        return cells.to_pylist()
    # Whole numbers are held as floats, and an id must not come back as 7.0.
    return [int(cell) if cell is not None and _is_whole(cell) else cell for cell in cells.to_pylist()]


def as_csv(cells: Cells, name: str, first_row: int) -> pa.Array:
    if isinstance(cells, list):
        to_arrow(cells, name, first_row)
    elif not pa.types.is_floating(cells.type):
        return spreadsheet_text(cells.cast(pa.string()))
    elif (whole := try_cast(cells, pa.int64())) is not None:
        return whole
    values = cells if isinstance(cells, list) else cells.to_pylist()
    return spreadsheet_text(
        pa.array([cell if isinstance(cell, str) else level_of(cell) for cell in values], pa.string())
    )


def spreadsheet_text(texts: pa.Array) -> pa.Array:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NEGATIVE_NUMBER)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts) if is_formula.true_count else texts


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) <= EXACT_INTEGERS
