"""The slots that rows are spread over, and passes over the rows.

A row is a vector z of slots. The dense ones are the shifted numbers and target, an indicator for each
column with gaps, a constant 1, and each encoded column once per split. Then comes a slot per level.
Nothing here depends on a fold: each split's terms are a linear map of z.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np

from service import limits
from service.model.model import OTHER_LEVELS
from service.schema import Floats, Ints
from service.training import row_kernels
from service.training.encoders import Encoding, inner_folds, learn_encoding
from service.training.plan import Plan
from service.training.rows import Block, LoadedRows, Vocabulary
from service.training.splits import Partition, Split
from service.training.threads import spread

Result = TypeVar("Result")

_PIECE_ROWS = 8192
_SHIFT_SAMPLE = 33


@dataclass
class Piece:
    """Some rows of one part."""

    part: int
    rows: Ints
    dense: Floats  # (dense slots, rows)
    slots: Ints  # (columns of levels, rows)
    weights: Floats

    def times(self, table: Floats) -> Floats:
        """z @ table for each row."""
        out = self.dense.T @ table[: len(self.dense)]
        row_kernels.add_level_effects(out, table, self.slots)
        return out

    def sample(self, rows: Ints) -> "Piece":
        dense, slots = self.dense.take(rows, axis=1), self.slots.take(rows, axis=1)
        return Piece(self.part, self.rows[rows], dense, slots, self.weights[rows])

    @classmethod
    def joined(cls, pieces: list["Piece"]) -> "Piece":
        """Of pieces of one part."""
        if len(pieces) == 1:
            return pieces[0]
        arrays = zip(*((piece.rows, piece.dense, piece.slots, piece.weights) for piece in pieces), strict=True)
        return cls(pieces[0].part, *(np.concatenate(own, axis=-1) for own in arrays))


@dataclass
class Levels:
    """A one-hot column's slots: one for each term, then one for levels that only test rows have."""

    code_row: int
    first_slot: int
    names: list[str | None]  # Of its terms.
    place_of_code: Ints

    @property
    def size(self) -> int:
        return len(self.names) + 1

    @property
    def slots(self) -> slice:
        return slice(self.first_slot, self.first_slot + self.size)


class Design:
    def __init__(self, plan: Plan, rows: LoadedRows, partition: Partition) -> None:
        self.plan, self.rows, self.partition = plan, rows, partition
        self.target = len(rows.numeric)
        self.own_target = self.target + bool(plan.config.target_transform)
        gappy = [slot for slot, column in enumerate(rows.numeric) if column.missing]
        self.gap_slots = np.full(self.own_target + 1, -1)
        self.gap_slots[gappy] = self.own_target + 1 + np.arange(len(gappy))
        self.one = self.own_target + 1 + len(gappy)
        self.shifts, counts = self._survey()
        self.extremes = np.tile([[np.inf], [-np.inf]], (len(partition.sizes), 1, len(self.shifts)))

        self.encodings = self._learn_encodings()
        self.dense_size = self.size = self.one + 1 + len(self.encodings) * len(partition.splits)
        self.levels: dict[int, Levels] = {}  # By row of codes, as are the encodings.
        for code_row, vocabulary in enumerate(rows.vocabularies):
            if code_row not in self.encodings:
                self.levels[code_row] = Levels(code_row, self.size, *_level_terms(vocabulary, counts[code_row]))
                self.size += self.levels[code_row].size
        self.classes = self.levels[len(rows.categorical)] if plan.needs_classes else None
        self.onehots = [levels for levels in self.levels.values() if levels is not self.classes]
        self._list_terms()

    def _survey(self) -> tuple[Floats, list[Ints]]:
        """A typical value of each number, and the count of each level, on the training rows."""
        counts: list[Ints] = [np.zeros(len(vocabulary.codes), np.int64) for vocabulary in self.rows.vocabularies]
        samples = []
        for block in self.rows.blocks():
            training = np.flatnonzero(self.partition.training_rows(self.partition.final, block.span))
            for total, codes in zip(counts, block.codes, strict=True):
                total += np.bincount(codes[training], minlength=len(total))
            # A mean would follow one huge outlier, and cost every other row its digits.
            samples.append(_medians(block.numbers[:, training[:: len(training) // _SHIFT_SAMPLE + 1]]))
            if (lacking := np.flatnonzero(np.isnan(samples[-1]))).size and len(training):
                samples[-1][lacking] = _medians(block.numbers[np.ix_(lacking, training)])
        return np.nan_to_num(_medians(np.column_stack(samples))), counts

    def _learn_encodings(self) -> dict[int, Encoding]:
        encoders = dict(enumerate(map(self.plan.encoder, self.rows.categorical)))
        code_rows = [code_row for code_row, encoder in encoders.items() if encoder != "onehot"]
        if not code_rows:
            return {}
        codes, target = np.empty((len(code_rows), self.rows.count), np.int32), np.empty(self.rows.count)
        weights = np.empty(self.rows.count) if self.plan.weight else None
        for block in self.rows.blocks():
            codes[:, block.span], target[block.span] = block.codes[code_rows], block.numbers[self.target]
            if weights is not None:
                weights[block.span] = block.weights
        config, partition = self.plan.config, self.partition
        inner = inner_folds(partition, self.rows.labels, config) if "target" in encoders.values() else None
        return {
            row: learn_encoding(own, target, weights, partition, inner if encoders[row] == "target" else None, config)
            for row, own in zip(code_rows, codes, strict=True)
        }

    def _list_terms(self) -> None:
        """Terms come in the order of the features."""
        firsts, counts = [], []
        encoded: list[int] = []
        numeric = code_row = 0
        for column in self.plan.features:
            if numeric < self.target and column is self.rows.numeric[numeric]:
                firsts.append(numeric)
                counts.append(1)
                numeric += 1
                continue
            if levels := self.levels.get(code_row):
                firsts.append(levels.first_slot)
                counts.append(len(levels.names))
            else:
                firsts.append(self.one + 1 + len(encoded) * len(self.partition.splits))
                counts.append(1)
                encoded.append(len(firsts) - 1)
            code_row += 1
        self.term_columns = np.repeat(np.arange(len(counts)), counts)
        starts = np.cumsum(counts) - counts
        self._term_slots = np.arange(len(self.term_columns)) + (np.array(firsts) - starts)[self.term_columns]
        self._encoded_terms = starts[encoded]

    def term_slots(self, split: Split) -> Ints:
        slots = self._term_slots.copy()
        slots[self._encoded_terms] += split.number
        return slots

    def slot_shifts(self) -> Floats:
        """What was subtracted from each slot."""
        encoded = [encoding.shifts for encoding in self.encodings.values()]
        between, levels = self.one + 1 - len(self.shifts), self.size - self.dense_size
        return np.concatenate([self.shifts, np.zeros(between), *encoded, np.zeros(levels)])

    def sweep(self, visit: Callable[[Piece], Result], parts: Sequence[int], operations_a_row: float) -> list[Result]:
        """Visit the rows of these parts. Parts run in parallel, and each one's pieces in order."""
        operations_a_row += 4 * self.dense_size
        return [result for block in self.rows.blocks() for result in self._visit(block, visit, parts, operations_a_row)]

    def _visit(
        self, block: Block, visit: Callable[[Piece], Result], parts: Sequence[int], operations_a_row: float
    ) -> Iterator[Result]:
        part_of_row = self.partition.part[block.span]
        order, ends = np.empty(len(part_of_row), np.int64), np.zeros(len(self.partition.sizes) + 2, np.int64)
        row_kernels.group_by_part(part_of_row, order, ends)

        def visit_part(part: int) -> list[Result]:
            rows = order[ends[part] : ends[part + 1]]
            starts = range(0, len(rows), _PIECE_ROWS)
            return [visit(self._piece(block, part, rows[start : start + _PIECE_ROWS])) for start in starts]

        return chain.from_iterable(spread(visit_part, parts, operations_a_row * len(order) / len(parts)))

    def _piece(self, block: Block, part: int, rows: Ints) -> Piece:
        dense = np.empty((self.dense_size, len(rows)))
        row_kernels.gather(block.numbers, rows, self.shifts, self.gap_slots, dense, self.extremes[part])
        dense[self.one] = 1
        if self.encodings:
            encoded = [encoding.values(block.start + rows) for encoding in self.encodings.values()]
            dense[self.one + 1 :] = np.vstack(encoded)
        slots = np.empty((len(self.levels), len(rows)), np.uint32)
        for out, levels in zip(slots, self.levels.values(), strict=True):
            out[:] = levels.first_slot + levels.place_of_code[block.codes[levels.code_row].take(rows)]
        weights = dense[self.one] if block.weights is None else block.weights[rows]
        return Piece(part, block.start + rows, dense, slots, weights)


def _medians(values: Floats) -> Floats:
    """A middle value of each row, gaps aside; NaN if there is none."""
    if not values.shape[1]:
        return np.full(len(values), np.nan)
    middle = np.maximum((values == values).sum(axis=1) - 1, 0) // 2
    return np.sort(values, axis=1)[np.arange(len(values)), middle]


def _level_terms(vocabulary: Vocabulary, counts: Ints) -> tuple[list[str | None], Ints]:
    """The training levels in sorted order, with the rarest pooled past the limit, and each code's place."""
    levels = list(vocabulary.codes)
    kept = np.argsort(vocabulary.ranks())
    kept = kept[counts[kept] > 0]
    pooled = len(kept) > limits.LEVELS
    if pooled:
        kept = kept[np.sort(counts[kept].argsort(kind="stable")[1 - limits.LEVELS :])]
    names = [levels[code] for code in kept] + [OTHER_LEVELS] * pooled
    places = np.where(counts > 0, len(names) - 1, len(names))
    places[kept] = np.arange(len(kept))
    return names, places
