"""The first and second moments of the slots, gathered for each fold in one pass. Squared loss needs no more.

With Z the rows' slots and W their weights, `CrossProducts` holds Z'WZ. `RowFactors` holds a matrix whose own cross
products are those: the weighted rows, or their QR factor. It suits wide tables, and keeps the digits that Z'WZ loses.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from service.schema import Flags, Floats, Ints
from service.solvers.problem import Data, Gram, LostDigits, Rows
from service.solvers.threads import in_threads
from service.training.design import kernels
from service.training.design.design import FIRST_NUMBER, ONE, RESPONSE, Batch, Design
from service.training.planning.plan import Plan

_FLAT_RAMP = 1e-6  # A grid's terms are not shifted, so a constant one keeps this much round-off.
_MOST_TO_LEARN_FROM = 2**26
_CANCELLATION = 1e-6  # A variance this far below its raw moment has lost too many digits.


@dataclass
class Centered:
    """The slots on one split's training rows, with gaps filled by their means, and then centred."""

    weight: float
    means: Floats  # Of every slot, as shifted.
    scales: Floats  # Standard deviations of every slot; 0 if it is constant.
    matrix: Floats  # Covariances (slots, slots), or weighted deviations (slots, rows).
    has_rows: bool

    def covariances(self, slots: Ints, others: Ints) -> Floats:
        """(others, slots)"""
        return (self.matrix[others] @ self.matrix.T if self.has_rows else self.matrix[others])[:, slots]

    def correlations(self, slots: Ints, other: int) -> Floats:
        return self.covariances(slots, np.array([other]))[0] / self.scales[slots] / (self.scales[other] or np.inf)

    def standardized(self, slots: Ints) -> Data:
        """The regression of the response on these slots, each scaled to variance 1."""
        inverse = 1 / self.scales[slots]
        varies = self.scales[RESPONSE] > 0
        scaled = self.matrix.take(slots, 0)
        scaled *= inverse[:, None]
        if self.has_rows:
            return Rows(scaled, self.matrix[RESPONSE] * varies)
        gram = scaled.take(slots, 1)
        gram *= inverse
        return Gram(gram, scaled[:, RESPONSE] * varies)


def add_products(
    products: Floats, dense: Floats, levels: Ints, values: Floats, weights: Floats, *, is_weighted: bool = True
) -> None:
    """Add Z'WZ, by node. Where a slot is not dense, only the lower triangle gets it."""
    weighted = dense * np.sqrt(weights) if is_weighted else dense
    products[: len(dense), : len(dense)] += weighted @ weighted.T
    if len(levels):
        kernels.add_level_products(products, dense, levels, values, weights)


class Moments(ABC):
    def __init__(self, design: Design) -> None:
        self.design = design
        self._gappy = np.flatnonzero(design.slots.gap_slots >= 0)
        self._indicators = design.slots.gap_slots[self._gappy]

    @abstractmethod
    def centered(self, folds: Flags) -> Centered: ...

    @abstractmethod
    def sums(self, fold: int, slots: Ints) -> Floats:
        """The weighted sum of each slot over a fold's rows."""

    @abstractmethod
    def squares(self, fold: int | None, slots: Ints, values: Floats) -> Floats:
        """For each row v of `values`, the weighted sum of (z @ v)^2 over a fold, or over all the training rows.

        NaN where cancellation leaves too few digits.
        """

    def _gap_fills(self, sums: Floats) -> Floats:
        """The mean of each column with gaps, over the rows that have it."""
        present = sums[ONE] - sums[self._indicators]
        return sums[self._gappy] / np.where(present > 0, present, 1.0)

    def _scales(self, means: Floats, variances: Floats) -> Floats:
        scales = np.sqrt(np.maximum(variances, 0))
        # Round-off, ours or that of whoever computed the column, is not variance.
        scales[scales <= 1e-13 * np.abs(means) + 1e-15 * np.abs(means + self.design.slots.shifts)] = 0
        scales[scales <= _FLAT_RAMP * self.design.slots.units] = 0
        for levels in self.design.slots.level_sets:
            if np.count_nonzero(means[levels]) == 1:
                scales[levels] = 0
        return scales


class CrossProducts(Moments):
    def __init__(self, design: Design) -> None:
        super().__init__(design)
        slots, folds = design.slots, design.partition.test_fold
        self._products = np.zeros((folds, slots.size, slots.size))
        design.sweep(self._add, range(folds), (slots.dense_size + 4 * slots.entries) ** 2 / 8)

        def complete(products: Floats) -> None:
            kernels.mirror(products)
            slots.nodes.products_to_terms(products)

        in_threads(complete, self._products if slots.entries else [], slots.size**2)
        self._total = self._products.sum(axis=0)

    def _add(self, batch: Batch) -> None:
        is_weighted = self.design.rows.is_weighted
        add_products(
            self._products[batch.fold], batch.dense, batch.levels, batch.values, batch.weights, is_weighted=is_weighted
        )

    def centered(self, folds: Flags) -> Centered:
        # The total minus a fold would cancel where that fold holds an outlier, so add up the others.
        products = np.dot(folds.astype(float), self._products.reshape(len(folds), -1)).reshape(self._total.shape)
        if len(self._gappy):  # A filled column is the column plus its fill times its indicator.
            fills = self._gap_fills(products[ONE])
            products[self._gappy] += fills[:, None] * products[self._indicators]
            products[:, self._gappy] += products[:, self._indicators] * fills
        weight = products[ONE, ONE]
        products /= weight
        means = products[ONE].copy()
        kernels.subtract_outer(products, means)
        variances = products.diagonal()
        measured = slice(RESPONSE, FIRST_NUMBER + len(self.design.numeric_columns))
        if (variances[measured] < _CANCELLATION * means[measured] ** 2).any():
            raise LostDigits
        return Centered(weight, means, self._scales(means, variances), products, has_rows=False)

    def sums(self, fold: int, slots: Ints) -> Floats:
        return self._products[fold, ONE, slots]

    def squares(self, fold: int | None, slots: Ints, values: Floats) -> Floats:
        products = self._total if fold is None else self._products[fold]
        # With many slots, padding the values is less work than cutting the products down.
        if len(slots) > max(len(products) / 2, 20 * len(values)):
            values, given = np.zeros((len(values), len(products))), values
            np.add.at(values.T, slots, given.T)
        else:
            products = products.take(slots, 0).take(slots, 1)
        squares = np.vecdot(values @ products, values)
        squares[squares < 1e-8 * ((values * values) @ products.diagonal())] = np.nan
        return squares


class RowFactors(Moments):
    def __init__(self, design: Design) -> None:
        super().__init__(design)
        size, folds = design.slots.size, range(design.partition.test_fold)
        by_fold: list[list[Floats]] = [[] for _ in folds]

        def add(batch: Batch) -> None:
            rows = np.zeros((size, len(batch.rows)))
            rows[: len(batch.dense)] = batch.dense
            rows[batch.levels, np.arange(len(batch.rows))] = batch.values if len(batch.values) else 1
            batch.nodes.to_terms(rows)
            own = by_fold[batch.fold]
            own.append(rows * np.sqrt(batch.weights) if design.rows.is_weighted else rows)
            if sum(factor.shape[1] for factor in own) > 2 * size + 100:
                own[:] = [np.transpose(np.linalg.qr(np.hstack(own).T, mode="r"))]

        design.sweep(add, folds, size**2)
        widths = [sum(factor.shape[1] for factor in own) for own in by_fold]
        self._factors = np.hstack([factor for own in by_fold for factor in own])  # (slots, rows)
        self._fold = np.repeat(folds, widths)
        self._starts = np.cumsum([0, *widths])

    def _of(self, fold: int | None) -> Floats:
        return self._factors if fold is None else self._factors[:, self._starts[fold] : self._starts[fold + 1]]

    def centered(self, folds: Flags) -> Centered:
        factors = self._factors.compress(folds[self._fold], axis=1)
        ones = factors[ONE].copy()
        if len(self._gappy):
            factors[self._gappy] += self._gap_fills(factors @ ones)[:, None] * factors[self._indicators]
        means, variances = kernels.center(factors, ones)
        return Centered(ones @ ones, means, self._scales(means, variances), factors, has_rows=True)

    def sums(self, fold: int, slots: Ints) -> Floats:
        return self._of(fold)[slots] @ self._of(fold)[ONE]

    def squares(self, fold: int | None, slots: Ints, values: Floats) -> Floats:
        images = values @ self._of(fold)[slots]
        return np.vecdot(images, images)


def moments_to_try(design: Design, plan: Plan) -> list[type[CrossProducts | RowFactors]]:
    """In order. Cross products are quicker, and the rows keep more digits."""
    return list(dict.fromkeys((quickest_moments(design, plan), RowFactors)))


def quickest_moments(design: Design, plan: Plan) -> type[CrossProducts | RowFactors]:
    rows, folds, size = design.partition.final.rows, design.partition.test_fold, design.slots.size
    # Learning weights needs a Gram matrix, however few the rows.
    needs_gram = plan.learns_weights and folds * size**2 <= _MOST_TO_LEARN_FROM
    return CrossProducts if needs_gram or (rows > size and rows >= 20 * folds) else RowFactors
