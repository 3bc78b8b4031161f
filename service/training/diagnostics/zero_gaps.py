"""Notice gaps that seem to stand for 0, as in JSON that leaves its zeros out."""

import numpy as np

from service.schema import Floats
from service.tables.profiling.profile import Column
from service.training.design.design import RESPONSE
from service.training.search.search import Search

_MOST_COLUMNS = 100
_ROWS_A_COLUMN = 4
_MATERIAL_SHARE = 0.9  # Filling with 0 must leave at most this share of the squared error,
_BEYOND_CHANCE = 16  # and gain this much in twice the log-likelihood, which is four standard errors.


def columns_with_zero_gaps(search: Search, columns: list[Column]) -> list[int]:
    """Compare least squares with the gaps at their columns' means, and at 0, beside the rest of the model."""
    problem = search.problem
    design, centered, rows = problem.design, problem.centered, problem.split.rows
    indicators = design.slots.gap_slots[problem.slots]
    with_gaps = np.flatnonzero((indicators >= 0) & (centered.scales[indicators] > 0))
    gappy = with_gaps[[columns[column].type == "numeric" for column in design.term_columns[with_gaps]]]
    gappy = gappy[: min(_MOST_COLUMNS, rows // _ROWS_A_COLUMN)]
    if design.is_flexible or not len(gappy) or not centered.scales[RESPONSE]:
        return []
    is_other = ~np.isin(search.fit.terms, gappy)
    others = problem.slots[search.fit.terms[is_other]]
    values, count = problem.slots[gappy], len(gappy)
    slots = np.concatenate([[RESPONSE], values, design.slots.gap_slots[values], others])
    covariances = centered.covariances(slots, slots)

    # Each variable below is a row of weights on those slots.
    unit = np.eye(1 + 2 * count, len(slots))
    at_mean, is_gap = unit[1 : 1 + count], unit[1 + count :]
    rest = np.concatenate([np.zeros(len(unit)), search.fit.coefs[search.chosen, is_other]])
    means = centered.means[values] + design.slots.shifts[values]

    slopes, steps = np.split(_regress(covariances, np.vstack([at_mean, is_gap, rest]))[0][:-1], 2)
    # A gap moves the prediction by its step, and a 0 would by -slope * mean. A constant column has no slope to compare.
    is_like_zero = (np.abs(steps + slopes * means) < np.abs(steps)) | (centered.scales[values] == 0)
    at_zero = at_mean - (is_like_zero * means)[:, None] * is_gap
    left_at_mean, left_at_zero = (_regress(covariances, np.vstack([filled, rest]))[1] for filled in (at_mean, at_zero))
    ratio = left_at_zero / left_at_mean
    new_terms = np.count_nonzero(centered.scales[values] == 0)  # Each gains a little by chance.
    if ratio > _MATERIAL_SHARE or -rows * np.log(ratio) < _BEYOND_CHANCE + 2 * new_terms:
        return []
    return design.term_columns[gappy[is_like_zero]].tolist()


def _regress(covariances: Floats, variables: Floats) -> tuple[Floats, float]:
    """Least squares of the first slot on these variables: their coefficients, and the share of variance left."""
    with_slots = variables @ covariances
    gram, cross = with_slots @ variables.T, with_slots[:, 0]
    scales = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    coefs = np.linalg.lstsq(gram / np.outer(scales, scales), cross / scales, rcond=1e-10)[0] / scales
    return coefs, max(1 - coefs @ cross / covariances[0, 0], 1e-10)
