"""A fitted model: what predictions, coefficients, the path and the validation curve are read from."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from service.errors import InvalidInput, quoted
from service.model.points import Point, point_at
from service.schema import Flags, Floats, Ints
from service.tables.options import FileOptions
from service.tables.reading import Reading

Encoder = Literal["onehot", "target", "count", "ordinal"]
OTHER_LEVELS = "(other)"


@dataclass
class Lookup:
    """How a categorical column's levels become terms. None is the level of a gap."""

    encoder: Encoder
    levels: list[str | None]
    values: Floats  # Each level's number; under onehot, its term's place among the column's terms.
    unseen: float | None  # The value of the column's terms for any other level; None is their mean.


@dataclass
class Terms:
    """One entry a term, grouped by column in the columns' order."""

    column: Ints
    level: list[str | None]
    mean: Floats
    scale: Floats  # The standard deviation; 0 for a constant term.
    low: Floats  # The training range; infinite unless the column is numeric or a date.
    high: Floats
    score: Floats | None  # From select_k_best; NaN for a constant term.
    selected: Flags | None


@dataclass
class Path:
    """The chosen path, strongest penalty first."""

    lambdas: Floats
    l1_ratios: Floats
    terms: Ints  # Those that are not 0 throughout, in order.
    coefs: Floats  # (points, these terms), in each column's own units.
    folds_nonzero: Ints | None  # (points, all terms): in how many folds each was not 0.
    smearing: Floats | None  # Duan's factor at each point, under a log target.
    chosen: int
    best: int | None
    within_one_se: int | None

    def point(self, place: int) -> Point:
        return Point(float(self.lambdas[place]), place)


@dataclass
class Curve:
    """Every point that was tried."""

    metric: str
    folds: int
    lambdas: Floats
    l1_ratios: Floats
    l1: Floats  # The textbook strengths, of RSS + l1 * sum|b| + l2 * sum b^2.
    l2: Floats
    k: Ints | None
    mean: Floats
    se: Floats
    train: Floats
    nonzero: Ints
    path_start: int  # Where the chosen path's points begin.


@dataclass
class Model:
    target: Reading
    weight: Reading | None
    file_options: FileOptions  # What it took to read the training file.
    target_range: tuple[float, float] | None  # Of the training rows, in own units. Format 1 did not keep it.
    target_mean: float  # On the scale that was fitted.
    training_rows: int
    columns: list[Reading]
    lookups: dict[int, Lookup]  # By column.
    terms: Terms
    path: Path
    curve: Curve | None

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
        return self.target_mean - self.path.coefs @ self.terms.mean[self.path.terms]

    @cached_property
    def standardized(self) -> Floats:
        """The path's coefficients per standard deviation of their terms."""
        return self.path.coefs * self.terms.scale[self.path.terms]

    @cached_property
    def first_terms(self) -> Ints:
        """Where each column's terms begin, and after the last, where they end."""
        return np.searchsorted(self.terms.column, np.arange(len(self.columns) + 1))

    @cached_property
    def term_names(self) -> list[str]:
        onehot = {column for column, lookup in self.lookups.items() if lookup.encoder == "onehot"}
        names = [self.columns[column].name for column in self.terms.column.tolist()]
        taken = Counter(column.name for place, column in enumerate(self.columns) if place not in onehot)
        for term in np.flatnonzero(np.isin(self.terms.column, list(onehot))).tolist():
            plain = name = f"{names[term]}_{self.terms.level[term] or '(missing)'}"
            while name in taken:
                taken[plain] += 1
                name = f"{plain}#{taken[plain]}"
            names[term], taken[name] = name, 1
        return names
