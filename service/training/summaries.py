"""All that squared loss needs of the rows, gathered per part in one pass.

`Moments` holds Z'WZ. `Roots` holds a matrix whose own moments are those: the weighted rows, or their
QR factor. It suits wide tables, and keeps the digits that moments lose.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from service.schema import Flags, Floats, Ints
from service.solvers.problem import Gram, Loss, LostDigits, Rows
from service.training import row_kernels
from service.training.design import Design, Piece

_CANCELLATION = 1e-6  # A variance this far below its raw moment has lost too many digits.


@dataclass
class Centered:
    """Imputed and centred slots, on one split's training rows."""

    weight: float
    means: Floats  # Of every slot, as shifted.
    scales: Floats  # Standard deviations of every slot; 0 if it is constant.
    data: Floats  # Covariances (slots, slots), or weighted deviations (slots, rows).
    has_rows: bool

    def covariances(self, slots: Ints, others: Ints) -> Floats:
        """(others, slots)"""
        return (self.data[others] @ self.data.T if self.has_rows else self.data[others])[:, slots]

    def loss(self, slots: Ints, target: int) -> Loss:
        """Of the target on these slots, standardized."""
        inverse = 1 / self.scales[slots]
        varies = self.scales[target] > 0
        data = self.data.take(slots, 0)
        data *= inverse[:, None]
        if self.has_rows:
            return Rows(data, self.data[target] * varies)
        matrix = data.take(slots, 1)
        matrix *= inverse
        return Gram(matrix, data[:, target] * varies)


class Summary(ABC):
    def __init__(self, design: Design) -> None:
        self.design = design
        self._gappy = np.flatnonzero(design.gap_slots >= 0)
        self._gaps = design.gap_slots[self._gappy]
        self._shifts = design.slot_shifts()

    @abstractmethod
    def centered(self, parts: Flags) -> Centered: ...

    @abstractmethod
    def sums(self, part: int, slots: Ints) -> Floats:
        """The weighted sum of each slot over a part's rows."""

    @abstractmethod
    def squares(self, part: int | None, slots: Ints, values: Floats) -> Floats:
        """The weighted sum of (z @ v)^2 over a part, or all training rows, for each row v of `values`.

        NaN where cancellation leaves too few digits.
        """

    def _fills(self, sums: Floats) -> Floats:
        """The mean of each column with gaps, over the rows that have it."""
        present = sums[self.design.one] - sums[self._gaps]
        return sums[self._gappy] / np.where(present > 0, present, 1.0)

    def _scales(self, means: Floats, variances: Floats) -> Floats:
        scales = np.sqrt(np.maximum(variances, 0))
        # Round-off, ours or that of whoever computed the column, is not variance.
        scales[scales <= 1e-13 * np.abs(means) + 1e-15 * np.abs(means + self._shifts)] = 0
        for levels in self.design.levels.values():
            if np.count_nonzero(means[levels.slots]) == 1:
                scales[levels.slots] = 0
        return scales


class Moments(Summary):
    def __init__(self, design: Design) -> None:
        super().__init__(design)
        parts = len(design.partition.sizes)
        self._moments = np.zeros((parts - 1, design.size, design.size))
        columns = len(design.levels)
        design.sweep(self._add, range(parts - 1), (design.dense_size + 4 * columns) ** 2 / 8)
        for moments in self._moments if columns else []:
            row_kernels.mirror(moments)
        self._total = self._moments.sum(axis=0)

    def _add(self, piece: Piece) -> None:
        moments, size = self._moments[piece.part], len(piece.dense)
        weighted = piece.dense * np.sqrt(piece.weights) if self.design.plan.weight else piece.dense
        moments[:size, :size] += weighted @ weighted.T
        row_kernels.add_level_moments(moments, piece.dense, piece.slots, piece.weights)

    def centered(self, parts: Flags) -> Centered:
        design = self.design
        # The total minus a fold would cancel where that fold holds an outlier, so add up the others.
        moments = np.dot(parts[:-1].astype(float), self._moments.reshape(len(self._moments), -1))
        moments = moments.reshape(design.size, design.size)
        if len(self._gappy):
            fills = self._fills(moments[design.one])
            moments[self._gappy] += fills[:, None] * moments[self._gaps]
            moments[:, self._gappy] += moments[:, self._gaps] * fills
        weight = moments[design.one, design.one]
        moments /= weight
        means = moments[design.one].copy()
        moments -= means[:, None] * means
        variances = moments.diagonal()
        measured = slice(design.own_target + 1)
        if (variances[measured] < _CANCELLATION * means[measured] ** 2).any():
            raise LostDigits
        return Centered(weight, means, self._scales(means, variances), moments, has_rows=False)

    def sums(self, part: int, slots: Ints) -> Floats:
        return self._moments[part, self.design.one, slots]

    def squares(self, part: int | None, slots: Ints, values: Floats) -> Floats:
        moments = (self._total if part is None else self._moments[part]).take(slots, 0).take(slots, 1)
        squares = np.vecdot(values @ moments, values)
        squares[squares < 1e-8 * ((values * values) @ moments.diagonal())] = np.nan
        return squares


class Roots(Summary):
    def __init__(self, design: Design) -> None:
        super().__init__(design)
        sizes = design.partition.sizes[:-1]
        self._pieces: list[list[Floats]] = [[] for _ in sizes]
        design.sweep(self._add, range(len(sizes)), design.size**2)
        widths = [sum(piece.shape[1] for piece in pieces) for pieces in self._pieces]
        self._roots = np.hstack([piece for pieces in self._pieces for piece in pieces])
        self._part = np.repeat(np.arange(len(sizes)), widths)
        self._starts = np.cumsum([0, *widths])
        del self._pieces

    def _add(self, piece: Piece) -> None:
        size, pieces = self.design.size, self._pieces[piece.part]
        rows = np.zeros((size, len(piece.rows)))
        rows[: len(piece.dense)] = piece.dense
        rows[piece.slots, np.arange(len(piece.rows))] = 1
        pieces.append(rows * np.sqrt(piece.weights) if self.design.plan.weight else rows)
        if sum(piece.shape[1] for piece in pieces) > 2 * size + 100:
            pieces[:] = [np.transpose(np.linalg.qr(np.hstack(pieces).T, mode="r"))]

    def _of(self, part: int | None) -> Floats:
        return self._roots if part is None else self._roots[:, self._starts[part] : self._starts[part + 1]]

    def centered(self, parts: Flags) -> Centered:
        roots = self._roots.compress(parts[self._part], axis=1)
        ones = roots[self.design.one].copy()
        weight = ones @ ones
        if len(self._gappy):
            roots[self._gappy] += self._fills(roots @ ones)[:, None] * roots[self._gaps]
        means, variances = row_kernels.center(roots, ones)
        return Centered(weight, means, self._scales(means, variances), roots, has_rows=True)

    def sums(self, part: int, slots: Ints) -> Floats:
        return self._of(part)[slots] @ self._of(part)[self.design.one]

    def squares(self, part: int | None, slots: Ints, values: Floats) -> Floats:
        images = values @ self._of(part)[slots]
        return np.vecdot(images, images)


def suits_moments(design: Design) -> bool:
    rows, parts = design.partition.final.rows, design.partition.test_part
    return rows > design.size and rows >= 20 * parts
