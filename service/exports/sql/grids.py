"""Curves, calendar terms and pairs in SQL. Subqueries read each column once, and place each row on each axis once."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from service.exports.document import NO_NODE, level_nodes
from service.exports.grids import Axes
from service.exports.sql import cells
from service.exports.sql.dialects import Dialect, number
from service.features.axis import Axis
from service.features.calendar import DAYS_A_YEAR, YEAR_START
from service.features.grid import Grid
from service.model.predictor import Predictor


def _remainder(value: str, period: float) -> str:
    """Never negative, unlike that of `mod`."""
    return f"({value} - {number(period)} * floor({value} / {number(period)}))"


PARTS: dict[str, Callable[[str], str]] = {  # From days, for each entry of `CALENDAR`.
    "hour": lambda days: _remainder(f"floor({days} * 24 + 1e-6)", 24),
    "weekday": lambda days: _remainder(f"(floor({days}) + 3)", 7),
    "season": lambda days: f"{_remainder(f'({days} - {YEAR_START})', DAYS_A_YEAR)} * {number(24 / DAYS_A_YEAR)}",
}


def read_columns(dialect: Dialect, fit: Predictor, axes: Axes) -> dict[str, str]:
    """For the first subquery, by name: each column's number or its level's node. NULL for a gap or an unseen level."""
    model, read = fit.model, {}
    for column, axis in {axis.column: axis for axis in axes.distinct}.items():
        if axis.node_of_code is None:
            read[_column_name(column)] = cells.column_value(dialect, model, column, None)
        else:
            read[_column_name(column)] = f"NULLIF({cells.by_level(dialect, level_nodes(model, axis))}, {NO_NODE})"
    return read


def place_rows(dialect: Dialect, axes: Axes) -> dict[str, str]:
    """For the second, by name: a row's place on each axis, where 2.25 is a quarter of the way from node 2 to node 3."""
    places = {}
    for axis in axes.distinct:
        position = PARTS[axis.part](_column_name(axis.column)) if axis.part else _column_name(axis.column)
        places[_axis_name(axes, axis)] = position if axis.is_stepped else dialect.place(position, axis.knots.tolist())
    return places


def grid_effect(dialect: Dialect, fit: Predictor, grid: Grid, axes: Axes) -> str:
    """The values at the nodes around a row, each weighted by its nearness."""
    values, at_gap = grid.values(fit.coefs[grid.terms], fit.model.terms.mean[grid.terms])
    # A row at the last knot is between it and one more, which gets no weight.
    padded = np.pad(values, [(0, int(not axis.is_stepped)) for axis in grid.axes])
    places = [_axis_name(axes, axis) for axis in grid.axes]
    shape = values.shape
    node = f"floor({places[0]})" if len(places) == 1 else f"floor({places[0]}) * {shape[1]} + floor({places[1]})"
    addends = []
    for corner in product(*map(_neighbours, grid.axes, places)):
        steps, weights = zip(*corner, strict=True)
        shifted = padded[tuple(slice(step, step + size) for step, size in zip(steps, shape, strict=True))]
        addends.append("".join(weights) + dialect.element(shifted.ravel().tolist(), f"CAST({node} AS INTEGER)"))
    return f"COALESCE({' + '.join(addends)}, {number(at_gap)})"


def _neighbours(axis: Axis, place: str) -> Iterator[tuple[int, str]]:
    """How many nodes on from the one before the row, and the factor that weighs that node's value."""
    if axis.is_stepped:
        yield 0, ""
    else:
        yield 0, f"(floor({place}) + 1 - {place}) * "
        yield 1, f"({place} - floor({place})) * "


def _column_name(column: int) -> str:
    return f"grid_column_{column}"


def _axis_name(axes: Axes, axis: Axis) -> str:
    return f"grid_axis_{axes.place(axis)}"
