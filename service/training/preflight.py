"""Find what is wrong with a job before it is accepted. Loads no solver."""

from contextlib import closing

from service.limits import FOLDS
from service.tables.dataset import Dataset
from service.training.config import TrainingConfig
from service.training.memory import check_memory
from service.training.plan import Plan, make_plan
from service.training.rows import LoadedRows
from service.training.splits import DEFAULT_FOLDS, check_row_count, partition

_CELLS_WORTH_READING = 20_000_000


def preflight(dataset: Dataset, config: TrainingConfig, memory_limit: int) -> None:
    plan = checked_plan(dataset, config, memory_limit)
    is_logged = config.target_transform is not None and (plan.target.min or 0) <= 0
    depends_on_cells = config.drop_duplicates or plan.weight or plan.splitter or config.encoders or is_logged
    if depends_on_cells and dataset.profile.rows * len(plan.features) <= _CELLS_WORTH_READING:
        with closing(LoadedRows(dataset, plan)) as rows:
            partition(rows, plan.config)


def checked_plan(dataset: Dataset, config: TrainingConfig, memory_limit: int) -> Plan:
    """The plan, after every check that the dataset's profile allows."""
    plan = make_plan(dataset, config)
    rows = dataset.profile.rows - plan.target.missing
    check_row_count(rows, config, exact=not (config.drop_duplicates or plan.weight or plan.splitter))
    parts = 1
    if config.cv and not config.is_closed_form_loo:
        own_folds = plan.splitter.distinct if plan.splitter and config.cv.scheme == "fold" else None
        parts = min(rows, FOLDS if config.cv.folds == "loo" else config.cv.folds or own_folds or DEFAULT_FOLDS, FOLDS)
    check_memory(plan, rows, plan.most_terms, parts, memory_limit)
    return plan
