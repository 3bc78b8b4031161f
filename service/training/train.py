"""The one route from a dataset and a config to a model."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from service.errors import InvalidInput
from service.model.details import Details
from service.model.model import Model
from service.model.summary import Summary
from service.solvers.problem import LostDigits, NotOptimal
from service.tables.dataset import Dataset
from service.training import summaries
from service.training.assembly import build_details, build_model, build_summary
from service.training.assessment import assess
from service.training.config import TrainingConfig
from service.training.design import Design
from service.training.preflight import checked_plan
from service.training.rows import LoadedRows
from service.training.search import run_search
from service.training.splits import partition
from service.training.verdict import judge

Progress = Callable[[str, float], None]

_blas = ThreadpoolController()


@dataclass
class Trained:
    model: Model
    details: Details
    summary: Summary


def train(
    dataset: Dataset,
    config: TrainingConfig,
    memory_limit: int = 2**62,
    report: Progress = lambda stage, share: None,
) -> Trained:
    plan = checked_plan(dataset, config, memory_limit)
    report("reading", 0.02)
    with _blas.limit(limits=1), np.errstate(all="ignore"), closing(LoadedRows(dataset, plan)) as rows:
        design = Design(plan, rows, partition(rows, plan.config))
        report("summarizing", 0.15)
        try:
            if summaries.suits_moments(design):
                with suppress(LostDigits, NotOptimal):
                    return _train_on(summaries.Moments(design), dataset.profile.rows, report)
            return _train_on(summaries.Roots(design), dataset.profile.rows, report)
        except (LostDigits, NotOptimal, np.linalg.LinAlgError):
            raise InvalidInput(
                "The fit could not be solved to the promised accuracy, so no model was kept. "
                "Use larger lambdas, or remove columns that nearly repeat others."
            ) from None


def _train_on(summary: summaries.Summary, table_rows: int, report: Progress) -> Trained:
    search = run_search(summary, lambda share: report("validating", 0.3 + 0.6 * share))
    report("measuring", 0.9)
    assessment = assess(search)
    model = build_model(search, assessment)
    notices = summary.design.plan.notices + judge(search, assessment)
    return Trained(
        model,
        build_details(search, assessment),
        build_summary(search, assessment, model, table_rows, notices),
    )
