"""Predictions in the target's own units, by the model and by the two fits that it is measured beside."""

import numpy as np

from service.families.family import squared_error
from service.schema import Floats
from service.training.design.design import Batch
from service.training.fitting.fitter import BASELINE, MODEL
from service.training.search.search import Search

_FINAL = -1


class Predictors:
    """Each result is (predictors, rows): of MODEL, BASELINE and any UNPENALIZED."""

    def __init__(self, search: Search, limits: Floats | None) -> None:
        self._search, self._family, self.limits = search, search.scorer.family, limits
        splits = search.problem.design.partition.splits
        # Closed-form leave-one-out has one training fold, and only the final split.
        self._split_holding = {split.held_out: split.number for split in splits[:-1]} or {0: _FINAL}
        self._final = search.final.predictors(search.winner, search.chosen)
        self._held_out = search.validation.predictors(search.winner, search.chosen) if search.validation else None
        self._smearing: Floats | list[None] = [None] * len(splits)
        self.path_smearing = None
        self.costs_of_limits: list[float] = []  # In squared error, for each held-out batch.
        if self._family.needs_smearing:
            self._smearing, self.path_smearing = self._smear()

    def final(self, batch: Batch) -> Floats:
        return self._predict(batch.linear(self._final).T.copy(), _FINAL)

    def _predict(self, linear: Floats, split: int) -> Floats:
        predictions = self._family.predict(linear, self._smearing[split])
        return predictions if self.limits is None else predictions.clip(*self.limits[split])

    def held_out(self, batch: Batch) -> tuple[Floats, Floats] | None:
        """Of the response, and of the target. None if no split holds these rows out."""
        if self._held_out is None or (split := self._split_holding.get(batch.fold)) is None:
            return None
        linear = self._held_out(batch).T.copy()
        predictions = self._predict(linear, split)
        if self.limits is not None:
            free = self._family.predict(linear, self._smearing[split])[MODEL]
            errors = squared_error(batch.target, np.array([predictions[MODEL], free])) @ batch.weights
            self.costs_of_limits.append(errors[0] - errors[1])
        if split == _FINAL and self._family.needs_smearing:
            # No refitted smearing takes the row out of the mean target.
            share = batch.weights / self._search.scorer.weights[-1]
            predictions[BASELINE] = (self.final(batch)[BASELINE] - share * batch.target) / (1 - share)
        return self._family.mean(linear), predictions

    def _smear(self) -> tuple[Floats, Floats]:
        """Duan's factor, the mean untransformed residual on a fit's own training rows: by split, and along the path."""
        search, design = self._search, self._search.problem.design
        tables = [fits.predictors(search.winner, search.chosen) for fits in search.fits] + [search.fit.table()]
        splits = [*design.partition.splits, design.partition.final]
        trains_on = np.repeat([split.trains_on for split in splits], [table.shape[1] for table in tables], axis=0)
        table = np.hstack(tables)

        def add(batch: Batch) -> Floats:
            ratios = self._family.untransform(batch.response[:, None] - batch.linear(table))
            return np.where(trains_on[:, batch.fold], batch.weights @ ratios, 0)

        sums = np.sum(design.sweep(add, range(design.partition.test_fold), 20 * len(trains_on)), axis=0)
        by_split, along_path = np.split(sums / (trains_on @ search.scorer.weights[:-1]), [-len(search.fit.values)])
        return by_split.reshape(len(search.fits), -1, 1), along_path
