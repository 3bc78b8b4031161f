"""A metric's loss for whole paths at once: from the moments where they suffice, and otherwise from the rows."""

import numpy as np

from service.families.family import Family
from service.families.metrics.errors import R2, squared_error
from service.families.metrics.metric import Metric
from service.schema import Floats
from service.training.design.design import ONE, RESPONSE, Batch
from service.training.design.threads import spread
from service.training.fitting.moments import Moments
from service.training.fitting.problem import Fit


class Scorer:
    def __init__(self, moments: Moments, family: Family) -> None:
        self.moments, self.design, self.family = moments, moments.design, family
        # These run along the training folds, and end with all of them together.
        slots, folds = np.array([ONE, RESPONSE]), range(self.design.partition.test_fold)
        sums = np.array([moments.sums(fold, slots) for fold in folds])
        self.weights, response_sums = np.vstack([sums, sums.sum(axis=0)]).T
        deviations = np.column_stack([-response_sums / self.weights, np.ones(len(self.weights))])
        spreads = [
            moments.squares(fold, slots, own[None]) for fold, own in zip([*folds, None], deviations, strict=True)
        ]
        self._spreads = np.nan_to_num(np.concatenate(spreads))

    def on_folds(self, metric: Metric, fits: dict[int, list[Fit]]) -> Floats:
        """(folds, points): each fold's loss under its own fits, whose points follow each other."""
        folds = list(fits)
        sums = self._from_moments(metric, {fold: fits[fold] for fold in folds})
        sums = self._from_rows(metric, fits) if sums is None else sums
        return metric.loss(sums, self.weights[folds, None], self._spreads[folds, None])

    def on_training_rows(self, metric: Metric, fits: list[Fit]) -> Floats:
        sums = self._from_moments(metric, {None: fits})
        if sums is None:
            sums = self._from_rows(metric, dict.fromkeys(range(self.design.partition.test_fold), fits))
        return metric.loss(sums.sum(axis=0), self.weights[-1], self._spreads[-1])

    def unexplained(self, fit: Fit) -> float:
        """The share of the response's variance that a fit at one point leaves on the training rows."""
        return float(np.nan_to_num(self.on_training_rows(R2, [fit])[0]))

    def _from_moments(self, metric: Metric, fits: dict[int | None, list[Fit]]) -> Floats | None:
        """A squared error is a quadratic form in the moments. None for other losses, or if too few digits are left."""
        if metric.row_loss is not squared_error:
            return None

        def squared_errors(fold: int | None, fit: Fit) -> Floats:
            errors = np.concatenate([fit.values, np.full((len(fit.values), 1), -1.0)], axis=1)
            return self.moments.squares(fold, np.concatenate([fit.slots, [RESPONSE]]), errors)

        def of_fold(fold: int | None) -> Floats:
            return np.concatenate([squared_errors(fold, fit) for fit in fits[fold]])

        some = next(iter(fits.values()))[0]
        sums = np.array(spread(of_fold, fits, len(some.slots) * some.values.size / 8))
        return None if np.isnan(sums).any() else sums

    def _from_rows(self, metric: Metric, fits: dict[int, list[Fit]]) -> Floats:
        slots, folds = self.design.slots, list(fits)
        points = sum(len(fit.values) for fit in fits[folds[0]])
        sums = np.zeros((self.design.partition.test_fold, points))

        def add(batch: Batch) -> None:
            predicted = (self.family.mean(batch.times(fit.table())) for fit in fits[batch.fold])
            losses = (metric.row_loss(batch.response[:, None], own) for own in predicted)
            sums[batch.fold] += np.concatenate([batch.weights @ own for own in losses])

        self.design.sweep(add, folds, points * (slots.dense_size / 8 + len(slots.level_sets) + 2))
        return sums[folds]
