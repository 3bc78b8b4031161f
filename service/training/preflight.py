"""Find what is wrong with a job before it is accepted. Loads no solver."""

from contextlib import closing

import numpy as np

from service.tables.dataset import Dataset
from service.training.design.rows import LoadedRows
from service.training.design.splits import partition
from service.training.planning.checks import checked_plan
from service.training.planning.config import TrainingConfig

_CELLS_WORTH_READING = 20_000_000


def preflight(dataset: Dataset, config: TrainingConfig, memory_limit: int) -> None:
    plan, rows = checked_plan(dataset, config, memory_limit), dataset.profile.rows
    has_invalid_target = plan.family.is_invalid(np.array([plan.target.min, plan.target.max])).any()
    may_be_flat = (plan.metric.needs_variation or not plan.family.is_least_squares) and plan.target.distinct < rows
    depends_on_cells = config.drop_duplicates or plan.weight or plan.splitter or plan.encoders or plan.offsets
    if (has_invalid_target or may_be_flat or depends_on_cells) and rows * len(plan.features) <= _CELLS_WORTH_READING:
        with np.errstate(all="ignore"), closing(LoadedRows(dataset, plan)) as loaded:
            partition(loaded, plan)
