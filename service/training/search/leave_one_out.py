"""Ridge's leave-one-out in closed form: a row's held-out residual is its residual over one minus its leverage.

Ridge only shortens the directions of a `Spectrum`. So a row's fit and its leverage, at every lambda, follow from its
coordinates along those. Scaling and imputation come from all the training rows, as with RidgeCV after StandardScaler.
"""

import numpy as np

from service.errors import InvalidInput
from service.families.metrics.metric import Metric
from service.schema import Floats, Ints
from service.solvers.path import check_path
from service.solvers.spectrum import NEGLIGIBLE_RIDGE, Spectrum, decompose
from service.training.design.design import RESPONSE, Batch
from service.training.fitting.problem import Selection, SplitProblem
from service.training.fitting.squared_loss import SquaredLoss
from service.training.search.validation import HeldOut

_NO_FREEDOM = 1e-13  # One minus a leverage this small is round-off: the row decides its own prediction.


class SpectralRidge(SquaredLoss):
    """Fits the one path of a closed-form job, and keeps its spectrum."""

    spectrum: Spectrum

    def solve(self, problem: SplitProblem, selection: Selection, l1: Floats, l2: Floats) -> Floats:
        redundant = problem.redundancy(selection.terms)
        self.spectrum = decompose(selection.data, selection.penalty.l2_weights, l2.min(), redundant, complete=True)
        coefs = self.spectrum.coefs(l2)
        check_path(selection.data, coefs, l1, l2, selection.penalty)
        return coefs


class ClosedForm:
    def __init__(self, problem: SplitProblem, spectrum: Spectrum, l2: Floats, metric: Metric) -> None:
        self._problem, self._spectrum = problem, spectrum
        self._l2, self._shrinkage = l2, spectrum.shrinkage(l2)
        self.folds = rows = problem.split.rows
        # Gives a row's coordinates: along each direction, and last along the constant, which is never shrunk.
        directions = problem.scaling.as_fit(problem.varying.terms, spectrum.directions, np.zeros(len(spectrum.loads)))
        self._coordinates = np.hstack([directions.table(), problem.scaling.constant(1.0).table()])

        # Losses are summed in units of a typical one, since their squares can overflow.
        mean = np.array(problem.mean_response)
        unit = float(metric.row_loss(mean, mean + problem.centered.scales[RESPONSE]))
        unit = unit if 0 < unit < np.inf else 1.0

        def sum_losses(batch: Batch) -> Floats:
            losses = metric.row_loss(batch.response[:, None], self._held_out(batch, self._shrinkage))
            losses /= unit
            shares = batch.weights * rows / problem.centered.weight
            return np.array([shares @ losses, shares**2 @ np.square(losses, out=losses)])

        sums, squares = np.sum(problem.design.sweep(sum_losses, [0], 0), axis=0)
        if not np.isfinite(sums).any():
            raise InvalidInput(
                "At lambda 0 some rows fit themselves, so leave-one-out is undefined. Send a larger one."
            )
        self.losses = np.where(np.isfinite(sums), unit * sums / rows, np.inf)
        self.errors = unit * np.sqrt(np.maximum(squares - sums**2 / rows, 0) / (rows - 1) / rows)

    def _held_out(self, batch: Batch, shrinkage: Floats) -> Floats:
        """`shrinkage` is (fits, directions)."""
        centered, coordinates = self._problem.centered, batch.times(self._coordinates)
        shrinkage = np.vstack([shrinkage.T, np.ones(len(shrinkage))])
        fitted = coordinates @ (shrinkage * np.append(self._spectrum.loads, centered.means[RESPONSE])[:, None])
        # Arrays are reused, as they are large.
        residuals = np.subtract(batch.dense[RESPONSE, :, None], fitted, out=fitted)
        shares = np.square(coordinates, out=coordinates)
        shares *= batch.weights[:, None] / centered.weight
        leverages = shares @ shrinkage
        freedom = np.subtract(1, leverages, out=leverages)
        freedom[freedom < _NO_FREEDOM] = np.nan
        residuals /= freedom
        return np.subtract(batch.response[:, None], residuals, out=residuals)

    def path(self, candidate: int) -> HeldOut:
        return lambda batch: self._held_out(batch, self._shrinkage)

    def predictors(self, candidate: int, point: int) -> HeldOut:
        model, unpenalized = self._spectrum.shrinkage(np.array([self._l2[point], NEGLIGIBLE_RIDGE]))
        return lambda batch: self._held_out(batch, np.array([model, np.zeros(len(model)), unpenalized]))

    def folds_nonzero(self, candidate: int) -> Ints:
        counts = np.zeros((len(self._l2), len(self._problem.slots)), np.int32)
        counts[:, self._problem.varying.terms] = (
            self.folds * self._spectrum.directions.any(axis=0) * self._spectrum.loads.any()
        )
        return counts

    def variance(self, candidate: int, noise: float) -> Floats:
        return noise * (1 + np.square(self._shrinkage).sum(axis=1)) / self.folds
