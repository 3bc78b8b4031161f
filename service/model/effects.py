"""What each column and pair adds to the linear predictor, on a grid of its values."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from service.features.axis import Axis
from service.features.gap import Missing
from service.features.grid import Grid
from service.features.levels import ONE_HOT, Lookup, level_suffix
from service.features.numeric import Lines
from service.model.model import Model
from service.model.points import Point
from service.schema import Floats, Schema


def _optional() -> Any:
    return Field(None, exclude_if=lambda value: value is None)


class ShownEffect(Schema):
    """What a column, or a pair, adds to `base`. It is straight between two numbers of the grid."""

    columns: list[str]
    """One, or a pair's two."""
    kind: Literal["line", "curve", "levels", "calendar", "gap", "pair"]
    """A `curve` includes its column's line."""
    parts: list[str | None] | None = _optional()
    """For each column, the part of a date that is meant: `hour`, `weekday` or `season`."""
    importance: float
    """The standard deviation of the effect over the training rows."""
    x: list[float] | list[str]
    """Numbers, dates as days since 1970, or the names of levels and of parts of the calendar."""
    y: list[float] | list[str] | None = _optional()
    """Likewise, for a pair's second column."""
    values: list[float] | list[list[float]]
    """At each `x`. For a pair, `values[i][j]` is at `x[i]` and `y[j]`."""
    density: list[float] | None = _optional()
    """The share of the training rows at or around each `x`, where that is known."""
    terms: SkipJsonSchema[list[int]] = Field([], exclude=True)  # Their places among the model's, for reports.


def shown_effects(model: Model, point: Point) -> list[ShownEffect]:
    """Of those that are not 0, strongest first."""
    view = _View(model, point)
    shown = {Lines: view.lines, Lookup: view.levels, Missing: view.gap, Grid: view.grid}
    found = [own for effect in model.effects if type(effect) in shown for own in shown[type(effect)](effect)]  # type: ignore[operator]
    return sorted(found, key=lambda effect: -effect.importance)


class _View:
    def __init__(self, model: Model, point: Point) -> None:
        self._model, self._point, self._coefs, self._means = model, point, model.coefficients(point), model.terms.mean
        self._curved = {grid.axes[0].column for grid in model.grids_in_use(self._coefs) if grid.is_curve}
        self._lines = {
            column: (term, limits)
            for own in model.effects
            if isinstance(own, Lines)
            for column, term, limits in zip(own.columns.tolist(), own.terms.tolist(), own.held_within().T, strict=True)
        }

    def _name(self, column: int) -> str:
        return self._model.columns[column].name

    def _size(self, term: int) -> float:
        return float(abs(self._coefs[term]) * self._model.terms.scale[term])

    def _line_at(self, column: int, x: Floats) -> Floats:
        if column not in self._lines:
            return np.zeros(len(x))
        term = self._lines[column][0]
        return self._coefs[term] * (x - self._means[term])

    def lines(self, lines: Lines) -> Iterator[ShownEffect]:
        for column in lines.columns[self._coefs[lines.terms] != 0].tolist():
            if column not in self._curved:
                term, limits = self._lines[column]
                x = np.where(np.isfinite(limits), limits, self._model.ranges[:, column])
                values = self._line_at(column, x).tolist()
                yield ShownEffect(
                    columns=[self._name(column)],
                    kind="line",
                    terms=[term],
                    importance=self._size(term),
                    x=x.tolist(),
                    values=values,
                )

    def levels(self, lookup: Lookup) -> Iterator[ShownEffect]:
        coefs, means = self._coefs[lookup.terms], self._means[lookup.terms]
        if coefs.any():
            size, density = self._size(lookup.terms[0]), None
            # A row has exactly one level, and a term's mean is its level's share of rows.
            if lookup.encoder == ONE_HOT:
                size, term_of = np.sqrt(np.abs(means) @ np.square(coefs - means @ coefs)), lookup.term_of[:-1]
                density = (np.abs(means) / np.bincount(term_of))[term_of].tolist()
            yield ShownEffect(
                columns=[self._name(lookup.column)],
                kind="levels",
                terms=lookup.terms.tolist(),
                importance=size,
                x=[level_suffix(level)[1:] for level in lookup.levels],
                values=lookup.effects(coefs, means)[:-1].tolist(),
                density=density,
            )

    def gap(self, missing: Missing) -> Iterator[ShownEffect]:
        [term] = missing.terms
        if step := self._coefs[term]:
            share = self._means[term]
            yield ShownEffect(
                columns=[self._name(missing.column)],
                kind="gap",
                terms=[term],
                importance=self._size(term),
                x=["present", "missing"],
                values=[-step * share, step * (1 - share)],
                density=[1 - share, share],
            )

    def grid(self, grid: Grid) -> Iterator[ShownEffect]:
        if self._coefs[grid.terms].any():
            first, *second = grid.axes
            values, _ = grid.values(self._coefs[grid.terms], self._means[grid.terms])
            line = [self._lines[first.column][0]] if grid.is_curve and first.column in self._lines else []
            x, density = _places(first), first.shares
            if grid.is_curve:  # Its line goes on to the column's limits.
                limits = self._lines.get(first.column, (0, first.knots))[1]
                places = np.union1d(first.knots, limits[np.isfinite(limits)])
                values = np.interp(places, first.knots, values) + self._line_at(first.column, places)
                x, density = places.tolist(), np.interp(places, first.knots, density, left=0, right=0)
            yield ShownEffect(
                terms=line + grid.terms.tolist(),
                columns=[self._name(column) for column in grid.columns],
                kind="pair" if second else "curve" if grid.is_curve else "calendar",
                parts=[axis.part for axis in grid.axes] if any(axis.part for axis in grid.axes) else None,
                importance=self._point.of(grid.sizes),
                x=x,
                y=_places(second[0]) if second else None,
                values=values.tolist(),
                density=None if second else density.tolist(),
            )


def _places(axis: Axis) -> list[float] | list[str]:
    return axis.labels if axis.is_stepped or axis.part else axis.knots.tolist()
