"""What a dataset's profile shows to be wrong with a job, without reading its rows."""

import math
from collections import Counter

import numpy as np

from service import limits
from service.errors import InvalidInput, quoted
from service.families.metrics.metric import Metric
from service.tables.dataset import Dataset
from service.tables.profiling.describe import KEEP_AS_TEXT
from service.tables.profiling.profile import Column
from service.training.planning.config import TrainingConfig, ValidationConfig
from service.training.planning.memory import check_memory
from service.training.planning.plan import Plan, make_plan

_LARGEST_LOG = 100
_FEWEST_ROWS_TO_HALVE = 8


def checked_plan(dataset: Dataset, config: TrainingConfig, memory_limit: int) -> Plan:
    """The plan, after every check that the dataset's profile allows."""
    plan = make_plan(dataset, config)
    _check_columns(plan, dataset.profile.rows)
    _check_options(plan, dataset.profile.rows)
    _check_offsets(plan)
    rows = dataset.profile.rows - plan.target.missing
    check_row_count(rows, plan, exact=not (config.drop_duplicates or plan.weight or plan.splitter))
    check_memory(plan, rows, _most_folds(plan, rows), memory_limit)
    return plan


def _most_folds(plan: Plan, rows: int) -> int:
    cv = plan.config.cv
    if cv is None or plan.is_closed_form_loo:
        return 1
    own_folds = plan.splitter.distinct if plan.splitter and cv.scheme == "fold" else None
    return min(rows if cv.folds == "loo" else cv.folds or own_folds or plan.usual_folds, rows, limits.FOLDS)


def _check_columns(plan: Plan, rows: int) -> None:
    target, weight, cv = plan.target, plan.weight, plan.config.cv
    numeric = {
        "target": None if plan.family.labels and target.type == "categorical" else target,
        "weight_column": weight,
    }
    for column, offset in zip(plan.offset_columns, plan.offsets, strict=True):
        numeric["exposure_column" if offset.is_exposure else "offset_column"] = column
    for role, column in numeric.items():  # type: ignore[assignment]
        if column and (column.problem or column.type != "numeric"):
            raise InvalidInput(f"`{role}` must be numeric. {_why_not_numeric(column, plan.config)}")
    if plan.splitter and plan.splitter.problem:
        raise InvalidInput(plan.splitter.problem.replace(KEEP_AS_TEXT, "").strip())
    if problem := next((column.problem for column in plan.features if column.problem), None):
        raise InvalidInput(problem)
    if target.missing == rows:
        raise InvalidInput(f"The target {quoted(target.name)} has no values. Send rows that have it.")
    roles = [column.name for column in (target, weight, plan.splitter, *plan.offset_columns) if column]
    if len(set(roles)) < len(roles):
        raise InvalidInput("The target, the weights, any offsets and the column of folds must be different columns.")
    if cv and cv.scheme == "time" and plan.splitter and plan.splitter.type == "categorical":
        raise InvalidInput(f"`cv.time_column` must hold numbers or dates, and {quoted(cv.time_column)} holds text.")
    if not plan.features:
        dropped = " ".join(notice.message for notice in plan.notices[:5])
        raise InvalidInput(f"No column is left to predict {quoted(target.name)} from. {dropped}".strip())
    if plan.most_terms > limits.TERMS:
        raise InvalidInput(
            f"The columns make {plan.most_terms:,} terms; the limit is {limits.TERMS:,}. "
            "Exclude some, or give those with many levels a `target` or `count` encoder."
        )


def _why_not_numeric(column: Column, config: TrainingConfig) -> str:
    if column.name in config.types and column.type != "numeric":
        return f"Take {quoted(column.name)} out of `types`, or name another column."
    if column.problem and column.min is not None:
        return column.problem.replace(KEEP_AS_TEXT, "").strip()
    found = column.problem.partition(", which")[0] if column.problem else f"{quoted(column.name)} holds dates"
    return f"{found}. Name a column of numbers, or replace this one's values by numbers, such as ranks."


def _check_options(plan: Plan, rows: int) -> None:
    config, features = plan.config, {column.name: column for column in plan.features}
    by_column: dict[str, dict] = {"encoders": config.encoders, "penalty.factors": config.penalty.factors}
    for option, names in (by_column | {"penalty.bounds": config.penalty.bounds}).items():
        if unused := [name for name in names if name not in features]:
            raise InvalidInput(f"`{option}` names {quoted(unused[0])}, which is not among the features.")
    if isinstance(config.penalty.groups, dict):
        _check_groups(config.penalty.groups, config.penalty.factors, features)
    if not plan.family.labels and (wanting := [own.name for own in plan.encoders.values() if own.needs_classes]):
        raise InvalidInput(f"The encoder {wanting[0]} is for a target of two classes. Use `target` or `m_estimate`.")
    rivals = sum(config.penalty.factors.get(name) != 0 for name in features) if config.stability else 2
    if rivals < 2 or (config.stability and rows - plan.target.missing < _FEWEST_ROWS_TO_HALVE):
        raise InvalidInput(
            f"`stability` compares columns on halves of the rows, so it needs two penalized columns and "
            f"{_FEWEST_ROWS_TO_HALVE} rows. Send more, or leave it out."
        )
    for name in config.encoders:
        if features[name].type != "categorical":
            raise InvalidInput(f"`encoders` names {quoted(name)}, which `types` makes {features[name].type}.")
    if config.select_k_best and plan.needs_classes:
        _check_class_score(plan, rows, config.select_k_best.score)
    if plan.is_closed_form_loo and (config.select_k_best or any(own.uses_response for own in plan.encoders.values())):
        raise InvalidInput(
            "Ridge's leave-one-out is closed form, which would leak through `select_k_best` and target "
            "encoding. Send a number in `cv.folds`."
        )


def _check_groups(groups: dict[str, list[str]], factors: dict[str, float], features: dict[str, Column]) -> None:
    for name, count in Counter(name for names in groups.values() for name in set(names)).items():
        if name not in features or count > 1:
            fault = "is in two groups" if count > 1 else "is not among the features"
            raise InvalidInput(f"`penalty.groups` names {quoted(name)}, which {fault}.")
    for group, names in groups.items():
        if len({factors.get(name, 1.0) for name in names}) > 1:
            raise InvalidInput(
                f"The group {quoted(group)} is penalized as one. Give its columns the same `penalty.factors`."
            )


def _check_offsets(plan: Plan) -> None:
    for column, offset in zip(plan.offset_columns, plan.offsets, strict=True):
        if offset.is_exposure and plan.family.is_linear:
            raise InvalidInput(
                "An exposure multiplies the mean, which the gaussian family cannot do. "
                "Set `family` to poisson for counts, or to tweedie or gamma for amounts."
            )
        largest = max(abs(column.min or 0), abs(column.max or 0))
        if not offset.is_exposure and not plan.family.is_linear and largest > _LARGEST_LOG:
            raise InvalidInput(
                f"`offset_column` is added on a logarithmic scale, and {quoted(column.name)} reaches {largest:g} "
                f"in size; the limit is {_LARGEST_LOG}. If it is an exposure, send it as `exposure_column`."
            )
        if plan.metric.is_relative and plan.metric.is_deviance:
            raise InvalidInput(
                f"With an offset or an exposure, choose by `cv.metric` deviance, not {plan.metric.name}."
            )


def _check_class_score(plan: Plan, rows: int, score: str) -> None:
    target = plan.target
    if not 2 <= target.distinct <= min(limits.CLASSES if target.whole else 20, (rows - target.missing) / 2):
        raise InvalidInput(
            f"`{score}` needs a target of a few values, such as ratings (2 to {limits.CLASSES} whole numbers, or "
            f"20 others, with two rows each on average), and {quoted(target.name)} has {target.distinct:,}. "
            "Use `f_regression`."
        )
    is_signed = plan.family.response(np.array(target.min)) < 0
    for column in plan.features if score == "chi2" else []:
        is_encoded = column.name in plan.encoders and plan.encoders[column.name].uses_response
        if (column.min or 0) < 0 or (is_encoded and is_signed):
            raise InvalidInput(
                f"`chi2` needs terms that are never negative, and {quoted(column.name)} can be. "
                "Use `f_classif` or `f_regression`, or exclude the column."
            )


def check_row_count(rows: int, plan: Plan, *, exact: bool) -> None:
    """Refuse too few rows. Unless the count is `exact`, the real splits may still fall short."""
    cv, test = plan.config.cv, plan.config.test
    train = rows - (math.ceil(test.fraction * rows) if test and exact else 0)
    if train < 2:
        raise InvalidInput(
            f"Fitting needs at least 2 training rows with a target, and there are {train}. "
            f"Send more rows{', or a smaller `test.fraction`' if test else ''}."
        )
    if cv is None or not exact:
        return
    if cv.folds == "loo" and train > limits.FOLDS and not plan.is_closed_form_loo:
        raise InvalidInput(
            f"Leave-one-out refits for each row, up to {limits.FOLDS:,}, and there are {train:,}. "
            "Send a number in `cv.folds`, or use gaussian ridge without bounds, which has a closed form."
        )
    check_fold_size(train // fold_count(cv, plan.usual_folds, train, "training rows"), plan.metric)


def check_fold_size(smallest: int, metric: Metric) -> None:
    if metric.needs_variation and smallest < 2:
        raise InvalidInput(
            f"{metric.label} needs two rows a fold, and a fold has one. Use fewer folds, or leave out `cv.metric`."
        )


def fold_count(cv: ValidationConfig, usual: int, available: int, things: str) -> int:
    folds = available if cv.folds == "loo" else cv.folds or max(min(usual, available), 2)
    if folds > available:
        raise InvalidInput(
            f"{folds} folds need at least {folds} {things}, and there are {available}. "
            "Send more rows, or fewer in `cv.folds`."
        )
    return folds
