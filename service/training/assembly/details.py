"""What only intervals and reports need."""

import numpy as np

from service.families.metrics.errors import MSE
from service.model.details import STRONGEST_TERMS, Details, Surface
from service.training.diagnostics.assessment import Assessment
from service.training.diagnostics.dominance import Dominance
from service.training.diagnostics.residuals import path_residuals, ranked_rows, shown_rows
from service.training.fitting.fitter import BASELINE, UNPENALIZED
from service.training.search.search import Search


def build_details(search: Search, assessment: Assessment, dominance: Dominance | None) -> Details:
    validation, unpenalized, family = search.validation, search.final.unpenalized, search.scorer.family
    details = Details(
        baseline=assessment.metrics[BASELINE],
        sample=shown_rows(search.problem.design, assessment.sample, assessment.sample_predictions),
        dominant=dominance.rows if dominance else None,
        ranked=ranked_rows(assessment.most_trusted, has_classes=bool(family.labels)),
    )
    if validation and not family.labels:
        details.residuals, mean_squares = path_residuals(search, validation, assessment.sample)
        details.residual_count = sum(len(batch.rows) for batch in assessment.sample)
    if unpenalized:
        standardized = unpenalized.coefs[0] * search.problem.scales[unpenalized.terms]
        details.least_squares, details.surface = assessment.metrics[UNPENALIZED], _surface(search)
        details.least_squares_norms = float(np.abs(standardized).sum()), float(np.linalg.norm(standardized))
    if validation and unpenalized:
        # Where it is the job's metric, it is known from all rows, not a sample.
        is_known = search.metric is MSE
        details.validated_mse = search.by_candidate(validation.losses)[search.winner] if is_known else mean_squares
        details.variance = validation.variance(search.winner, np.fmin.reduce(details.validated_mse))
    return details


def _surface(search: Search) -> Surface | None:
    """None where the fit is not where a contour touches the usual region."""
    problem, fit = search.problem, search.fit
    selection = problem.selection(search.candidate.variant)
    if search.candidate.variant.gamma not in (None, 1) or (search.candidate.l1.any() and problem.groups(selection)):
        return None
    used, coefs = np.searchsorted(selection.terms, fit.terms), fit.coefs * problem.scales[fit.terms]
    # Strongest at the chosen point, then anywhere on the path, then by correlation with the response.
    at_chosen, anywhere = np.zeros((2, len(selection.terms)))
    at_chosen[used], anywhere[used] = np.abs(coefs[search.chosen]), np.abs(coefs).max(axis=0)
    strongest = np.lexsort((np.abs(selection.data.cross), anywhere, at_chosen))[::-1][:STRONGEST_TERMS]
    kept = selection.subset(strongest)
    gradients, mse = selection.data.gradient(used, coefs, strongest), search.scorer.on_training_rows(MSE, [fit])
    return Surface(kept.terms, kept.data.as_gram().matrix, gradients, mse, *kept.penalty)
