"""Complementary halves of the training rows. Each is a choice of small folds, and its moments are a sum of theirs."""

import numpy as np

from service.training.design.design import Design
from service.training.design.splits import DROPPED, Partition, Split, target_ranges
from service.training.planning.plan import Plan

_FOLDS, _FOLDS_OF_FEW_ROWS = 20, 100  # Moments take room for each fold, unless they are the rows themselves.


def complementary_halves(plan: Plan, design: Design, pairs: int) -> Partition:
    """Halves on which the family has no finite fit are left out, and so pick nothing."""
    rows, rng = design.rows, np.random.default_rng(plan.config.cv.seed if plan.config.cv else 0)
    training = np.flatnonzero(design.partition.training_rows(design.partition.final.number))
    count = _FOLDS_OF_FEW_ROWS if len(training) <= design.slots.size else _FOLDS
    fold = np.full(rows.count, DROPPED, np.int16)
    if rows.labels is not None and plan.config.scheme in ("group", "time") and np.ptp(rows.labels[training]):
        values, units = np.unique(rows.labels[training], return_inverse=True)
        count = min(count, len(values))
        places = rng.permutation(len(values)) if plan.config.scheme == "group" else np.arange(len(values))
        fold[training] = (places * count // len(values))[units]
    else:
        count, order = min(count, len(training)), rng.permutation(training)
        if plan.family.labels:  # Dealing one class after the other shares each out evenly.
            order = order[rows.joined(lambda block: block.target)[order].argsort(kind="stable")]
        fold[order] = np.arange(len(order)) % count
    sizes = np.bincount(fold[training], minlength=count + 1)
    dealt = Partition(fold, sizes, [])

    firsts = [rng.permutation(count) < count // 2 for _ in range(pairs)]
    halves = [own for first in firsts for own in (first, ~first)]
    if not plan.family.is_least_squares:
        low, high = target_ranges(rows, dealt)
        halves = [own for own in halves if low[own].min() < high[own].max()]
    every = [*halves, np.ones(count, bool)]
    dealt.splits = [Split(number, own, None, int(sizes[:-1] @ own)) for number, own in enumerate(every)]
    return dealt
