"""Rank pairs of columns by how much they would add to an additive fit, from that fit's residuals on a sample."""

from typing import NamedTuple

import numpy as np

from service.features.axis import Axis
from service.features.pair import term_values
from service.features.slots import Columns
from service.schema import Flags, Floats

_VARIANCES_TRIED = 4.0 ** np.arange(7)  # Of a pair's coefficients, as multiples of the noise's over the rows.


class Screened(NamedTuple):
    """Each is (sides, sides)."""

    gains: Floats  # In twice the log likelihood of the rows.
    variances: Floats  # The prior variance that gives that gain, as a multiple of the noise's.


class Screen:
    def __init__(self, sides: list[Axis], sample: Columns) -> None:
        # Each side is turned to its principal axes, so that the products of two sides are nearly uncorrelated.
        values = [term_values(side, sample).astype(np.float32) for side in sides]
        turned = [np.linalg.eigh(own @ own.T)[1].T @ own for own in values]
        self._terms, self._starts = np.vstack(turned), np.cumsum([0, *map(len, turned[:-1])])
        squares = np.square(self._terms)
        self._mean_squares = squares @ squares.T / squares.shape[1]  # Of each product.

    def run(self, is_training: Flags, residuals: Floats, noise: float) -> Screened:
        rows = np.count_nonzero(is_training)
        weighted = self._terms * np.where(is_training, residuals, 0).astype(np.float32)
        scores = np.square(weighted @ self._terms.T) / (noise * rows)
        tried = _VARIANCES_TRIED[:, None, None].astype(np.float32)
        gains = tried * scores / (1 + tried * self._mean_squares) - np.log1p(tried * self._mean_squares)
        gains = np.add.reduceat(np.add.reduceat(gains, self._starts, axis=1), self._starts, axis=2)
        return Screened(gains.max(axis=0), _VARIANCES_TRIED[gains.argmax(axis=0)] / max(rows, 1))
