"""Warnings about a fit, each saying what to do."""

import numpy as np

from service.errors import quoted
from service.schema import Notice
from service.solvers.spectrum import decompose
from service.training.assessment import Assessment
from service.training.leaks import leaking_columns
from service.training.search import Search


def judge(search: Search, assessment: Assessment) -> list[Notice]:
    notices = [_at_edge(search), _no_gain(assessment), _leak(search), _rank_deficiency(search)]
    return [notice for notice in notices if notice]


def _at_edge(search: Search) -> Notice | None:
    edge = search.improving_edge()
    if edge is None:
        return None
    end, name, strength = edge
    return Notice(
        code="lambda_at_edge",
        message=f"The score is still improving at the {end} {name} tried, {strength:.6g}. "
        f"Add {end.replace('est', 'er')} values to the grid in `penalty`, or leave it out to get one from the data.",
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


def _leak(search: Search) -> Notice | None:
    names = [search.problem.design.plan.features[column].name for column in leaking_columns(search)]
    if not names:
        return None
    return Notice(
        code="possible_leak",
        message=f"The target is reproduced almost exactly by {' and '.join(map(quoted, names))}. If "
        f"{'that is' if len(names) == 1 else 'those are'} not known at the time of predicting, use `exclude`.",
        column=names[0] if len(names) == 1 else None,
    )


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
