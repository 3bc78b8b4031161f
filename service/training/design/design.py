"""The slots that rows are spread over, the terms among them, and passes over the rows.

The first slots are the same in every job: a constant 1, the response (under least squares, less any offset), the
target, each numeric column, and an indicator for each of those that has gaps. Features add theirs. Nothing here depends
on a split, so sums over a fold's rows serve every split that trains on it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from service.errors import InvalidInput
from service.features.levels import LevelColumn, OneHot
from service.features.slots import NodeMaps, Slots, SlotValues
from service.schema import Floats, Ints
from service.solvers.threads import in_threads
from service.training.design import kernels
from service.training.design.blocks import Blocks
from service.training.design.building import flexible_features, level_features, line_features
from service.training.design.layout import Layout
from service.training.design.rows import Block, LoadedRows
from service.training.design.splits import DROPPED, Partition
from service.training.planning.plan import Plan
from service.training.planning.terms import Side

Result = TypeVar("Result")

ONE, RESPONSE, TARGET, FIRST_NUMBER = range(4)
_BATCH_ROWS = 8192
_SHIFT_SAMPLE = 33


@dataclass
class Batch(SlotValues):
    """Some rows of one fold."""

    nodes: NodeMaps
    fold: int
    weights: Floats
    response: Floats  # These two are not shifted.
    target: Floats
    offset: Floats | None
    ranges: Floats  # The least and greatest value in each slot up to the last numeric column's, not shifted.

    def times(self, table: Floats) -> Floats:
        """Each row's slots times `table`, which is (slots, any)."""
        out = self.dense.T @ table[: len(self.dense)]
        kernels.add_level_effects(out, self.nodes.to_nodes(table), self.levels, self.values)
        return out

    def linear(self, table: Floats) -> Floats:
        """The linear predictors that `table` stands for."""
        out = self.times(table)
        return out if self.offset is None else np.add(out, self.offset[:, None], out=out)

    def take(self, places: Ints) -> "Batch":
        by_row = ("rows", "dense", "levels", "values", "weights", "response", "target", "offset")
        taken = {name: own.take(places, axis=-1) for name in by_row if (own := getattr(self, name)) is not None}
        return replace(self, **taken)


class Design:
    def __init__(
        self,
        plan: Plan,
        rows: LoadedRows,
        partition: Partition,
        layout: Layout | None = None,
        pairs: Sequence[tuple[Side, Side]] = (),
    ) -> None:
        self.rows, self.partition, self.layout = rows, partition, layout
        typical, counts = _survey(rows, partition)
        self.slots = slots = Slots()
        slots.add_dense(np.zeros(1))
        slots.add_dense(typical)
        gappy = FIRST_NUMBER + np.flatnonzero([column.missing for column in rows.numeric])
        indicators = slots.add_dense(np.zeros(len(gappy)))
        slots.gap_slots[gappy] = indicators

        is_numeric, slot_of = rows.places[:-1] >= 0, rows.places + 1
        self.numeric_columns = np.flatnonzero(is_numeric)
        self._limits = np.tile([[-np.inf], [np.inf]], FIRST_NUMBER + len(rows.numeric))
        sources = [
            _level_column(plan, column, vocabulary.levels, own)
            for column, vocabulary, own in zip(
                [*np.flatnonzero(~is_numeric).tolist(), -1], rows.vocabularies, counts, strict=False
            )
        ]
        of_features = sources[: len(rows.categorical)]
        self.features = [*line_features(self.numeric_columns, slot_of, layout)]
        self.features += level_features(plan, rows, partition, of_features, slots)
        if layout:
            self._limits[:, FIRST_NUMBER:] = layout.limits[:, is_numeric]
            self.features += flexible_features(plan, layout, pairs, of_features, slot_of, slots)
        if not self.features:
            raise InvalidInput("Every column is constant on the training rows, so there is no curve to fit.")
        # Some selection scores take the target's values for classes. They have slots, but are no terms.
        self.classes = OneHot(sources[-1], slots, has_test_rows=True) if plan.needs_classes else None

        # Terms come in the order of the columns.
        term_columns = np.concatenate([feature.term_columns for feature in self.features])
        self.term_order = term_columns.argsort(kind="stable")
        self.term_columns = term_columns[self.term_order]
        ends = np.cumsum([len(feature.term_columns) for feature in self.features])
        self.feature_terms = np.split(self.term_order.argsort(), ends[:-1])

    @property
    def is_flexible(self) -> bool:
        return self.layout is not None

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.features, self.term_order)

    def term_slots(self, split: int) -> Ints:
        return np.concatenate([feature.term_slots(split) for feature in self.features])[self.term_order]

    def numbers(self, batches: list[Batch], slot: int) -> Floats:
        """A numeric column's shifted values in these batches, with NaN for gaps."""
        values, is_gap = np.hstack([batch.dense[[slot, self.slots.gap_slots[slot]]] for batch in batches])
        return values if self.slots.gap_slots[slot] < 0 else np.where(is_gap, np.nan, values)

    def sweep(self, visit: Callable[[Batch], Result], folds: Sequence[int], operations_a_row: float) -> list[Result]:
        """Visit the rows of these folds. Folds run in parallel, and each one's batches in order."""
        operations_a_row += 4 * (self.slots.dense_size + self.slots.entries)
        return [result for block in self.rows.blocks() for result in self._visit(block, visit, folds, operations_a_row)]

    def _visit(
        self, block: Block, visit: Callable[[Batch], Result], folds: Sequence[int], operations_a_row: float
    ) -> Iterator[Result]:
        order, starts = kernels.group_by_fold(self.partition.fold[block.span], len(self.partition.sizes))

        def visit_fold(fold: int) -> list[Result]:
            rows = order[starts[fold] : starts[fold + 1]]
            firsts = range(0, len(rows), _BATCH_ROWS)
            return [visit(self.batch(block, rows[first : first + _BATCH_ROWS], fold)) for first in firsts]

        return chain.from_iterable(in_threads(visit_fold, folds, operations_a_row * len(order) / len(folds)))

    def batch(self, block: Block, rows: Ints, fold: int = DROPPED) -> Batch:
        slots = self.slots
        dense, ranges = np.empty((slots.dense_size, len(rows))), np.zeros((2, 1 + len(block.numbers)))
        dense[ONE] = 1
        kernels.gather(block.numbers, rows, slots.shifts, slots.gap_slots, self._limits, dense, ranges)
        response, offset = block.response[rows], None if block.offset is None else block.offset[rows]
        if offset is not None and self.rows.subtracts_offset:
            response += offset
        batch = Batch(
            rows=block.start + rows if block.rows is None else block.rows[rows],
            dense=dense,
            levels=np.empty((slots.entries, len(rows)), np.uint32),
            values=np.ones((slots.entries if slots.nodes.maps else 0, len(rows))),
            nodes=slots.nodes,
            fold=fold,
            weights=dense[ONE] if block.weights is None else block.weights[rows],
            response=response,
            target=block.target[rows],
            offset=offset,
            ranges=ranges,
        )
        columns = self.rows.columns(block, rows)
        for feature in (*self.features, self.classes) if self.classes else self.features:
            feature.write(batch, columns)
        return batch


def _level_column(plan: Plan, column: int, levels: list[str | None], counts: Ints) -> LevelColumn:
    encoder = plan.encoders.get(plan.features[column].name) if column >= 0 else None
    known = np.flatnonzero(encoder.knows(np.append(counts, 0)) if encoder else counts)
    return LevelColumn(column, levels, counts, known, plan.config.unseen == "mean")


def _survey(rows: LoadedRows, partition: Partition) -> tuple[Floats, list[Ints]]:
    """A typical value of each number, and the count of each level, on the training rows."""
    counts: list[Ints] = [np.zeros(len(vocabulary.levels), np.int64) for vocabulary in rows.vocabularies]
    samples = []
    for block in rows.blocks():
        training = np.flatnonzero(partition.training_rows(partition.final.number, block.span))
        for total, codes in zip(counts, block.codes, strict=True):
            total += np.bincount(codes[training], minlength=len(total))
        # A mean would follow one huge outlier, and cost every other row its digits.
        medians = _medians(block.numbers[:, training[:: len(training) // _SHIFT_SAMPLE + 1]])
        if (lacking := np.flatnonzero(np.isnan(medians))).size and len(training):
            medians[lacking] = _medians(block.numbers[np.ix_(lacking, training)])
        samples.append(medians)
    return np.nan_to_num(_medians(np.column_stack(samples))), counts


def _medians(values: Floats) -> Floats:
    """A middle value of each row, gaps aside; NaN if there is none."""
    if not values.shape[1]:
        return np.full(len(values), np.nan)
    middle = np.maximum((values == values).sum(axis=1) - 1, 0) // 2
    return np.sort(values, axis=1)[np.arange(len(values)), middle]
