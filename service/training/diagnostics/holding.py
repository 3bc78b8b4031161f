"""The limits that a gaussian model's predictions are held within, if its `terms` ask for any."""

import numpy as np

from service.families.family import squared_error
from service.schema import Floats
from service.training.design.splits import target_ranges
from service.training.diagnostics.assessment import Assessment
from service.training.fitting.fitter import MODEL
from service.training.planning.plan import Plan
from service.training.planning.terms import AUTO
from service.training.search.search import Search

_NEGLIGIBLE = 2e-3  # Of the validated squared error.


def assess_within_limits(plan: Plan, search: Search) -> tuple[Assessment, str | None]:
    """The assessment, and `terms.hold` with `auto` decided: the range, unless validation shows that to cost."""
    by_row = plan.config.cv is not None and plan.config.cv.folds == "loo"
    hold = plan.terms.config.hold if plan.terms and plan.family.is_least_squares else None
    if hold == AUTO:
        # Lines, trends and offsets may rightly go beyond the training targets.
        if search.candidate.variant.flexible and plan.config.scheme != "time" and not plan.offsets:
            held = Assessment(search, _limits(search, "range"), by_row=by_row)
            error = sum(fold.losses[squared_error][MODEL] for fold in held.totals["cv"])
            if sum(held.predictors.costs_of_limits) <= _NEGLIGIBLE * error:
                return held, "range"
        hold = "zero" if plan.family.is_linear and (plan.target.min or 0) >= 0 else None
    return Assessment(search, _limits(search, hold), by_row=by_row), hold


def _limits(search: Search, hold: str | None) -> Floats | None:
    """(splits, 2), each from the split's own training rows."""
    design = search.problem.design
    if hold == "range":
        low, high = target_ranges(design.rows, design.partition)
        return np.array([(low[own.trains_on].min(), high[own.trains_on].max()) for own in design.partition.splits])
    return np.tile([0, np.inf], (len(design.partition.splits), 1)) if hold else None
