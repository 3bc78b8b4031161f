"""Follow one path. Each step solves a squared loss that has the true gradient, on the groups that matter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from service.schema import Floats, Ints
from service.solvers.groups.penalty import Groups
from service.solvers.groups.quadratic import Quadratic
from service.solvers.problem import Data, NotOptimal, Rows
from service.solvers.working_set import room_for

_MOST_TRIALS, _TRIALS_AT_FULL_AIM, _TRIALS_A_HESSIAN = 400, 30, 4


class Smooth(NamedTuple):
    gradient: Callable[[Floats], Floats]  # Downhill, at these coefficients.
    hessian: Callable[[Floats, Ints], Floats]  # Likewise, for these terms.
    is_quadratic: bool
    rows: float

    @classmethod
    def squared(cls, data: Data) -> "Smooth":
        def gradient(coefs: Floats) -> Floats:
            used = np.flatnonzero(coefs)
            return data.gradient(used, coefs[used])

        rows = len(data.y) if isinstance(data, Rows) else np.inf
        return cls(gradient, lambda _, terms: data.subset(terms).as_gram().matrix, True, rows)


def follow_groups(
    loss: Smooth, l1s: Floats, l2s: Floats, groups: Groups, start: Floats, aim: float, promise: float
) -> Floats:
    """The coefficients at each point. Each is optimal to `aim`, or where that is out of reach, to `promise`."""
    path, coefs, gradient = np.empty((len(l1s), len(start))), start, loss.gradient(start)
    model: Quadratic | None = None
    for out, l1, l2 in zip(path, l1s.tolist(), l2s.tolist(), strict=True):
        gaps = groups.violations(gradient, coefs, l1, l2)
        record = gaps.max(initial=0.0)
        for trial in range(_MOST_TRIALS):
            if gaps.max(initial=0.0) <= (aim if trial < _TRIALS_AT_FULL_AIM else promise):
                break
            is_stale = not loss.is_quadratic and trial % _TRIALS_A_HESSIAN == _TRIALS_A_HESSIAN - 1
            if model is None or is_stale or gaps[model.groups].max() < gaps.max():
                terms = _working_set(groups, gradient, coefs, loss.rows)
                model = Quadratic(loss.hessian(coefs, terms), terms, groups)
            step, own = np.zeros(len(coefs)), model.terms
            inner_aim = aim / 10 if loss.is_quadratic else max(aim / 10, gaps.max() / 1000)
            step[own] = model.solve(gradient[own], coefs[own], l1, l2, inner_aim) - coefs[own]
            for share in 0.5 ** np.arange(60):
                tried = coefs + share * step
                gradient = loss.gradient(tried)
                gaps = groups.violations(gradient, tried, l1, l2)
                if (
                    loss.is_quadratic
                    or gaps.max() <= record / 2
                    or _bound_on_rise(groups, coefs, tried, gradient, l1, l2) <= 0
                ):
                    break
            coefs, record = tried, min(record, gaps.max())
        else:
            raise NotOptimal
        out[:] = coefs
    return path


def _bound_on_rise(groups: Groups, before: Floats, after: Floats, gradient: Floats, l1: float, l2: float) -> float:
    return groups.value(after, l1, l2) - groups.value(before, l1, l2) - float(gradient @ (after - before))


def _working_set(groups: Groups, gradient: Floats, coefs: Floats, rows: float) -> Ints:
    """Group by group: all the terms, or on a wide table, the groups in use and those nearest to entering."""
    is_chosen = np.ones(len(groups.weights), bool)
    if len(coefs) > rows:
        in_use = groups.lengths(coefs) > 0
        priority = np.where(
            in_use, np.inf, groups.lengths(gradient / groups.scales) / np.maximum(groups.weights, 1e-150)
        )
        is_chosen[np.argsort(-priority)[room_for(int(in_use.sum())) :]] = False
    terms = np.flatnonzero(is_chosen[groups.of_term])
    return terms[groups.of_term[terms].argsort(kind="stable")]
