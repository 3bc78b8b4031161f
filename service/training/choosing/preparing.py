"""From a plan to the design that is searched. With learned weights, an additive design comes first."""

from contextlib import ExitStack, closing
from dataclasses import replace

from service.families import LogGaussian
from service.solvers.problem import LostDigits
from service.tables.dataset import Dataset
from service.training.choosing.priors import learn_priors
from service.training.choosing.scale import prefers_log
from service.training.design.design import Design
from service.training.design.layout import Layout
from service.training.design.rows import LoadedRows
from service.training.design.splits import partition
from service.training.fitting.moments import Moments, moments_to_try
from service.training.planning.plan import Plan, TermRules


def prepare(dataset: Dataset, plan: Plan, files: ExitStack) -> tuple[Plan, Design, TermRules]:
    """The plan is returned with the family that was chosen."""
    rules, terms = plan.term_rules(), plan.terms
    on_log = replace(plan, family=LogGaussian()) if terms and terms.may_take_log else plan
    rows = files.enter_context(closing(LoadedRows(dataset, on_log)))
    folds = partition(rows, plan)
    layout = Layout(plan, terms, rows, folds) if terms else None
    if not (layout and plan.learns_weights):
        return plan, Design(plan, rows, folds, layout, plan.named_pairs), rules

    design = Design(on_log, rows, folds, layout)
    for kind in moments_to_try(design, plan):
        try:
            moments: Moments = kind(design)
            if on_log is not plan and not prefers_log(moments, rules, layout):
                rows.close()
                return prepare(dataset, replace(plan, terms=replace(layout.terms, may_take_log=False)), files)
            pairs, priors = learn_priors(moments, rules, layout)
            break
        except LostDigits:
            continue
    return on_log, Design(on_log, rows, folds, layout, pairs), replace(rules, priors=priors)
