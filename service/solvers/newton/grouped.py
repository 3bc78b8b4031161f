"""Hand each lane's loss to the group lasso's solver."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.groups.path import Smooth, follow_groups
from service.solvers.groups.penalty import Groups
from service.solvers.newton.loss import Goals, Loss
from service.solvers.newton.rounds import Stretch


def follow_each_in_groups(loss: Loss, goals: Goals, groups: list[Groups], start: Floats) -> list[Stretch]:
    """`follow` for the group lasso, one lane at a time."""
    first, paths = np.arange(1), []
    every_term = np.tile(np.arange(start.shape[1]), (len(start), 1))
    for lane, (least, most, promise) in enumerate(goals.tolerances):
        own = loss.subset(first + lane, every_term[:1])

        def hessian(coefs: Floats, terms: Ints, own: Loss = own) -> Floats:
            out = np.empty((1, len(terms), len(terms)))
            own.subset(first, terms[None]).renew_hessians(first, coefs[None, terms], out, may_share=False)
            return out[0]

        smooth = Smooth(lambda coefs, own=own: own.gradients(first, coefs[None])[0], hessian, False, loss.rows)  # type: ignore[misc]
        aim = max(least, most / 10)
        paths.append(
            follow_groups(smooth, goals.l1[:, lane], goals.l2[:, lane], groups[lane], start[lane], aim, promise)
        )
    return [(every_term, np.array(paths))]
