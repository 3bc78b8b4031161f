"""Make a job's features, each of which claims its slots. Dense slots must be claimed first."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from service.features.curve import Curve
from service.features.encoded import Encoded, EncodingRows
from service.features.encoders.encoder import INNER_FOLDS
from service.features.feature import Feature
from service.features.gap import Gap
from service.features.levels import LevelColumn, OneHot
from service.features.numeric import Numbers
from service.features.pair import Pair
from service.features.slots import Slots
from service.schema import Ints
from service.training.design.layout import Layout
from service.training.design.rows import LoadedRows
from service.training.design.splits import Partition, inner_folds
from service.training.planning.plan import Plan
from service.training.planning.terms import Side


def line_features(columns: Ints, slot_of: Ints, layout: Layout | None) -> Iterator[Feature]:
    if layout is None:
        yield Numbers(columns, slot_of[columns], None)
        return
    is_kept = np.array([layout.keeps_line(column) for column in columns.tolist()], bool)
    for own, is_replaced in ((columns[is_kept], False), (columns[~is_kept], True)):
        if len(own) and (layout.terms.config.is_chosen_from_data or not is_replaced):
            lines = Numbers(own, slot_of[own], layout.limits[:, own])
            lines.is_replaced = is_replaced
            yield lines


def level_features(
    plan: Plan, rows: LoadedRows, partition: Partition, sources: list[LevelColumn], slots: Slots
) -> Iterator[Feature]:
    encoders = [plan.encoders.get(column.name) for column in rows.categorical]
    if any(encoders):
        scheme, seed = plan.config.scheme, plan.config.cv.seed if plan.config.cv else 0
        examples = EncodingRows(
            response=rows.joined(lambda block: block.response),
            weights=rows.joined(lambda block: block.weights) if rows.is_weighted else None,
            splits=len(partition.splits),
            training_rows=partition.training_rows,
            inner_folds=cache(lambda: inner_folds(partition, rows.labels, scheme, seed, INNER_FOLDS)),
            is_forward=scheme == "time",
        )
    for place, (source, encoder) in enumerate(zip(sources, encoders, strict=True)):
        if encoder:
            yield Encoded(source, slots, encoder, rows.codes(place), examples)
    for source, encoder in zip(sources, encoders, strict=True):
        if not encoder:
            yield OneHot(source, slots, has_test_rows=bool(partition.sizes[-1]))


def flexible_features(
    plan: Plan,
    layout: Layout,
    pairs: Sequence[tuple[Side, Side]],
    sources: list[LevelColumn],
    slot_of: Ints,
    slots: Slots,
) -> Iterator[Feature]:
    """Pairs come last, so that adding them leaves the other blocks' numbers as they were."""
    for axis in layout.curves:
        yield Curve(axis, slots, slot_of[axis.column])
    for column in layout.gaps:
        yield Gap(column, slots.gap_slots[slot_of[column]])
    known_codes = {source.column: source.known for source in sources}
    for first, second in ((layout.side(first), layout.side(second)) for first, second in pairs):
        if first and second:
            yield Pair((first, second), slots, known_codes, plan.features[second.column].name)
