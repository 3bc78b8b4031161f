"""Least squares, on the target or on its logarithm."""

import numpy as np

from service.families.family import Family, exponential_slope
from service.schema import Flags, Floats


class Gaussian(Family):
    name = key = "gaussian"


class LogGaussian(Gaussian):
    key = "log_gaussian"
    scale = "log {}"
    ratio = "ratio"
    invalid_target = "has no logarithm. Remove such rows, or leave out `target_transform`."
    is_linear = False
    needs_smearing = True

    def is_invalid(self, target: Floats) -> Flags:
        return target <= 0

    def response(self, target: Floats) -> Floats:
        return np.log(target)

    def untransform(self, response: Floats) -> Floats:
        return np.exp(response)

    def slope(self, start: Floats | float, change: Floats) -> Floats:
        return exponential_slope(start, change)
