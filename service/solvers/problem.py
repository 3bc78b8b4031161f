"""The problem every solver takes.

Minimize  |y - Xb|^2 / 2 + l1 * sum(w1 |b|) + l2 * sum(w2 b^2) / 2  within bounds, where each term
(column of X) has norm 1. The loss comes as moments (`Gram`) or as rows (`Rows`). Coefficients of
several points are arrays of shape (points, terms).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from service.schema import Floats, Ints
from service.solvers.compiled import kernel

# Stands in for lambda 0 where least squares is only a yardstick: it tames singular designs.
NEGLIGIBLE_RIDGE = 1e-9


class LostDigits(Exception):
    """Moments square the condition number, and here that costs too much: go back to the rows."""


class NotOptimal(Exception):
    """A solver stopped short of the optimality conditions."""


class Penalty(NamedTuple):
    """What each term's penalty is multiplied by, and its bounds, which enclose 0."""

    l1_weights: Floats
    l2_weights: Floats
    lower: Floats
    upper: Floats

    def subset(self, terms: Ints) -> "Penalty":
        return Penalty(*(values[terms] for values in self))


@dataclass
class Gram:
    matrix: Floats  # X'X
    cross: Floats  # X'y

    def subset(self, terms: Ints) -> "Gram":
        return Gram(self.matrix.take(terms, 0).take(terms, 1), self.cross[terms])

    def as_gram(self) -> "Gram":
        return self

    def products(self, terms: Ints) -> Floats:
        """The rows of X'X for these terms."""
        return self.matrix[terms]

    def gradient(self, terms: Ints, coefs: Floats) -> Floats:
        """X'(y - Xb), where b is 0 outside `terms`."""
        return self.cross - coefs @ _rows(self.matrix, terms)

    def least_squares(self) -> Floats:
        return _solve_with_ridge(self.matrix.copy(), self.cross)


@dataclass
class Rows:
    x: Floats  # (terms, rows), so that a subset of terms is contiguous.
    y: Floats

    @cached_property
    def cross(self) -> Floats:
        return self.x @ self.y

    @cached_property
    def row_products(self) -> Floats:
        return self.x.T @ self.x

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.x @ self.x.T, self.cross)

    @property
    def is_wide(self) -> bool:
        return len(self.x) > len(self.y)

    def subset(self, terms: Ints) -> "Rows":
        return Rows(self.x[terms], self.y)

    def as_gram(self) -> Gram:
        return self._gram

    def products(self, terms: Ints) -> Floats:
        return self.x[terms] @ self.x.T

    def gradient(self, terms: Ints, coefs: Floats) -> Floats:
        return (self.y - coefs @ _rows(self.x, terms)) @ self.x.T

    def least_squares(self) -> Floats:
        if not self.is_wide:
            return self._gram.least_squares()
        return self.x @ _solve_with_ridge(self.row_products.copy(), self.y)


Loss = Gram | Rows


def _rows(matrix: Floats, terms: Ints) -> Floats:
    """`terms` are in order, so all of them need no copy."""
    return matrix if len(terms) == len(matrix) else matrix[terms]


def _solve_with_ridge(matrix: Floats, right: Floats) -> Floats:
    matrix.flat[:: len(matrix) + 1] += NEGLIGIBLE_RIDGE
    return np.linalg.solve(matrix, right)


@kernel
def violation(gradient: Floats, coef: Floats, l1: float, l2: float, penalty: Penalty) -> float:
    """The most that any one coefficient could gain by moving: 0 at the optimum."""
    worst = 0.0
    for j in range(len(coef)):
        if not penalty.lower[j] <= coef[j] <= penalty.upper[j]:
            return np.inf
        pull, threshold = gradient[j] - l2 * penalty.l2_weights[j] * coef[j], l1 * penalty.l1_weights[j]
        if coef[j] < penalty.upper[j]:
            worst = max(worst, pull + (threshold if coef[j] < 0 else -threshold))
        if coef[j] > penalty.lower[j]:
            worst = max(worst, -pull + (threshold if coef[j] > 0 else -threshold))
    return worst
