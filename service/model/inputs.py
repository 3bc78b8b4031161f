"""Read a table's columns the way a model's were read in training."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from service.errors import InvalidInput
from service.model.model import Model
from service.schema import Floats
from service.tables.cells.arrays import NUMBER_TYPES, Cells, clean, to_arrow
from service.tables.cells.levels import LevelIndex
from service.tables.cells.numbers import LARGEST
from service.tables.cells.reading import OtherConvention, Reading, read_numbers
from service.tables.options import CellOptions


def with_options(reading: Reading, options: CellOptions | None) -> Reading:
    if options is None:
        return reading
    changes: dict[str, object] = {"missing_values": (*reading.missing_values, *map(clean, options.missing))}
    if options.decimal:
        changes |= {"decimal": options.decimal, "grouped": True}
    if options.day_first is not None:
        changes["day_first"] = options.day_first
    if options.latest_year:
        changes["latest_year"] = options.latest_year
    if options.exact_levels:
        changes["fold_levels"] = False
    return reading.model_copy(update=changes)


def level_index(model: Model, column: int, options: CellOptions | None) -> LevelIndex:
    """A million levels take seconds to index, so every lambda shares the index that is kept with the model."""
    levels, reading = model.lookups[column].levels, model.columns[column]
    if options and (options.missing or options.exact_levels):
        return LevelIndex(levels, with_options(reading, options))
    if column not in model.level_indexes:
        model.level_indexes[column] = LevelIndex(levels, reading)
    return model.level_indexes[column]


class NumberReader:
    """Reads several numeric and date columns at once."""

    def __init__(self, readings: list[Reading], options: CellOptions | None) -> None:
        self._readings = [with_options(reading, options) for reading in readings]
        self._options = options or CellOptions()
        self._takes_numbers_as_they_are = all(
            reading.type == "numeric" and not reading.missing_values for reading in self._readings
        )
        fills = [reading.fill for reading in readings]
        self._fills = np.array(fills, float)[:, None] if any(fill is not None for fill in fills) else None

    def read(self, columns: Sequence[Cells], rows: int, first_row: int) -> Floats:
        """(columns, rows), with NaN for gaps that are not filled."""
        if not columns:
            return np.empty((0, rows))
        if self._takes_numbers_as_they_are and isinstance(columns[0], list):
            values = _plain_numbers(columns, rows)
            if values is not None and not (abs(values) > LARGEST).any():
                return values if self._fills is None else np.where(np.isnan(values), self._fills, values)
        return self._read_spelled(columns, self._readings, first_row)

    def _read_spelled(self, columns: Sequence[Cells], readings: list[Reading], first_row: int) -> Floats:
        values = []
        for cells, reading in zip(columns, readings, strict=True):
            try:
                values.append(read_numbers(to_arrow(cells, reading.name, first_row), reading, first_row))
            except OtherConvention as error:
                convention = "day_first" if reading.type == "date" else "decimal"
                # Past the first batch, dates that read both ways may have gone out in the training order.
                if getattr(self._options, convention) is not None or (reading.type == "date" and first_row):
                    raise InvalidInput(str(error)) from None
                # This table is not written as the training table was, so only cells that read one way will do.
                undecided = [reading.model_copy(update={convention: None}) for reading in readings]
                return self._read_spelled(columns, undecided, first_row)
        return np.array(values)


def _plain_numbers(columns: Sequence[Cells], rows: int) -> Floats | None:
    """JSON columns that hold only numbers and nulls; None for any other, whose cell the general way will name."""
    with suppress(struct.error, OverflowError):  # Packing is five times as fast as checking types and converting.
        values = np.frombuffer(b"".join([struct.pack(f"{rows}d", *cells) for cells in columns])).reshape(-1, rows)
        if not (values * values == values).any():  # It takes true and false for 1 and 0.
            return values
    if NUMBER_TYPES.issuperset(map(type, chain.from_iterable(columns))):
        with suppress(OverflowError):
            return np.array(columns, float)
    return None
