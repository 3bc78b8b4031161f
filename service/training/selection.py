"""SelectKBest's scores, from a split's own moments. Unweighted, they equal scikit-learn's."""

import numpy as np

from service.schema import Floats, Ints
from service.training.design import Design
from service.training.summaries import Centered

_LEAST_UNEXPLAINED = 1e-16  # Keeps a perfect predictor's score finite.


def score_terms(design: Design, centered: Centered, slots: Ints, rows: int) -> Floats:
    variances = centered.scales[slots] ** 2
    if design.classes is None:
        covariances = centered.covariances(slots, np.array([design.target]))[0]
        spread = centered.scales[design.target]
        return _f_statistic((covariances / (spread or np.inf)) ** 2 / variances, 1, rows - 2)
    classes = design.classes.first_slot + np.flatnonzero(centered.means[design.classes.slots])
    between = (1 / centered.means[classes]) @ centered.covariances(slots, classes) ** 2
    if design.plan.config.select_k_best and design.plan.config.select_k_best.score == "chi2":
        return rows * between / (centered.means + design.slot_shifts())[slots]
    return _f_statistic(between / variances, len(classes) - 1, rows - len(classes))


def _f_statistic(explained: Floats, fitted_degrees: int, residual_degrees: int) -> Floats:
    unexplained = np.maximum(1 - explained, _LEAST_UNEXPLAINED)
    return explained / unexplained * max(residual_degrees, 1) / max(fitted_degrees, 1)


def best_terms(scores: Floats, k: int) -> Ints:
    """Of equal scores the later term wins, as in scikit-learn; rounding keeps round-off out of it."""
    mantissas, exponents = np.frexp(scores)
    return np.sort(np.ldexp(mantissas.round(10), exponents).argsort(kind="stable")[-k:])
