"""Score every point on held-out rows."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from service.families.metrics.metric import Metric
from service.schema import Floats, Ints
from service.solvers.threads import in_threads
from service.training.design.design import Batch
from service.training.fitting.fitter import SplitFits
from service.training.fitting.scaling import Fit
from service.training.search.scoring import Scorer

HeldOut = Callable[[Batch], Floats]  # Linear predictors, (rows, any), from fits that have not seen those rows.


class Validation(Protocol):
    folds: int
    losses: Floats  # The mean over folds, at the points of all candidates in order.
    errors: Floats  # Its standard error.

    def path(self, candidate: int) -> HeldOut:
        """At each point of one candidate."""

    def predictors(self, candidate: int, point: int) -> HeldOut:
        """MODEL at one point, BASELINE and any UNPENALIZED."""

    def folds_nonzero(self, candidate: int) -> Ints:
        """(points, terms): in how many folds each coefficient is not 0."""

    def variance(self, candidate: int, noise: float) -> Floats:
        """How much least squares' predictions would vary between training sets, given the variance of the noise."""


def standard_error(values: Floats, count: int) -> Floats:
    """Of the mean of `count` values like these, along the first axis."""
    size = np.abs(values).max(axis=0) + np.finfo(float).tiny  # The square of a squared error can overflow.
    return size * (values / size).std(axis=0, ddof=1) / np.sqrt(count)


class Refitted:
    """Each fold is scored by the fits of the split that holds it out."""

    def __init__(self, scorer: Scorer, fits: list[SplitFits], metric: Metric, *, by_row: bool) -> None:
        self._scorer, self._splits = scorer, scorer.design.partition.splits[:-1]
        self._fits = {int(split.held_out or 0): own for split, own in zip(self._splits, fits, strict=True)}
        losses = scorer.on_folds(metric, {fold: own.paths for fold, own in self._fits.items()})
        if by_row:  # A row's weight would cancel in a fold of its own.
            losses *= scorer.weights[:-1, None] / scorer.weights[:-1].mean()
        self.folds, self.by_fold = len(fits), losses
        self.losses, self.errors = losses.mean(axis=0), standard_error(losses, self.folds)

    def path(self, candidate: int) -> HeldOut:
        return lambda batch: batch.linear(self._fits[batch.fold].paths[candidate].table())

    def predictors(self, candidate: int, point: int) -> HeldOut:
        tables = {fold: fits.predictors(candidate, point) for fold, fits in self._fits.items()}
        return lambda batch: batch.linear(tables[batch.fold])

    def folds_nonzero(self, candidate: int) -> Ints:
        fits = [fits.paths[candidate] for fits in self._fits.values()]
        counts = np.zeros((len(self._scorer.design.term_columns), len(fits[0].values)), np.int16)
        for fit in fits:
            counts[fit.terms] += (fit.coefs != 0).T
        return counts.T

    def variance(self, candidate: int, noise: float) -> Floats:
        """The jackknife: splits share most of their rows, so their spread is scaled up by what they share."""
        fits = [fits.paths[candidate] for fits in self._fits.values()]
        are_alike = all(np.array_equal(fit.slots, fits[0].slots) for fit in fits)  # As they are under ridge.
        slots = fits[0].slots if are_alike else np.flatnonzero(np.bincount(np.concatenate([fit.slots for fit in fits])))

        def weights(fit: Fit) -> Floats:
            return fit.values if are_alike else fit.weights_on(slots.searchsorted(fit.slots), len(slots)).T

        mean = sum(map(weights, fits)) / self.folds

        def squares_about_mean(fit: Fit) -> Floats:
            return self._scorer.moments.squares(None, slots, weights(fit) - mean)

        squares = np.nansum(in_threads(squares_about_mean, fits, len(slots) * fits[0].values.size), axis=0)
        is_forward = self._splits[0].held_out != 0  # Then splits grow, and do not each leave out a like share.
        return (1 if is_forward else self.folds - 1) * squares / self.folds / self._scorer.weights[-1]
