"""The paths to try: the caller's strengths, or a grid from the data that all folds share."""

from dataclasses import dataclass, replace

import numpy as np

from service.schema import Floats
from service.training.config import DEFAULT_LAMBDAS, DEFAULT_MIXES, PenaltyConfig
from service.training.fitting import SplitProblem

# How far below its top a default grid ends. The search goes deeper while the score still improves there.
_SPANS = (1e-4, 1e-7, 1e-10)
_WIDE_SPANS = (1e-3, 1e-5, 1e-7)
DEPTHS = len(_SPANS)


@dataclass
class Candidate:
    """One path, strongest penalty first, on both scales. They agree at n = all the training rows."""

    lambdas: Floats
    l1_ratios: Floats
    l1: Floats  # The textbook strengths, of RSS + l1 * sum|b| + l2 * sum b^2.
    l2: Floats
    is_textbook: bool  # Whether it is these, rather than lambda, that stay fixed in a fold.
    k: int | None = None

    def strengths(self, rows: int, all_rows: int) -> tuple[Floats, Floats]:
        """The solvers' l1 and l2, which are per row, for a fit on `rows` of all the training rows."""
        n = rows if self.is_textbook else all_rows
        return self.l1 / (2 * n), self.l2 / n


def make_grid(problem: SplitProblem, depth: int) -> list[Candidate]:
    config, rows = problem.design.plan.config, problem.split.rows
    if config.penalty.is_textbook:
        paths = _textbook_paths(config.penalty, rows)
    else:
        given = _descending(config.penalty.lambdas)
        paths = []
        for l1_share, l2_share in _mixes(problem):
            lambdas = given if config.penalty.lambdas else _default_lambdas(problem, l1_share, l2_share, depth)
            l1, l2 = 2 * rows * l1_share * lambdas, rows * l2_share * lambdas
            paths.append(Candidate(lambdas, np.full(len(lambdas), l1_share), l1, l2, is_textbook=False))
    return [replace(path, k=k) for k in config.ks for path in paths] or paths


def _descending(values: list[float] | None) -> Floats:
    return np.array(sorted(set(values or [0.0]), reverse=True), float)


def _textbook_paths(penalty: PenaltyConfig, rows: int) -> list[Candidate]:
    l1s, l2s = _descending(penalty.l1), _descending(penalty.l2)
    pairs = [(l1s, np.full(len(l1s), l2)) for l2 in l2s] if penalty.l1 else [(np.zeros(len(l2s)), l2s)]
    paths = []
    for l1, l2 in pairs:
        unpenalized = np.full(len(l1), float(l1.any()))
        total = l1 / 2 + l2
        ratios = np.divide(l1 / 2, total, out=unpenalized, where=total > 0)
        paths.append(Candidate(total / rows, ratios, l1, l2, is_textbook=True))
    return paths


def _mixes(problem: SplitProblem) -> list[tuple[float, float]]:
    """Each l1_ratio, with 1 minus it worked out apart, since a large target puts it very near 1."""
    config = problem.design.plan.config
    ratios = {"ridge": [0.0], "lasso": [1.0]}.get(config.penalty.type, config.penalty.l1_ratios)
    if ratios:
        return [(ratio, 1 - ratio) for ratio in dict.fromkeys(ratios)]
    spread = float(problem.centered.scales[problem.design.target]) or 1.0
    mixes = DEFAULT_MIXES if config.cv else (0.5,)
    return [(mix * spread / (mix * spread + (1 - mix)), (1 - mix) / (mix * spread + (1 - mix))) for mix in mixes]


def _default_lambdas(problem: SplitProblem, l1_share: float, l2_share: float, depth: int) -> Floats:
    loss, penalty = problem.whole.loss, problem.whole.penalty
    held = np.flatnonzero(penalty.l1_weights)
    span = (_WIDE_SPANS if len(loss.cross) >= problem.split.rows else _SPANS)[depth]
    pull = loss.cross
    if 0 < len(held) < len(pull):  # The path starts where only the unpenalized terms are fitted.
        everything = np.arange(len(pull))
        pull = loss.gradient(everything, problem.solve(np.array([1e200]), np.zeros(1), None))[0]
    # A term that is pulled against a bound of 0 stays there, however weak the penalty.
    pull = np.where(np.where(pull > 0, penalty.upper, penalty.lower) == 0, 0, pull)
    if not pull[held].any():
        return _geometric(1.0, span)
    l1_weights, l2_weights = penalty.l1_weights[held], penalty.l2_weights[held]
    # Ridge shrinks a direction by eigenvalue / (eigenvalue + lambda), whatever the target's units.
    unit = pull / np.abs(pull).max()
    eigenvalue = unit @ (loss.cross - loss.gradient(np.arange(len(unit)), unit * np.abs(pull).max()))
    eigenvalue = max(eigenvalue / np.abs(pull).max() / (unit @ unit), 1.0)
    ridge_top = 1e3 * eigenvalue / l2_weights.min()
    if l1_share == 0:
        return _geometric(ridge_top, 1e-2 * span * eigenvalue / l2_weights.max())
    top = (np.abs(pull[held]) / l1_weights).max() / l1_share
    bottom = span * np.abs(pull[held]).max() / l1_weights.max() / l1_share
    if l2_share:  # Either part alone may be what empties the model, and both must fade at the other end.
        top = min(top, 1e3 * ridge_top / l2_share)
        bottom = min(bottom, 10 * span / l2_weights.max() / l2_share)
    return _geometric(top, min(bottom, top * span))


def _geometric(top: float, bottom: float) -> Floats:
    return top * (bottom / top) ** (np.arange(DEFAULT_LAMBDAS) / (DEFAULT_LAMBDAS - 1))
