"""The unpenalized fits that a relaxed path is blended with."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.newton.loss import Goals, Loss
from service.solvers.newton.rounds import Stretch, resting_at, walk_in_batches
from service.solvers.problem import Penalty
from service.solvers.spectrum import NEGLIGIBLE_RIDGE


def refit(loss: Loss, goals: Goals, stretches: list[Stretch]) -> list[Stretch]:
    """At each point, the unpenalized fit on the terms that are not 0, within their bounds."""
    lanes, refits = np.arange(len(goals.tolerances)), []
    for terms, coefs in stretches:
        out = np.zeros(coefs.shape)
        in_use = (coefs != 0) | (goals.penalty.l1_weights[lanes[:, None], terms] == 0)[:, None]
        for point in range(coefs.shape[1]):
            is_new = (in_use[:, point] != in_use[:, point - 1]).any(axis=1) | (point == 0)
            out[~is_new, point] = out[~is_new, point - 1]
            if len(own := lanes[is_new]):
                # Each lane's terms in use come first. Those that follow, to fill the array, are held at 0.
                places = (~in_use[own, point]).argsort(kind="stable")[:, : in_use[own, point].sum(axis=1).max()]
                at = own[:, None], point, places
                out[at] = _refit_point(loss, goals, own, terms[own[:, None], places], coefs[at], in_use[at])
        refits.append((terms, out))
    return refits


def _refit_point(loss: Loss, goals: Goals, lanes: Ints, terms: Ints, start: Floats, is_free: np.ndarray) -> Floats:
    loss, goals = loss.subset(lanes, terms), goals.part(slice(1), lanes, terms)
    l1_weights, _, lower, upper = goals.penalty
    # A negligible ridge keeps the fit finite where the terms separate the classes.
    penalty = Penalty(l1_weights, np.sign(l1_weights), np.where(is_free, lower, 0), np.where(is_free, upper, 0))
    goals = goals._replace(l1=0 * goals.l1, l2=np.full(goals.l2.shape, NEGLIGIBLE_RIDGE), penalty=penalty)
    past = resting_at(loss, start)
    return walk_in_batches(loss, goals, past, slice(1), np.tile(np.arange(terms.shape[1]), (len(lanes), 1)))[:, 0]
