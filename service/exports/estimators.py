"""The pipeline's last step: for each family, the scikit-learn estimator that minimizes the same objective."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)

from service.exports.stock import Step, compose
from service.families import Tweedie
from service.families.family import Label
from service.model.predictor import Predictor
from service.schema import Floats

_PRECISE = {"tol": 1e-10, "max_iter": 100_000}  # The defaults stop well short of the service's optimum.
_NEWTON_TERMS = 2_000  # Its Hessian takes the square of this in memory.


def _l1_ratio(fit: Predictor) -> float:
    return float(fit.point.of(fit.model.path.l1_ratios))


def _least_squares(fit: Predictor) -> BaseEstimator:
    l1_ratio = _l1_ratio(fit)
    if fit.lambda_ == 0:
        return Ridge(0, solver="lsqr", **_PRECISE)  # It finds the smallest coefficients where terms are dependent.
    if l1_ratio == 0:
        return Ridge(fit.lambda_ * fit.model.training_rows, **_PRECISE)
    return Lasso(fit.lambda_, **_PRECISE) if l1_ratio == 1 else ElasticNet(fit.lambda_, l1_ratio=l1_ratio, **_PRECISE)


def _holding(fit: Predictor) -> list[Step]:
    return [methodcaller("clip", *fit.model.held_within)] if fit.model.held_within else []


def _gaussian(fit: Predictor) -> BaseEstimator:
    if not fit.model.held_within:
        return _least_squares(fit)
    held = compose(*_holding(fit))
    return TransformedTargetRegressor(_least_squares(fit), func=np.asarray, inverse_func=held, check_inverse=False)


def _least_squares_on_logs(fit: Predictor) -> BaseEstimator:
    smeared = compose(np.exp, partial(np.multiply, fit.smearing), *_holding(fit))
    return TransformedTargetRegressor(_least_squares(fit), func=np.log, inverse_func=smeared, check_inverse=False)


def _logistic(fit: Predictor) -> BaseEstimator:
    if fit.lambda_ == 0:
        return LogisticRegression(C=np.inf, **_smooth_solver(fit, 0))
    inverse_strength, l1_ratio = 1 / (fit.model.training_rows * fit.lambda_), _l1_ratio(fit)
    if l1_ratio == 0:
        return LogisticRegression(C=inverse_strength, **_smooth_solver(fit, fit.lambda_))
    return LogisticRegression(C=inverse_strength, l1_ratio=l1_ratio, solver="saga", random_state=0, **_PRECISE)


def _on_log_link(regressor: Any, fit: Predictor) -> BaseEstimator:
    """These estimators have no L1 penalty, so they get only the L2 part."""
    alpha = fit.lambda_ * (1 - _l1_ratio(fit))
    return regressor(alpha=alpha, **_smooth_solver(fit, alpha))


def _tweedie(fit: Predictor) -> BaseEstimator:
    assert isinstance(fit.model.family, Tweedie)
    return _on_log_link(partial(TweedieRegressor, power=fit.model.family.power, link="log"), fit)


def _smooth_solver(fit: Predictor, l2_strength: float) -> dict[str, Any]:
    """Newton's method is the more precise, but without a penalty it fails on terms that depend on each other."""
    suits_newton = l2_strength > 0 and len(fit.coefs) <= _NEWTON_TERMS
    return {"solver": "newton-cholesky" if suits_newton else "lbfgs", **_PRECISE}


ESTIMATORS: dict[str, Callable[[Predictor], BaseEstimator]] = {  # By `Family.key`.
    "gaussian": _gaussian,
    "log_gaussian": _least_squares_on_logs,
    "binomial": _logistic,
    "poisson": partial(_on_log_link, PoissonRegressor),
    "gamma": partial(_on_log_link, GammaRegressor),
    "tweedie": _tweedie,
}


def linear_estimator(fit: Predictor, coefs: Floats, intercept: float) -> BaseEstimator:
    """Fitting on rows of zeros sets it up. Then what it learned gives way to these numbers."""
    labels = fit.model.family.labels
    estimator = ESTIMATORS[fit.model.family.key](fit).fit(np.zeros((2, len(coefs))), [0, 1] if labels else [1, 1])
    linear = getattr(estimator, "regressor_", estimator)
    if labels:
        linear.classes_, linear.coef_, linear.intercept_ = _classes(labels), coefs[None], np.array([intercept])
    else:
        linear.coef_, linear.intercept_ = coefs, intercept
    return estimator


def constant_estimator(fit: Predictor) -> BaseEstimator:
    [prediction], labels = fit.predict(np.array([fit.base])), fit.model.family.labels
    if not labels:
        return DummyRegressor().fit([[0]], [prediction])
    classifier = DummyClassifier().fit([[0], [0]], [0, 1])
    # At even odds scikit-learn takes the first class, and the service the second.
    classifier.classes_, classifier.class_prior_ = (
        _classes(labels),
        np.array([1 - prediction, np.nextafter(prediction, 1)]),
    )
    return classifier


def _classes(labels: tuple[Label, Label]) -> np.ndarray:
    return np.array(labels, object if any(isinstance(label, str) for label in labels) else None)
