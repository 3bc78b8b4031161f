"""The model: what predictions, coefficients and paths are read from."""

from dataclasses import asdict

import numpy as np

from service.features.effect import Effect
from service.features.grid import Grid
from service.features.numeric import Lines
from service.model.model import Curve, Model, Path, Terms
from service.training.design.design import FIRST_NUMBER, TARGET
from service.training.diagnostics.assessment import Assessment
from service.training.planning.plan import Plan
from service.training.search.search import Search


def build_model(plan: Plan, search: Search, assessment: Assessment) -> Model:
    design, fit, validation = search.problem.design, search.fit, search.validation
    path = Path(
        lambdas=search.candidate.lambdas,
        l1_ratios=search.candidate.l1_ratios,
        terms=fit.terms,
        coefs=fit.coefs + 0.0,  # Adding 0 turns -0 into 0.
        bases=fit.bases,
        folds_nonzero=validation.folds_nonzero(search.winner) if validation else None,
        smearing=assessment.predictors.path_smearing,
        chosen=search.chosen,
        best=search.best if validation else None,
        within_one_se=search.within_one_se if validation else None,
    )
    columns = [*plan.features, *plan.offset_columns]
    effects = [feature.effect(terms) for feature, terms in zip(design.features, design.feature_terms, strict=True)]
    _measure_grids(effects, search)
    ranges = np.tile([[-np.inf], [np.inf]], len(columns))
    ranges[:, design.numeric_columns] = assessment.ranges[:, FIRST_NUMBER:]
    return Model(
        family=plan.family,
        target=plan.target,
        weight=plan.weight,
        file_options=plan.file_options,
        target_range=tuple(assessment.ranges[:, TARGET].tolist()),
        held_within=None if (limits := assessment.predictors.limits) is None else tuple(limits[-1].tolist()),
        baseline=float(search.final.baseline.bases[0]),
        training_rows=search.problem.split.rows,
        columns=list(columns),
        ranges=ranges,
        effects=[*effects, *plan.offsets],
        terms=_terms(search),
        path=path,
        curve=_curve(search),
    )


def _measure_grids(effects: list[Effect], search: Search) -> None:
    problem, fit = search.problem, search.fit
    lines = [own for own in effects if isinstance(own, Lines)]
    for grid in (own for own in effects if isinstance(own, Grid)):
        with_line = [own.terms[own.columns == grid.columns[0]] for own in lines if grid.is_curve]
        is_own = np.isin(fit.terms, np.concatenate([grid.terms, *with_line]))
        slots, coefs = problem.slots[fit.terms[is_own]], fit.coefs[:, is_own]
        grid.sizes = np.sqrt(np.maximum(np.vecdot(coefs @ problem.centered.covariances(slots, slots), coefs), 0))


def _terms(search: Search) -> Terms:
    problem, design = search.problem, search.problem.design
    labels = [label for feature in design.features for label in feature.term_labels()]
    suffixes, levels = zip(*(labels[term] for term in design.term_order.tolist()), strict=True)
    scores = selected = None
    if problem.scores is not None:
        scores, selected = np.full(len(labels), np.nan), np.zeros(len(labels), bool)
        scores[problem.varying.terms] = problem.scores
        selected[problem.selection(search.candidate.variant).terms] = True
    means = (problem.centered.means + design.slots.shifts)[problem.slots]
    return Terms(design.term_columns, list(suffixes), list(levels), means, problem.scales, scores, selected)


def _curve(search: Search) -> Curve | None:
    validation, candidates, score = search.validation, search.candidates, search.metric.score
    if validation is None:
        return None
    length, variants = len(search.candidate.lambdas), [asdict(candidate.variant) for candidate in candidates]
    return Curve(
        metric=search.metric.name,
        folds=validation.folds,
        lambdas=np.concatenate([candidate.lambdas for candidate in candidates]),
        l1_ratios=np.concatenate([candidate.l1_ratios for candidate in candidates]),
        l1=np.concatenate([candidate.l1 for candidate in candidates]),
        l2=np.concatenate([candidate.l2 for candidate in candidates]),
        axes={axis: [variant[axis] for variant in variants for _ in range(length)] for axis in variants[0]},
        mean=score(validation.losses),
        se=np.abs(score(validation.losses + validation.errors) - score(validation.losses)),
        train=score(search.scorer.on_training_rows(search.metric, search.final.paths)),
        nonzero=np.concatenate([np.count_nonzero(fit.coefs, axis=1) for fit in search.final.paths]),
        path_start=search.winner * length,
    )
