"""The pipeline's last step: for each family, the scikit-learn estimator that minimizes the same objective."""

from functools import partial

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import ElasticNet, Lasso, Ridge

from service.exports.stock import compose
from service.model.predictor import Predictor

_PRECISE = {"tol": 1e-10, "max_iter": 100_000}  # The defaults stop well short of the service's optimum.


def _least_squares(fit: Predictor) -> BaseEstimator:
    l1_ratio = float(fit.point.of(fit.model.path.l1_ratios))
    if fit.lambda_ == 0:
        return Ridge(0, solver="lsqr", **_PRECISE)  # It finds the smallest coefficients where terms are dependent.
    if l1_ratio == 0:
        return Ridge(fit.lambda_ * fit.model.training_rows, **_PRECISE)
    return Lasso(fit.lambda_, **_PRECISE) if l1_ratio == 1 else ElasticNet(fit.lambda_, l1_ratio=l1_ratio, **_PRECISE)


def _least_squares_on_logs(fit: Predictor) -> BaseEstimator:
    smeared = compose(np.exp, partial(np.multiply, fit.smearing))
    return TransformedTargetRegressor(_least_squares(fit), func=np.log, inverse_func=smeared, check_inverse=False)


ESTIMATORS = {"gaussian": _least_squares, "log_gaussian": _least_squares_on_logs}  # By `Family.key`.
