"""Take lanes along their paths together, on all their terms."""

from functools import partial

import numpy as np

from service.machine import CORES
from service.schema import Floats, Ints
from service.solvers.active_set import ActiveSets
from service.solvers.newton import steps
from service.solvers.newton.loss import Goals, Loss
from service.solvers.newton.steps import ANCHOR, COEFS, IMAGE, PAST, TRIAL
from service.solvers.problem import NotOptimal
from service.solvers.threads import in_threads

_MOST_TRIALS = 1000
_TRIALS_WITH_SHARED_HESSIANS = 8  # A lane that needs more is too unlike the others.
_THREADED_TERMS = 150
_CALL = 5_000  # Nanoseconds that Python adds to a trial.


def walk(loss: Loss, goals: Goals, past: Floats) -> Floats:
    """The coefficients, as (lanes, points, terms).

    `past` is (lanes, 3, 2, terms): the coefficients and the gradient at the last three points, latest first.
    """
    count, terms = goals.penalty.lower.shape
    visits = np.zeros((count, steps.VISITS, 3, terms))
    visits[:, PAST:, :IMAGE], visits[:, ANCHOR, :IMAGE] = past, past[:, 0]
    sets = ActiveSets.starting_at(past[:, 0, COEFS], goals.penalty.lower, goals.penalty.upper)
    progress = np.zeros(count, steps.PROGRESS)
    state = steps.Lanes(visits, progress, np.empty((count, terms, terms)), np.empty((count, terms)), sets)
    debts, trials = progress["debt"], visits[:, TRIAL, COEFS]
    debts[:] = np.inf
    patience = _patience(loss, terms)

    solutions = np.empty((count, len(goals.l1), terms))
    for point in range(len(goals.l1)):
        lanes, is_any_stale = np.arange(count), steps.begin(state, goals, point) >= patience
        for trial in range(_MOST_TRIALS):
            if is_any_stale and len(stale := lanes[debts[lanes] >= patience]):
                _renew(state, loss, stale, may_share=trial < _TRIALS_WITH_SHARED_HESSIANS)
            if terms < _THREADED_TERMS:
                steps.step(state, goals, point, lanes)
            else:
                in_threads(partial(steps.step, state, goals, point), _shares(lanes, terms), np.inf)
            gradients = loss.gradients(lanes, trials.take(lanes, axis=0))
            unsolved, is_any_stale = steps.judge(state, goals, point, lanes, gradients, patience)
            if not unsolved:
                break
            lanes = lanes[:unsolved]
        else:
            raise NotOptimal
        solutions[:, point] = visits[:, ANCHOR, COEFS]
    return solutions


def _shares(lanes: Ints, terms: int) -> list[Ints]:
    """Large steps are handed out one by one, to keep the cores even. Small ones would fight over the GIL."""
    count = len(lanes) if terms > 4 * _THREADED_TERMS else min(CORES, len(lanes))
    return [lanes[first::count].copy() for first in range(count)]


def _patience(loss: Loss, terms: int) -> float:
    """What a new Hessian and its factor cost, in trials."""
    gradient, hessian = loss.nanoseconds
    factoring, stepping = terms**3 / 150 + 6 * terms**2, 1.5 * terms**2  # Measured, in nanoseconds.
    return 1 + (hessian + factoring + 4 * _CALL) / (gradient + stepping + _CALL)


def _renew(state: steps.Lanes, loss: Loss, stale: Ints, *, may_share: bool) -> None:
    renewed = loss.renew_hessians(stale, state.visits[:, ANCHOR, COEFS], state.hessians, may_share=may_share)
    in_threads(lambda lane: steps.adopt_hessian(state, lane), renewed.tolist(), state.hessians[0].size)
