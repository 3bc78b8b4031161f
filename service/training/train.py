"""The one route from a dataset and a config to a model: plan, design, fit and search, diagnose, assemble."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import ThreadpoolController

from service.errors import InvalidInput
from service.logs import log
from service.model.details import Details
from service.model.model import Model
from service.model.summary import Summary
from service.schema import Ints
from service.solvers.problem import LostDigits, NotOptimal
from service.tables.dataset import Dataset
from service.training.assembly.details import build_details
from service.training.assembly.model import build_model
from service.training.assembly.pruning import final_features, prune
from service.training.assembly.summary import build_summary
from service.training.choosing.preparing import prepare
from service.training.diagnostics.distributions import training_distributions
from service.training.diagnostics.dominance import find_dominant_rows
from service.training.diagnostics.holding import assess_within_limits
from service.training.diagnostics.verdict import judge
from service.training.fitting.candidate import Variant
from service.training.fitting.fitter import Fitter
from service.training.fitting.fitters import fitter_for
from service.training.fitting.moments import Moments, moments_to_try
from service.training.planning.checks import checked_plan
from service.training.planning.config import TrainingConfig
from service.training.planning.plan import Plan
from service.training.search.edges import improving_edge
from service.training.search.grid import DEPTHS, make_grid
from service.training.search.leave_one_out import SpectralRidge
from service.training.search.scoring import Scorer
from service.training.search.search import Search, run_search
from service.training.stability.selecting import select_stably

Progress = Callable[[str, float], None]

_blas = ThreadpoolController()


@dataclass
class Trained:
    model: Model
    details: Details
    summary: Summary
    test_rows: Ints  # Their numbers in the table.


def train(
    dataset: Dataset, config: TrainingConfig, memory_limit: int = 2**62, report: Progress = lambda stage, share: None
) -> Trained:
    plan = checked_plan(dataset, config, memory_limit)
    report("reading", 0.02)
    with _blas.limit(limits=1), np.errstate(all="ignore"), ExitStack() as files:
        plan, design, rules = prepare(dataset, plan, files)
        report("summarizing", 0.15)
        for kind in moments_to_try(design, plan):
            try:
                moments = kind(design)
                is_spectral = plan.is_closed_form_loo
                fitter = (
                    SpectralRidge(moments, rules) if is_spectral else fitter_for(plan.family, moments, rules, files)
                )
                trained = _finish(plan, _search(plan, moments, fitter, report), report)
                break
            except (LostDigits, NotOptimal, np.linalg.LinAlgError) as error:
                log.info("fit not accurate", moments=kind.__name__, cause=type(error).__name__)
        else:
            raise InvalidInput(
                "The fit could not be solved to the promised accuracy, so no model was kept. "
                "Use larger lambdas, or remove columns that nearly repeat others."
            )
        if config.stability:
            del moments, fitter  # The halves need the room.
            report("resampling", 0.92)
            trained.details.stability = select_stably(plan, config.stability, design, files)
    return trained


def _search(plan: Plan, moments: Moments, fitter: Fitter, report: Progress) -> Search:
    config, penalty = plan.config, plan.config.penalty
    scorer = Scorer(moments, plan.family)
    is_open = plan.terms is not None and plan.terms.config.is_chosen_from_data
    ks: list[int | None] = [*config.ks] or [None]
    kinds: list[bool | None] = ([False, True] if config.cv else [True]) if is_open else [None]
    variants = [Variant(k, flexible) for k in ks for flexible in kinds]
    for depth in range(DEPTHS):
        grid = make_grid(fitter, penalty, config.default_mixes, variants, config.grid_shape[1], depth)
        search = run_search(
            fitter,
            scorer,
            grid,
            plan.metric,
            config.cv,
            penalty.gammas,
            lambda done: report("validating", 0.3 + 0.6 * done),
        )
        edge = None if penalty.lambdas or penalty.is_textbook else improving_edge(search)
        if edge is None or edge.end != "smallest":
            break
    return search


def _finish(plan: Plan, search: Search, report: Progress) -> Trained:
    report("measuring", 0.9)
    assessment, hold = assess_within_limits(plan, search)
    if plan.terms:
        plan = replace(plan, terms=replace(plan.terms, config=plan.terms.config.model_copy(update={"hold": hold})))
    dominance = find_dominant_rows(search.problem.design, plan.family, assessment)
    warnings = plan.notices + judge(search, assessment, dominance, plan.features)
    model = build_model(plan, search, assessment)
    details = build_details(search, assessment, dominance)
    prune(model, details, final_features(search))
    design = search.problem.design
    details.distributions = training_distributions(design, model)
    test_rows = design.rows.table_rows(np.flatnonzero(design.partition.fold == design.partition.test_fold))
    return Trained(model, details, build_summary(plan, search, assessment, model, warnings), test_rows)
