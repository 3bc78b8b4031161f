"""Errors in the target's own units, of the three predictors that a model is measured beside."""

import numpy as np

from service.schema import Floats
from service.training.design import Piece
from service.training.search import Search

MODEL, LEAST_SQUARES, MEAN = range(3)
FINAL = -1  # The number of the split that trains on all the training rows.


class OwnUnits:
    """Entry `split.number` of each table here belongs to that split."""

    def __init__(self, search: Search) -> None:
        self._design = design = search.problem.design
        partition = design.partition
        self._trained_on = np.array([split.train for split in partition.splits])
        self.weights = self._trained_on[:, :-1] @ search.totals.weights[:-1]
        self._targets = [design.target, design.own_target]
        sums = [search.summary.sums(part, np.array(self._targets)) for part in range(partition.test_part)]
        self._means = self._trained_on[:, :-1] @ np.array(sums) / self.weights[:, None]
        self._final = search.final.yardsticks(design.size, search.winner, search.chosen)
        self._smearing = self.path_smearing = None
        if design.plan.config.target_transform:
            self._smearing, self.path_smearing = self._smear(search)

    def _smear(self, search: Search) -> tuple[Floats, Floats]:
        """Duan's factor, the mean of exp(residual) on its own training rows, for each fit that is used."""
        design, splits = self._design, len(self.weights)
        folds = [fits.yardsticks(design.size, search.winner, search.chosen) for fits in search.folds]
        table = np.hstack([*folds, self._final, search.fit.table(design.size)])
        owners = np.append(np.arange(splits).repeat(2), np.full(len(search.fit.values), FINAL))

        def add(piece: Piece) -> Floats:
            return np.where(self._trained_on[owners, piece.part], piece.weights @ np.exp(-piece.times(table)), 0)

        sums = np.sum(design.sweep(add, range(design.partition.test_part), 20 * len(owners)), axis=0)
        factors = sums / self.weights[owners]
        return factors[: 2 * splits].reshape(-1, 2), factors[2 * splits :]

    def actual(self, piece: Piece) -> Floats:
        return piece.dense[self._design.own_target] + self._design.shifts[self._design.own_target]

    def mean_errors(self, piece: Piece, split: int) -> Floats:
        """(2, rows): of predicting the split's mean, on the fitted scale and in own units."""
        return self._means[split][:, None] - piece.dense[self._targets]

    def convert(self, piece: Piece, errors: Floats, split: int) -> Floats:
        """(2, rows), from the model's and least squares' errors on the fitted scale, (rows, 2)."""
        if self._smearing is None:
            return errors.T
        return self.actual(piece) * (np.exp(errors) * self._smearing[split] - 1).T

    def final_errors(self, piece: Piece) -> Floats:
        """(3, rows)"""
        fitted = self.convert(piece, piece.times(self._final), FINAL)
        return np.concatenate([fitted, self.mean_errors(piece, FINAL)[1:]])
