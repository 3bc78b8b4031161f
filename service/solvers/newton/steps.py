"""One lane's moves: judge the coefficients that were just tried, and propose the next.

A visit is three vectors: some coefficients, the gradient there, and the Hessian times them. Near a visit, the loss is
like a squared loss whose Gram matrix is the Hessian, and whose X'y is the sum of the last two.
"""

from typing import NamedTuple

import numpy as np

from service.schema import Floats, Ints
from service.solvers.active_set import ActiveSets, solve_point, update_gradient
from service.solvers.cholesky import copy
from service.solvers.compiled import kernel
from service.solvers.newton.loss import Goals
from service.solvers.problem import Penalty, violation

# A lane's visits: the one being tried, the best so far at this point, and from PAST the last three points' solutions.
TRIAL, ANCHOR, PAST, VISITS = 0, 1, 2, 5
COEFS, GRADIENT, IMAGE = range(3)
# What a lane needs next.
NOTHING, TRIAL_GRADIENT, STEP, FIRST_STEP = range(4)

PROGRESS = np.dtype(
    [
        ("need", np.int64),
        ("trials", np.int64),  # At this point.
        ("violation", np.float64),  # Of the optimality conditions, at the anchor.
        ("record", np.float64),  # The least violation at this point.
        ("debt", np.float64),  # Trials that the Hessian's staleness has cost.
        ("is_fresh", np.bool_),  # Whether the trial is a plain step from the anchor, with the Hessian there.
    ],
    align=True,
)
TRIALS_AT_FULL_AIM = 60
_GOOD_RATIO = 0.01  # How far a step with a fresh Hessian cuts the violation.
_SHARE_OF_PULL = 1e-2  # A weak penalty needs a tolerance that is small beside its own pull.
_DAMPING = 1e-10  # Keeps round-off from moving coefficients that the loss does not depend on.


class Lanes(NamedTuple):
    visits: Floats  # (lanes, VISITS, 3, terms)
    progress: np.ndarray  # Of PROGRESS.
    hessians: Floats
    crosses: Floats  # The X'y of the squared loss that `sets` last solved.
    sets: ActiveSets


@kernel
def _penalty_of(goals: Goals, lane: int) -> Penalty:
    every = goals.penalty
    return Penalty(every.l1_weights[lane], every.l2_weights[lane], every.lower[lane], every.upper[lane])


@kernel
def _tolerance(state: Lanes, goals: Goals, lane: int) -> float:
    least, most, fallback = goals.tolerances[lane, 0], goals.tolerances[lane, 1], goals.tolerances[lane, 2]
    if state.progress[lane].trials > TRIALS_AT_FULL_AIM:
        return fallback
    pull = 0.0
    for value in state.visits[lane, ANCHOR, GRADIENT]:
        pull = max(pull, abs(value))
    return min(max(_SHARE_OF_PULL * pull, least), most)


@kernel
def _copy_visit(source: Floats, out: Floats) -> None:
    for part in range(3):
        copy(source[part], out[part])


@kernel
def begin(state: Lanes, goals: Goals, point: int) -> float:
    """Returns the greatest debt."""
    debt = 0.0
    for lane in range(len(state.progress)):
        anchor, own = state.visits[lane, ANCHOR], state.progress[lane]
        l1, l2 = goals.l1[point, lane], goals.l2[point, lane]
        own.violation = own.record = violation(anchor[GRADIENT], anchor[COEFS], l1, l2, _penalty_of(goals, lane))
        own.need, own.trials, own.is_fresh = FIRST_STEP, 0, False
        debt = max(debt, own.debt)
    return debt


@kernel
def adopt_hessian(state: Lanes, lane: int) -> None:
    """Bring up to date whatever was worked out from the lane's last Hessian."""
    hessian, sets, zeros = state.hessians[lane], state.sets, state.crosses[lane]
    largest = 0.0
    for j in range(len(hessian)):
        largest, zeros[j] = max(largest, hessian[j, j]), 0.0
    for j in range(len(hessian)):
        hessian[j, j] += _DAMPING * largest
    for visit in state.visits[lane, ANCHOR:]:
        update_gradient(hessian, zeros, visit[COEFS], visit[IMAGE], sets.found[lane])
        for j in range(len(hessian)):
            visit[IMAGE, j] = -visit[IMAGE, j]
    update_gradient(hessian, zeros, sets.coefs[lane], sets.gradients[lane], sets.found[lane])
    sets.debts[lane] = np.inf
    state.progress[lane].debt, state.progress[lane].is_fresh = 0.0, True


@kernel
def step(state: Lanes, goals: Goals, point: int, lanes: Ints) -> None:
    """Make the optimum of each lane's squared loss its trial."""
    for lane in lanes:
        visits, own, cross, sets = state.visits[lane], state.progress[lane], state.crosses[lane], state.sets
        if own.need == TRIAL_GRADIENT:
            continue
        trend, gradient = goals.trends[point, lane], sets.gradients[lane]
        extrapolates = own.need == FIRST_STEP and trend[0] != 1
        for j in range(len(cross)):
            wanted = visits[ANCHOR, GRADIENT, j] + visits[ANCHOR, IMAGE, j]
            if extrapolates:
                wanted = 0.0
                for back in range(3):
                    wanted += trend[back] * (visits[PAST + back, GRADIENT, j] + visits[PAST + back, IMAGE, j])
            gradient[j] += wanted - cross[j]
            cross[j] = wanted
        # The squared loss is only a likeness of the loss, so its last digits are not worth finding.
        aim = max(0.1 * _tolerance(state, goals, lane), own.violation * _GOOD_RATIO / (20 if extrapolates else 1))
        l1, l2 = goals.l1[point, lane], goals.l2[point, lane]
        solve_point(sets, lane, state.hessians[lane], cross, l1, l2, _penalty_of(goals, lane), aim)
        for j in range(len(cross)):
            visits[TRIAL, COEFS, j], visits[TRIAL, IMAGE, j] = sets.coefs[lane, j], cross[j] - gradient[j]
        own.need, own.is_fresh = TRIAL_GRADIENT, own.is_fresh and not extrapolates


@kernel
def _slope(visits: Floats, at: int, l1: float, l2: float, penalty: Penalty) -> float:
    """Of the objective, from the anchor to the trial. By convexity, that at the trial bounds the objective's rise."""
    slope = 0.0
    for j in range(visits.shape[2]):
        before, after = visits[ANCHOR, COEFS, j], visits[TRIAL, COEFS, j]
        slope += (l2 * penalty.l2_weights[j] * visits[at, COEFS, j] - visits[at, GRADIENT, j]) * (after - before)
        slope += l1 * penalty.l1_weights[j] * (abs(after) - abs(before))
    return slope


@kernel
def judge(state: Lanes, goals: Goals, point: int, lanes: Ints, gradients: Floats, patience: float) -> tuple[int, bool]:
    """Given the gradients at these lanes' trials, decide what each needs.

    Moves the unsolved lanes to the front. Returns their number, and whether any needs a new Hessian.
    """
    unsolved, debt = 0, 0.0
    for place in range(len(lanes)):
        lane = lanes[place]
        visits, own, penalty = state.visits[lane], state.progress[lane], _penalty_of(goals, lane)
        l1, l2 = goals.l1[point, lane], goals.l2[point, lane]
        copy(gradients[place], visits[TRIAL, GRADIENT])
        own.trials += 1
        found = violation(visits[TRIAL, GRADIENT], visits[TRIAL, COEFS], l1, l2, penalty)
        if found <= _tolerance(state, goals, lane):
            for back in range(VISITS - 1, PAST, -1):
                _copy_visit(visits[back - 1], visits[back])
            _copy_visit(visits[TRIAL], visits[PAST])
            _copy_visit(visits[TRIAL], visits[ANCHOR])
            own.need = NOTHING
            continue
        lanes[unsolved] = lane
        unsolved += 1
        end_slope = _slope(visits, TRIAL, l1, l2, penalty)
        # Either is progress that cannot go on for ever: the objective fell, or the record was halved.
        if found < np.inf and (end_slope <= 0 or found <= own.record / 2):
            ratio = found / own.violation
            own.debt += max(1 - np.log(ratio) / np.log(_GOOD_RATIO), 0) + (ratio > 0.5) * patience / 4
            own.violation, own.record, own.need, own.is_fresh = found, min(found, own.record), STEP, False
            _copy_visit(visits[TRIAL], visits[ANCHOR])
        elif not own.is_fresh:
            own.need, own.debt = STEP, np.inf
        else:
            _shorten(visits, _slope(visits, ANCHOR, l1, l2, penalty), end_slope)
        debt = max(debt, own.debt)
    return unsolved, debt >= patience


@kernel
def _shorten(visits: Floats, start_slope: float, end_slope: float) -> None:
    """Move the trial back to where the slope should be 0, or far back if the loss overflowed."""
    share = start_slope / (start_slope - end_slope)
    share = min(share, 0.9) if share > 0.1 else 0.1
    for part in (COEFS, IMAGE):
        trial, anchor = visits[TRIAL, part], visits[ANCHOR, part]
        for j in range(len(trial)):
            trial[j] = anchor[j] + share * (trial[j] - anchor[j])
