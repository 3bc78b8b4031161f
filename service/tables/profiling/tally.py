"""What a column's numbers, or its dates, show under two conventions.

The conventions are decimal point and decimal comma, or month first and day first. Every pair here
is in that order, so it can be indexed by "is it the second?".
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from service.schema import Flags, Floats


class Example(NamedTuple):
    row: int
    text: str


def earliest(known: Example | None, found: Example) -> Example:
    return min(known, found) if known else found


class Tally:
    def __init__(self) -> None:
        self.count = 0
        self.needs: list[Example | None] = [None, None]  # The first cell that reads under only that convention.
        self.ambiguous: Example | None = None  # The first that reads under both, differently.
        self.low, self.high = [math.inf, math.inf], [-math.inf, -math.inf]
        self.whole = [True, True]

    @property
    def shown(self) -> bool | None:
        """Whether the first cell that needs a convention needs the second. None if no cell does."""
        first, second = self.needs
        return second < first if first and second else True if second else False if first else None

    def add_certain(self, values: Floats) -> None:
        """Cells whose value does not depend on the convention."""
        self.count += len(values)
        self._widen(values, (0, 1))

    def add_readings(self, readings: Floats, count: int, first_of: Callable[[Flags], Example]) -> None:
        """`readings` is (2, distinct cells), NaN where a cell does not fit. `first_of` finds a flagged cell."""
        self.count += count
        fits = ~np.isnan(readings)
        for side in (0, 1):
            self._widen(readings[side, fits[side]], (side,))
            if not fits[1 - side].all():
                self.needs[side] = earliest(self.needs[side], first_of(~fits[1 - side]))
        if (differs := fits.all(axis=0) & (readings[0] != readings[1])).any():
            self.ambiguous = earliest(self.ambiguous, first_of(differs))

    def _widen(self, values: Floats, sides: tuple[int, ...]) -> None:
        if not len(values):
            return
        low, high = float(values.min()), float(values.max())
        whole = any(self.whole) and low.is_integer() and bool((np.floor(values) == values).all())
        for side in sides:
            self.low[side], self.high[side] = min(self.low[side], low), max(self.high[side], high)
            self.whole[side] &= whole
