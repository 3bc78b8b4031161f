"""SelectKBest's scores, from a split's own moments. Unweighted, they equal scikit-learn's, which need the rows."""

import numpy as np

from service.schema import Floats, Ints
from service.training.design.design import RESPONSE, Design
from service.training.fitting.moments import Centered

_LEAST_UNEXPLAINED = 1e-16  # Keeps a perfect predictor's score finite.


def score_terms(score: str, design: Design, centered: Centered, slots: Ints, rows: int) -> Floats:
    if design.classes is None:
        return _f_statistic(centered.correlations(slots, RESPONSE) ** 2, 1, rows - 2)
    classes = design.classes.term_slots(0)
    classes = classes[centered.means[classes] > 0]
    variance_between = (1 / centered.means[classes]) @ centered.covariances(slots, classes) ** 2
    if score == "chi2":
        return rows * variance_between / (centered.means + design.slots.shifts)[slots]
    return _f_statistic(variance_between / centered.scales[slots] ** 2, len(classes) - 1, rows - len(classes))


def _f_statistic(explained: Floats, fitted_degrees: int, residual_degrees: int) -> Floats:
    unexplained = np.maximum(1 - explained, _LEAST_UNEXPLAINED)
    return explained / unexplained * max(residual_degrees, 1) / max(fitted_degrees, 1)


def best_terms(scores: Floats, k: int) -> Ints:
    """Of equal scores the later term wins, as in scikit-learn; rounding keeps round-off out of it."""
    mantissas, exponents = np.frexp(scores)
    return np.sort(np.ldexp(mantissas.round(10), exponents).argsort(kind="stable")[-k:])
