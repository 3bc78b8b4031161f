"""What a sample of the rows shows: out-of-fold residuals for intervals, and points for the plots."""

from functools import reduce

import numpy as np

from service.families.metrics.classes import THRESHOLD
from service.families.metrics.metric import Totals
from service.families.metrics.ranking import ACTUAL, PREDICTED, WEIGHT, Ranking, pool
from service.machine import CORES
from service.model.details import GROUPS_KEPT, RESIDUALS_KEPT, ROWS_KEPT, Ranked, Sample
from service.schema import Floats, Ints
from service.solvers.threads import in_threads
from service.training.design.design import FIRST_NUMBER, RESPONSE, Batch, Design
from service.training.fitting.fitter import MODEL
from service.training.search.search import Search
from service.training.search.validation import Validation


def path_residuals(search: Search, validation: Validation, sample: list[Batch]) -> tuple[Floats, Floats]:
    """At each point: evenly spaced order statistics of the response's residuals, and their mean square."""
    held_out, family = validation.path(search.winner), search.scorer.family
    weights = np.concatenate([batch.weights for batch in sample])
    starts = np.cumsum([0, *(len(batch.rows) for batch in sample)])
    # Single precision sorts twice as fast, and in units of the response's spread it neither overflows nor vanishes.
    problem = search.problem
    unit = problem.centered.scales[RESPONSE] / np.sqrt(family.variance(np.array(problem.mean_response))) or 1.0
    residuals = np.empty((len(search.candidate.lambdas), len(weights)), np.float32)

    def fill(place: int) -> Floats:
        batch = sample[place]
        own = family.residual(batch.response[:, None], held_out(batch))
        own /= unit
        residuals[:, starts[place] : starts[place + 1]] = own.T
        return batch.weights @ np.square(own, out=own)

    squares = np.sum(in_threads(fill, range(len(sample)), 8 * residuals.size / len(sample)), axis=0)
    ranks = np.linspace(0, len(weights) - 1, min(len(weights), RESIDUALS_KEPT)).round().astype(int)
    shares = np.array_split(residuals, CORES)
    ordered = in_threads(lambda own: _order_statistics(own, weights, ranks), shares, residuals.size)
    return unit * np.vstack(ordered).astype(float), unit**2 * squares / weights.sum()


def _order_statistics(residuals: np.ndarray, weights: Floats, ranks: Ints) -> Floats:
    """Of each row of residuals. A rank stands for a share of the weight, so heavy residuals take several."""
    if weights.min() == weights.max():
        residuals.sort()
        return residuals[:, ranks]
    wanted = (ranks + 0.5) * weights.mean()
    chosen = np.empty((len(residuals), len(ranks)))
    for out, own in zip(chosen, residuals, strict=True):
        order = own.argsort()
        out[:] = own[order[weights[order].cumsum().searchsorted(wanted)]]
    return chosen


def ranked_rows(folds: list[Totals], *, has_classes: bool) -> Ranked | None:
    rankings = [Ranking([part[:, MODEL : MODEL + 1] for part in fold.ranking.parts]) for fold in folds if fold.ranking]
    if not rankings:
        return None
    ordered, confusion = reduce(Ranking.__add__, rankings).ordered()[:, 0], None
    if has_classes:
        predicted, positive, weight = ordered
        sides = np.array([predicted < THRESHOLD, predicted >= THRESHOLD])
        confusion = np.array([sides @ (weight - positive), sides @ positive])
    # Pooling weighted predictions in place of the actual values gives each group's expected total.
    expected = pool(np.array([ordered[PREDICTED], ordered[PREDICTED] * ordered[WEIGHT], ordered[WEIGHT]]), GROUPS_KEPT)[
        ACTUAL
    ]
    _, actual, weight = pool(ordered, GROUPS_KEPT)
    return Ranked(expected[weight > 0], actual[weight > 0], weight[weight > 0], confusion)


def shown_rows(design: Design, sample: list[Batch], predicted: Floats) -> Sample:
    shown = slice(None, None, len(predicted) // (ROWS_KEPT + 1) + 1)
    feature = None
    if len(design.numeric_columns) == 1 and not design.term_columns.any() and not design.rows.has_offset:
        feature = design.numbers(sample, FIRST_NUMBER)[shown] + design.slots.shifts[FIRST_NUMBER]
    return Sample(np.concatenate([batch.target for batch in sample])[shown].copy(), predicted[shown].copy(), feature)
