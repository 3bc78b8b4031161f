"""Warnings about a fit, each saying what to do."""

import numpy as np

from service.errors import quoted
from service.schema import Floats, Notice
from service.solvers.spectrum import decompose
from service.training.assessment import Assessment
from service.training.fitting import SplitProblem
from service.training.search import Search

_LEAK_UNEXPLAINED = 1e-4
_LEAK_TERMS = 5
_LEAK_ROWS = 20


def judge(search: Search, assessment: Assessment) -> list[Notice]:
    notices = [_at_edge(search), _no_gain(assessment), _leak(search.problem), _rank_deficiency(search)]
    return [notice for notice in notices if notice]


def _at_edge(search: Search) -> Notice | None:
    edge = search.improving_edge()
    if edge is None:
        return None
    direction = "smaller" if edge == "smallest" else "larger"
    strength = search.candidate.lambdas[search.best]
    return Notice(
        code="lambda_at_edge",
        message=f"The score is still improving at the {edge} lambda tried, {strength:.6g}. "
        f"Add {direction} values to the grid in `penalty`, or leave it out to get one from the data.",
    )


def _no_gain(assessment: Assessment) -> Notice | None:
    validated = assessment.validated
    if validated is None or validated.gain > 2 * validated.gain_se:
        return None
    return Notice(
        code="no_better_than_mean",
        message="In validation, the model does not beat predicting the mean by two standard errors. "
        "Do not rely on its coefficients: add rows, or columns that bear on the target.",
    )


def _leak(problem: SplitProblem) -> Notice | None:
    design, centered, whole = problem.design, problem.centered, problem.whole
    spread = centered.scales[design.own_target]
    if problem.split.rows < _LEAK_ROWS or not spread or not len(whole.terms):
        return None
    slots = problem.slots[whole.terms]
    correlations = centered.covariances(slots, np.array([design.own_target]))[0] / centered.scales[slots] / spread
    terms = _reproducing_terms(problem, correlations)
    names = list(dict.fromkeys(design.plan.features[column].name for column in design.term_columns[whole.terms[terms]]))
    if not names:
        return None
    return Notice(
        code="possible_leak",
        message=f"The target is reproduced almost exactly by {' and '.join(map(quoted, names))}. If "
        f"{'that is' if len(names) == 1 else 'those are'} not known at the time of predicting, use `exclude`.",
        column=names[0] if len(names) == 1 else None,
    )


def _reproducing_terms(problem: SplitProblem, correlations: Floats) -> list[int]:
    """Forward selection of a few terms; if they explain nearly everything, those that are needed for it."""
    loss = problem.whole.loss
    chosen: list[int] = []
    basis = np.empty((0, len(correlations)))
    left, lengths, unexplained = correlations.copy(), np.ones(len(correlations)), 1.0
    while unexplained > _LEAK_UNEXPLAINED:
        gains = left**2 / np.where(lengths > 1e-9, lengths, np.inf)
        term = int(gains.argmax())
        if len(chosen) == _LEAK_TERMS or gains[term] <= 0:
            return []
        direction = (loss.products(np.array([term]))[0] - basis[:, term] @ basis) / np.sqrt(lengths[term])
        left = left - direction * left[term] / np.sqrt(lengths[term])
        basis, lengths = np.vstack([basis, direction]), lengths - direction**2
        chosen.append(term)
        unexplained -= gains[term]
    for term in chosen[:-1]:
        others = np.array([other for other in chosen if other != term])
        matrix = loss.subset(others).as_gram().matrix
        if 1 - correlations[others] @ np.linalg.solve(matrix, correlations[others]) <= _LEAK_UNEXPLAINED:
            chosen = others.tolist()
    return sorted(chosen)


def _rank_deficiency(search: Search) -> Notice | None:
    if search.candidate.lambdas[search.chosen] > 0:
        return None
    selection = search.problem.selection(search.candidate.k)
    redundant = search.problem.redundancy(selection.terms)
    rank = len(decompose(selection.loss, np.ones(len(selection.terms)), 0.0, redundant, complete=True).values)
    lacking = len(selection.terms) - redundant - rank
    if lacking <= 0:
        return None
    return Notice(
        code="rank_deficient",
        message=f"{lacking} of the terms are combinations of others, so at lambda 0 many sets of coefficients fit "
        "equally well, and these are the smallest. Exclude the redundant columns, or use a lambda above 0.",
    )
