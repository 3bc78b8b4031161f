"""What a fitter takes and gives. Searching, validating and assembling a model need no more of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from service.schema import Floats
from service.training.design.splits import Split
from service.training.fitting.candidate import Candidate
from service.training.fitting.problem import SplitProblem
from service.training.fitting.scaling import Fit

MODEL, BASELINE, UNPENALIZED = range(3)  # A model is measured beside the fits with no terms, and with no penalty.
OVERWHELMING = np.array([1e200])  # A strength that leaves only the unpenalized terms.


@dataclass
class Start:
    """The loss where every path starts, with only the unpenalized terms fitted. The default grid is made from it."""

    gradient: Floats  # Along each of the final fit's varying terms.
    curvature: float  # Of a typical row's loss.
    unit: float  # Of the linear predictor.


@dataclass
class SplitFits:
    paths: list[Fit]  # One for each candidate.
    baseline: Fit
    unpenalized: Fit | None  # Only least squares has it for next to nothing.

    def predictors(self, candidate: int, point: int) -> Floats:
        """(slots, predictors): MODEL, BASELINE and any UNPENALIZED, for `Batch.linear`."""
        fits = (self.paths[candidate].at(point), self.baseline, self.unpenalized)
        return np.hstack([fit.table() for fit in fits if fit])


class Fitter(Protocol):
    whole: SplitProblem  # On all the training rows.

    def start(self) -> Start: ...

    def fit(self, candidates: list[Candidate], report: Callable[[float], None], splits: list[Split]) -> list[SplitFits]:
        """For each of these splits. `report` takes the share done. Raises NotOptimal unless the final fit is optimal.

        If the rules relax, a path's points are followed by the unpenalized refit of each.
        """
