"""Tally a column's numbers, or its dates, before it is known how they are written.

`1,234` and `01/02/2024` each read in two ways. So a tally keeps its figures under two conventions: the usual one,
with a decimal point or the month first, and the other one, with a decimal comma or the day first.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from service.schema import Flags, Floats


class Example(NamedTuple):
    """A cell that a message can point to."""

    row: int
    text: str


def earliest(*cells: Example | None) -> Example | None:
    return min(filter(None, cells), default=None)


@dataclass
class Convention:
    """The cells, as one convention reads them."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    proof: Example | None = None  # The first cell that only this convention can read.


class Tally:
    def __init__(self) -> None:
        self.count = 0
        self.usual, self.other = Convention(), Convention()
        self.first: Example | None = None
        self.ambiguous: Example | None = None  # The first cell that the two conventions read differently.

    def under(self, use_other: bool | None) -> Convention:
        return self.other if use_other else self.usual

    @property
    def whole(self) -> bool:
        return self.usual.whole and self.other.whole

    @property
    def shows_other(self) -> bool | None:
        """Whether the earliest proof is of the other convention. None if there is no proof."""
        proof = earliest(self.usual.proof, self.other.proof)
        return None if proof is None else proof is self.other.proof

    def add_certain(self, values: Floats) -> None:
        """Cells whose value does not depend on the convention."""
        self.count += len(values)
        _widen(values, self.usual, self.other)

    def add_readings(self, readings: Floats, rows: int, first_of: Callable[[Flags], Example | None]) -> None:
        """`readings` is (conventions, distinct cells), NaN where one cannot be read. `first_of` finds a flagged one."""
        self.count += rows
        for convention, values, rival_values in zip((self.usual, self.other), readings, readings[::-1], strict=True):
            _widen(values[~np.isnan(values)], convention)
            convention.proof = earliest(convention.proof, first_of(np.isnan(rival_values)))
        self.ambiguous = earliest(self.ambiguous, first_of(np.abs(readings[0] - readings[1]) > 0))


def _widen(values: Floats, *conventions: Convention) -> None:
    if len(values):
        low, high = float(values.min()), float(values.max())
        may_be_whole = low.is_integer() and any(convention.whole for convention in conventions)
        whole = may_be_whole and bool((np.floor(values) == values).all())
        for convention in conventions:
            convention.low, convention.high = min(convention.low, low), max(convention.high, high)
            convention.whole &= whole
