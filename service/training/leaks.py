"""Look for a few columns that reproduce the target."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.problem import Loss
from service.training.design import Piece
from service.training.search import Search

_UNEXPLAINED = 1e-4
_MOST_COLUMNS, _MOST_TERMS = 5, 60
_FEWEST_ROWS = 20
_UNEXPLAINED_BY_A_COPY = 2.5e-3
_TELLING_CORRELATION = 0.3
_ORDER_CANDIDATES, _ORDER_CORRELATION = 5, 0.5
_ORDER_ROWS, _ORDER_VALUES = 50, 10


def leaking_columns(search: Search, sampled: list[Piece]) -> list[int]:
    problem = search.problem
    design, centered, whole = problem.design, problem.centered, problem.whole
    if problem.split.rows < _FEWEST_ROWS or not len(whole.terms) or not centered.scales[design.target]:
        return []
    return _exact_combination(search) or _computed_from_target(search, sampled)


def _computed_from_target(search: Search, sampled: list[Piece]) -> list[int]:
    """A rounded price or a tax on it is no exact line, but shows in one of two ways."""
    problem = search.problem
    design, centered, terms = problem.design, problem.centered, problem.whole.terms
    slots = problem.slots[terms]
    covariances = centered.covariances(slots, np.array([design.own_target]))[0]
    correlations = np.abs(covariances) / centered.scales[slots] / centered.scales[design.own_target]
    strongest = np.argsort(-correlations)[:_ORDER_CANDIDATES]
    # Nearly a copy, beside other columns that bear on the target and so ought to add something.
    chance = np.sqrt((8 + 2 * np.log(len(terms))) / problem.split.rows)
    others_tell = len(terms) > 1 and correlations[strongest[1]] > max(_TELLING_CORRELATION, chance)
    if others_tell and 1 - correlations[strongest[0]] ** 2 < _UNEXPLAINED_BY_A_COPY:
        return [int(design.term_columns[terms[strongest[0]]])]
    for place in strongest[(correlations[strongest] > _ORDER_CORRELATION) & (slots[strongest] < design.target)]:
        wanted = [slots[place], design.own_target, design.gap_slots[slots[place]]]
        values, target, gaps = np.hstack([piece.dense[wanted] for piece in sampled])
        present = gaps == 0 if wanted[-1] >= 0 else slice(None)
        if _keeps_order(np.sign(covariances[place]) * values[present], target[present]):
            return [int(design.term_columns[terms[place]])]
    return []


def _keeps_order(values: Floats, target: Floats) -> bool:
    """Whether the values never fall as the target rises, in a way that a line plus noise would not explain."""
    if len(values) < _ORDER_ROWS:
        return False
    steps = np.diff(values[np.lexsort((values, target))])
    distinct = 1 + np.count_nonzero(steps)
    if (steps < 0).any() or distinct < _ORDER_VALUES:
        return False
    # Rounding to m even steps leaves 1 / m^2 of the variance, and noise that keeps them apart leaves less.
    unexplained = 1 - np.corrcoef(values, target)[0, 1] ** 2
    return bool(unexplained > 0.8 / distinct**2 or unexplained < _UNEXPLAINED)


def _exact_combination(search: Search) -> list[int]:
    """Under a log target, a leak may be exact on either scale."""
    problem = search.problem
    design, centered, whole = problem.design, problem.centered, problem.whole
    slots, columns = problem.slots[whole.terms], design.term_columns[whole.terms]
    targets = {design.own_target, design.target}
    if search.unexplained(search.final.least_squares, 0) > _UNEXPLAINED:
        targets.remove(design.target)  # What all the terms cannot do, a few cannot.
    for target in sorted(targets):
        covariances = centered.covariances(slots, np.array([target]))[0]
        correlations = covariances / centered.scales[slots] / centered.scales[target]
        # With many terms for the rows, anything can be reproduced.
        if terms := _select_forward(whole.loss, correlations, columns, min(_MOST_TERMS, problem.split.rows // 4)):
            return _needed_columns(whole.loss, correlations, columns, np.array(terms))
    return []


def _select_forward(loss: Loss, correlations: Floats, columns: Ints, most_terms: int) -> list[int]:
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
        direction = (loss.products(np.array([term]))[0] - basis[:, term] @ basis) / np.sqrt(lengths[term])
        left = left - direction * left[term] / np.sqrt(lengths[term])
        basis, lengths = np.vstack([basis, direction]), lengths - direction**2
        chosen.append(term)
        unexplained -= gains[term]
    return chosen


def _needed_columns(loss: Loss, correlations: Floats, columns: Ints, terms: Ints) -> list[int]:
    """An early choice may have been a mere stand-in for the later ones."""
    for column in dict.fromkeys(columns[terms]):
        others = terms[columns[terms] != column]
        matrix = loss.subset(others).as_gram().matrix
        if 1 - correlations[others] @ np.linalg.solve(matrix, correlations[others]) <= _UNEXPLAINED:
            terms = others
    return sorted(set(columns[terms].tolist()))
