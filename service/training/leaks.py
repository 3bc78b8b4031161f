"""Look for a few columns that reproduce the target."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.problem import Loss
from service.training.search import Search

_UNEXPLAINED = 1e-4
_MOST_COLUMNS, _MOST_TERMS = 5, 60
_FEWEST_ROWS = 20


def leaking_columns(search: Search) -> list[int]:
    """Under a log target, a leak may be exact on either scale."""
    problem = search.problem
    design, centered, whole = problem.design, problem.centered, problem.whole
    if problem.split.rows < _FEWEST_ROWS or not len(whole.terms) or not centered.scales[design.target]:
        return []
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
