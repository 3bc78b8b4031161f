"""Resolve a config against a dataset's columns."""

from copy import copy
from dataclasses import dataclass, field

from service import limits
from service.errors import InvalidInput, quoted
from service.model.model import Encoder
from service.schema import Notice
from service.tables.cells import level_of
from service.tables.dataset import Dataset
from service.tables.names import Names
from service.tables.options import FileOptions
from service.tables.profile import Column
from service.tables.reading import ColumnType
from service.training.config import Ordinal, TrainingConfig
from service.training.identifiers import reason_to_drop


@dataclass
class Plan:
    config: TrainingConfig  # With every column under its exact name.
    target: Column
    features: list[Column]
    weight: Column | None
    splitter: Column | None  # The group, time or fold column.
    notices: list[Notice] = field(default_factory=list)
    file_options: FileOptions = field(default_factory=FileOptions)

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
        if name not in asked_for and (reason := reason_to_drop(columns[name], dataset.profile)):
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
