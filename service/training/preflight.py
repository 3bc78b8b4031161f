"""Find what is wrong with a job before it is accepted. Loads no solver."""

from contextlib import closing

from service import limits
from service.errors import InvalidInput, quoted
from service.tables.dataset import Dataset
from service.tables.describe import KEEP_AS_TEXT
from service.tables.profile import Column
from service.training.config import TrainingConfig
from service.training.memory import check_memory
from service.training.plan import Plan, make_plan
from service.training.rows import LoadedRows
from service.training.splits import DEFAULT_FOLDS, check_row_count, partition

_CELLS_WORTH_READING = 20_000_000


def preflight(dataset: Dataset, config: TrainingConfig, memory_limit: int) -> None:
    plan = checked_plan(dataset, config, memory_limit)
    is_logged = config.target_transform is not None and (plan.target.min or 0) <= 0
    may_be_flat = config.cv and config.cv.metric == "r2" and plan.target.distinct < dataset.profile.rows
    depends_on_cells = (
        config.drop_duplicates or plan.weight or plan.splitter or config.encoders or is_logged or may_be_flat
    )
    if depends_on_cells and dataset.profile.rows * len(plan.features) <= _CELLS_WORTH_READING:
        with closing(LoadedRows(dataset, plan)) as rows:
            partition(rows, plan.config)


def checked_plan(dataset: Dataset, config: TrainingConfig, memory_limit: int) -> Plan:
    """The plan, after every check that the dataset's profile allows."""
    plan = make_plan(dataset, config)
    _check_columns(plan, dataset.profile.rows)
    _check_options(plan, dataset.profile.rows)
    rows = dataset.profile.rows - plan.target.missing
    check_row_count(rows, config, exact=not (config.drop_duplicates or plan.weight or plan.splitter))
    check_memory(plan, rows, _most_parts(plan, rows), memory_limit)
    return plan


def _most_parts(plan: Plan, rows: int) -> int:
    cv = plan.config.cv
    if cv is None or plan.config.is_closed_form_loo:
        return 1
    own_folds = plan.splitter.distinct if plan.splitter and cv.scheme == "fold" else None
    return min(rows if cv.folds == "loo" else cv.folds or own_folds or DEFAULT_FOLDS, rows, limits.FOLDS)


def _check_columns(plan: Plan, rows: int) -> None:
    target, weight, cv = plan.target, plan.weight, plan.config.cv
    for role, column in (("target", target), ("weight_column", weight)):
        if column and (column.problem or column.type != "numeric"):
            raise InvalidInput(f"`{role}` must be numeric. {_why_not_numeric(column, plan.config)}")
    if plan.splitter and plan.splitter.problem:
        raise InvalidInput(plan.splitter.problem.replace(KEEP_AS_TEXT, "").strip())
    if problem := next((column.problem for column in plan.features if column.problem), None):
        raise InvalidInput(problem)
    if target.missing == rows:
        raise InvalidInput(f"The target {quoted(target.name)} has no values. Send rows that have it.")
    roles = [column.name for column in (target, weight, plan.splitter) if column]
    if len(set(roles)) < len(roles):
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
    for name in config.encoders:
        if features[name].type != "categorical":
            raise InvalidInput(f"`encoders` names {quoted(name)}, which `types` makes {features[name].type}.")
        levels = plan.ordered_levels(features[name])
        if len(set(levels) - {None}) < len(levels):
            raise InvalidInput(f"The ordinal levels of {quoted(name)} must all differ, and none may be empty.")
    if config.select_k_best and plan.needs_classes:
        _check_class_score(plan, rows, config.select_k_best.score)


def _check_class_score(plan: Plan, rows: int, score: str) -> None:
    target = plan.target
    if not 2 <= target.distinct <= min(limits.CLASSES if target.whole else 20, (rows - target.missing) / 2):
        raise InvalidInput(
            f"`{score}` needs a target of a few values, such as ratings (2 to {limits.CLASSES} whole numbers, or "
            f"20 others, with two rows each on average), and {quoted(target.name)} has {target.distinct:,}. "
            "Use `f_regression`."
        )
    least_target = 1 if plan.config.target_transform else 0
    for column in plan.features if score == "chi2" else []:
        is_encoded = plan.encoder(column) == "target"
        if (column.min or 0) < 0 or (is_encoded and (target.min or 0) < least_target):
            raise InvalidInput(
                f"`chi2` needs terms that are never negative, and {quoted(column.name)} can be. "
                "Use `f_classif` or `f_regression`, or exclude the column."
            )
