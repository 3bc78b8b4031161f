"""Look for a few columns that reproduce the target."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.problem import Data
from service.training.design.design import FIRST_NUMBER, RESPONSE, TARGET, Batch
from service.training.fitting.problem import SplitProblem
from service.training.search.search import Search

_UNEXPLAINED = 1e-4
_MOST_COLUMNS, _MOST_TERMS = 5, 60
_FEWEST_ROWS = 20
_UNEXPLAINED_BY_A_COPY = 2.5e-3
_TELLING_CORRELATION = 0.3
_ORDER_CANDIDATES, _ORDER_CORRELATION = 5, 0.5
_ORDER_ROWS, _ORDER_VALUES = 50, 10
_FEWEST_BANDS, _BAND_ROWS = 3, 1_000


def leaking_columns(search: Search, sample: list[Batch]) -> list[int]:
    problem = search.problem
    terms = problem.varying.terms
    if problem.split.rows < _FEWEST_ROWS or not len(terms) or not problem.centered.scales[RESPONSE]:
        return []
    columns = problem.design.term_columns[terms]
    with_target, with_response = (
        problem.centered.correlations(problem.slots[terms], slot) for slot in (TARGET, RESPONSE)
    )
    # A leak may be exact on either scale. What all the terms cannot do for the response, a few cannot.
    final = search.final
    is_reproduced = bool(final.unpenalized and search.scorer.unexplained(final.unpenalized, final) <= _UNEXPLAINED)
    most_terms = min(_MOST_TERMS, problem.split.rows // 4)  # With many terms for the rows, anything can be reproduced.
    for correlations in [with_response] * is_reproduced + [with_target] * (not search.scorer.family.is_linear):
        if chosen := _select_forward(problem.varying.data, correlations, columns, most_terms):
            return _needed_columns(problem.varying.data, correlations, columns, np.array(chosen))
    place = _computed_from_target(problem, with_target, sample)
    return _bands_of_target(problem, sample) if place is None else [int(columns[place])]


def _bands_of_target(problem: SplitProblem, sample: list[Batch]) -> list[int]:
    """A text column whose levels cut the target's range into adjoining bands, as "price class" does."""
    if not problem.design.slots.level_sets:
        return []
    target = np.concatenate([batch.target for batch in sample])[:_BAND_ROWS]
    order = target.argsort()
    for levels in np.hstack([batch.levels for batch in sample])[:, order] if len(order) >= _ORDER_ROWS else []:
        cuts = 1 + np.flatnonzero(levels[1:] != levels[:-1])
        if len(cuts) >= len(order) // 4:
            continue
        if not _FEWEST_BANDS - 1 <= len(cuts) < len(set(levels.tolist())):
            continue
        between = (target[order[cuts]] - target[order[cuts - 1]]).sum()
        terms = np.flatnonzero(problem.slots == levels[0])
        if between < np.ptp(target) / 3 and len(terms):  # Groups that truly differ leave room between them.
            return [int(problem.design.term_columns[terms[0]])]
    return []


def _computed_from_target(problem: SplitProblem, correlations: Floats, sample: list[Batch]) -> int | None:
    """A rounded price or a tax on it is no exact line, but shows in one of two ways."""
    design, sizes = problem.design, np.abs(correlations)
    strongest = np.argsort(-sizes)[:_ORDER_CANDIDATES].tolist()
    # Nearly a copy, beside other columns that bear on the target and so ought to add something.
    chance = np.sqrt((8 + 2 * np.log(len(sizes))) / problem.split.rows)
    others_tell = len(sizes) > 1 and sizes[strongest[1]] > max(_TELLING_CORRELATION, chance)
    if others_tell and 1 - sizes[strongest[0]] ** 2 < _UNEXPLAINED_BY_A_COPY:
        return int(strongest[0])
    target = np.concatenate([batch.target for batch in sample])
    for place in strongest:
        slot = problem.slots[problem.varying.terms[place]]
        if sizes[place] > _ORDER_CORRELATION and slot < FIRST_NUMBER + len(design.numeric_columns):
            values = np.sign(correlations[place]) * design.numbers(sample, slot)
            if _keeps_order(values[~np.isnan(values)], target[~np.isnan(values)]):
                return int(place)
    return None


def _keeps_order(values: Floats, target: Floats) -> bool:
    """Whether the values never fall as the target rises, in a way that a line plus noise would not explain."""
    if len(values) < _ORDER_ROWS:
        return False
    glance = values[:_ORDER_ROWS][np.lexsort((values[:_ORDER_ROWS], target[:_ORDER_ROWS]))]
    if (glance[1:] < glance[:-1]).any():  # Most columns fail at once, which spares sorting the whole sample.
        return False
    steps = np.diff(values[np.lexsort((values, target))])
    distinct = 1 + np.count_nonzero(steps)
    if (steps < 0).any() or distinct < _ORDER_VALUES:
        return False
    # Rounding to m even steps leaves 1 / m^2 of the variance, and noise that keeps them apart leaves less.
    unexplained = 1 - np.corrcoef(values, target)[0, 1] ** 2
    return bool(unexplained > 0.8 / distinct**2 or unexplained < _UNEXPLAINED)


def _select_forward(data: Data, correlations: Floats, columns: Ints, most_terms: int) -> list[int]:
    """Add the term that explains most, until nearly everything is. Empty if that takes too many."""
    chosen: list[int] = []
    basis = np.empty((0, len(correlations)))
    left, lengths, unexplained = correlations, np.ones(len(correlations)), 1.0
    while unexplained > _UNEXPLAINED:
        gains = left**2 / np.where(lengths > 1e-9, lengths, np.inf)
        if len(set(columns[chosen])) == _MOST_COLUMNS:
            gains[~np.isin(columns, columns[chosen])] = 0
        term = int(gains.argmax())
        if len(chosen) == most_terms or gains[term] <= 0:
            return []
        direction = (data.products(np.array([term]))[0] - basis[:, term] @ basis) / np.sqrt(lengths[term])
        left = left - direction * left[term] / np.sqrt(lengths[term])
        basis, lengths = np.vstack([basis, direction]), lengths - direction**2
        chosen.append(term)
        unexplained -= gains[term]
    return chosen


def _needed_columns(data: Data, correlations: Floats, columns: Ints, terms: Ints) -> list[int]:
    """An early choice may have been a mere stand-in for the later ones."""
    for column in dict.fromkeys(columns[terms]):
        others = terms[columns[terms] != column]
        matrix = data.subset(others).as_gram().matrix
        if 1 - correlations[others] @ np.linalg.solve(matrix, correlations[others]) <= _UNEXPLAINED:
            terms = others
    return sorted(set(columns[terms].tolist()))
