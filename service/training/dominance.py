"""Find the few held-out rows, if there are any, that make most of the squared error."""

from dataclasses import dataclass

import numpy as np

from service.model.metrics import ErrorSums
from service.schema import Floats, Ints

_LEAST_SHARE = 0.02  # Of the squared error, for one row to be named.
_TIMES_THE_REST = 30  # A normal error's square is this far above the mean square once in twenty million rows.
_MOST_ROWS, _ROWS_A_NAMED_ROW = 25, 10
_EXACT = 1e-10  # Below this share of the target's variance, errors are round-off.


@dataclass
class LargeErrors:
    """Some held-out rows, in the target's own units."""

    rows: Ints
    actual: Floats
    errors: Floats
    weights: Floats

    @property
    def squares(self) -> Floats:
        return self.weights * np.square(self.errors)

    def take(self, places: Ints) -> "LargeErrors":
        return LargeErrors(self.rows[places], self.actual[places], self.errors[places], self.weights[places])

    def suspects(self) -> "LargeErrors":
        """A row that has a large share of all the error has at least that share of any batch's."""
        squares = self.squares
        return self.take(np.flatnonzero(squares > _LEAST_SHARE * squares.sum()))


@dataclass
class Dominance:
    worst: LargeErrors  # Worst first.
    share: float  # Of the squared error.
    r2_without: float


def find_dominance(batches: list[LargeErrors], sums: ErrorSums, row_count: int) -> Dominance | None:
    """`sums` are of all the held-out rows, with the model as their first predictor."""
    total = sums.squared[0]
    fields = zip(*((batch.rows, batch.actual, batch.errors, batch.weights) for batch in batches), strict=True)
    suspects = LargeErrors(*map(np.concatenate, fields))
    worst = suspects.take(np.argsort(-suspects.squares)[: min(_MOST_ROWS, row_count // _ROWS_A_NAMED_ROW)])
    squares = worst.squares
    mean_of_rest = (total - squares.cumsum()) / (row_count - 1 - np.arange(len(squares)))
    stands_out = (squares > _LEAST_SHARE * total) & (squares > _TIMES_THE_REST * mean_of_rest)
    if not stands_out.any() or total <= _EXACT * sums.spread:
        return None
    worst = worst.take(np.arange(np.flatnonzero(stands_out)[-1] + 1))
    share = float(worst.squares.sum() / total)
    if share < 0.5:
        return None
    deviations = worst.actual - sums.mean
    shift = (worst.weights @ deviations) ** 2 / (sums.weight - worst.weights.sum())
    spread_without = sums.spread - worst.weights @ np.square(deviations) - shift
    return Dominance(worst, share, float(1 - (1 - share) * total / spread_without))
