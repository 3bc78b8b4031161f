"""The usual measures of a regression's errors."""

import numpy as np

from service.families.metrics.metric import Metric
from service.schema import Floats


def squared_error(actual: Floats, predicted: Floats) -> Floats:
    return (predicted - actual) ** 2


def absolute_error(actual: Floats, predicted: Floats) -> Floats:
    return abs(predicted - actual)


MSE = Metric("mse", "Mean squared error", squared_error, power=2)
RMSE = Metric("rmse", "Root mean squared error", squared_error, np.sqrt, power=2)
MAE = Metric("mae", "Mean absolute error", absolute_error)
R2 = Metric("r2", "R²", squared_error, lambda unexplained: 1 - unexplained, power=2, is_relative=True)
