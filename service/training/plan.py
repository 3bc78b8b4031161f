"""Resolve a config against a dataset's columns."""

from copy import copy
from dataclasses import dataclass, field

from service import limits
from service.errors import InvalidInput, quoted
from service.model.model import Encoder
from service.schema import Notice
from service.tables.dataset import Dataset
from service.tables.levels import level_key, spelling_of
from service.tables.names import Names
from service.tables.options import FileOptions
from service.tables.profile import Column, Profile
from service.tables.reading import ColumnType
from service.tables.table import refuse_uncalculated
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
        """Two spellings of one level are listed alike."""
        chosen = self.config.encoders[column.name]
        listed = chosen.ordinal if isinstance(chosen, Ordinal) else []
        spellings = {level_key(level, column): spelling_of(level, column) for level in listed}
        return [spellings[level_key(level, column)] for level in listed]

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
    refuse_uncalculated(dataset.profile.warnings, [*roles.values(), *candidates])
    profile = _reread(dataset, config, columns, {*candidates, *roles.values()})
    columns = {column.name: column for column in profile.columns}

    splitter = next((columns[name] for role, name in roles.items() if role.startswith("cv.")), None)
    plan = Plan(config, columns[config.target], [], columns.get(roles.get("weight_column", "")), splitter)
    plan.file_options = _file_options(profile)
    asked_for = {*(config.features or []), *config.types, *config.encoders}
    asked_for |= {
        *config.penalty.factors,
        *config.penalty.bounds,
        *(config.fill if isinstance(config.fill, dict) else []),
    }
    for name in candidates:
        if name not in asked_for and (reason := reason_to_drop(columns[name], profile)):
            message = f"Column {quoted(name)} was left out: {reason}. To keep it, name it in `features`."
            plan.notices.append(Notice(code="column_dropped", message=message, column=name))
        else:
            plan.features.append(columns[name])
    plan.features = _filled(plan.features, config.fill)
    used = {column.name for column in plan.features} | set(roles.values())
    plan.notices += [
        notice
        for notice in profile.warnings
        if notice.column is None or (notice.column in used - set(config.types) and notice.code != "unreadable_column")
    ]
    return plan


def _file_options(profile: Profile) -> FileOptions:
    """What was given, and the guesses that a file of a few rows might not lead to again."""
    guesses = profile.read.model_dump(include={"charset", "delimiter", "header", "times_as_text"})
    return profile.given.model_copy(update=guesses)


def _filled(features: list[Column], fill: float | dict[str, float] | None) -> list[Column]:
    if fill is None:
        return features
    numeric = [column.name for column in features if column.type == "numeric"]
    fills = fill if isinstance(fill, dict) else dict.fromkeys(numeric, fill)
    if others := sorted(fills.keys() - set(numeric)):
        raise InvalidInput(f"`fill` names {quoted(others[0])}, which is not a numeric feature. Take it out of `fill`.")

    def with_fill(column: Column, value: float) -> Column:
        held = [bound for bound in (column.min, column.max) if bound is not None] + [value] * bool(column.missing)
        return column.model_copy(update={"fill": value, "missing": 0, "min": min(held), "max": max(held)})

    return [with_fill(column, fills[column.name]) if column.name in fills else column for column in features]


def _with_exact_names(config: TrainingConfig, names: Names) -> TrainingConfig:
    def keyed(by_column: dict, field: str) -> dict:
        return {names.require(name, field): value for name, value in by_column.items()}

    exact = config.model_copy(update={"penalty": copy(config.penalty), "cv": copy(config.cv)})
    exact.target = names.require(config.target, "target")
    exact.features = config.features and [names.require(name, "features") for name in config.features]
    exact.exclude = [names.require(name, "exclude") for name in config.exclude]
    exact.types, exact.encoders = keyed(config.types, "types"), keyed(config.encoders, "encoders")
    exact.fill = keyed(config.fill, "fill") if isinstance(config.fill, dict) else config.fill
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


def _reread(dataset: Dataset, config: TrainingConfig, columns: dict[str, Column], used: set[str]) -> Profile:
    """Survey again the columns that this job reads differently from the dataset."""
    wanted: dict[str, ColumnType] = dict.fromkeys(config.encoders, "categorical")
    for name in (config.target, config.weight_column):
        if name is not None and columns[name].type == "categorical":
            wanted[name] = "numeric"
    if config.cv:
        labels = config.cv.group_column or config.cv.fold_column
        if labels and (columns[labels].problem or columns[labels].has_long_integers):
            wanted[labels] = "categorical"
    wanted |= config.types
    options, stored = config.read, dataset.profile.read
    new_gaps = not set(options.missing) <= set(stored.missing)

    def differs(column: Column) -> bool:
        if new_gaps or wanted.get(column.name, column.type) != column.type:
            return True
        if column.type == "date":
            other_century = options.latest_year not in (None, stored.latest_year)
            return other_century or options.day_first not in (None, column.day_first)
        if column.type == "categorical":
            return options.exact_levels == column.fold_levels
        return options.decimal not in (None, column.decimal)

    forced = {name: wanted.get(name) for name in used if differs(columns[name])}
    return dataset.reread(forced, options) if forced else dataset.profile
