"""Warnings about a fit, each saying what to do. The report's verdict is read from these."""

import numpy as np

from service.errors import quoted
from service.schema import Notice
from service.solvers.spectrum import decompose
from service.tables.profiling.profile import Column
from service.training.diagnostics.assessment import Assessment
from service.training.diagnostics.dominance import Dominance
from service.training.diagnostics.gain import doubt_about_gain, loses_to_mean
from service.training.diagnostics.leaks import leaking_columns
from service.training.diagnostics.zero_gaps import columns_with_zero_gaps
from service.training.fitting.fitter import MODEL
from service.training.search.edges import improving_edge
from service.training.search.search import Search

_NAMES_SHOWN = 5


def judge(search: Search, assessment: Assessment, dominance: Dominance | None, columns: list[Column]) -> list[Notice]:
    doubt = doubt_about_gain(search, assessment)
    if not doubt and not dominance and loses_to_mean(assessment):
        loss = "squared error" if search.scorer.family.is_least_squares else "deviance"
        doubt = f"On held-out rows, the model's {loss} is no smaller than that of predicting the mean."
    notices = [
        _at_edge(search),
        _no_gain(doubt),
        dominance.notice() if dominance else None,
        _leak([columns[column].name for column in leaking_columns(search, assessment.sample)]),
        _separation(search, assessment),
        _zero_gaps([columns[column].name for column in columns_with_zero_gaps(search, columns)]),
        _rank_deficiency(search),
    ]
    return [notice for notice in notices if notice]


def _at_edge(search: Search) -> Notice | None:
    if (edge := improving_edge(search)) is None:
        return None
    return Notice(
        code="lambda_at_edge",
        message=f"The score is still improving at the {edge.end} {edge.axis} tried, {edge.strength:.6g}. "
        f"Add {edge.end.replace('est', 'er')} values to the grid in `penalty`, "
        "or leave it out to get one from the data.",
    )


def _no_gain(doubt: str | None) -> Notice | None:
    advice = "Do not rely on its coefficients: add rows, or columns that bear on the target."
    return Notice(code="no_better_than_mean", message=f"{doubt} {advice}") if doubt else None


def _leak(names: list[str]) -> Notice | None:
    if not names:
        return None
    return Notice(
        code="possible_leak",
        message=f"The target is reproduced almost exactly by {' and '.join(map(quoted, names))}. If "
        f"{'that is' if len(names) == 1 else 'those are'} not known at the time of predicting, use `exclude`.",
        column=names[0] if len(names) == 1 else None,
    )


def _separation(search: Search, assessment: Assessment) -> Notice | None:
    """With as many terms as rows, the training rows can always be separated, so held-out ones must be too."""
    scores, is_penalized = assessment.metrics[MODEL], search.candidate.lambdas[search.chosen] > 0
    telling = [scores["train"], *[scores["cv"]] * bool(is_penalized)]
    if any((own.get("auc") or 0) < 1 - 1e-12 for own in telling if own) or (is_penalized and not scores["cv"]):
        return None
    limit = (
        "Only the penalty limits the coefficients"
        if is_penalized
        else "Without a penalty, the coefficients could grow for ever"
    )
    return Notice(
        code="classes_separable",
        message=f"The columns separate the two classes without a single error. {limit}, so the probabilities may be "
        "too sure. If a column gives the target away, use `exclude`; for milder probabilities, send larger lambdas.",
    )


def _zero_gaps(names: list[str]) -> Notice | None:
    if not names:
        return None
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return Notice(
        code="gaps_may_be_zeros",
        message=f"Gaps count as their column's mean, but those of {', '.join(map(quoted, names[:_NAMES_SHOWN]))}{more} "
        "fit much better as 0. If that is what they mean, set `fill` to 0, for all columns or by column.",
        column=names[0] if len(names) == 1 else None,
    )


def _rank_deficiency(search: Search) -> Notice | None:
    # A pair's terms repeat each other by design.
    if search.candidate.lambdas[search.chosen] > 0 or search.problem.design.is_flexible:
        return None
    selection = search.problem.selection(search.candidate.variant)
    redundant = search.problem.redundancy(selection.terms)
    rank = len(decompose(selection.data, np.ones(len(selection.terms)), 0.0, redundant, complete=True).values)
    lacking = len(selection.terms) - redundant - rank
    if lacking <= 0:
        return None
    return Notice(
        code="rank_deficient",
        message=f"{lacking} of the terms are combinations of others, so at lambda 0 many sets of coefficients fit "
        "equally well, and these are the smallest. Exclude the redundant columns, or use a lambda above 0.",
    )
