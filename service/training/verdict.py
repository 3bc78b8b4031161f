"""Warnings about a fit, each saying what to do. The report's verdict is read from these."""

import math
from statistics import NormalDist

import numpy as np

from service.errors import quoted
from service.schema import Notice
from service.solvers.spectrum import decompose
from service.training.assessment import Assessment, Validated
from service.training.dominance import Dominance
from service.training.leaks import leaking_columns
from service.training.own_units import MEAN, MODEL
from service.training.search import Search
from service.training.zero_gaps import columns_with_zero_gaps

_LUCK = 0.005  # How often the best of all the terms may reach the bar by chance, on its own training rows.
_NAMES_SHOWN = 5


def judge(search: Search, assessment: Assessment) -> list[Notice]:
    notices = [
        _at_edge(search),
        _no_gain(search, assessment),
        _few_rows_dominate(assessment.dominance),
        _leak(search, assessment),
        _zero_gaps(search),
        _rank_deficiency(search),
    ]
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


def _no_gain(search: Search, assessment: Assessment) -> Notice | None:
    validated, terms = assessment.validated, len(search.problem.whole.terms)
    if validated and not validated.gain > 2 * validated.gain_se:
        finding = "In validation, the model does not beat predicting the mean by two standard errors."
    elif validated and _is_within_luck(validated, terms):
        finding = f"In validation, the model gains no more over the mean than luck could, with {terms:,} terms to try."
    elif not assessment.dominance and _loses_to_mean(assessment):
        finding = "On held-out rows, the model's squared error is no smaller than that of predicting the mean."
    else:
        return None
    advice = "Do not rely on its coefficients: add rows, or columns that bear on the target."
    return Notice(code="no_better_than_mean", message=f"{finding} {advice}")


def _is_within_luck(validated: Validated, terms: int) -> bool:
    """A chance correlation is in every fold, so folds agree on it. The bar is Bonferroni's for the best term."""
    bar = NormalDist().inv_cdf(_LUCK / 2 / max(terms, 1)) ** 2
    return validated.variance_left > math.exp(-bar / validated.rows)


def _loses_to_mean(assessment: Assessment) -> bool:
    """On the test rows if there are any, in the target's own units."""
    model, mean = (assessment.metrics[who]["test"] or assessment.metrics[who]["cv"] for who in (MODEL, MEAN))
    return bool(model and mean and (model.mse is None or (mean.mse is not None and model.mse >= mean.mse)))


def _few_rows_dominate(dominance: Dominance | None) -> Notice | None:
    if dominance is None:
        return None
    worst = dominance.worst
    who = "One held-out row makes" if len(worst.rows) == 1 else f"{len(worst.rows)} held-out rows make"
    without = f" On the others, R² is {dominance.r2_without:.2f}." if math.isfinite(dominance.r2_without) else ""
    return Notice(
        code="few_rows_dominate",
        message=f"{who} {dominance.share:.0%} of the squared error: row {worst.rows[0]} is predicted at "
        f"{_plain(worst.actual[0] + worst.errors[0])}, and is {_plain(worst.actual[0])}.{without} "
        "Check such rows for wrong or extreme values, and correct or remove them.",
        rows=worst.rows.tolist(),
    )


def _plain(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def _leak(search: Search, assessment: Assessment) -> Notice | None:
    names = _names(search, leaking_columns(search, assessment.sampled))
    if not names:
        return None
    return Notice(
        code="possible_leak",
        message=f"The target is reproduced almost exactly by {' and '.join(map(quoted, names))}. If "
        f"{'that is' if len(names) == 1 else 'those are'} not known at the time of predicting, use `exclude`.",
        column=names[0] if len(names) == 1 else None,
    )


def _zero_gaps(search: Search) -> Notice | None:
    names = _names(search, columns_with_zero_gaps(search))
    if not names:
        return None
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return Notice(
        code="gaps_may_be_zeros",
        message=f"Gaps count as their column's mean, but those of {', '.join(map(quoted, names[:_NAMES_SHOWN]))}{more} "
        "fit much better as 0. If that is what they mean, set `fill` to 0, for all columns or by column.",
        column=names[0] if len(names) == 1 else None,
    )


def _names(search: Search, columns: list[int]) -> list[str]:
    return [search.problem.design.plan.features[column].name for column in columns]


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
