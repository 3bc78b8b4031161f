"""Refuse a job that cannot fit in memory, before it tries."""

from service.errors import InvalidInput
from service.features.pair import SIDE_KNOTS, SIDE_LEVELS
from service.machine import CORES
from service.training.planning.plan import Plan


def _flexible_terms(plan: Plan, rows: int) -> int:
    """Roughly. Those chosen from the data include what other folds choose."""
    if (terms := plan.terms) is None:
        return 0

    def side(column: int, part: str | None) -> int:
        own = plan.features[column]
        return 25 if part else min(own.distinct + 1, SIDE_LEVELS + 1 if own.type == "categorical" else SIDE_KNOTS)

    curves = [len(knots) if isinstance(knots, list) else knots or 9 for knots in (terms.curves or {}).values()]
    by_hand = (
        sum(curves)
        + 56 * len(terms.calendar or [])
        + sum(side(*one) * side(*other) for one, other in terms.pairs or [])
    )
    return (
        by_hand
        + (terms.curves is None) * min(64 * len(plan.features), 900)
        + (terms.pairs is None) * min(int(25 * rows**0.5), 1500)
    )


def check_memory(plan: Plan, rows: int, folds: int, limit: int) -> None:
    """An estimate of the peak, counted in numbers of 8 bytes and then by the row."""
    config, terms, splits = plan.config, plan.most_terms + _flexible_terms(plan, rows), folds + 1
    slots = terms + sum(column.missing > 0 for column in plan.features)
    moments = min(folds * slots, 2 * rows) * slots
    each_solver = 3 * min(rows, slots) * slots + 3 * min(slots, 4 * rows + 400) ** 2
    paths, points = config.grid_shape
    nonzero = terms if config.penalty.type == "ridge" else min(terms, 10 * rows)
    encodings = sum(6 * column.distinct for column in plan.features if column.name in plan.encoders)
    numbers = moments + min(CORES, splits) * each_solver + splits * (paths * points * nonzero + encodings)
    if not plan.family.is_least_squares and (config.penalty.bounds or rows > terms):
        numbers += 4 * min(slots, nonzero) ** 2  # Newton's method needs a Hessian of all the active terms.
    needed = 8 * numbers + rows * (24 + bool(encodings) * (folds + 32))
    if needed > limit:
        raise InvalidInput(
            f"This job needs about {needed / 2**30:,.1f} GiB for {rows:,} rows and {terms:,} terms, and may use "
            f"{limit / 2**30:,.1f} GiB (SHRINKAGE_MAX_JOB_MEMORY_BYTES). Use fewer columns, folds or lambdas, "
            "or give columns with many levels a `target` or `count` encoder."
        )
