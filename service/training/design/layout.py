"""Where a job's curves have their knots, and its numbers their limits. None of it looks at the target."""

from functools import cached_property

import numpy as np

from service.features.axis import Axis
from service.features.calendar import CALENDAR
from service.features.curve import calendar_axis, knot_labels, quantile_knots, ramp_axis
from service.features.grid import touched_nodes
from service.features.pair import SIDE_KNOTS, as_side, level_axis
from service.features.slots import Columns
from service.schema import Floats
from service.training.design.rows import LoadedRows
from service.training.design.splits import Partition
from service.training.planning.plan import Plan
from service.training.planning.terms import Side, TermsPlan

_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 10_000_000
_RAMPS_BY_HAND = 8
_FEWEST_RAMPS, _MOST_RAMPS, _ALL_RAMPS = 3, 64, 600
_MOST_CURVES = 300
_TAIL = 0.05
_TREND_CORRELATION = 0.8
_PERIODS_TO_REPEAT = 1.5
_SEASON_KNOTS_IN_A_SIDE = 4  # Every so many.


def _has_three_values(values: Floats) -> bool:
    return len(values) > 2 and bool(((values.min() < values) & (values < values.max())).any())


class Layout:
    def __init__(self, plan: Plan, terms: TermsPlan, rows: LoadedRows, partition: Partition) -> None:
        self._plan, self.terms, self._rows = plan, terms, rows
        count = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(plan.features))
        self.block = rows.sample(partition.training_rows(partition.final.number), count)
        self._bounded = {place for place, own in enumerate(plan.features) if own.name in plan.config.penalty.bounds}

        numeric = [place for place, column in enumerate(plan.features) if column.type != "categorical"]
        present = {}
        for column in numeric:
            values = self.sample[column]
            present[column] = values[~np.isnan(values)]
        self.trends = {column for column in numeric if self._is_trend(column)}
        self.limits = np.tile([[-np.inf], [np.inf]], len(plan.features))
        for column in numeric if terms.config.clip is not None else []:
            if column not in self.trends and len(present[column]):
                self.limits[:, column] = self._limits(present[column])
        self._values = {column: np.clip(own, *self.limits[:, column]) for column, own in present.items()}

        self.curves = [self._with_shares(axis) for axis in (*self._curves(partition.final.rows), *self._calendar())]
        gappy = [column for column in numeric if plan.features[column].missing]
        self.gaps = gappy[:_MOST_CURVES] if terms.gaps is None else [own for own in terms.gaps if own in gappy]
        self._sides: dict[Side, Axis | None] = {}

    @property
    def sample(self) -> Columns:
        """A new one each time, since it keeps what is worked out from it."""
        return self._rows.columns(self.block, np.arange(len(self.block.target)))

    def _is_trend(self, column: int) -> bool:
        """Under time folds, the rows to predict lie beyond the training range of a column that moves with time."""
        if self._plan.config.scheme != "time" or self._rows.labels is None:
            return False
        values, times = self.sample[column], self._rows.labels[self.block.rows]
        has_value = ~np.isnan(values)
        return has_value.sum() > 2 and abs(np.corrcoef(values[has_value], times[has_value])[0, 1]) > _TREND_CORRELATION

    def _limits(self, values: Floats) -> Floats:
        share = float(self.terms.config.clip or 0)
        low, inner_low, inner_high, high = np.quantile(values, [share, share + _TAIL, 1 - share - _TAIL, 1 - share])
        # Clipping would erase a rare flag, or any column that nearly always has one value.
        if low == high or not _has_three_values(values):
            low, high = values.min(), values.max()
        if not self.terms.config.margin:
            return np.array([low, high])
        # New rows go beyond the old by about the length of the tail, and further where the old are few.
        margins = np.minimum([2 * (inner_low - low), 2 * (high - inner_high)], (high - low) / 2)
        below, above = np.maximum(margins, 4 * (high - low) / np.sqrt(len(values)))
        return np.array([low - below, high + above])

    def _curves(self, rows: int) -> list[Axis]:
        asked, default = self.terms.curves, _RAMPS_BY_HAND
        if asked is None:
            varied = [
                column for column, own in self._values.items() if _has_three_values(own) and column not in self.trends
            ]
            asked = dict.fromkeys(varied) if len(varied) <= _MOST_CURVES else {}
            default = max(min(int(np.sqrt(rows)), _MOST_RAMPS, _ALL_RAMPS // max(len(asked), 1)), _FEWEST_RAMPS)
        axes = [self._ramps(column, default + 1 if knots is None else knots) for column, knots in sorted(asked.items())]
        return [axis for axis in axes if axis]

    def _ramps(self, column: int, knots: int | list[float]) -> Axis | None:
        """Knots that are given are joined by the ends of the training values. A constant column has none."""
        values = self._values[column]
        if not len(values) or values.min() == values.max():
            return None
        if isinstance(knots, int):
            places = quantile_knots(values, knots)
        else:
            places = np.unique(np.clip([-np.inf, *knots, np.inf], values.min(), values.max()))
        places = places[~np.isnan(places)]
        profile = self._plan.features[column]
        axis = ramp_axis(column, places, knot_labels(places, are_days=profile.type == "date"))
        axis.is_discrete = (
            profile.fill is None and profile.distinct == len(places) and np.array_equal(np.unique(values), places)
        )
        return axis

    def _calendar(self) -> list[Axis]:
        asked = self.terms.calendar
        dates = [
            place for place, own in enumerate(self._plan.features) if own.type == "date" and place not in self._bounded
        ]
        parts = {
            (column, part): None
            for column, given in ([(column, None) for column in dates] if asked is None else asked)
            for part in ([given] if given else CALENDAR)
            if self._varies(column, part) and (asked is not None or self._repeats(column, part))
        }
        return [calendar_axis(column, part) for column, part in parts]

    def _varies(self, column: int, part: str) -> bool:
        positions = CALENDAR[part].of_days(self.sample[column])
        return len(np.unique(positions[~np.isnan(positions)])) > 1

    def _repeats(self, column: int, part: str) -> bool:
        return bool(np.ptp(self._values[column]) >= _PERIODS_TO_REPEAT * CALENDAR[part].period)

    def _with_shares(self, axis: Axis) -> Axis:
        touched = touched_nodes(axis, self.sample)
        axis.shares = np.sum([np.bincount(*own, len(axis.knots)) for own in touched], axis=0) / len(self.sample.rows)
        return axis

    def keeps_line(self, column: int) -> bool:
        """Beside a curve, a line lends strength to all its slopes, but would escape bounds and repeat free terms."""
        is_free = self._plan.config.penalty.factors.get(self._plan.features[column].name) == 0
        if column not in self._curved:
            return True
        return (self.terms.learns_weights or column in self.trends) and column not in self._bounded and not is_free

    @cached_property
    def _curved(self) -> set[int]:
        return {axis.column for axis in self.curves if not axis.part}

    @property
    def pairable(self) -> list[Side]:
        """A pair is flat beyond the data, so it would take part of a trend and then not extend it."""
        columns = [place for place in range(len(self._plan.features)) if place not in self._bounded | self.trends]
        return [
            *((column, None) for column in columns),
            *((axis.column, axis.part) for axis in self.curves if axis.part),
        ]

    def side(self, side: Side) -> Axis | None:
        """How a column enters a pair. None if it is constant."""
        if side not in self._sides:
            column, part = side
            axis: Axis | None
            if part:
                axis = calendar_axis(column, part, _SEASON_KNOTS_IN_A_SIDE) if self._varies(column, part) else None
            elif column in self._values:
                axis = self._ramps(column, SIDE_KNOTS)
            else:
                levels = self._rows.vocabularies[self._rows.categorical.index(self._plan.features[column])].levels
                counts = np.bincount(self.sample[column], minlength=len(levels))
                axis = level_axis(column, levels, counts) if np.count_nonzero(counts) > 1 else None
            self._sides[side] = axis and as_side(self._with_shares(axis), self.sample)
        return self._sides[side]
