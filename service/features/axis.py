"""One way to place a row along a column: between two knots of a number, or at a level or a part of the calendar.

The places are called nodes. A row between two nodes counts towards each, by how near it is, and any piecewise-linear
function of the column is a value for each node.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from service.features.calendar import CALENDAR
from service.schema import Flags, Floats, Ints


@dataclass(eq=False)
class Axis:
    column: int
    knots: Floats  # The nodes' positions, rising. Where it is stepped, 0, 1, 2, ...
    labels: list[str]  # Of the nodes, for people.
    is_stepped: bool  # Whether every row is at a node.
    basis: Floats  # (terms, nodes): each term's value at each node.
    names: list[str]  # What follows the column's name in each term's.
    part: str | None = None  # Its entry in CALENDAR, if it is a part of a date.
    node_of_code: Floats | None = None  # For a categorical column, by level. NaN for one that training lacked.
    shares: Floats = field(default_factory=lambda: np.empty(0))  # Of the training rows, at each node.
    is_discrete: bool = False  # Whether each of the table's values is a knot, which spares fitting half its sums.

    @property
    def key(self) -> tuple[int, str | None, bytes]:
        """Axes with the same key place every row alike, as a column's side does in all of its pairs."""
        return self.column, self.part, self.knots.tobytes()

    @property
    def nodes_a_row(self) -> int:
        return 1 if self.is_stepped or self.is_discrete else 2

    @cached_property
    def locator(self) -> "Locator":
        return Locator([self])

    def positions(self, cells: np.ndarray) -> Floats:
        """From the column's numbers or level codes. NaN for a gap."""
        if self.node_of_code is not None:
            return self.node_of_code[cells]
        return CALENDAR[self.part].of_days(cells) if self.part else cells


class Locator:
    """Places rows on several axes at once, since a small prediction pays for each call of NumPy."""

    def __init__(self, axes: list[Axis]) -> None:
        self._low, self._high = (np.array([[axis.knots[end]] for axis in axes]) for end in (0, -1))
        self._inverse_span, self._line_start = 1 / (self._high - self._low), 2.0 * np.arange(len(axes))[:, None]
        # All the segments lie on one line, each axis's in a stretch of its own, so one search finds them.
        self._starts = np.concatenate([axis.knots[:-1] for axis in axes])
        self._inverse_widths = np.concatenate([1 / np.diff(axis.knots) for axis in axes])
        counts = [len(axis.knots) - 1 for axis in axes]
        self._first_segments = np.cumsum([0, *counts[:-1]])[:, None]
        owner = np.repeat(np.arange(len(axes)), counts)
        self._on_line = (self._starts - self._low[owner, 0]) * self._inverse_span[owner, 0] + 2.0 * owner

    def locate(self, positions: Floats) -> tuple[Ints, Floats, Flags]:
        """For (axes, rows): the node before each row, its share of the way to the next, and whether it has a value."""
        held = np.minimum(np.fmax(positions, self._low), self._high)
        on_line = (held - self._low) * self._inverse_span + self._line_start
        segments = self._on_line.searchsorted(on_line, side="right") - 1
        shares = (held - self._starts[segments]) * self._inverse_widths[segments]
        return segments - self._first_segments, shares, positions == positions
