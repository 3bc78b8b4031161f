"""Resolve a config against a dataset's columns, and refuse what cannot work."""

import re
from copy import copy
from dataclasses import dataclass, field

from service import limits
from service.errors import InvalidInput, quoted
from service.model.model import Encoder
from service.schema import Notice
from service.tables.cells import level_of
from service.tables.dataset import Dataset
from service.tables.names import Names
from service.tables.profile import Column
from service.tables.reading import ColumnType
from service.training.config import Ordinal, TrainingConfig

_ID_NAME = re.compile(
    r"(?i:^(p?id|uid|order|instant|index|idx|row|obs|no|nr|key|serial|record|#|unnamed: ?\d+)\.?$"
    r"|(^|[\W_])(id|uuid|identifier|번호)($|[\W_])|[\W_](no|key)\.?$"
    r"|^(row|record|serial|sample|order|case|obs)[\W_]?(id|n|no|num|number|index|names)$"
    r"|^(user|customer|client|item|product|account|patient|passenger)id$)|[a-z]I[dD]$"
)


@dataclass
class Plan:
    config: TrainingConfig  # With every column under its exact name.
    target: Column
    features: list[Column]
    weight: Column | None
    splitter: Column | None  # The group, time or fold column.
    notices: list[Notice] = field(default_factory=list)

    def encoder(self, column: Column) -> Encoder | None:
        if column.type != "categorical":
            return None
        chosen = self.config.encoders.get(column.name, "onehot")
        return "ordinal" if isinstance(chosen, Ordinal) else chosen

    def ordered_levels(self, column: Column) -> list[str | None]:
        chosen = self.config.encoders[column.name]
        return list(map(level_of, chosen.ordinal)) if isinstance(chosen, Ordinal) else []

    @property
    def needs_classes(self) -> bool:
        return self.config.select_k_best is not None and self.config.select_k_best.score != "f_regression"

    @property
    def most_terms(self) -> int:
        return sum(
            min(column.distinct + (column.missing > 0), limits.LEVELS) if self.encoder(column) == "onehot" else 1
            for column in self.features
        )


def make_plan(dataset: Dataset, config: TrainingConfig) -> Plan:
    columns = {column.name: column for column in dataset.profile.columns}
    config = _with_exact_names(config, Names(columns))
    roles = _roles(config)
    left_out = set(roles.values()) | set(config.exclude)
    for name in config.features or []:
        if name in roles.values():
            role = next(role for role, column in roles.items() if column == name)
            raise InvalidInput(f"{quoted(name)} is the `{role}`, so it cannot be in `features` too.")
    candidates = [name for name in dict.fromkeys(config.features or columns) if name not in left_out]
    columns |= _reread(dataset, config, columns, {*candidates, *roles.values()})

    splitter = next((columns[name] for role, name in roles.items() if role.startswith("cv.")), None)
    plan = Plan(config, columns[config.target], [], columns.get(roles.get("weight_column", "")), splitter)
    asked_for = {*(config.features or []), *config.types, *config.encoders}
    asked_for |= {*config.penalty.factors, *config.penalty.bounds}
    for name in candidates:
        if name not in asked_for and (reason := _reason_to_drop(columns[name], dataset)):
            message = f"Column {quoted(name)} was left out: {reason}. To keep it, name it in `features`."
            plan.notices.append(Notice(code="column_dropped", message=message, column=name))
        else:
            plan.features.append(columns[name])
    used = {column.name for column in plan.features} | set(roles.values())
    plan.notices += [
        notice
        for notice in dataset.profile.warnings
        if notice.column is None or (notice.column in used - set(config.types) and notice.code != "unreadable_column")
    ]
    _check_columns(plan, dataset.profile.rows)
    _check_options(plan)
    return plan


def _with_exact_names(config: TrainingConfig, names: Names) -> TrainingConfig:
    def keyed(by_column: dict, field: str) -> dict:
        return {names.require(name, field): value for name, value in by_column.items()}

    exact = config.model_copy(update={"penalty": copy(config.penalty), "cv": copy(config.cv)})
    exact.target = names.require(config.target, "target")
    exact.features = config.features and [names.require(name, "features") for name in config.features]
    exact.exclude = [names.require(name, "exclude") for name in config.exclude]
    exact.types, exact.encoders = keyed(config.types, "types"), keyed(config.encoders, "encoders")
    exact.penalty.factors = keyed(config.penalty.factors, "penalty.factors")
    exact.penalty.bounds = keyed(config.penalty.bounds, "penalty.bounds")
    for role, name in _roles(config).items():
        setattr(exact.cv if role.startswith("cv.") else exact, role.removeprefix("cv."), names.require(name, role))
    return exact


def _roles(config: TrainingConfig) -> dict[str, str]:
    """The columns that are never features, by the field that names them."""
    roles = {"target": config.target, "weight_column": config.weight_column}
    if config.cv and config.cv.scheme != "rows":
        role = f"{config.cv.scheme}_column"
        roles[f"cv.{role}"] = getattr(config.cv, role)
    return {role: name for role, name in roles.items() if name is not None}


def _reread(dataset: Dataset, config: TrainingConfig, columns: dict[str, Column], used: set[str]) -> dict[str, Column]:
    """Survey again the columns that this job reads differently from the dataset."""
    wanted: dict[str, ColumnType] = dict.fromkeys(config.encoders, "categorical")
    for name in (config.target, config.weight_column):
        if name is not None and columns[name].type == "categorical":
            wanted[name] = "numeric"
    if config.cv:
        labels = config.cv.group_column or config.cv.fold_column
        if labels and columns[labels].problem:
            wanted[labels] = "categorical"
    wanted |= config.types
    options, stored = config.read, dataset.profile.read
    new_gaps = not set(options.missing) <= set(stored.missing)

    def differs(column: Column) -> bool:
        if new_gaps or wanted.get(column.name, column.type) != column.type:
            return True
        if column.type == "date":
            return options.day_first not in (None, column.day_first)
        return column.type == "numeric" and options.decimal not in (None, column.decimal)

    forced = {name: wanted.get(name) for name in used if differs(columns[name])}
    return dataset.reread(forced, options) if forced else {}


def _reason_to_drop(column: Column, dataset: Dataset) -> str | None:
    rows = dataset.profile.rows
    if column.missing == rows:
        return "it is empty"
    if column.type == "categorical":
        is_id = rows >= 20 and column.distinct > rows / 2
        return f"with {column.distinct:,} different values in {rows:,} rows, it is an identifier" if is_id else None
    # The count of distinct values is an estimate on large tables.
    all_distinct = column.distinct >= (rows if rows < 2**16 else 0.98 * rows)
    if column.type != "numeric" or not column.whole or not all_distinct or column.min is None or column.max is None:
        return None
    is_year = column.min >= 1800 and column.max <= 2100
    # Where no column has a name, only a row counter stands out.
    is_counter = dataset.profile.read.header is False and rows >= 20 and column.max - column.min == rows - 1
    is_unnamed = column.unnamed or is_counter or column.name.startswith("Unnamed:")
    is_id = not is_year if is_unnamed else bool(_ID_NAME.search(column.name))
    return "its whole numbers all differ, as an identifier's do" if is_id else None


def _check_columns(plan: Plan, rows: int) -> None:
    target, weight, cv = plan.target, plan.weight, plan.config.cv
    for column in (target, weight, plan.splitter, *plan.features):
        if column and column.problem:
            raise InvalidInput(column.problem)
    for role, column in (("target", target), ("weight_column", weight)):
        if column and column.type != "numeric":
            raise InvalidInput(f"`{role}` must be numeric, and {quoted(column.name)} is {column.type}.")
    if target.missing == rows:
        raise InvalidInput(f"The target {quoted(target.name)} has no values. Send rows that have it.")
    if len({column.name for column in (target, weight, plan.splitter) if column}) < len(_roles(plan.config)):
        raise InvalidInput("The target, the weights and the column of folds must be different columns.")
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


def _check_options(plan: Plan) -> None:
    config, features = plan.config, {column.name: column for column in plan.features}
    by_column = {"encoders": config.encoders, "penalty.factors": config.penalty.factors}
    for option, names in (by_column | {"penalty.bounds": config.penalty.bounds}).items():
        if unused := [name for name in names if name not in features]:
            raise InvalidInput(f"`{option}` names {quoted(unused[0])}, which is not among the features.")
    for name in config.encoders:
        if features[name].type != "categorical":
            raise InvalidInput(f"`encoders` names {quoted(name)}, which `types` makes {features[name].type}.")
        levels = plan.ordered_levels(features[name])
        if len(set(levels) - {None}) < len(levels):
            raise InvalidInput(f"The ordinal levels of {quoted(name)} must all differ, and none may be empty.")
    if config.select_k_best and plan.needs_classes:
        _check_class_score(plan, config.select_k_best.score)


def _check_class_score(plan: Plan, score: str) -> None:
    target = plan.target
    if not 2 <= target.distinct <= limits.CLASSES or (not target.whole and target.distinct > 20):
        raise InvalidInput(
            f"`{score}` needs a target of a few values, such as ratings (2 to {limits.CLASSES} whole numbers, or "
            f"20 others), and {quoted(target.name)} has {target.distinct:,}. Use `f_regression`."
        )
    least_target = 1 if plan.config.target_transform else 0
    for column in plan.features if score == "chi2" else []:
        is_encoded = plan.encoder(column) == "target"
        if (column.min or 0) < 0 or (is_encoded and (target.min or 0) < least_target):
            raise InvalidInput(
                f"`chi2` needs terms that are never negative, and {quoted(column.name)} can be. "
                "Use `f_classif` or `f_regression`, or exclude the column."
            )
