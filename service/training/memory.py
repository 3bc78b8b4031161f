"""Refuse a job that cannot fit in memory, before it tries."""

from service.errors import InvalidInput
from service.training.plan import Plan
from service.training.threads import THREADS


def check_memory(plan: Plan, rows: int, parts: int, limit: int) -> None:
    """An estimate of the peak, from the training rows, the terms and the number of parts."""
    config, terms = plan.config, plan.most_terms
    slots = terms + sum(column.missing > 0 for column in plan.features)
    summary = min(parts * slots, 2 * rows) * slots
    per_thread = 3 * min(rows, slots) * slots + 3 * min(slots, 4 * rows + 400) ** 2
    paths, points = config.grid_shape
    used = terms if config.penalty.type == "ridge" else min(terms, 10 * rows)
    encoded = sum(plan.encoder(column) in ("target", "count") and 6 * column.distinct for column in plan.features)
    fits = (parts + 1) * (paths * points * used + encoded)
    needed = 8 * (summary + min(THREADS, parts + 1) * per_thread + fits) + rows * (24 + bool(encoded) * (parts + 32))
    if needed > limit:
        raise InvalidInput(
            f"This job needs about {needed / 2**30:,.1f} GiB for {rows:,} rows and {terms:,} terms, and may use "
            f"{limit / 2**30:,.1f} GiB (SHRINKAGE_MAX_JOB_MEMORY_BYTES). Use fewer columns, folds or lambdas, "
            "or give columns with many levels a `target` or `count` encoder."
        )
