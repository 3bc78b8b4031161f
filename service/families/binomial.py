"""Logistic regression: the probability of one of two classes."""

from dataclasses import dataclass

import numpy as np

from service.families.family import Family, Label, RowLoss
from service.schema import Floats

_LEAST_PROBABILITY = np.finfo(float).eps  # As in scikit-learn's log loss.


@dataclass(frozen=True)
class Binomial(Family):
    classes: tuple[Label, Label] = (0, 1)  # The negative and the positive, as training spelled them.

    name = key = "binomial"
    scale = "log odds of {}"
    ratio = "odds ratio"
    default_metric = "deviance"
    is_least_squares = is_linear = False

    @property
    def labels(self) -> tuple[Label, Label]:
        return self.classes

    def link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def mean(self, linear: Floats) -> Floats:
        return 1 / (1 + np.exp(-linear))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    @property
    def deviance(self) -> RowLoss:
        return _deviance

    def pull(self, response: Floats, linear: Floats) -> Floats:
        # The mean is (1 + tanh(linear / 2)) / 2, which takes fewer steps.
        linear *= -0.5
        pull = np.tanh(linear, out=linear)
        pull *= 0.5
        pull += response - 0.5
        return pull

    def curvature(self, response: Floats, linear: Floats) -> Floats:
        odds = np.exp(-abs(linear))  # Of the less likely class, which keeps its digits.
        return odds / (1 + odds) ** 2

    def slope(self, start: Floats | float, change: Floats) -> Floats:
        rise = self.mean(start + change) - self.mean(np.array(start))
        return np.where(abs(change) > 1e-5, rise / change, self.curvature(change, start + change / 2))


def _deviance(actual: Floats, predicted: Floats) -> Floats:
    predicted = np.clip(predicted, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return -2 * actual * np.log(predicted) - 2 * (1 - actual) * np.log1p(-predicted)
