"""The usual measures of a regression's errors."""

import numpy as np

from service.families.family import squared_error
from service.families.metrics.metric import Metric
from service.schema import Floats


def absolute_error(actual: Floats, predicted: Floats) -> Floats:
    return abs(predicted - actual)


def complement(share: Floats) -> Floats:
    return 1 - share


MSE = Metric("mse", "Mean squared error", squared_error)
RMSE = Metric("rmse", "Root mean squared error", squared_error, np.sqrt)
MAE = Metric("mae", "Mean absolute error", absolute_error)
R2 = Metric("r2", "R²", squared_error, complement, is_relative=True)
DEVIANCE = Metric("deviance", "Mean deviance", squared_error, is_deviance=True)
DEVIANCE_EXPLAINED = Metric(
    "deviance_explained", "Deviance explained", squared_error, complement, is_relative=True, is_deviance=True
)
