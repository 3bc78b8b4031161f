"""Targets that are never negative, on the log link. Their variance grows as a power of their mean."""

from dataclasses import dataclass, field

import numpy as np

from service.families.family import Family, RowLoss, exponential_slope
from service.schema import Flags, Floats


@dataclass(frozen=True)
class Tweedie(Family):
    power: float = 1.5

    name = key = "tweedie"
    scale = "log mean of {}"
    ratio = "ratio of means"
    invalid_target = "is negative. Remove such rows, or use the gaussian `family`."
    default_metric = "deviance"
    is_least_squares = is_linear = False

    def is_invalid(self, target: Floats) -> Flags:
        return target < 0

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, linear: Floats) -> Floats:
        return np.exp(linear)

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    @property
    def deviance(self) -> RowLoss:
        return self._deviance

    def _deviance(self, actual: Floats, predicted: Floats) -> Floats:
        below, above = 1 - self.power, 2 - self.power
        falling = np.maximum(predicted, np.finfo(float).tiny) ** below
        return 2 * (actual**above / (below * above) - falling * (actual / below - predicted / above))

    def pull(self, response: Floats, linear: Floats) -> Floats:
        return (response - np.exp(linear)) * np.exp((1 - self.power) * linear)

    def curvature(self, response: Floats, linear: Floats) -> Floats:
        return ((self.power - 1) * response + (2 - self.power) * np.exp(linear)) * np.exp((1 - self.power) * linear)

    def slope(self, start: Floats | float, change: Floats) -> Floats:
        return exponential_slope(start, change)

    def residual(self, response: Floats, linear: Floats) -> Floats:
        """Pearson's."""
        return (response - np.exp(linear)) * np.exp(-self.power / 2 * linear)

    def with_residual(self, linear: Floats, residual: float) -> Floats:
        return np.maximum(np.exp(linear) + residual * np.exp(self.power / 2 * linear), 0)


@dataclass(frozen=True)
class Poisson(Tweedie):
    power: float = field(default=1.0, init=False)

    name = key = "poisson"
    ratio = "rate ratio"

    def _deviance(self, actual: Floats, predicted: Floats) -> Floats:
        surprise = np.log(np.where(actual > 0, actual, 1) / np.maximum(predicted, 1e-200))
        return 2 * (actual * surprise - actual + predicted)

    def pull(self, response: Floats, linear: Floats) -> Floats:
        return np.subtract(response, np.exp(linear, out=linear), out=linear)


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = field(default=2.0, init=False)

    name = key = "gamma"
    invalid_target = "is not above 0. Remove such rows, or use the tweedie `family`, which allows 0."

    def is_invalid(self, target: Floats) -> Flags:
        return target <= 0

    def _deviance(self, actual: Floats, predicted: Floats) -> Floats:
        ratio = actual / predicted
        return 2 * (ratio - 1 - np.log(ratio))

    def pull(self, response: Floats, linear: Floats) -> Floats:
        return response * np.exp(-linear) - 1
