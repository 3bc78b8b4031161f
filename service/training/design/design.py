"""The slots that rows are spread over, the terms among them, and passes over the rows.

The first slots are the same in every job: a constant 1, the response (under least squares, less any offset), the
target, each numeric column, and an indicator for each of those that has gaps. Features add theirs. Nothing here depends
on a split, so sums over a fold's rows serve every split that trains on it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import TypeVar

import numpy as np

from service.features.encoded import Encoded, EncodingRows
from service.features.encoders.encoder import INNER_FOLDS
from service.features.feature import Feature, Slots, SlotValues
from service.features.levels import LevelColumn, OneHot
from service.features.numeric import Numbers
from service.schema import Floats, Ints
from service.solvers.threads import in_threads
from service.training.design import kernels
from service.training.design.rows import Block, LoadedRows
from service.training.design.splits import Partition, inner_folds
from service.training.planning.plan import Plan

Result = TypeVar("Result")

ONE, RESPONSE, TARGET, FIRST_NUMBER = range(4)
_BATCH_ROWS = 8192
_SHIFT_SAMPLE = 33


@dataclass
class Batch(SlotValues):
    """Some rows of one fold."""

    fold: int
    weights: Floats
    response: Floats  # These two are not shifted.
    target: Floats
    offset: Floats | None
    ranges: Floats  # The least and greatest value in each slot up to the last numeric column's, not shifted.

    def times(self, table: Floats) -> Floats:
        """Each row's slots times `table`, which is (slots, any)."""
        out = self.dense.T @ table[: len(self.dense)]
        kernels.add_level_effects(out, table, self.levels)
        return out

    def linear(self, table: Floats) -> Floats:
        """The linear predictors that `table` stands for."""
        out = self.times(table)
        return out if self.offset is None else np.add(out, self.offset[:, None], out=out)

    def take(self, places: Ints) -> "Batch":
        dense, levels = self.dense.take(places, axis=1), self.levels.take(places, axis=1)
        by_row = (self.weights[places], self.response[places], self.target[places])
        offset = None if self.offset is None else self.offset[places]
        return Batch(self.rows[places], dense, levels, self.fold, *by_row, offset, self.ranges)


class Design:
    def __init__(self, plan: Plan, rows: LoadedRows, partition: Partition) -> None:
        self.rows, self.partition = rows, partition
        typical, counts = _survey(rows, partition)
        self.slots = slots = Slots()
        slots.add_dense(np.zeros(1))
        slots.add_dense(typical)
        gappy = FIRST_NUMBER + np.flatnonzero([column.missing for column in rows.numeric])
        indicators = slots.add_dense(np.zeros(len(gappy)))

        is_numeric = np.array([column.type != "categorical" for column in plan.features])
        self.numeric_columns = np.flatnonzero(is_numeric)
        columns = [*np.flatnonzero(~is_numeric).tolist(), -1]
        sources = [
            LevelColumn(columns[place], place, vocabulary.levels, counts[place], plan.config.unseen == "mean")
            for place, vocabulary in enumerate(rows.vocabularies)
        ]
        self.features: list[Feature] = [Numbers(self.numeric_columns, FIRST_NUMBER + np.arange(len(rows.numeric)))]
        self.features += self._level_features(plan, sources[: len(rows.categorical)])
        # Some selection scores take the target's values for classes. They have slots, but are no terms.
        self.classes = OneHot(sources[-1], slots, has_test_rows=True) if plan.needs_classes else None

        self.gap_slots = np.full(slots.size, -1)  # For each slot, its indicator's.
        self.gap_slots[gappy] = indicators
        # Terms come in the order of the columns.
        term_columns = np.concatenate([feature.term_columns for feature in self.features])
        self.term_order = term_columns.argsort(kind="stable")
        self.term_columns = term_columns[self.term_order]
        ends = np.cumsum([len(feature.term_columns) for feature in self.features])
        self.feature_terms = np.split(self.term_order.argsort(), ends[:-1])

    def _level_features(self, plan: Plan, sources: list[LevelColumn]) -> Iterator[Feature]:
        """Encoded columns come first, as their slots are dense."""
        rows, partition = self.rows, self.partition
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
        for source, encoder in zip(sources, encoders, strict=True):
            if encoder:
                yield Encoded(source, self.slots, encoder, rows.codes(source.place), examples)
        for source, encoder in zip(sources, encoders, strict=True):
            if not encoder:
                yield OneHot(source, self.slots, has_test_rows=bool(partition.sizes[-1]))

    def term_slots(self, split: int) -> Ints:
        return np.concatenate([feature.term_slots(split) for feature in self.features])[self.term_order]

    def numbers(self, batches: list[Batch], slot: int) -> Floats:
        """A numeric column's shifted values in these batches, with NaN for gaps."""
        values, is_gap = np.hstack([batch.dense[[slot, self.gap_slots[slot]]] for batch in batches])
        return values if self.gap_slots[slot] < 0 else np.where(is_gap, np.nan, values)

    def sweep(self, visit: Callable[[Batch], Result], folds: Sequence[int], operations_a_row: float) -> list[Result]:
        """Visit the rows of these folds. Folds run in parallel, and each one's batches in order."""
        operations_a_row += 4 * self.slots.dense_size
        return [result for block in self.rows.blocks() for result in self._visit(block, visit, folds, operations_a_row)]

    def _visit(
        self, block: Block, visit: Callable[[Batch], Result], folds: Sequence[int], operations_a_row: float
    ) -> Iterator[Result]:
        order, starts = kernels.group_by_fold(self.partition.fold[block.span], len(self.partition.sizes))

        def visit_fold(fold: int) -> list[Result]:
            rows = order[starts[fold] : starts[fold + 1]]
            firsts = range(0, len(rows), _BATCH_ROWS)
            return [visit(self._batch(block, fold, rows[first : first + _BATCH_ROWS])) for first in firsts]

        return chain.from_iterable(in_threads(visit_fold, folds, operations_a_row * len(order) / len(folds)))

    def _batch(self, block: Block, fold: int, rows: Ints) -> Batch:
        dense = np.empty((self.slots.dense_size, len(rows)))
        dense[ONE] = 1
        ranges = np.zeros((2, 1 + len(block.numbers)))
        kernels.gather(block.numbers, rows, self.slots.shifts, self.gap_slots, dense, ranges)
        levels = np.empty((len(self.slots.level_sets), len(rows)), np.uint32)
        weights = dense[ONE] if block.weights is None else block.weights[rows]
        response, offset = block.response[rows], None if block.offset is None else block.offset[rows]
        if offset is not None and self.rows.subtracts_offset:
            response += offset
        batch = Batch(block.start + rows, dense, levels, fold, weights, response, block.target[rows], offset, ranges)
        if len(block.codes):
            codes = block.codes.take(rows, axis=1)
            for feature in (*self.features, self.classes) if self.classes else self.features:
                feature.write(batch, codes)
        return batch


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
