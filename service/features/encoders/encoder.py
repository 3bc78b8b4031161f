"""An encoder gives each level of a column one number."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from service.schema import Flags, Floats, Ints

INNER_FOLDS = 5


class FoldTotals:
    """A split's training rows, and their totals by inner fold and level, which all its encodings share."""

    def __init__(self, codes: Ints, response: Callable[[], Floats], folds: Ints | int, levels: int) -> None:
        self.codes, self.response, self.folds, self.levels = codes, response, folds, levels
        self._cells = np.asarray(folds, np.int64) * levels + codes
        self.counts = self._total(None)

    @cached_property
    def sums(self) -> tuple[float, Floats]:
        """The mean response, and sums of the deviations from it, which keep their digits."""
        response = self.response()
        return response.mean(), self._total(response - response.mean())

    def _total(self, values: Floats | None) -> Floats:
        return np.bincount(self._cells, values, (INNER_FOLDS + 1) * self.levels).reshape(-1, self.levels).astype(float)


class Examples:
    """The rows that one encoding is learned from. Levels are codes from 0, and the last code has no rows."""

    def __init__(self, totals: FoldTotals, folds: Flags) -> None:
        self._totals, self._folds = totals, folds
        self.counts: Floats = folds @ totals.counts  # Of rows, by level.

    def means(self) -> tuple[Floats, float]:
        """The mean response of each level, NaN without rows, and that of all the rows."""
        centre, sums = self._totals.sums
        sums = self._folds @ sums
        return centre + sums / self.counts, centre + sums.sum() / self.counts.sum()

    def rows(self) -> tuple[Ints, Floats]:
        """Each row's level and response. Slower than the totals."""
        included = self._folds[self._totals.folds]
        return self._totals.codes[included], self._totals.response()[included]


class Encoder(ABC):
    name: str  # As a job's `encoders` spells it.
    unit: str  # What the report says that its coefficient is per.
    uses_response = True  # Then it is cross-fitted.
    needs_classes = False  # Whether it is only for a target of two classes.
    listed_levels: list[str | None] | None = None  # If set, they take the first codes, and training refuses others.

    @abstractmethod
    def learn(self, examples: Examples) -> Floats:
        """A value for each entry of `examples.counts`. NaN stands for the term's training mean."""

    def knows(self, counts: Floats | Ints) -> Flags:
        """Which levels have values of their own. The others are unseen."""
        return counts > 0
