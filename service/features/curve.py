"""A number, or a part of a date, as a function of its own: a slope between each two knots, or a step for each value."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from service.features.axis import Axis
from service.features.calendar import CALENDAR
from service.features.grid import GridFeature
from service.features.slots import Slots
from service.schema import Floats


class Curve(GridFeature):
    def __init__(self, axis: Axis, slots: Slots, number_slot: int) -> None:
        super().__init__([axis], slots, {}, units=None if axis.is_stepped else np.diff(axis.knots))
        slots.share_gaps(self._slots, number_slot)
        self.kind = "levels" if axis.is_stepped else "curve"
        self.sums_to_one, self.takes_bounds = axis.is_stepped, axis.part is None

    def term_labels(self) -> list[tuple[str, str | None]]:
        return [(name, None) for name in self.axes[0].names]


def ramp_axis(column: int, knots: Floats, labels: list[str], part: str | None = None) -> Axis:
    """A ramp rises one for one between two knots, and is flat elsewhere. So its coefficient is the slope there."""
    ramps = np.clip(knots, knots[:-1, None], knots[1:, None]) - knots[:-1, None]
    names = [f"{f' {part}' if part else ''} {start} to {end}" for start, end in pairwise(labels)]
    return Axis(column, knots, labels, False, ramps, names, part)


def calendar_axis(column: int, part: str, every: int = 1) -> Axis:
    """`every` thins the knots of a part that is not stepped."""
    labels = CALENDAR[part].labels
    nodes = np.arange(len(labels), dtype=float)
    if not CALENDAR[part].is_stepped:
        return ramp_axis(column, nodes[::every], labels[::every], part)
    return Axis(column, nodes, labels, True, np.eye(len(labels)), [f" {part} {label}" for label in labels], part)


def quantile_knots(values: Floats, count: int) -> Floats:
    """Up to `count` of the values, the extremes among them. A common value counts as the root of its rows."""
    distinct, rows = np.unique(values, return_counts=True)
    if len(distinct) <= count:
        return distinct
    mass = np.sqrt(rows).cumsum()
    return np.unique(distinct[mass.searchsorted(np.linspace(0, mass[-1], count))])


def knot_labels(knots: Floats, *, are_days: bool) -> list[str]:
    """With as few digits as tell them apart."""

    def as_dates(unit: str) -> Callable[[float], str]:
        return lambda days: str(np.datetime64(round(days * 86_400), "s").astype(f"M8[{unit}]"))

    def as_numbers(digits: int) -> Callable[[float], str]:
        return lambda value: f"{float(f'{value:.{digits}g}'):.15g}"

    for spell in map(as_dates, "Dms") if are_days else map(as_numbers, (5, 8, 15)):
        labels = [spell(knot) for knot in knots.tolist()]
        if len(set(labels)) == len(labels):
            break
    return labels
