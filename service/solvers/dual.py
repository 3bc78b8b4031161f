"""Newton's method on the residuals, for points where far more terms are active than there are rows.

With l2 > 0 each coefficient is a simple function of the residual r, and r + X b(r) = y is the
optimality condition: a piecewise linear system only as large as the number of rows.
"""

import numpy as np

from service.schema import Floats
from service.solvers.active_set import allowance
from service.solvers.problem import NotOptimal, Penalty, Rows

# Terms with less ridge than this are tied to their last value instead, which converges to the same.
_LEAST_RIDGE = 1e-6


def solve_point(data: Rows, l1: float, l2: float, penalty: Penalty, start: Floats, tolerance: float) -> Floats:
    x, y = data.x, data.y
    threshold = l1 * penalty.l1_weights
    ridge = l2 * penalty.l2_weights
    tie = np.where(ridge > 0, 0.0, _LEAST_RIDGE)
    ridge = ridge + tie
    anchor = start

    def coefs(pull: Floats) -> Floats:
        pull = pull + tie * anchor
        return np.clip((pull - np.clip(pull, -threshold, threshold)) / ridge, penalty.lower, penalty.upper)

    residual = y - start @ x
    pull = x @ residual
    for attempt in range(1000):
        coef = coefs(pull)
        mismatch = residual - y + coef @ x
        limit = allowance(tolerance, attempt, coef)
        if np.linalg.norm(mismatch) <= limit:
            if np.abs(tie * (coef - anchor)).max() <= limit:
                return coef
            anchor = coef
            continue
        moving = (penalty.lower < coef) & (coef < penalty.upper) & ((coef != 0) | (threshold == 0))
        scaled = x[moving] / np.sqrt(ridge[moving])[:, None]
        step = -np.linalg.solve(scaled.T @ scaled + np.eye(len(y)), mismatch)
        turn = x @ step
        share, first_slope = 1.0, float(step @ mismatch)
        # The dual objective is convex along the step: back off until its slope is no longer uphill.
        while share > 1e-12:
            slope = float(step @ (residual + share * step - y) + turn @ coefs(pull + share * turn))
            if slope <= 1e-3 * abs(first_slope):
                break
            share *= 0.99 * max(first_slope / (first_slope - slope), 0.25)
        residual, pull = residual + share * step, pull + share * turn
    raise NotOptimal
