"""Score every point on held-out rows, by refitting in each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from service.schema import Floats, Ints
from service.training.design import Piece
from service.training.fitting import Fit
from service.training.summaries import Summary
from service.training.threads import spread


@dataclass
class SplitFits:
    paths: list[Fit]  # One a candidate.
    least_squares: Fit

    def yardsticks(self, size: int, candidate: int, point: int) -> Floats:
        """(slots, 2): one point, beside least squares."""
        return np.hstack([self.paths[candidate].table(size, [point]), self.least_squares.table(size)])


@dataclass
class PartTotals:
    """Of the target as fitted and shifted, for each training part and then for all of them together."""

    weights: Floats
    means: Floats
    squares: Floats  # About the mean.


class Validation(Protocol):
    """Losses are lower when better, so R² is negated. Points are those of all candidates, in order."""

    folds: int
    losses: Floats
    errors: Floats  # Standard errors.

    def path_errors(self, candidate: int) -> Callable[[Piece], Floats]:
        """A function giving a held-out piece's predictions minus its target, (rows, points)."""

    def yardsticks(self, candidate: int, point: int) -> Callable[[Piece], Floats]:
        """Likewise, for one point and for least squares."""

    def folds_nonzero(self, candidate: int) -> Ints:
        """(points, terms): in how many folds each coefficient is not 0."""

    def variance(self, candidate: int) -> Floats:
        """How much predictions would vary between training sets of this size."""


def part_totals(summary: Summary) -> PartTotals:
    design = summary.design
    slots = np.array([design.one, design.target])
    parts = range(design.partition.test_part)
    weights, sums = np.array([summary.sums(part, slots) for part in parts]).T
    weights, sums = np.append(weights, weights.sum()), np.append(sums, sums.sum())
    means = sums / weights
    deviations = np.column_stack([-means, np.ones(len(means))])[:, None]
    squares = np.concatenate(list(map(summary.squares, [*parts, None], [slots] * len(means), deviations)))
    return PartTotals(weights, means, np.nan_to_num(squares))


def part_losses(summary: Summary, totals: PartTotals, fits: dict[int | None, list[Fit]], metric: str) -> Floats:
    """(parts, points): each part's loss under its own fits. None stands for all training rows."""

    def squares(part: int | None) -> Floats:
        return np.concatenate([summary.squares(part, fit.slots, fit.values) for fit in fits[part]])

    if metric != "mae":
        some = next(iter(fits.values()))[0]
        sums = np.array(spread(squares, fits, len(some.slots) * some.values.size / 8))
    if metric == "mae" or np.isnan(sums).any():
        sums = _sums_from_rows(summary, fits, np.abs if metric == "mae" else np.square)
    places = [-1 if part is None else part for part in fits]
    if metric != "r2":
        return sums / totals.weights[places, None]
    return sums / totals.squares[places, None] - 1


def _sums_from_rows(summary: Summary, fits: dict[int | None, list[Fit]], size_of: np.ufunc) -> Floats:
    design = summary.design
    points = sum(len(fit.values) for fit in next(iter(fits.values())))
    sums = np.zeros((design.partition.test_part, points))

    def add(piece: Piece) -> None:
        own = fits[piece.part if piece.part in fits else None]
        sums[piece.part] += np.concatenate(
            [piece.weights @ size_of(piece.times(fit.table(design.size))) for fit in own]
        )

    parts = [part for part in fits if part is not None]
    design.sweep(add, parts or range(len(sums)), points * (design.dense_size / 8 + len(design.levels) + 2))
    return sums[parts] if parts else sums.sum(axis=0, keepdims=True)


class Refitted:
    def __init__(self, summary: Summary, totals: PartTotals, fits: list[SplitFits], metric: str) -> None:
        self._summary, self._design = summary, summary.design
        self._weight = totals.weights[-1]
        held = [split.held for split in self._design.partition.folds]
        self._fits = dict(zip(held, fits, strict=True))
        losses = part_losses(summary, totals, {part: fit.paths for part, fit in self._fits.items()}, metric)
        config = self._design.plan.config
        if config.cv and config.cv.folds == "loo":  # A row's weight would cancel in a fold of its own.
            losses *= totals.weights[:-1, None] / totals.weights[:-1].mean()
        self.folds = len(fits)
        self.losses = losses.mean(axis=0)
        size = np.abs(losses).max() or 1.0  # The square of a squared error can overflow.
        self.errors = size * (losses / size).std(axis=0, ddof=1) / np.sqrt(self.folds)

    def path_errors(self, candidate: int) -> Callable[[Piece], Floats]:
        return lambda piece: piece.times(self._fits[piece.part].paths[candidate].table(self._design.size))

    def yardsticks(self, candidate: int, point: int) -> Callable[[Piece], Floats]:
        tables = {part: fits.yardsticks(self._design.size, candidate, point) for part, fits in self._fits.items()}
        return lambda piece: piece.times(tables[piece.part])

    def folds_nonzero(self, candidate: int) -> Ints:
        fits = [fits.paths[candidate] for fits in self._fits.values()]
        counts = np.zeros((len(self._design.term_columns), len(fits[0].values)), np.int16)
        for fit in fits:
            counts[fit.terms] += (fit.coefs != 0).T
        return counts.T

    def variance(self, candidate: int) -> Floats:
        """The jackknife: folds share most of their rows, so their spread is scaled up by what they share."""
        fits = [fits.paths[candidate] for fits in self._fits.values()]
        size = self._design.size
        slots = np.flatnonzero(np.bincount(np.concatenate([fit.slots for fit in fits]), minlength=size))
        mean = np.zeros((size, len(fits[0].values)))
        for fit in fits:
            mean[fit.slots] += fit.values.T / self.folds

        def squares_about_mean(fit: Fit) -> Floats:
            return self._summary.squares(None, slots, (fit.table(size) - mean)[slots].T)

        squares = np.nansum(spread(squares_about_mean, fits, len(slots) * fits[0].values.size), axis=0)
        config = self._design.plan.config
        shared = 1 if config.cv and config.cv.scheme == "time" else self.folds - 1
        return shared * squares / self.folds / self._weight
