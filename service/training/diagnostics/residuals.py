"""What a sample of the rows shows: out-of-fold residuals for intervals, and points for the plots."""

import numpy as np

from service.machine import CORES
from service.model.details import RESIDUALS_KEPT, ROWS_KEPT, Sample
from service.schema import Floats, Ints
from service.training.design.design import FIRST_NUMBER, RESPONSE, Batch, Design
from service.training.design.threads import spread
from service.training.search.search import Search
from service.training.search.validation import Validation


def path_residuals(search: Search, validation: Validation, sample: list[Batch]) -> tuple[Floats, Floats]:
    """At each point: evenly spaced order statistics of the response's residuals, and their mean square."""
    held_out, family = validation.path(search.winner), search.scorer.family
    weights = np.concatenate([batch.weights for batch in sample])
    starts = np.cumsum([0, *(len(batch.rows) for batch in sample)])
    # Single precision sorts twice as fast, and in units of the response's spread it neither overflows nor vanishes.
    unit = search.problem.centered.scales[RESPONSE] or 1.0
    residuals = np.empty((len(search.candidate.lambdas), len(weights)), np.float32)

    def fill(place: int) -> Floats:
        batch = sample[place]
        own = family.mean(held_out(batch))
        own -= batch.response[:, None]
        own *= -1 / unit
        residuals[:, starts[place] : starts[place + 1]] = own.T
        return batch.weights @ np.square(own, out=own)

    squares = np.sum(spread(fill, range(len(sample)), 8 * residuals.size / len(sample)), axis=0)
    ranks = np.linspace(0, len(weights) - 1, min(len(weights), RESIDUALS_KEPT)).round().astype(int)
    shares = np.array_split(residuals, CORES)
    ordered = spread(lambda own: _order_statistics(own, weights, ranks), shares, residuals.size)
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


def shown_rows(design: Design, sample: list[Batch], predicted: Floats) -> Sample:
    shown = slice(None, None, len(predicted) // (ROWS_KEPT + 1) + 1)
    feature = None
    if len(design.term_columns) == len(design.numeric_columns) == 1:
        feature = design.numbers(sample, FIRST_NUMBER)[shown] + design.slots.shifts[FIRST_NUMBER]
    return Sample(np.concatenate([batch.target for batch in sample])[shown].copy(), predicted[shown].copy(), feature)
