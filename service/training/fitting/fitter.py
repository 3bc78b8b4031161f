"""What a fitter takes and gives. Searching, validating and assembling a model need no more of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from service.schema import Floats
from service.training.design.design import ONE
from service.training.fitting.candidate import Candidate
from service.training.fitting.problem import Fit, SplitProblem

MODEL, UNPENALIZED, BASELINE = range(3)  # A model is measured beside the fits with no penalty, and with no terms.


@dataclass
class SplitFits:
    paths: list[Fit]  # One for each candidate.
    unpenalized: Fit
    baseline: float  # The linear predictor without terms.

    def predictors(self, candidate: int, point: int) -> Floats:
        """(slots, 3): the linear predictors MODEL, UNPENALIZED and BASELINE, for `Batch.times`."""
        model = self.paths[candidate].at(point).table()
        table = np.hstack([model, self.unpenalized.table(), np.zeros(model.shape)])
        table[ONE, BASELINE] = self.baseline
        return table


class Fitter(Protocol):
    whole: SplitProblem  # On all the training rows.

    def fit(self, candidates: list[Candidate], report: Callable[[float], None]) -> list[SplitFits]:
        """For each split. `report` takes the share done. Raises NotOptimal unless the final fit's paths are optimal."""
