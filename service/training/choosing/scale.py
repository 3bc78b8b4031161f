"""Whether a positive target is better fitted by its logarithm."""

import numpy as np

from service.schema import Floats
from service.solvers.cholesky import solved
from service.solvers.threads import in_threads
from service.training.design.design import RESPONSE, TARGET
from service.training.design.layout import Layout
from service.training.design.splits import Split
from service.training.fitting.evidence import Prior
from service.training.fitting.moments import Moments
from service.training.fitting.problem import SplitProblem
from service.training.planning.plan import TermRules

_UNCAPPED = 0.995
_CLEAR_GAIN = 0.99  # In a tie, the target's own units are easier to read.


def prefers_log(moments: Moments, rules: TermRules, layout: Layout) -> bool:
    """By a rough additive fit's validated error in the target's units. The moments' response is the logarithm.

    The largest errors are capped, or the few rows that a rough fit gets far wrong would decide.
    """
    design, scales = moments.design, np.array([RESPONSE, TARGET])
    batch = design.batch(layout.block, np.arange(len(layout.block.target)))
    prior, folds = Prior.first_guess(design.blocks.kinds, rules.columns), design.partition.fold[batch.rows]

    def errors(split: Split) -> Floats:
        problem = SplitProblem(moments, split, rules)
        terms, centered, (factor, _) = (
            problem.varying.terms,
            problem.centered,
            problem.regression(problem.varying).factor(prior),
        )
        crosses = centered.covariances(problem.slots[terms], scales) / problem.scales[terms]
        coefs = np.array([solved(factor, cross) for cross in crosses])
        fit = problem.scaling.as_fit(terms, coefs, (centered.means + design.slots.shifts)[scales])
        of_log, direct = batch.times(fit.table()).T
        trains = split.trains_on[folds]
        weights = batch.weights * trains
        smearing = np.exp(np.where(trains, batch.response - of_log, 0)) @ weights / (weights.sum() or 1)
        predictions = np.clip([smearing * np.exp(of_log), direct], batch.target.min(), batch.target.max())
        is_scored = trains if split.held_out is None else folds == split.held_out
        return (np.square(predictions - batch.target) * batch.weights)[:, is_scored]

    splits = design.partition.splits[:-1] or design.partition.splits
    squares = np.hstack(in_threads(errors, splits, design.slots.size**2 * 10))
    of_log, direct = np.minimum(squares, np.quantile(squares, _UNCAPPED, axis=1, keepdims=True)).sum(axis=1)
    return bool(of_log < _CLEAR_GAIN * direct)
