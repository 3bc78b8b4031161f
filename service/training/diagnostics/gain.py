"""Whether the model really beats predicting the mean."""

from statistics import NormalDist

import numpy as np

from service.training.diagnostics.assessment import Assessment
from service.training.fitting.fitter import BASELINE, MODEL
from service.training.search.search import Search
from service.training.search.validation import standard_error

_LUCK = 0.005  # How often the best of all the terms may reach the bar by chance, on its own training rows.


def doubt_about_gain(search: Search, assessment: Assessment) -> str | None:
    """In validation, by the job's metric on the response."""
    metric, folds = search.metric, assessment.response_totals
    if not folds:
        return None
    losses = np.array([fold.losses[metric.row_loss] / fold.weight for fold in folds])
    gains = losses[:, BASELINE] - losses[:, MODEL]
    weights = np.concatenate([batch.weights for batch in assessment.sample])
    held_out_rows = sum(fold.rows for fold in folds)
    if assessment.by_row:  # Rows are then the pairs to compare, and a sample of them shows their spread.
        held_out = assessment.predictors.held_out
        by_row = np.hstack([metric.row_loss(batch.response, held_out(batch)[0]) for batch in assessment.sample])  # type: ignore[index]
        error = standard_error(weights / weights.mean() * (by_row[BASELINE] - by_row[MODEL]), held_out_rows)
    else:
        error = standard_error(gains, len(gains))
    if not gains.mean() > 2 * error:
        return "In validation, the model does not beat predicting the mean by two standard errors."

    # A chance correlation is in every fold, so folds agree on it. The bar is Bonferroni's for the best term.
    terms = max(len(search.problem.varying.terms), 1)
    variance_left = (losses[:, MODEL].sum() / losses[:, BASELINE].sum()) ** (2 / metric.power)
    effective_rows = held_out_rows * weights.mean() ** 2 / np.square(weights).mean()  # Kish's.
    if -effective_rows * np.log(variance_left) < NormalDist().inv_cdf(_LUCK / 2 / terms) ** 2:
        return f"In validation, the model gains no more over the mean than luck could, with {terms:,} terms to try."
    return None


def loses_to_mean(assessment: Assessment) -> bool:
    """On the test rows if there are any, in the target's own units."""
    model, mean = (assessment.metrics[who]["test"] or assessment.metrics[who]["cv"] for who in (MODEL, BASELINE))
    if model is None or mean is None:
        return False
    return model["mse"] is None or (mean["mse"] is not None and model["mse"] >= mean["mse"])
