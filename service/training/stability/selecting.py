"""Fit the start of the lasso's path on each half, and count which columns enter first."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from service.model.stability import Stability
from service.schema import Floats, Ints
from service.training.design.design import Design
from service.training.design.splits import Split
from service.training.fitting.candidate import Candidate, Variant
from service.training.fitting.fitters import fitter_for
from service.training.fitting.moments import quickest_moments
from service.training.fitting.scaling import Fit
from service.training.planning.config import StabilityConfig
from service.training.planning.plan import Plan
from service.training.search.grid import first_lambda
from service.training.stability.bound import calibrate, expected_false_positives
from service.training.stability.halves import complementary_halves

_STEP, _HEADROOM = 0.88, 1.3
_LENGTHS = (12, 20, 28, 38, 50, 80)
_COLUMNS_PLOTTED = 40


def select_stably(plan: Plan, asked: StabilityConfig, searched: Design, files: ExitStack) -> Stability:
    pairs = (asked.resamples + 1) // 2
    partition = complementary_halves(plan, searched, pairs)
    design = Design(plan, searched.rows, partition, searched.layout, plan.named_pairs)
    rules = replace(plan.term_rules(), score=None, relaxes=False, needs_unpenalized=False)
    fitter = fitter_for(plan.family, quickest_moments(design, plan)(design), rules, files)
    is_forced, rows = rules.by_column[0] == 0, partition.final.rows
    columns = max(int((~is_forced).sum()), 1)
    picks, threshold = calibrate(asked.false_positives, columns, pairs, rows // 2)
    grid = _HEADROOM * first_lambda(fitter) * _STEP ** np.arange(_LENGTHS[-1])

    def entries(length: int, halves: list[Split]) -> list[tuple[Ints, Ints]]:
        lambdas = grid[:length]
        lasso = Candidate(lambdas, np.ones(length), 2 * rows * lambdas, np.zeros(length), False, Variant())
        fits = fitter.fit([lasso], lambda done: None, halves)
        return [_first_entries(own.paths[0], design, fitter.whole.scales, is_forced, picks) for own in fits]

    # Two halves show how far the paths must go. One that then picks too few only makes the bound safer.
    halves = partition.splits[:-1]
    pilots = (entries(length, halves[:2]) for length in _LENGTHS)
    reached = next((found for found in pilots if all(len(own) == picks for own, _ in found)), None)
    length = len(grid) if reached is None else min(max((int(at[-1]) for _, at in reached), default=0) + 5, len(grid))
    entered = np.zeros((rules.columns, length), np.int32)
    for picked, points in entries(length, halves):
        entered[picked, points] += 1
    paths = np.where(is_forced[:, None], 1.0, entered.cumsum(axis=1) / (2 * pairs))
    plotted = np.argsort(-paths[:, -1], kind="stable")[:_COLUMNS_PLOTTED]
    bound = expected_false_positives(threshold, picks, columns, pairs)
    return Stability(threshold, picks, 2 * pairs, bound, paths[:, -1].copy(), grid[:length], plotted, paths[plotted])


def _first_entries(fit: Fit, design: Design, scales: Floats, is_forced: np.ndarray, picks: int) -> tuple[Ints, Ints]:
    """The first columns to enter, and the points at which they do. At one point, the larger coefficient is first."""
    points = (fit.coefs != 0).argmax(axis=0)
    sizes = np.abs(fit.coefs[points, np.arange(len(points))]) * scales[fit.terms]
    order = np.lexsort((-sizes, points))
    terms = fit.terms[order]
    partners = design.blocks.partners[terms] if design.is_flexible else np.full(len(terms), -1)
    first_points: dict[int, int] = {}
    for point, *columns in zip(
        points[order].tolist(), design.term_columns[terms].tolist(), partners.tolist(), strict=True
    ):
        for column in columns:
            if column >= 0 and not is_forced[column]:
                first_points.setdefault(column, point)
    return np.array([*first_points][:picks], int), np.array([*first_points.values()][:picks], int)
