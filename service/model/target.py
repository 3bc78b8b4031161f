"""Read a target's cells as numbers, alike in training and in evaluating. Two classes become 0 and 1."""

import numpy as np
import pyarrow as pa

from service.errors import InvalidInput, quoted
from service.families.family import Family, Label
from service.schema import Floats
from service.tables.cells.arrays import clean, level_of
from service.tables.cells.levels import level_key, read_levels
from service.tables.cells.numbers import GAP_WORDS
from service.tables.cells.reading import Reading, cell_fault, read_cell, read_numbers


def class_key(label: Label, reading: Reading) -> str | float | None:
    """What all spellings of one class have in common."""
    text = label if isinstance(label, str) else level_of(label) or ""
    return level_key(text, reading) if reading.type == "categorical" else read_cell(text, reading)


def read_target(cells: pa.Array, reading: Reading, family: Family, first_row: int) -> Floats:
    """NaN for a gap."""
    if family.labels is None:
        return read_numbers(cells, reading, first_row)
    values = _read_classes(cells, reading, [class_key(label, reading) for label in family.labels], first_row)
    if (values < 0).any():
        row, fault = int((values < 0).argmax()), f"is neither {' nor '.join(map(quoted, family.labels))}."
        raise InvalidInput(cell_fault(reading.name, first_row + row, level_of(cells[row].as_py()), fault))
    return values


def _read_classes(cells: pa.Array, reading: Reading, keys: list[str | float | None], first_row: int) -> Floats:
    """-1 for a value of neither class."""
    if reading.type != "categorical":
        numbers = read_numbers(cells, reading, first_row)
        return np.select([numbers == keys[0], numbers == keys[1], np.isnan(numbers)], [0, 1, np.nan], -1)

    def value(level: str | None) -> float:
        if level is not None and (key := class_key(level, reading)) in keys:
            return keys.index(key)
        return np.nan if level is None or is_gap_word(level) else -1

    levels, places = read_levels(cells, reading)
    return np.array([value(level) for level in levels], float)[places]


def is_gap_word(level: str) -> bool:
    return clean(level).lower() in GAP_WORDS
