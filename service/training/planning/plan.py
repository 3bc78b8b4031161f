"""Resolve a config against a dataset's columns."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service import limits
from service.errors import InvalidInput, quoted
from service.families import Family
from service.families.metrics import Metric, metrics_of
from service.features.encoders import ENCODERS
from service.features.encoders.encoder import Encoder
from service.features.encoders.ordinal import OrdinalEncoder
from service.features.offset import Offset
from service.schema import Floats, Ints, Notice
from service.tables.cells.levels import level_key, spelling_of
from service.tables.cells.reading import ColumnType
from service.tables.dataset import Dataset
from service.tables.names import Names
from service.tables.options import FileOptions
from service.tables.profiling.profile import Column, Profile
from service.tables.table import refuse_uncalculated
from service.training.planning.config import Ordinal, TrainingConfig
from service.training.planning.identifiers import reason_to_drop
from service.training.planning.target import choose_family
from service.training.planning.terms import AUTO, Side, TermsConfig, TermsPlan, named_columns, plan_terms, spelled_out

NUMERIC_ROLES = ("weight_column", "offset_column", "exposure_column")
_FEWER_FOLDS, _ROWS_FOR_FEWER_FOLDS = 5, 2_000  # Where terms are chosen, each fold costs much and adds little.


@dataclass
class TermRules:
    """How terms are penalized and selected."""

    by_column: Floats  # (3, columns): the penalty's factor, and the least and greatest coefficient in own units.
    standardize: bool
    score: str | None  # Of `select_k_best`.
    groups: Ints | None  # By column, a number that those of a group share.
    adaptive: bool
    relaxes: bool
    needs_unpenalized: bool = True
    priors: Sequence[tuple[Floats, float]] = ()  # Where weights are learned, each split's so far.

    @property
    def columns(self) -> int:
        return self.by_column.shape[1]


@dataclass
class Plan:
    config: TrainingConfig  # With every column under its exact name.
    table_rows: int
    target: Column
    features: list[Column]
    weight: Column | None
    splitter: Column | None  # The group, time or fold column.
    offset_columns: list[Column]  # In a model, they follow the features.
    family: Family
    metric: Metric
    encoders: dict[str, Encoder]  # By name, of the categorical columns that are not one-hot.
    file_options: FileOptions
    notices: list[Notice]
    terms: TermsPlan | None = None
    usual_folds: int = 10

    @property
    def learns_weights(self) -> bool:
        return self.terms is not None and self.terms.learns_weights

    @property
    def named_pairs(self) -> list[tuple[Side, Side]]:
        """Those that the job lists, and none that are chosen from the data."""
        return (self.terms.pairs or []) if self.terms else []

    @cached_property
    def offsets(self) -> list[Offset]:
        places = enumerate(self.offset_columns, len(self.features))
        return [Offset(np.empty(0, int), at, column.name == self.config.exposure_column) for at, column in places]

    @property
    def is_closed_form_loo(self) -> bool:
        return self.config.is_ridge_loo and self.family.is_least_squares and not self.learns_weights

    @property
    def needs_classes(self) -> bool:
        return self.config.select_k_best is not None and self.config.select_k_best.score != "f_regression"

    @property
    def most_terms(self) -> int:
        one_hot = [
            column for column in self.features if column.type == "categorical" and column.name not in self.encoders
        ]
        levels = sum(min(column.distinct + (column.missing > 0), limits.LEVELS) for column in one_hot)
        return len(self.features) - len(one_hot) + levels

    def term_rules(self) -> TermRules:
        penalty, selection = self.config.penalty, self.config.select_k_best
        by_column = np.tile([[1.0], [-np.inf], [np.inf]], len(self.features))
        for place, column in enumerate(self.features if penalty.factors or penalty.bounds else []):
            low, high = penalty.bounds.get(column.name, (None, None))
            bounds = -np.inf if low is None else low, np.inf if high is None else high
            by_column[:, place] = penalty.factors.get(column.name, 1.0), *bounds
        score, groups = selection.score if selection else None, self._groups() if penalty.groups else None
        return TermRules(by_column, self.config.standardize, score, groups, penalty.adaptive, bool(penalty.relax))

    def _groups(self) -> Ints:
        places, named = {column.name: place for place, column in enumerate(self.features)}, self.config.penalty.groups
        groups = np.arange(len(places))
        for names in named.values() if isinstance(named, dict) else []:
            groups[[places[name] for name in names]] = places[names[0]]
        return groups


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
    family, target = choose_family(dataset, columns[config.target], config)

    asked_for = {*(config.features or []), *config.types, *config.encoders, *config.penalty.factors}
    asked_for |= {*config.penalty.bounds, *(config.fill if isinstance(config.fill, dict) else [])}
    asked_for |= named_columns(spelled_out(config.terms), Names(columns))
    features, notices = [], []
    for name in candidates:
        if name not in asked_for and (reason := reason_to_drop(columns[name], profile)):
            message = f"Column {quoted(name)} was left out: {reason}. To keep it, name it in `features`."
            notices.append(Notice(code="column_dropped", message=message, column=name))
        else:
            features.append(columns[name])
    as_detected = ({column.name for column in features} | set(roles.values())) - set(config.types)
    for notice in profile.warnings:
        if notice.column is None or (notice.column in as_detected and notice.code != "unreadable_column"):
            notices.append(notice)
    plan = Plan(
        config=config,
        table_rows=profile.rows,
        target=target,
        features=_filled(features, config.fill),
        weight=columns.get(roles.get("weight_column", "")),
        splitter=next((columns[name] for role, name in roles.items() if role.startswith("cv.")), None),
        offset_columns=[columns[name] for name in (config.offset_column, config.exposure_column) if name is not None],
        family=family,
        metric=_metric(config.cv.metric if config.cv else None, family),
        encoders={name: own for name, asked in config.encoders.items() if (own := _encoder(asked, columns[name]))},
        file_options=_file_options(profile),
        notices=notices,
    )
    if terms := spelled_out(config.terms):
        _add_terms(plan, terms, Names(columns))
    if config.penalty.type == AUTO and not plan.learns_weights:
        config.penalty.type = "ridge" if terms and profile.rows > plan.most_terms else "elastic_net"
    return plan


def _add_terms(plan: Plan, asked: TermsConfig, names: Names) -> None:
    config, least = plan.config, plan.target.min or 0
    plan.terms = terms = plan_terms(asked, plan.features, names, set(config.penalty.bounds))
    if terms.learns_weights and plan.most_terms > limits.TERMS_TO_LEARN_WEIGHTS:
        if not asked.is_chosen_from_data or not (config.cv or config.penalty.lambdas or config.penalty.is_textbook):
            raise InvalidInput(
                f"Weights can be learned for {limits.TERMS_TO_LEARN_WEIGHTS:,} straight terms, and the columns make "
                f"{plan.most_terms:,}. Send `terms` auto with `cv`, or use fewer columns."
            )
        terms.learns_weights, terms.pairs = False, terms.pairs or []
    if asked.hold not in (None, AUTO) and not plan.family.is_least_squares:
        raise InvalidInput(
            f"`terms.hold` is for the gaussian family, and this job's is {plan.family.name}. Leave it out."
        )
    is_open = config.terms == AUTO and terms.learns_weights and plan.family.is_linear and not plan.offsets
    terms.may_take_log = is_open and least > 0
    if config.cv and asked.is_chosen_from_data and plan.table_rows >= _ROWS_FOR_FEWER_FOLDS:
        plan.usual_folds = _FEWER_FOLDS


def _metric(name: str | None, family: Family) -> Metric:
    metrics = metrics_of(family)
    if name and name not in metrics:
        raise InvalidInput(
            f"`cv.metric` {name} is for the binomial family, and this job's is {family.name}. Leave it out."
        )
    return metrics[name or family.default_metric]


def _encoder(asked: str | Ordinal, column: Column) -> Encoder | None:
    if isinstance(asked, str):
        return ENCODERS.get(asked)
    keys = [level_key(level, column) for level in asked.ordinal]
    if len(set(keys) - {None}) < len(keys):
        raise InvalidInput(f"The ordinal levels of {quoted(column.name)} must all differ, and none may be empty.")
    return OrdinalEncoder([spelling_of(level, column) for level in asked.ordinal])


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
    if isinstance(groups := config.penalty.groups, dict):
        exact.penalty.groups = {
            key: [names.require(name, "penalty.groups") for name in own] for key, own in groups.items()
        }
    for role, name in _roles(config).items():
        setattr(exact.cv if role.startswith("cv.") else exact, role.removeprefix("cv."), names.require(name, role))
    return exact


def _roles(config: TrainingConfig) -> dict[str, str]:
    """The columns that are never features, by the field that names them."""
    roles = {role: getattr(config, role) for role in ("target", *NUMERIC_ROLES)}
    if config.cv and config.cv.scheme != "rows":
        role = f"{config.cv.scheme}_column"
        roles[f"cv.{role}"] = getattr(config.cv, role)
    return {role: name for role, name in roles.items() if name is not None}


def _reread(dataset: Dataset, config: TrainingConfig, columns: dict[str, Column], used: set[str]) -> Profile:
    """Survey again the columns that this job reads differently from the dataset."""
    wanted: dict[str, ColumnType] = dict.fromkeys(config.encoders, "categorical")
    for name in (config.target, *(getattr(config, role) for role in NUMERIC_ROLES)):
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
