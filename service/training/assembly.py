"""Turn a finished search into the model, its details and its summary."""

from dataclasses import asdict

import numpy as np

from service.families.metrics.errors import MSE
from service.model.details import STRONGEST_TERMS, Details, Surface
from service.model.model import Curve, Model, Path, Terms
from service.model.summary import FeatureColumn, ModelMetrics, RowCounts, Summary
from service.schema import Notice
from service.training.design.design import FIRST_NUMBER, TARGET
from service.training.diagnostics.assessment import Assessment
from service.training.diagnostics.dominance import Dominance
from service.training.diagnostics.residuals import path_residuals, ranked_rows, shown_rows
from service.training.fitting.fitter import BASELINE, MODEL, UNPENALIZED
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
    ranges = np.tile([[-np.inf], [np.inf]], len(columns))
    ranges[:, design.numeric_columns] = assessment.ranges[:, FIRST_NUMBER:]
    return Model(
        family=plan.family,
        target=plan.target,
        weight=plan.weight,
        file_options=plan.file_options,
        target_range=tuple(assessment.ranges[:, TARGET].tolist()),
        baseline=float(search.final.baseline.bases[0]),
        training_rows=search.problem.split.rows,
        columns=list(columns),
        ranges=ranges,
        effects=[*effects, *plan.offsets],
        terms=_terms(search),
        path=path,
        curve=_curve(search),
    )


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


def _surface(search: Search) -> Surface:
    problem, fit = search.problem, search.fit
    selection = problem.selection(search.candidate.variant)
    used, coefs = np.searchsorted(selection.terms, fit.terms), fit.coefs * problem.scales[fit.terms]
    # Strongest at the chosen point, then anywhere on the path, then by correlation with the response.
    at_chosen, anywhere = np.zeros((2, len(selection.terms)))
    at_chosen[used], anywhere[used] = np.abs(coefs[search.chosen]), np.abs(coefs).max(axis=0)
    strongest = np.lexsort((np.abs(selection.data.cross), anywhere, at_chosen))[::-1][:STRONGEST_TERMS]
    kept = selection.subset(strongest)
    gradients, mse = selection.data.gradient(used, coefs, strongest), search.scorer.on_training_rows(MSE, [fit])
    return Surface(kept.terms, kept.data.as_gram().matrix, gradients, mse, *kept.penalty)


def build_summary(plan: Plan, search: Search, assessment: Assessment, model: Model, warnings: list[Notice]) -> Summary:
    path, candidate, baseline = model.path, search.candidate, assessment.metrics[BASELINE]
    train, test = model.training_rows, int(search.problem.design.partition.sizes[-1])
    encoders = {lookup.column: lookup.encoder for lookup in model.lookups.values()}
    return Summary(
        target=plan.target.name,
        family=plan.family.name,
        **asdict(plan.family) if plan.family.labels or plan.config.family == "tweedie" else {},
        penalty=plan.config.penalty.type,
        lambda_=path.lambdas[path.chosen],
        l1_ratio=path.l1_ratios[path.chosen],
        l1=candidate.l1[path.chosen],
        l2=candidate.l2[path.chosen],
        **asdict(candidate.variant),
        lambda_min=None if path.best is None else path.lambdas[path.best],
        lambda_1se=None if path.within_one_se is None else path.lambdas[path.within_one_se],
        rows=RowCounts(train=train, test=test, dropped=plan.table_rows - train - test),
        features=[
            FeatureColumn(name=column.name, type=column.type, encoder=encoders.get(place))
            for place, column in enumerate(plan.features)
        ],
        terms=len(model.terms.column),
        nonzero=int(np.count_nonzero(path.coefs[path.chosen])),
        metrics=ModelMetrics.model_validate(
            assessment.metrics[MODEL] | {"baseline": baseline["test"] or baseline["cv"]}
        ),
        config=_filled_config(plan, search),
        warnings=warnings,
    )


def _filled_config(plan: Plan, search: Search) -> dict:
    config, penalty = plan.config.model_dump(mode="json"), plan.config.penalty
    config["features"] = [column.name for column in plan.features]
    config["family"], config["positive"] = plan.family.name, plan.family.labels and plan.family.labels[1]
    if search.validation:
        config["cv"] |= {"folds": config["cv"]["folds"] or search.validation.folds, "metric": plan.metric.name}
    if not penalty.is_textbook:
        ratios = list(dict.fromkeys(float(candidate.l1_ratios[0]) for candidate in search.candidates))
        if penalty.type == "elastic_net":
            config["penalty"]["l1_ratios"] = ratios
        if len(ratios) == 1 and not penalty.lambdas:  # With several ratios, each has a grid of its own.
            config["penalty"]["lambdas"] = search.candidate.lambdas.tolist()
    return config
