"""Group cells that differ only in their digits.

A million prices or times have a handful of shapes, such as `$1,111.11`. Parsing each shape once tells
where the digits that matter are, and array arithmetic then reads all its cells together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from service.schema import Floats, Ints
from service.tables.cells.arrays import characters, clean, factorize, offsets

_ZERO, _ONE = b"01"
_EXACT_DIGITS = 15


@dataclass
class Alike:
    """Cells of one shape."""

    shape: str
    places: Ints  # Rising.
    _column: pa.Array

    @property
    def cells(self) -> pa.Array:
        return self._column.take(self.places)

    @property
    def first(self) -> str:
        return clean(self._column[self.places[0]].as_py())

    def integers(self, positions: Sequence[int]) -> Floats:
        """What the digits at these byte positions spell, in each cell."""
        text = np.frombuffer(self._column.buffers()[2], np.uint8)
        starts = offsets(self._column)[self.places]
        values = np.zeros(len(starts))
        for position in positions:
            values = 10 * values + (text[starts + position] - _ZERO)
        return values

    def scaled_like(self, value: float) -> Floats | None:
        """Each cell's number, if the shape's own is `value`. None unless that is just its digits, shifted."""
        positions = [position for position, byte in enumerate(self.shape.encode()) if _ZERO <= byte <= _ONE]
        if 0 < len(positions) <= _EXACT_DIGITS:
            digits = int("".join(digit for digit in self.shape if digit in "01"))
            for decimals in range(len(positions) + 3):  # A percent sign shifts by two more.
                # Both sides of the division are exact, so it rounds as parsing the text would.
                if digits / 10**decimals == abs(value):
                    return np.copysign(self.integers(positions) / 10**decimals, value)
        return None


def group_by_shape(cells: pa.Array) -> Iterator[Alike]:
    """In order of first appearance. The cells are text without nulls."""
    if not len(cells):
        return
    shapes, shape_of = factorize(_shapes(cells))
    order, start = np.argsort(shape_of, kind="stable"), 0
    for shape, end in zip(shapes.to_pylist(), np.bincount(shape_of).cumsum().tolist(), strict=True):
        yield Alike(shape, order[start:end], cells)
        start = end


def _shapes(cells: pa.Array) -> pa.Array:
    """Digits become 1, except for leading zeros, which set a code apart from a number."""
    text, bounds = np.frombuffer(characters(cells), np.uint8), offsets(cells)
    bounds = bounds - bounds[0]
    is_digit = text - _ZERO < 10
    follows_digit = np.concatenate([[False], is_digit])
    follows_digit[bounds] = False
    shapes = np.where(is_digit & (follows_digit[:-1] | (text != _ZERO)), _ONE, text)
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(bounds), pa.py_buffer(shapes))
