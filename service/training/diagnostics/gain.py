"""Whether the model really beats predicting the mean."""

from statistics import NormalDist

import numpy as np

from service.training.design.design import RESPONSE
from service.training.diagnostics.assessment import Assessment
from service.training.fitting.fitter import BASELINE, MODEL
from service.training.search.search import Search
from service.training.search.validation import standard_error

_LUCK = 0.005  # How often the best of all the terms may reach the bar by chance, on its own training rows.


def doubt_about_gain(search: Search, assessment: Assessment) -> str | None:
    """In validation, on the response: by the job's metric under least squares, and otherwise by deviance."""
    family, folds = search.scorer.family, assessment.response_totals
    row_loss = search.metric.row_loss if family.is_least_squares else family.deviance
    if not folds:
        return None
    losses, deviances = (
        np.array([fold.losses[loss] / fold.weight for fold in folds]) for loss in (row_loss, family.deviance)
    )
    gains = losses[:, BASELINE] - losses[:, MODEL]
    weights = np.concatenate([batch.weights for batch in assessment.sample])
    held_out_rows = sum(fold.rows for fold in folds)
    if assessment.by_row:  # Rows are then the pairs to compare, and a sample of them shows their spread.
        held_out = assessment.predictors.held_out
        by_row = np.hstack([row_loss(batch.response, held_out(batch)[0]) for batch in assessment.sample])  # type: ignore[index]
        error = standard_error(weights / weights.mean() * (by_row[BASELINE] - by_row[MODEL]), held_out_rows)
    else:
        error = standard_error(gains, len(gains))
    if not gains.mean() > 2 * error:
        return "In validation, the model does not beat predicting the mean by two standard errors."

    # A chance correlation is in every fold, so folds agree on it. The bar is Bonferroni's for the best term.
    terms = max(len(search.problem.varying.terms), 1)
    share_left = min(own[:, MODEL].sum() / own[:, BASELINE].sum() for own in (losses, deviances))
    effective_rows = held_out_rows * weights.mean() ** 2 / np.square(weights).mean()  # Kish's.
    likelihood_ratio = -effective_rows * np.log(share_left) * _weight_of_evidence(search, deviances[:, BASELINE].mean())
    if likelihood_ratio < NormalDist().inv_cdf(_LUCK / 2 / terms) ** 2:
        return f"In validation, the model gains no more over the mean than luck could, with {terms:,} terms to try."
    return None


def _weight_of_evidence(search: Search, deviance: float) -> float:
    """The mean deviance stands for the dispersion. Where events are rare, it falls short of Pearson's estimate."""
    family, problem = search.scorer.family, search.problem
    if family.is_least_squares:
        return 1.0
    pearson = problem.centered.scales[RESPONSE] ** 2 / family.variance(np.array(problem.mean_response))
    return min(deviance / min(pearson, 1), 1)


def loses_to_mean(assessment: Assessment) -> bool:
    """On the test rows if there are any, in the target's own units."""
    model, mean = (assessment.metrics[who]["test"] or assessment.metrics[who]["cv"] for who in (MODEL, BASELINE))
    if model is None or mean is None:
        return False
    return model["deviance"] is None or (mean["deviance"] is not None and model["deviance"] >= mean["deviance"])
