"""Terms that are piecewise linear on one axis, or on the grid of two: curves, calendar terms and pairs.

A row touches at most two nodes of each axis. So sums run over the nodes, as they do over levels, and the terms are
worked out from those sums.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from service.features.axis import Axis, Locator
from service.features.effect import Contribute, Effect, Inputs
from service.features.feature import Feature
from service.features.slots import Columns, Slots, SlotValues
from service.schema import Floats, Ints


@dataclass
class Grid(Effect):
    axes: list[Axis]  # One or two.
    sizes: Floats  # Along the path, the standard deviation of its effect, with that of its column's line if a curve.

    @property
    def columns(self) -> list[int]:
        return [axis.column for axis in self.axes]

    @property
    def is_curve(self) -> bool:
        return len(self.axes) == 1 and self.axes[0].part is None

    def values(self, coefs: Floats, means: Floats) -> tuple[Floats, float]:
        """What it adds to the average row's linear predictor at each node, and at a gap.

        At a gap, the terms of one axis are at their means. Those of a pair are 0, as its sides are centred.
        """
        centre, first = float(coefs @ means), self.axes[0].basis
        if len(self.axes) == 1:
            return coefs @ first - centre, 0.0
        return first.T @ coefs.reshape(len(first), -1) @ self.axes[1].basis - centre, -centre

    def at(self, coefs: Floats, means: Floats, places: Ints) -> Contribute | None:
        return _contribute([(self, *self.values(coefs, means))], places) if coefs.any() else None

    @classmethod
    def together(cls, effects: Sequence[Any], coefs: Floats, means: Floats, places: Ints) -> list[Contribute]:
        used = [(own, *own.values(coefs[own.terms], means[own.terms])) for own in effects if coefs[own.terms].any()]
        return [_contribute(used, places)] if used else []


def _contribute(grids: list[tuple[Grid, Floats, float]], places: Ints) -> Contribute:
    """Every grid counts as two axes, whose columns share its effect equally. One of a single axis has it twice."""
    axes = {axis.key: axis for grid, _, _ in grids for axis in grid.axes}
    keys, locator = list(axes), Locator(list(axes.values()))
    first, second = (
        np.array([keys.index(axis.key) for axis in own])
        for own in zip(*((grid.axes[0], grid.axes[-1]) for grid, _, _ in grids), strict=True)
    )
    cells = [_cells(values if values.ndim == 2 else np.column_stack([values, values])) / 2 for _, values, _ in grids]
    starts = np.cumsum([0, *(own[0].size for own in cells[:-1])])[:, None]
    widths = np.array([[own.shape[2]] for own in cells])
    has_second = np.array([[values.ndim == 2] for _, values, _ in grids])
    table, at_gaps = np.hstack([own.reshape(4, -1) for own in cells]), np.array([[gap / 2] for _, _, gap in grids])
    rows_of_axes = places[[axis.column for axis in axes.values()]]
    owners = np.concatenate([rows_of_axes[first], rows_of_axes[second]])[:, None]
    plain = np.array([axis.node_of_code is None and not axis.part for axis in axes.values()])
    plain_places, plain_rows = np.flatnonzero(plain), rows_of_axes[plain]
    others = [(place, axis) for place, axis in enumerate(axes.values()) if not plain[place]]

    def contribute(inputs: Inputs, contributions: Floats) -> None:
        count = contributions.shape[1]
        positions = np.empty((len(axes), count))
        positions[plain_places] = inputs.numbers[plain_rows]
        for place, axis in others:
            positions[place] = axis.positions(
                inputs.numbers[rows_of_axes[place]] if axis.part else inputs.codes[axis.column]
            )
        nodes, shares, present = locator.locate(positions)
        corner, along, across, twist = table.take(starts + nodes[first] * widths + nodes[second] * has_second, axis=1)
        across_share = shares[second]
        halves = corner + across * across_share + (along + twist * across_share) * shares[first]
        if not present.all():
            halves = np.where(present[first] & present[second], halves, at_gaps)
        # This adds strictly in order, where a matrix product would round by the size of the batch.
        cells_of_halves = (owners * count + np.arange(count)).ravel()
        added = np.bincount(cells_of_halves, np.concatenate([halves, halves]).ravel(), contributions.size)
        contributions += added.reshape(contributions.shape)

    return contribute


def _cells(values: Floats) -> Floats:
    """For each cell between four nodes: the value at its first corner, its rise each way, and its twist."""
    along, across = np.diff(values, axis=0), np.diff(values, axis=1)
    return np.array([values[:-1, :-1], along[:, :-1], across[:-1], np.diff(along, axis=1)])


class GridFeature(Feature):
    """Subclasses say which axes, and how their terms are named and penalized."""

    is_flexible = is_one_block = True

    def __init__(
        self, axes: list[Axis], slots: Slots, known_codes: dict[int, Ints], units: Floats | None = None
    ) -> None:
        """`known_codes` has each categorical column's levels, in the order that the model lists them."""
        self.axes, self._known_codes = axes, known_codes
        basis = np.asarray(np.kron(axes[0].basis, axes[1].basis)) if len(axes) == 2 else axes[0].basis
        self.term_columns = np.full(len(basis), axes[0].column)
        entries = math.prod(axis.nodes_a_row for axis in axes)
        self._first_entry, self._slots = slots.add_grid(basis, entries, units)

    def term_slots(self, split: int) -> Ints:
        return self._slots

    def write(self, out: SlotValues, columns: Columns) -> None:
        corners = product(*(touched_nodes(axis, columns) for axis in self.axes))
        for entry, corner in enumerate(corners, self._first_entry):
            (nodes, values), *second = corner
            for other_nodes, other_values in second:
                nodes, values = nodes * len(self.axes[1].knots) + other_nodes, values * other_values
            out.levels[entry], out.values[entry] = self._slots[0] + nodes, values

    def effect(self, terms: Ints) -> Grid:
        def as_stored(axis: Axis) -> Axis:
            if axis.node_of_code is None:
                return axis
            return replace(axis, node_of_code=np.append(axis.node_of_code[self._known_codes[axis.column]], np.nan))

        return Grid(terms, [as_stored(axis) for axis in self.axes], np.empty(0))


def touched_nodes(axis: Axis, columns: Columns) -> list[tuple[Ints, Floats]]:
    """The one or two nodes of each row, and how much it counts towards each. A gap counts towards none."""
    if axis not in columns.located:
        positions = axis.positions(columns[axis.column])
        if axis.nodes_a_row == 1:
            nodes = np.minimum(axis.knots.searchsorted(positions), len(axis.knots) - 1)
            columns.located[axis] = [(nodes, (positions == positions) * 1.0)]
        else:
            [nodes], [shares], [present] = axis.locator.locate(positions[None])
            columns.located[axis] = [(nodes, (1 - shares) * present), (nodes + 1, shares * present)]
    return columns.located[axis]
