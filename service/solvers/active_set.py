"""An exact active-set method on the Gram matrix, for any mix of l1, l2, weights and bounds.

The active terms, with their signs fixed, make a linear system. Step towards its solution, drop a
term that reaches 0 or a bound on the way, and on arriving add the terms that would gain by moving.
One Cholesky factor serves the whole path. When l2 changes it goes stale, and then preconditions
conjugate gradients until those have cost as much as a new factor would.
"""

from typing import NamedTuple

import numpy as np

from service.schema import Flags, Floats, Ints
from service.solvers import cholesky
from service.solvers.cholesky import copy, dot
from service.solvers.compiled import kernel
from service.solvers.problem import Gram, NotOptimal, Penalty

ROUNDOFF = 2e-15  # Of a gradient entry, per unit of sum|b|.
_MOST_EASING = 5e3
_INEXACT = 1e-4  # The set may still change, so a step need only cut the residual by this much.


@kernel
def allowance(tolerance: float, attempt: int, coef: Floats) -> float:
    """The violation to stop at. Where terms are nearly dependent the last digits never come, so it eases."""
    size = 0.0
    for value in coef:
        size += abs(value)
    return tolerance * min(1 + (attempt / 40) ** 6, _MOST_EASING) + ROUNDOFF * size


class ActiveSets(NamedTuple):
    """What the method carries from one point to the next. Each array has a row for each of several problems."""

    coefs: Floats
    gradients: Floats  # cross - gram @ coefs
    factors: Floats  # Of the active terms' Gram matrix, with its ridge.
    active: Ints  # In the factor's order.
    is_active: Flags
    signs: Floats
    sizes: Ints  # Active terms.
    factored_l2: Floats
    debts: Floats  # Iterations that a stale factor has cost. Infinite if it is of no use.
    work: Floats
    found: Ints

    @classmethod
    def starting_at(cls, coefs: Floats, lower: Floats, upper: Floats) -> "ActiveSets":
        """All are (problems, terms). `gradients` is left for the caller to fill in."""
        count, terms = coefs.shape
        is_active = (coefs != 0) & (lower < coefs) & (coefs < upper)
        return cls(
            coefs=coefs.copy(),
            gradients=np.empty(coefs.shape),
            factors=np.empty((count, terms, terms | 1)),  # An odd stride avoids cache conflicts.
            active=(~is_active).argsort(kind="stable"),
            is_active=is_active,
            signs=np.sign(coefs),
            sizes=is_active.sum(axis=1),
            factored_l2=np.zeros(count),
            debts=np.full(count, np.inf),
            work=np.empty((count, 7, terms)),
            found=np.empty(coefs.shape, np.int64),
        )


def follow_path(gram: Gram, l1: Floats, l2: Floats, penalty: Penalty, start: Floats, tolerance: float) -> Floats:
    """The coefficients at each (l1, l2)."""
    sets, path = ActiveSets.starting_at(start[None], penalty.lower, penalty.upper), np.empty((len(l1), len(start)))
    if not _follow(sets, gram.matrix, gram.cross, l1, l2, penalty, tolerance, path):
        raise NotOptimal
    return path


@kernel
def _follow(
    sets: ActiveSets, gram: Floats, cross: Floats, l1: Floats, l2: Floats, penalty: Penalty, aim: float, path: Floats
) -> bool:
    update_gradient(gram, cross, sets.coefs[0], sets.gradients[0], sets.found[0])
    for point in range(len(l1)):
        if not solve_point(sets, 0, gram, cross, l1[point], l2[point], penalty, aim):
            return False
        copy(sets.coefs[0], path[point])
    return True


@kernel
def solve_point(
    sets: ActiveSets, own: int, gram: Floats, cross: Floats, l1: float, l2: float, penalty: Penalty, tolerance: float
) -> bool:
    """Move problem `own` to its optimum, in place. Returns whether it met the optimality conditions."""
    coef, gradient, sign, factor = sets.coefs[own], sets.gradients[own], sets.signs[own], sets.factors[own]
    active, is_active, work, found = sets.active[own], sets.is_active[own], sets.work[own], sets.found[own]
    size, factored_l2, debt = sets.sizes[own], sets.factored_l2[own], sets.debts[own]
    residual, gains, is_optimal = work[0], work[6], False
    for attempt in range(1000 + 20 * len(cross)):
        worst, limit = 0.0, allowance(tolerance, attempt, coef)
        for i in range(size):
            j = active[i]
            residual[i] = gradient[j] - l2 * penalty.l2_weights[j] * coef[j] - l1 * penalty.l1_weights[j] * sign[j]
            worst = max(worst, abs(residual[i]))
        if debt == np.inf or (l2 != factored_l2 and debt >= min(size / 8, 8 + size / 40)):
            factored_l2, debt = l2, 0.0
            _extend(factor, 0, size, active, gram, l2, penalty.l2_weights, work[1])
        # At a new point, let the active terms move first: on correlated terms most gains then vanish.
        if attempt > 0 or worst <= limit:
            entering = _entering(gradient, coef, is_active, l1, l2, penalty, limit, sign, gains, found)
            is_optimal = worst <= limit and entering == 0
            if is_optimal:
                break
            before = size
            for j in found[: min(entering, 8 + size // 4)]:
                active[size], is_active[j], residual[size] = j, True, gains[j]
                size += 1
            _extend(factor, before, size, active, gram, factored_l2, penalty.l2_weights, work[1])
        while size:
            debt += _newton_step(factor, size, active, penalty.l2_weights, l2 - factored_l2, work, limit)
            before = size
            size = _advance(factor, size, active, is_active, coef, sign, l1, penalty, work)
            if size == before:
                break
        update_gradient(gram, cross, coef, gradient, found)
    sets.sizes[own], sets.factored_l2[own], sets.debts[own] = size, factored_l2, debt
    return is_optimal


@kernel
def _extend(
    factor: Floats, size: int, new_size: int, active: Ints, gram: Floats, l2: float, weights: Floats, scratch: Floats
) -> None:
    for tile in range(size, new_size, 8):  # Eight rows of `gram` at a time stay in cache, and fill a line of `factor`.
        end = min(tile + 8, new_size)
        for i in range(end):
            for place in range(max(tile, i), end):
                factor[i, place] = gram[active[place], active[i]]
    for place in range(size, new_size):
        factor[place, place] += l2 * weights[active[place]]
    cholesky.extend(factor, size, new_size, scratch)


@kernel
def update_gradient(gram: Floats, cross: Floats, coef: Floats, gradient: Floats, used: Ints) -> None:
    """From scratch, so that no error builds up and the stopping rule is a true check."""
    last = -1
    for j in range(len(coef)):
        gradient[j] = cross[j]
        if coef[j] != 0:
            last += 1
            used[last] = j
    for i in range(0, last + 1, 4):
        a, b, c, d = used[i], used[min(i + 1, last)], used[min(i + 2, last)], used[min(i + 3, last)]
        weights = (coef[a], coef[b] * (b != a), coef[c] * (c != b), coef[d] * (d != c))
        cholesky.subtract_rows(gradient, (gram[a], gram[b], gram[c], gram[d]), weights)


@kernel
def _entering(
    gradient: Floats,
    coef: Floats,
    is_active: Flags,
    l1: float,
    l2: float,
    penalty: Penalty,
    limit: float,
    sign: Floats,
    gains: Floats,
    found: Ints,
) -> int:
    """Count the resting terms that would gain by moving. Lists them in `found`, best first, with `sign` and `gains`."""
    count = 0
    for j in range(len(coef)):
        if is_active[j]:
            continue
        pull = gradient[j] - l2 * penalty.l2_weights[j] * coef[j]
        sign[j] = np.sign(coef[j] if coef[j] != 0 else pull)
        gain = pull - l1 * penalty.l1_weights[j] * sign[j]
        may_rise = gain > limit and coef[j] < penalty.upper[j] and (coef[j] != 0 or pull > 0)
        may_fall = gain < -limit and coef[j] > penalty.lower[j] and (coef[j] != 0 or pull < 0)
        if may_rise or may_fall:
            gains[j] = gain
            place = count
            while place and abs(gains[found[place - 1]]) < abs(gain):
                found[place] = found[place - 1]
                place -= 1
            found[place] = j
            count += 1
    return count


@kernel
def _newton_step(
    factor: Floats, size: int, active: Ints, l2_weights: Floats, stale_by: float, work: Floats, limit: float
) -> int:
    """Solve (R'R + stale_by * w2) step = residual. Returns the iterations beyond the first.

    Rows of `work`: 0 the residual, 1 the step, 2 the residual that a full step leaves, the rest scratch.
    """
    residual, step, left = work[0, :size], work[1, :size], work[2, :size]
    guess, direction, image = work[3, :size], work[4, :size], work[5, :size]
    worst = 0.0
    for i in range(size):
        step[i], left[i], direction[i], image[i] = 0.0, residual[i], 0.0, 0.0
        worst = max(worst, abs(left[i]))
    goal, previous = max(0.5 * limit, _INEXACT * worst), np.inf
    for iteration in range(size + 5):
        for i in range(size):
            guess[i] = left[i]
        cholesky.solve(factor, size, guess)
        product, curvature = dot(left, guess), 0.0
        for i in range(size):
            direction[i] = guess[i] + product / previous * direction[i]
            image[i] = left[i] + product / previous * image[i]  # R'R @ direction, without a product.
            curvature += direction[i] * (image[i] + stale_by * l2_weights[active[i]] * direction[i])
        if not curvature > 0:
            return size
        length, previous, worst = product / curvature, product, 0.0
        for i in range(size):
            step[i] += length * direction[i]
            left[i] -= length * (image[i] + stale_by * l2_weights[active[i]] * direction[i])
            worst = max(worst, abs(left[i]))
        if worst <= goal:
            return iteration
    return size


@kernel
def _advance(
    factor: Floats,
    size: int,
    active: Ints,
    is_active: Flags,
    coef: Floats,
    sign: Floats,
    l1: float,
    penalty: Penalty,
    work: Floats,
) -> int:
    """Take as much of the step as keeps signs and bounds, and drop what stops it. Returns the new size."""
    residual, step, left, walls, reach = work[0], work[1], work[2], work[3], work[4]
    share = 1.0
    for i in range(size):
        j = active[i]
        walls[i] = penalty.upper[j] if step[i] > 0 else penalty.lower[j]
        if step[i] * sign[j] < 0 and l1 * penalty.l1_weights[j] > 0:
            walls[i] = 0.0
        reach[i] = max((walls[i] - coef[j]) / step[i], 0.0) if step[i] != 0 else np.inf
        share = min(share, reach[i])
    for i in range(size - 1, -1, -1):
        j = active[i]
        coef[j] += share * step[i]
        residual[i] += share * (left[i] - residual[i])
        if reach[i] <= share:
            coef[j], is_active[j] = walls[i], False
            cholesky.remove(factor, size, i)
            size -= 1
            for k in range(i, size):
                active[k], residual[k] = active[k + 1], residual[k + 1]
    return size
