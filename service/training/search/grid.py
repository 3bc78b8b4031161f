"""The paths to try: the caller's strengths, or a grid from the data that all splits share."""

from dataclasses import replace
from functools import cache

import numpy as np

from service.schema import Floats
from service.training.fitting.candidate import Candidate, Variant
from service.training.fitting.fitter import Fitter, Start
from service.training.fitting.problem import Selection, SplitProblem
from service.training.planning.config import PenaltyConfig

# How far below its top a default grid ends. The search goes deeper while the score still improves there.
_SPANS = (1e-4, 1e-7, 1e-10)
_WIDE_SPANS = (1e-3, 1e-5, 1e-7)
DEPTHS = len(_SPANS)
_NEARLY_EMPTY = 1e3  # Ridge shrinks a direction to a thousandth at this many times its eigenvalue.
_AROUND_LEARNED, _AT_LEARNED = (64, 1 / 16), (2, 2)  # Multiples of a learned penalty, which is usually a little weak.
_RIDGE_DEPTH = 1e-2  # Ridge fades more slowly than the lasso, so its grid goes this much further.
_FADED_L2 = 10  # Beside an L1 part, this many times the span is a negligible l2.


def make_grid(
    fitter: Fitter, penalty: PenaltyConfig, mixes: tuple[float, ...], variants: list[Variant], points: int, depth: int
) -> list[Candidate]:
    """`mixes` are elastic net's, unless the penalty has its own l1_ratios."""
    problem, rows = fitter.whole, fitter.whole.split.rows
    if penalty.is_textbook:
        return [replace(path, variant=variant) for variant in variants for path in _textbook_paths(penalty, rows)]
    start = fitter.start()

    @cache
    def lambdas_of(offered: Variant, l1_share: float, l2_share: float) -> Floats:
        if penalty.lambdas:
            return _descending(penalty.lambdas)
        selection, learned = problem.selection(offered), problem.learned_lambda
        if learned and offered.flexible is not False and not l1_share:
            top, bottom = learned * start.curvature * np.array(_AROUND_LEARNED if points > 1 else _AT_LEARNED)
        else:
            span = (_WIDE_SPANS if len(selection.terms) >= rows else _SPANS)[depth]
            top, bottom = _default_ends(problem, selection, start, l1_share, l2_share, span)
        return top * (bottom / top) ** (np.arange(points) / max(points - 1, 1))

    candidates = []
    for variant in variants:
        for l1_share, l2_share in _shares(penalty, mixes, start.unit, variant):
            lambdas = lambdas_of(replace(variant, k=None), l1_share, l2_share)
            l1, l2 = 2 * rows * l1_share * lambdas, rows * l2_share * lambdas
            candidates.append(Candidate(lambdas, np.full(len(lambdas), l1_share), l1, l2, False, variant))
    return candidates


def _descending(values: list[float] | None) -> Floats:
    return np.array(sorted(set(values or [0.0]), reverse=True), float)


def _textbook_paths(penalty: PenaltyConfig, rows: int) -> list[Candidate]:
    """A path along l1 for each l2, or one along l2 if there is no l1."""
    l1s, l2s = _descending(penalty.l1), _descending(penalty.l2)
    pairs = [(l1s, np.full(len(l1s), l2)) for l2 in l2s] if penalty.l1 else [(np.zeros(len(l2s)), l2s)]
    paths = []
    for l1, l2 in pairs:
        total = l1 / 2 + l2
        ratios = np.where(total > 0, l1 / 2 / total, float(l1.any()))
        paths.append(Candidate(total / rows, ratios, l1, l2, is_textbook=True))
    return paths


def _shares(
    penalty: PenaltyConfig, mixes: tuple[float, ...], unit: float, variant: Variant
) -> list[tuple[float, float]]:
    """Each l1_ratio, with 1 minus it worked out apart, since a large `unit` puts it very near 1."""
    automatic = [0.0, 1.0] if variant.flexible is False else [0.0]  # Learned weights do the lasso's work.
    if ratios := {"ridge": [0.0], "lasso": [1.0], "auto": automatic}.get(penalty.type, penalty.l1_ratios):
        return [(ratio, 1 - ratio) for ratio in dict.fromkeys(ratios)]
    weights = [(mix * unit, 1 - mix) for mix in mixes]
    return [(l1 / (l1 + l2), l2 / (l1 + l2)) for l1, l2 in weights]


def first_lambda(fitter: Fitter) -> float:
    """The lasso's, below which its first term enters."""
    return _default_ends(fitter.whole, fitter.whole.selection(Variant()), fitter.start(), 1.0, 0.0, 1.0)[0]


def _default_ends(
    problem: SplitProblem, selection: Selection, start: Start, l1_share: float, l2_share: float, span: float
) -> tuple[float, float]:
    """The lambda at which the model is empty, or nearly so, and one at which the penalty has faded by `span`."""
    data, penalty = selection.data, selection.penalty
    penalized = np.flatnonzero(penalty.l1_weights)
    gradient = start.gradient[problem.varying.terms.searchsorted(selection.terms)]
    # A term that is pulled against a bound of 0 stays there, however weak the penalty.
    gradient = np.where(np.where(gradient > 0, penalty.upper, penalty.lower) == 0, 0, gradient)
    pulls = np.abs(gradient[penalized])
    if not pulls.any():
        return 1.0, span
    l1_weights, l2_weights = penalty.l1_weights[penalized], penalty.l2_weights[penalized] / start.curvature
    # The penalty must fade on every term, but not on those that the data have already condemned.
    heaviest = np.median if problem.has_weights_from_data else np.max

    # Ridge shrinks a direction by eigenvalue / (eigenvalue + lambda). The gradient's direction stands for all.
    size = np.abs(data.cross).max() or 1.0
    direction = gradient / np.abs(gradient).max()
    gram_times_direction = (data.cross - data.gradient(np.arange(len(gradient)), size * direction)) / size
    eigenvalue = max(direction @ gram_times_direction / (direction @ direction), 1.0)
    ridge_top = _NEARLY_EMPTY * eigenvalue / l2_weights.min()
    if l1_share == 0:
        return ridge_top, _RIDGE_DEPTH * span * eigenvalue / heaviest(l2_weights)

    top = (pulls / l1_weights).max() / l1_share
    if groups := problem.groups(selection):
        entries = groups.lengths(gradient / groups.scales)[groups.weights > 0] / groups.weights[groups.weights > 0]
        top = (1 + 1e-6) * entries.max() / l1_share  # At the very edge, round-off would let a group in.
    bottom = span * pulls.max() / heaviest(l1_weights) / l1_share
    if l2_share:  # Either part alone may be what empties the model, and both must fade at the other end.
        top = min(top, _NEARLY_EMPTY * ridge_top / l2_share)
        bottom = min(bottom, _FADED_L2 * span / heaviest(l2_weights) / l2_share)
    return top, min(bottom, top * span)
