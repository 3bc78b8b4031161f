"""Turn a finished search into the model, its details and its summary."""

import numpy as np

from service.model.details import STRONGEST_TERMS, Details, DominantRows, Surface
from service.model.model import Curve, Lookup, Model, Path, Terms
from service.model.summary import Feature, Metrics, ModelMetrics, RowCounts, Summary
from service.schema import Notice
from service.training.assessment import Assessment
from service.training.design import Design
from service.training.own_units import LEAST_SQUARES, MEAN, MODEL
from service.training.search import Search
from service.training.validation import part_losses


def build_model(search: Search, assessment: Assessment) -> Model:
    design, fit, validation = search.problem.design, search.fit, search.validation
    path = Path(
        lambdas=search.candidate.lambdas,
        l1_ratios=search.candidate.l1_ratios,
        terms=fit.terms,
        coefs=fit.coefs + 0.0,
        folds_nonzero=validation.folds_nonzero(search.winner) if validation else None,
        smearing=assessment.smearing,
        chosen=search.chosen,
        best=search.best if validation else None,
        within_one_se=search.within_one_se if validation else None,
    )
    targets = design.extremes[:-1, :, design.own_target]
    return Model(
        target=design.plan.target,
        weight=design.plan.weight,
        file_options=design.plan.file_options,
        target_range=(float(targets[:, 0].min()), float(targets[:, 1].max())),
        target_mean=float(search.problem.centered.means[design.target] + design.shifts[design.target]),
        training_rows=search.problem.split.rows,
        columns=list(design.plan.features),
        lookups=_lookups(design),
        terms=_terms(search),
        path=path,
        curve=_curve(search),
    )


def _lookups(design: Design) -> dict[int, Lookup]:
    plan, lookups, code_row = design.plan, {}, 0
    for place, column in enumerate(plan.features):
        encoder = plan.encoder(column)
        if encoder == "ordinal":
            levels = plan.ordered_levels(column)
            lookups[place] = Lookup(encoder, levels, np.arange(1.0, len(levels) + 1), None)
        elif encoder:
            if encoding := design.encodings.get(code_row):
                seen, values, unseen = (
                    encoding.seen,
                    encoding.tables[-1, 0] + encoding.shifts[-1],
                    encoding.unseen,
                )
            else:
                onehot = design.levels[code_row]
                seen, values = onehot.place_of_code < len(onehot.names), onehot.place_of_code.astype(float)
                unseen = 0.0
            vocabulary = list(design.rows.vocabularies[code_row].codes)
            codes = np.flatnonzero(seen)
            other = None if plan.config.unseen == "mean" else float(unseen)
            lookups[place] = Lookup(encoder, [vocabulary[code] for code in codes], values[codes], other)
            code_row += 1
    return lookups


def _terms(search: Search) -> Terms:
    problem = search.problem
    design, slots = problem.design, problem.slots
    level_of_slot: list[str | None] = [None] * design.size
    for levels in design.onehots:
        level_of_slot[levels.slots] = [*levels.names, None]
    ranges = np.tile([[-np.inf], [np.inf]], design.size)
    extremes = design.extremes[:-1, :, : design.target]
    ranges[:, : design.target] = extremes[:, 0].min(axis=0), extremes[:, 1].max(axis=0)
    scores = selected = None
    if search.candidate.k is not None:
        scores, selected = np.full(len(slots), np.nan), np.zeros(len(slots), bool)
        scores[problem.whole.terms] = problem.scores
        selected[problem.selection(search.candidate.k).terms] = True
    return Terms(
        column=design.term_columns,
        level=[level_of_slot[slot] for slot in slots.tolist()],
        mean=(problem.centered.means + design.slot_shifts())[slots],
        scale=problem.scales,
        low=ranges[0, slots],
        high=ranges[1, slots],
        score=scores,
        selected=selected,
    )


def _curve(search: Search) -> Curve | None:
    cv, validation, candidates = search.problem.design.plan.config.cv, search.validation, search.candidates
    if cv is None or validation is None:
        return None
    sign = -1 if cv.metric == "r2" else 1
    ks = [candidate.k for candidate in candidates if candidate.k]
    return Curve(
        metric=cv.metric,
        folds=validation.folds,
        lambdas=np.concatenate([candidate.lambdas for candidate in candidates]),
        l1_ratios=np.concatenate([candidate.l1_ratios for candidate in candidates]),
        l1=np.concatenate([candidate.l1 for candidate in candidates]),
        l2=np.concatenate([candidate.l2 for candidate in candidates]),
        k=np.repeat(ks, len(candidates[0].lambdas)) if ks else None,
        mean=sign * validation.losses,
        se=validation.errors,
        train=sign * part_losses(search.summary, search.totals, {None: search.final.paths}, cv.metric)[0],
        nonzero=np.concatenate([np.count_nonzero(fit.coefs, axis=1) for fit in search.final.paths]),
        path_start=search.points.start,
    )


def build_details(search: Search, assessment: Assessment) -> Details:
    plain = search.final.least_squares
    standardized = plain.coefs[0] * search.problem.scales[plain.terms]
    validated = assessment.validated
    validated_mse = validated.mse if validated else None
    cv = search.problem.design.plan.config.cv
    if search.validation and cv and cv.metric == "mse":  # Then it is known from all rows, not a sample.
        validated_mse = search.validation.losses[search.points]
    worst = assessment.dominance.worst if assessment.dominance else None
    return Details(
        residuals=validated.residuals if validated else None,
        residual_count=validated.residual_count if validated else 0,
        validated_mse=validated_mse,
        variance=search.validation.variance(search.winner) if search.validation else None,
        least_squares=_as_data(assessment.metrics[LEAST_SQUARES]),
        baseline=_as_data(assessment.metrics[MEAN]),
        least_squares_norms=(float(np.abs(standardized).sum()), float(np.linalg.norm(standardized))),
        surface=_surface(search),
        sample=assessment.sample,
        dominant=DominantRows(worst.rows, worst.actual, worst.actual + worst.errors) if worst else None,
    )


def _as_data(metrics: dict[str, Metrics | None]) -> dict[str, dict[str, float | None] | None]:
    return {rows: scores.model_dump() if scores else None for rows, scores in metrics.items()}


def _surface(search: Search) -> Surface:
    problem, fit = search.problem, search.fit
    selection = problem.selection(search.candidate.k)
    used, coefs = np.searchsorted(selection.terms, fit.terms), fit.coefs * problem.scales[fit.terms]
    # Strongest at the chosen point, then anywhere on the path, then by correlation with the target.
    at_chosen, anywhere = np.zeros((2, len(selection.terms)))
    at_chosen[used], anywhere[used] = np.abs(coefs[search.chosen]), np.abs(coefs).max(axis=0)
    strongest = np.lexsort((np.abs(selection.loss.cross), anywhere, at_chosen))[::-1][:STRONGEST_TERMS]
    return Surface(
        selection.terms[strongest],
        selection.loss.subset(strongest).as_gram().matrix,
        selection.loss.gradient(used, coefs, strongest),
        part_losses(search.summary, search.totals, {None: [fit]}, "mse")[0],
        *selection.penalty.subset(strongest),
    )


def build_summary(search: Search, assessment: Assessment, model: Model, rows: int, notices: list[Notice]) -> Summary:
    design = search.problem.design
    plan, path, metrics = design.plan, model.path, assessment.metrics
    test_rows = int(design.partition.sizes[-1])
    return Summary(
        target=plan.target.name,
        penalty=plan.config.penalty.type,
        lambda_=path.lambdas[path.chosen],
        l1_ratio=path.l1_ratios[path.chosen],
        l1=search.candidate.l1[path.chosen],
        l2=search.candidate.l2[path.chosen],
        k=search.candidate.k,
        lambda_min=None if path.best is None else path.lambdas[path.best],
        lambda_1se=None if path.within_one_se is None else path.lambdas[path.within_one_se],
        rows=RowCounts(train=model.training_rows, test=test_rows, dropped=rows - model.training_rows - test_rows),
        features=[
            Feature(name=column.name, type=column.type, encoder=plan.encoder(column)) for column in plan.features
        ],
        terms=len(design.term_columns),
        nonzero=int(np.count_nonzero(path.coefs[path.chosen])),
        metrics=ModelMetrics.model_validate(
            metrics[MODEL] | {"baseline": metrics[MEAN]["test"] or metrics[MEAN]["cv"]}
        ),
        config=_filled_config(search),
        warnings=notices,
    )


def _filled_config(search: Search) -> dict:
    plan = search.problem.design.plan
    config = plan.config.model_dump(mode="json")
    config["features"] = [column.name for column in plan.features]
    if plan.config.cv and plan.config.cv.folds is None and search.validation:
        config["cv"]["folds"] = search.validation.folds
    penalty = plan.config.penalty
    if not penalty.is_textbook:
        ratios = list(dict.fromkeys(float(candidate.l1_ratios[0]) for candidate in search.candidates))
        if penalty.type == "elastic_net":
            config["penalty"]["l1_ratios"] = ratios
        if len(ratios) == 1 and not penalty.lambdas:  # With several ratios, each has a grid of its own.
            config["penalty"]["lambdas"] = search.candidate.lambdas.tolist()
    return config
