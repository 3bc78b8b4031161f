"""A fitted model: what predictions, coefficients, the path and the validation curve are read from."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from service.errors import InvalidInput, quoted
from service.families.family import Family
from service.features.effect import Effect
from service.features.grid import Grid
from service.features.levels import Lookup
from service.features.offset import Offset
from service.model.points import Point, point_at
from service.schema import Flags, Floats, Ints
from service.tables.cells.levels import LevelIndex
from service.tables.cells.reading import Reading
from service.tables.options import FileOptions


@dataclass
class Terms:
    """One entry a term, grouped by column in the columns' order."""

    column: Ints
    suffix: list[str]  # What follows the column's name in the term's.
    level: list[str | None]
    mean: Floats
    scale: Floats  # The standard deviation; 0 for a constant term.
    score: Floats | None  # From select_k_best; NaN for a constant term.
    selected: Flags | None


@dataclass
class Path:
    """The chosen path, strongest penalty first."""

    lambdas: Floats
    l1_ratios: Floats
    terms: Ints  # Those that are not 0 throughout, in order.
    coefs: Floats  # (points, these terms), in each column's own units.
    bases: Floats  # At each point, the linear predictor of the average training row, before any offset.
    folds_nonzero: Ints | None  # (points, all terms): in how many folds each was not 0.
    smearing: Floats | None  # Duan's factor at each point, under a log target.
    chosen: int
    best: int | None
    within_one_se: int | None

    def point(self, place: int) -> Point:
        return Point(float(self.lambdas[place]), place)

    def smearing_at(self, point: Point) -> float | None:
        return None if self.smearing is None else float(point.of(self.smearing))


@dataclass
class Curve:
    """Every point that was tried."""

    metric: str
    folds: int
    lambdas: Floats
    l1_ratios: Floats
    l1: Floats  # The textbook strengths, of RSS + l1 * sum|b| + l2 * sum b^2.
    l2: Floats
    axes: dict[str, list[Any]]  # Whatever else was searched, such as k.
    mean: Floats
    se: Floats
    train: Floats
    nonzero: Ints
    path_start: int  # Where the chosen path's points begin.


@dataclass
class Model:
    family: Family
    target: Reading
    weight: Reading | None
    file_options: FileOptions  # What it took to read the training file.
    target_range: tuple[float, float] | None  # Of the training rows, in own units. Format 1 did not keep it.
    held_within: tuple[float, float] | None  # Limits on predictions.
    baseline: float  # The intercept of a model without terms.
    training_rows: int
    columns: list[Reading]  # The features, and then any offsets.
    ranges: Floats  # (2, columns): each numeric column's least and greatest training value.
    effects: list[Effect]
    terms: Terms
    path: Path
    curve: Curve | None
    level_indexes: dict[int, LevelIndex] = field(default_factory=dict)  # Made on first use, and not stored.

    def point(self, choice: str | None) -> Point:
        """The point that a `lambda` parameter names."""
        named = {None: self.path.chosen, "min": self.path.best, "1se": self.path.within_one_se}
        if choice not in named:
            return point_at(self.path.lambdas, str(choice))
        if (place := named[choice]) is None:
            raise InvalidInput(f"`lambda` {quoted(choice)} needs validation, and this model's job had none.")
        return self.path.point(place)

    def coefficients(self, point: Point) -> Floats:
        """Of every term, in its column's own units."""
        coefs = np.zeros(len(self.terms.column))
        coefs[self.path.terms] = point.of(self.path.coefs)
        return coefs

    @cached_property
    def plausible_range(self) -> tuple[float, float]:
        """The training targets' range, widened on each side by its own width, but not below 0 unless they were."""
        if self.target_range is None:
            return -np.inf, np.inf
        least, greatest = self.target_range
        width, round_off = greatest - least, 1e-9 * max(abs(least), abs(greatest))
        lowest = least - width if least < 0 else max(least - width, 0)
        return lowest - round_off, greatest + width + round_off

    @cached_property
    def intercepts(self) -> Floats:
        return self.path.bases - self.path.coefs @ self.terms.mean[self.path.terms]

    @cached_property
    def standardized(self) -> Floats:
        """The path's coefficients per standard deviation of their terms."""
        return self.path.coefs * self.terms.scale[self.path.terms]

    @cached_property
    def lookups(self) -> dict[int, Lookup]:
        """By categorical column."""
        return {effect.column: effect for effect in self.effects if isinstance(effect, Lookup)}

    @cached_property
    def offsets(self) -> list[Offset]:
        return [effect for effect in self.effects if isinstance(effect, Offset)]

    @property
    def grids(self) -> list[Grid]:
        return [effect for effect in self.effects if isinstance(effect, Grid)]

    def grids_in_use(self, coefs: Floats) -> list[Grid]:
        return [grid for grid in self.grids if coefs[grid.terms].any()]

    @cached_property
    def term_names(self) -> list[str]:
        """A name that is taken gets #2, #3 and so on. Those without a suffix come first."""
        pairs = list(zip(self.terms.column.tolist(), self.terms.suffix, strict=True))
        names = [self.columns[column].name + suffix for column, suffix in pairs]
        taken = Counter(self.columns[column].name for column, suffix in pairs if not suffix)
        for term in (term for term, (_, suffix) in enumerate(pairs) if suffix):
            plain = name = names[term]
            while name in taken:
                taken[plain] += 1
                name = f"{plain}#{taken[plain]}"
            names[term], taken[name] = name, 1
        return names
