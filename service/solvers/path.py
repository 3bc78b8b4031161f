"""Solve a path by the method that suits each point, and check the result."""

import numpy as np

from service.schema import Floats
from service.solvers.active_set import ROUNDOFF, follow_path
from service.solvers.groups.path import Smooth, follow_groups
from service.solvers.groups.penalty import Groups
from service.solvers.problem import Data, NotOptimal, Penalty, Rows, violations
from service.solvers.spectrum import NEGLIGIBLE_RIDGE, ridge_path
from service.solvers.twins import find_twins
from service.solvers.working_set import follow_wide

# Shares of the lasso's lambda_max: what solvers aim for, and what may be served.
AIM = 1e-11
PROMISE = 1e-7


def solve_path(data: Data, l1: Floats, l2: Floats, penalty: Penalty, redundant: int = 0) -> Floats:
    """Coefficients for each (l1, l2), given strongest first. `redundant` counts known dependences."""
    if not data.cross.any():
        return np.zeros((len(l1), len(data.cross)))
    if l1.all():
        return _solve_iteratively(data, l1, l2, penalty)
    coefs = np.zeros((len(l1), len(data.cross)))
    open_points = l1 > 0
    smooth = ~open_points
    coefs[smooth] = ridge_path(data, penalty.l2_weights, l2[smooth], redundant)
    # The decomposition ignores bounds, and weights far apart cost it digits.
    if (penalty.l2_weights != 1).any() or np.isfinite(penalty.lower).any() or np.isfinite(penalty.upper).any():
        open_points[smooth] = ~_within(100 * AIM, data, coefs[smooth], l1[smooth], l2[smooth], penalty)
    if open_points.any():
        coefs[open_points] = _solve_iteratively(data, l1[open_points], l2[open_points], penalty)
    return coefs


def _solve_iteratively(data: Data, l1: Floats, l2: Floats, penalty: Penalty) -> Floats:
    tolerance = AIM * np.abs(data.cross).max()
    twins = find_twins(data, penalty)
    if twins is None:
        return _follow(data, l1, l2, penalty, tolerance)
    coefs = twins.shared(_follow(data.subset(twins.leaders), l1, l2, twins.merged(penalty), tolerance))
    # Sharing out can round a coefficient to either side of its bound.
    for bound in (penalty.lower, penalty.upper):
        if np.isfinite(bound).any():
            coefs = np.where(np.isclose(coefs, bound, rtol=1e-8, atol=0), bound, coefs)
    return coefs


def _follow(data: Data, l1: Floats, l2: Floats, penalty: Penalty, tolerance: float) -> Floats:
    if isinstance(data, Rows) and len(data.cross) > 2 * len(data.y) + 200:
        return follow_wide(data, l1, l2, penalty, tolerance)
    return follow_path(data.as_gram(), l1, l2, penalty, np.zeros(len(data.cross)), tolerance)


def check_path(data: Data, coefs: Floats, l1: Floats, l2: Floats, penalty: Penalty) -> None:
    if not _within(PROMISE, data, coefs, l1, l2, penalty).all():
        raise NotOptimal


def _within(share: float, data: Data, coefs: Floats, l1: Floats, l2: Floats, penalty: Penalty) -> np.ndarray:
    used = np.flatnonzero(coefs.any(axis=0))
    gradients = data.gradient(used, coefs.take(used, axis=1))
    worst = violations(gradients, np.ascontiguousarray(coefs), l1, l2, penalty)
    return worst <= share * np.abs(data.cross).max(initial=0.0) + 2 * ROUNDOFF * np.abs(coefs).sum(axis=1)


def solve_group_path(data: Data, l1: Floats, l2: Floats, groups: Groups) -> Floats:
    """Every point is checked as it is solved."""
    lambda_max, start = np.abs(data.cross).max(initial=0.0), np.zeros(len(data.cross))
    return follow_groups(Smooth.squared(data), l1, l2, groups, start, 100 * AIM * lambda_max, PROMISE * lambda_max)


def refit_path(data: Data, coefs: Floats, penalty: Penalty) -> Floats:
    """At each point, least squares on the terms that are not 0, within their bounds."""
    refits, in_use = np.zeros(coefs.shape), np.flatnonzero(coefs.any(axis=0))
    gram, tolerance = data.subset(in_use).as_gram(), AIM * np.abs(data.cross).max(initial=0.0)
    for point, own in enumerate(coefs[:, in_use]):
        if point and np.array_equal(own != 0, coefs[point - 1, in_use] != 0):
            refits[point] = refits[point - 1]
        elif len(kept := np.flatnonzero(own)):
            # A negligible ridge settles terms that depend on each other.
            plain = penalty.subset(in_use[kept])._replace(l2_weights=np.ones(len(kept)))
            ridge = np.array([NEGLIGIBLE_RIDGE / 10])
            refits[point, in_use[kept]] = follow_path(
                gram.subset(kept), np.zeros(1), ridge, plain, own[kept], tolerance
            )[0]
    return refits
