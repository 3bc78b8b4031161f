"""The model's description, with a config that gives it again."""

from dataclasses import asdict

import numpy as np

from service.families import LogGaussian
from service.features.axis import Axis
from service.features.gap import Missing
from service.model.model import Model
from service.model.summary import FeatureColumn, ModelMetrics, PenaltyType, RowCounts, Summary
from service.schema import Notice
from service.training.diagnostics.assessment import Assessment
from service.training.fitting.fitter import BASELINE, MODEL
from service.training.planning.plan import Plan
from service.training.planning.terms import TermsPlan
from service.training.search.search import Search


def build_summary(plan: Plan, search: Search, assessment: Assessment, model: Model, warnings: list[Notice]) -> Summary:
    path, candidate, baseline = model.path, search.candidate, assessment.metrics[BASELINE]
    train, test = model.training_rows, int(search.problem.design.partition.sizes[-1])
    encoders = {lookup.column: lookup.encoder for lookup in model.lookups.values()}
    return Summary(
        target=plan.target.name,
        family=plan.family.name,
        **asdict(plan.family) if plan.family.labels or plan.config.family == "tweedie" else {},
        penalty=_penalty_type(plan, search),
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
        config=_filled_config(plan, search, model),
        warnings=warnings,
    )


def _penalty_type(plan: Plan, search: Search) -> PenaltyType:
    asked = plan.config.penalty.type
    return ("lasso" if search.candidate.l1_ratios.any() else "ridge") if asked == "auto" else asked


def _filled_terms(terms: TermsPlan, model: Model, *, is_straight: bool) -> dict:
    def name(axis: Axis) -> str:
        return model.columns[axis.column].name + (f".{axis.part}" if axis.part else "")

    grids = model.grids
    return terms.config.model_dump(mode="json") | {
        "curves": {name(own.axes[0]): own.axes[0].knots.tolist() for own in grids if own.is_curve},
        "interactions": [list(map(name, own.axes)) for own in grids if len(own.axes) == 2],
        "calendar": [name(own.axes[0]) for own in grids if len(own.axes) == 1 and not own.is_curve],
        "gaps": [model.columns[own.column].name for own in model.effects if isinstance(own, Missing)],
        "weights": "learned" if terms.learns_weights and not is_straight else "equal",
    }


def _filled_config(plan: Plan, search: Search, model: Model) -> dict:
    config, penalty = plan.config.model_dump(mode="json"), plan.config.penalty
    config["features"] = [column.name for column in plan.features]
    config["family"], config["positive"] = plan.family.name, plan.family.labels and plan.family.labels[1]
    if search.validation:
        config["cv"] |= {"folds": config["cv"]["folds"] or search.validation.folds, "metric": plan.metric.name}
    config["penalty"]["type"], variant = _penalty_type(plan, search), search.candidate.variant
    if plan.terms:
        config["terms"] = _filled_terms(plan.terms, model, is_straight=variant.flexible is False)
        config["target_transform"] = "log" if isinstance(plan.family, LogGaussian) else None
    if variant.flexible is not None:  # Folds that are given the final fit's pairs would favour another point.
        keys = ["l1", "l2"] if penalty.is_textbook else ["lambdas", "l1_ratios"][: 1 + (penalty.type == "elastic_net")]
        config["penalty"] |= {key: [float(getattr(search.candidate, key)[search.chosen])] for key in keys}
        config["penalty"]["relax"] = variant.gamma is not None and [variant.gamma]
        if variant.k:
            config["select_k_best"]["k"] = variant.k
    elif not penalty.is_textbook:
        ratios = list(dict.fromkeys(float(candidate.l1_ratios[0]) for candidate in search.candidates))
        if penalty.type == "elastic_net":
            config["penalty"]["l1_ratios"] = ratios
        if len(ratios) == 1 and not penalty.lambdas:  # With several ratios, each has a grid of its own.
            config["penalty"]["lambdas"] = search.candidate.lambdas.tolist()
    return config
