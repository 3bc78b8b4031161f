"""Ridge's leave-one-out in closed form: a row's residual, divided by one minus its leverage."""

from collections.abc import Callable

import numpy as np

from service.errors import InvalidInput
from service.schema import Floats, Ints
from service.solvers.spectrum import NEGLIGIBLE_RIDGE, decompose
from service.training.design import Piece
from service.training.fitting import Fit, SplitProblem

_NO_FREEDOM = 1e-13  # One minus a leverage this small is round-off: the row decides its own prediction.


class ClosedForm:
    """Scaling and imputation come from all the training rows, as with RidgeCV after StandardScaler."""

    def __init__(self, problem: SplitProblem, l2: Floats, metric: str) -> None:
        self._design = design = problem.design
        self._l2, self._weight = l2, problem.centered.weight
        whole = problem.whole
        redundant = problem.redundancy(whole.terms)
        self._spectrum = decompose(whole.loss, whole.penalty.l2_weights, l2.min(), redundant, complete=True)
        self.coefs = self._spectrum.coefs(l2)
        self._nonzero = np.zeros((len(l2), len(design.term_columns)), np.int32)
        self._nonzero[:, whole.terms] = self.coefs != 0
        # One more direction of length 0 gives the mean minus the target, which all the others include.
        directions = np.vstack([self._spectrum.directions, np.zeros(len(whole.terms))])
        along: Fit = problem.as_fit(whole.terms, directions)
        along.values[:-1] -= along.values[-1]
        self._table = along.table(design.size)

        self.folds = rows = problem.split.rows
        size = problem.centered.scales[design.target] or 1.0

        def add(piece: Piece) -> Floats:
            losses = self._held_out(piece, l2) / size
            losses = np.abs(losses, out=losses) if metric == "mae" else np.square(losses, out=losses)
            shares = piece.weights * rows / self._weight
            return np.array([shares @ losses, shares**2 @ np.square(losses, out=losses)])

        sums, squares = np.sum(design.sweep(add, [0], 0), axis=0)
        if not np.isfinite(sums).any():
            raise InvalidInput(
                "At lambda 0 some rows fit themselves, so leave-one-out is undefined. Send a larger one."
            )
        unit = size if metric == "mae" else size**2
        self.losses = np.where(np.isfinite(sums), unit * sums / rows, np.inf)
        self.errors = unit * np.sqrt(np.maximum(squares - sums**2 / rows, 0) / (rows - 1) / rows)
        self._noise = self.losses.min() ** (2 if metric == "mae" else 1)

    def _held_out(self, piece: Piece, l2: Floats) -> Floats:
        images = piece.times(self._table)
        shrinkage = self._spectrum.shrinkage(l2).T
        errors = images @ np.vstack([shrinkage * self._spectrum.loads[:, None], np.ones(len(l2))])
        images[:, -1] = 1
        leverage = np.square(images, out=images)
        leverage *= piece.weights[:, None] / self._weight
        freedom = leverage @ np.vstack([-shrinkage, -np.ones(len(l2))])
        freedom += 1
        freedom[freedom < _NO_FREEDOM] = np.nan
        return np.divide(errors, freedom, out=errors)

    def path_errors(self, candidate: int) -> Callable[[Piece], Floats]:
        return lambda piece: self._held_out(piece, self._l2)

    def yardsticks(self, candidate: int, point: int) -> Callable[[Piece], Floats]:
        return lambda piece: self._held_out(piece, np.array([self._l2[point], NEGLIGIBLE_RIDGE]))

    def folds_nonzero(self, candidate: int) -> Ints:
        return self._nonzero * self.folds

    def variance(self, candidate: int) -> Floats:
        return self._noise * (1 + (self._spectrum.shrinkage(self._l2) ** 2).sum(axis=1)) / self.folds
