"""The problem every solver takes.

Minimize  |y - Xb|^2 / 2 + l1 * sum(w1 |b|) + l2 * sum(w2 b^2) / 2  within bounds, where each term
(column of X) has norm 1. The data comes as moments (`Gram`) or as rows (`Rows`). Coefficients of
several points are arrays of shape (points, terms).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from service.schema import Floats, Ints
from service.solvers.compiled import allocating_kernel, kernel

_ALL = slice(None)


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

    def subset(self, terms: Any) -> "Penalty":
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

    def gradient(self, terms: Ints, coefs: Floats, of: Ints | slice = _ALL) -> Floats:
        """X'(y - Xb), where b is 0 outside `terms`."""
        return self.cross[of] - coefs @ _rows(self.matrix, terms)[:, of]


class Rows:
    def __init__(self, x: Floats, y: Floats) -> None:
        self.x, self.y = x, y  # x is (terms, rows), so that a subset of terms is contiguous.
        self.cross = x @ y
        # Not cached_property, whose lock before Python 3.12 would make all folds take turns.
        self._gram: Gram | None = None
        self._row_products: Floats | None = None

    def row_products(self) -> Floats:
        """XX'"""
        if self._row_products is None:
            self._row_products = self.x.T @ self.x
        return self._row_products

    @property
    def is_wide(self) -> bool:
        return len(self.x) > len(self.y)

    def subset(self, terms: Ints) -> "Rows":
        return Rows(self.x[terms], self.y)

    def as_gram(self) -> Gram:
        self._gram = self._gram or Gram(self.x @ self.x.T, self.cross)
        return self._gram

    def products(self, terms: Ints) -> Floats:
        return self.x[terms] @ self.x.T

    def gradient(self, terms: Ints, coefs: Floats, of: Ints | slice = _ALL) -> Floats:
        return (self.y - coefs @ _rows(self.x, terms)) @ self.x[of].T


Data = Gram | Rows


def _rows(matrix: Floats, terms: Ints) -> Floats:
    """`terms` are in order, so all of them need no copy."""
    return matrix if len(terms) == len(matrix) else matrix[terms]


@kernel
def violation(gradient: Floats, coefs: Floats, l1: float, l2: float, penalty: Penalty) -> float:
    """The most that any one coefficient could gain by moving: 0 at the optimum."""
    most = 0.0
    for j in range(len(coefs)):
        coef, threshold = coefs[j], l1 * penalty.l1_weights[j]
        if coef == 0 and abs(gradient[j]) <= threshold:  # As most of a wide table's terms are.
            continue
        pull = gradient[j] - l2 * penalty.l2_weights[j] * coef
        if not (penalty.lower[j] <= coef <= penalty.upper[j] and pull == pull):
            most = np.inf
        if coef < penalty.upper[j]:
            most = max(most, pull + (threshold if coef < 0 else -threshold))
        if coef > penalty.lower[j]:
            most = max(most, -pull + (threshold if coef > 0 else -threshold))
    return most


@allocating_kernel
def violations(gradients: Floats, coefs: Floats, l1: Floats, l2: Floats, penalty: Penalty) -> Floats:
    """At each of several points."""
    worst = np.empty(len(l1))
    for point in range(len(l1)):
        worst[point] = violation(gradients[point], coefs[point], l1[point], l2[point], penalty)
    return worst
