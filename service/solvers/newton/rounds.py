"""Follow whole paths. With few rows a term, go in rounds: a few points on a working set, then a check of all terms."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.newton.lockstep import walk
from service.solvers.newton.loss import Goals, Loss
from service.solvers.newton.steps import GRADIENT
from service.solvers.problem import violations
from service.solvers.working_set import POINTS_A_ROUND, room_for, widen

_ROWS_A_TERM = 20
_MOST_OF_THE_TERMS = 0.8
_HESSIAN_BYTES = 400 * 2**20  # For all the lanes that walk together, with their factors.
_COARSEST_GRID = np.log(1.6)

# Consecutive points of all lanes: each lane's terms, and the coefficients as (lanes, points, those terms).
Stretch = tuple[Ints, Floats]


def trends_along(strengths: Floats) -> Floats:
    """Lagrange's weights for `Goals.trends`, in the logarithm of these (points, lanes), where the grid is fine."""
    x = np.log(strengths)
    here, first, second, third = (np.roll(x, back, axis=0) for back in range(4))
    trends = np.zeros((*x.shape, 3))
    for back, (own, other, last) in enumerate([(first, second, third), (second, first, third), (third, first, second)]):
        trends[..., back] = (here - other) * (here - last) / (own - other) / (own - last)
    is_fine = (third - here < 3 * _COARSEST_GRID) & (np.abs(trends).sum(axis=2) < 10)
    is_fine[:3] = False
    trends[~is_fine] = 1, 0, 0
    return trends


def resting_at(loss: Loss, start: Floats) -> Floats:
    """The `past` of lanes that have not moved yet: their last three points are all `start`."""
    gradients = loss.gradients(np.arange(len(start)), start)
    return np.stack([start, gradients], axis=1)[:, None].repeat(3, axis=1)


def follow(loss: Loss, goals: Goals, start: Floats) -> list[Stretch]:
    lanes, points = np.arange(len(start)), len(goals.l1)
    every_term = np.tile(np.arange(start.shape[1]), (len(lanes), 1))
    past = resting_at(loss, start)
    kept = [np.flatnonzero(own) for own in start]
    stretches: list[Stretch] = []
    pulls, done = past[:, 0, GRADIENT], 0
    while done < points:
        size, terms = room_for(max(map(len, kept))), start.shape[1]
        if size > _MOST_OF_THE_TERMS * terms or loss.rows > _ROWS_A_TERM * terms or not goals.l1[done].all():
            return [*stretches, (every_term, walk_in_batches(loss, goals, past, slice(done, None), every_term))]
        ahead = slice(done, done + POINTS_A_ROUND)
        working = np.array([widen(kept[lane], pulls[lane], goals.penalty.subset(lane), size) for lane in lanes])
        coefs = walk_in_batches(loss, goals, past, ahead, working)

        of_all = np.zeros((*coefs.shape[:2], terms))
        np.put_along_axis(of_all, working[:, None], coefs, axis=2)
        gradients = loss.gradients(lanes.repeat(coefs.shape[1]), of_all.reshape(-1, terms)).reshape(of_all.shape)
        accepted = _points_that_hold(gradients, of_all, goals, ahead)
        stretches.append((working, coefs[:, :accepted]))
        done += accepted
        latest = np.stack([values[:, :accepted][:, :-4:-1] for values in (of_all, gradients)], axis=2)
        past = latest if accepted >= 3 else np.concatenate([latest, past], axis=1)[:, :3]
        # The last point shows best which terms come next. Terms are let go only once the round has got somewhere.
        in_use = [own[values.any(axis=0)] for own, values in zip(working, coefs[:, accepted - 1 :], strict=True)]
        kept, pulls = (in_use, gradients[:, -1]) if accepted else (list(working), gradients[:, 0])
    return stretches


def walk_in_batches(loss: Loss, goals: Goals, past: Floats, points: slice, terms: Ints) -> Floats:
    """The coefficients of each lane's `terms`, as (lanes, points, terms)."""
    past = np.take_along_axis(past, terms[:, None, None], axis=3)
    batches = min(-(-16 * terms.size * terms.shape[1] // _HESSIAN_BYTES), len(terms))
    coefs = [
        walk(loss.subset(lanes, terms[lanes]), goals.part(points, lanes, terms[lanes]), past[lanes])
        for lanes in np.array_split(np.arange(len(terms)), batches)
    ]
    return np.concatenate(coefs)


def _points_that_hold(gradients: Floats, coefs: Floats, goals: Goals, points: slice) -> int:
    """How many of the first points are optimal on all the terms, in every lane."""
    holds = np.ones(gradients.shape[1], bool)
    for lane, (_, _, fallback) in enumerate(goals.tolerances):
        l1, l2 = goals.l1[points, lane].copy(), goals.l2[points, lane].copy()
        holds &= violations(gradients[lane], coefs[lane], l1, l2, goals.penalty.subset(lane)) <= fallback
    return [*holds, False].index(False)
