"""Paths for wide tables: solve on the few terms that matter, then check all the others at once."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers import dual
from service.solvers.active_set import follow_path
from service.solvers.problem import Penalty, Rows, violations

POINTS_A_ROUND = 10
_SPARE_TERMS = 100


def follow_wide(data: Rows, l1: Floats, l2: Floats, penalty: Penalty, tolerance: float) -> Floats:
    path = np.zeros((len(l1), len(data.cross)))
    coef, gradient = np.zeros(len(data.cross)), data.cross
    resting = np.zeros((POINTS_A_ROUND, len(coef)))
    working: Ints = np.empty(0, np.int64)
    done = 0
    while done < len(l1):
        if l2[done] > 0 and (l1[done] == 0 or np.count_nonzero(coef) > 3 * len(data.y) + _SPARE_TERMS):
            path[done] = coef = dual.solve_point(data, l1[done], l2[done], penalty, coef, tolerance)
            working = working[:0]
            done += 1
            continue
        points = slice(done, done + POINTS_A_ROUND)
        working = working if len(working) else np.flatnonzero(coef)
        working = widen(working, gradient, penalty, room_for(len(working)))
        gram = data.subset(working).as_gram()
        coefs = follow_path(gram, l1[points], l2[points], penalty.subset(working), coef[working], tolerance)
        gradients = data.gradient(working, coefs)
        last_gradient = gradients[-1].copy()
        gradients[:, working] = 0
        # The other terms are all at 0, so they can be judged as if every term were.
        passed = violations(gradients, resting[: len(coefs)], l1[points], l2[points], penalty) <= tolerance
        accepted = [*passed, False].index(False)
        path[done : done + accepted, working] = coefs[:accepted]
        done += accepted
        coef[working] = coefs[min(accepted, len(coefs) - 1)]
        # The last point shows best which terms come next. Terms are let go only after a clean round.
        gradient = last_gradient if accepted else gradients[0]
        if all(passed):
            working = working[:0]
    return path


def room_for(kept: int) -> int:
    """The size of a working set that holds this many terms, and those likely to join them in a round."""
    return kept + _SPARE_TERMS + kept // 2


def widen(kept: Ints, gradient: Floats, penalty: Penalty, size: int) -> Ints:
    """`kept`, and the terms that are nearest to entering."""
    pull = np.maximum(gradient * (penalty.upper > 0), -gradient * (penalty.lower < 0))
    priority = pull / np.maximum(penalty.l1_weights, 1e-150)
    priority[kept] = np.inf
    count = min(len(priority), size)
    return np.sort(np.argpartition(priority, -count)[-count:])
