"""A metric's loss for whole paths at once: from the moments where they suffice, and otherwise from the rows."""

from typing import Any

import numpy as np

from service.families.family import Family, squared_error
from service.families.metrics import metrics_of
from service.families.metrics.metric import Metric, Totals, pooled
from service.schema import Floats
from service.solvers.threads import in_threads
from service.training.design.design import ONE, RESPONSE, Batch
from service.training.fitting.fitter import SplitFits
from service.training.fitting.moments import Moments
from service.training.fitting.scaling import Fit


class Scorer:
    def __init__(self, moments: Moments, family: Family) -> None:
        self.moments, self.design, self.family, self.metrics = moments, moments.design, family, metrics_of(family)
        # These run along the training folds, and end with all of them together.
        slots, folds = np.array([ONE, RESPONSE]), range(self.design.partition.test_fold)
        sums = np.array([moments.sums(fold, slots) for fold in folds])
        self.weights, response_sums = np.vstack([sums, sums.sum(axis=0)]).T
        deviations = np.column_stack([-response_sums / self.weights, np.ones(len(self.weights))])
        squares = [
            moments.squares(fold, slots, own[None]) for fold, own in zip([*folds, None], deviations, strict=True)
        ]
        self._squares_about_mean = np.nan_to_num(np.concatenate(squares))

    def on_folds(self, metric: Metric, fits: dict[int, list[Fit]]) -> Floats:
        """(folds, points): each fold's loss under its own fits, whose points follow each other."""
        losses = self._from_moments(metric, {fold: fits[fold] for fold in fits})
        if losses is None:
            losses = np.array([np.concatenate(list(map(metric.loss, own))) for own in self._totals(metric, fits)])
        return np.where(np.isnan(losses), np.inf, losses)  # A prediction overflowed.

    def on_training_rows(self, metric: Metric, fits: list[Fit]) -> Floats:
        if (losses := self._from_moments(metric, {None: fits})) is not None:
            return losses[0]
        by_fold = self._totals(metric, dict.fromkeys(range(self.design.partition.test_fold), fits))
        return np.concatenate([metric.loss(pooled(own)) for own in zip(*by_fold, strict=True)])

    def unexplained(self, fit: Fit, final: SplitFits) -> float:
        """The share of the baseline's deviance that a fit at one point leaves on the training rows."""
        if self.family.is_least_squares:
            left, whole = self.on_training_rows(self.metrics["mse"], [fit])[0], self._squares_about_mean[-1]
            return float(np.nan_to_num(left * self.weights[-1] / whole))
        left, whole = self.on_training_rows(self.metrics["deviance"], [fit, final.baseline])
        return float(np.nan_to_num(left / whole))

    def _from_moments(self, metric: Metric, fits: dict[int | None, list[Fit]]) -> Floats | None:
        """A squared error is a quadratic form in the moments. None for other losses, or if too few digits are left."""
        if not self.family.is_least_squares or metric.row_loss is not squared_error:
            return None
        if metric.is_relative and self.design.rows.has_offset:  # The moments are of the response less that.
            return None

        def squared_errors(fold: int | None, fit: Fit) -> Floats:
            errors = np.concatenate([fit.values, np.full((len(fit.values), 1), -1.0)], axis=1)
            return self.moments.squares(fold, np.concatenate([fit.slots, [RESPONSE]]), errors)

        def of_fold(fold: int | None) -> Floats:
            divisor = (self._squares_about_mean if metric.is_relative else self.weights)[-1 if fold is None else fold]
            return np.concatenate([squared_errors(fold, fit) for fit in fits[fold]]) / divisor

        some = next(iter(fits.values()))[0]
        losses = np.array(in_threads(of_fold, fits, len(some.slots) * some.values.size / 8))
        return None if np.isnan(losses).any() else losses

    def _totals(self, metric: Metric, fits: dict[int, list[Fit]]) -> list[list[Totals]]:
        """For each of these folds, and each of its fits."""
        totals: dict[int, list[Any]] = {fold: [None] * len(own) for fold, own in fits.items()}

        def add(batch: Batch) -> None:
            for place, fit in enumerate(fits[batch.fold]):
                predicted = self.family.mean(batch.linear(fit.table())).T
                totals[batch.fold][place] += Totals.of([metric], batch.response, predicted, batch.weights)

        slots, points = self.design.slots, sum(len(fit.values) for fit in next(iter(fits.values())))
        self.design.sweep(add, list(fits), points * (slots.dense_size / 8 + slots.entries + 2))
        return list(totals.values())
