"""Read a plan's columns once, into blocks of numbers and level codes."""

import pickle
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa

from service.errors import InvalidInput, quoted
from service.schema import Flags, Floats, Ints
from service.tables.dataset import Dataset
from service.tables.levels import LevelIndex, Vocabulary, spelling_of
from service.tables.profile import Column
from service.tables.reading import cell_fault, read_numbers
from service.training.plan import Plan

IN_MEMORY_BYTES = 450 * 2**20
_FLOAT = pa.float64()


@dataclass
class Block:
    start: int
    numbers: Floats  # (numeric features, then the target as fitted, then in its own units if it differs; rows)
    codes: Ints  # (categorical features, then the target's classes if they are needed; rows)
    weights: Floats | None

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.numbers.shape[1])


class LoadedRows:
    """The rows that have a target and a weight. Blocks go to an unnamed file when memory would not do."""

    def __init__(self, dataset: Dataset, plan: Plan) -> None:
        self._plan = plan
        self.numeric = [column for column in plan.features if plan.encoder(column) in (None, "ordinal")]
        self.categorical = [column for column in plan.features if plan.encoder(column) not in (None, "ordinal")]
        self._coded = [*self.categorical, *[plan.target] * plan.needs_classes]
        self.vocabularies = list(map(Vocabulary, self._coded))
        self.count = 0
        self._blocks: list[Block] = []
        self._spill: IO[bytes] | None = None
        if dataset.profile.rows * (8 * len(self.numeric) + 4 * len(self.categorical) + 8) > IN_MEMORY_BYTES:
            self._spill = tempfile.TemporaryFile()  # noqa: SIM115
        self._spilled = 0
        self.labels: Floats | None = None  # Values of the group, time or fold column, in sorting order.
        self._dropped: list[Ints] = []  # For each row left out, how many loaded rows come before it.
        self._load(dataset)

    def close(self) -> None:
        if self._spill:
            self._spill.close()

    def blocks(self) -> Iterator[Block]:
        yield from self._blocks
        if self._spill:
            self._spill.seek(0)
            for _ in range(self._spilled):
                yield pickle.load(self._spill)

    def table_rows(self, rows: Ints) -> Ints:
        """The numbers that these loaded rows have in the table."""
        return rows + np.searchsorted(np.concatenate(self._dropped), rows, side="right")

    def _load(self, dataset: Dataset) -> None:
        plan = self._plan
        roles = [column for column in (plan.target, plan.weight, plan.splitter) if column]
        columns = [*roles, *self.numeric, *self.categorical]
        labels, label_vocabulary, first_row = [], Vocabulary(plan.splitter or plan.target), 0
        for batch in dataset.batches(columns):
            cells = {column.name: cells for column, cells in zip(columns, batch, strict=True)}
            block, kept = self._read_block(cells, first_row)
            if plan.splitter:
                labels.append(_read_labels(cells, plan.splitter, label_vocabulary, kept, first_row))
            dropped = np.flatnonzero(~kept)
            self._dropped.append(self.count + dropped - np.arange(len(dropped)))
            first_row += len(kept)
            self.count += block.numbers.shape[1]
            if self._spill:
                pickle.dump(block, self._spill, protocol=5)
                self._spilled += 1
            else:
                self._blocks.append(block)
        if labels:
            joined = np.concatenate(labels)
            self.labels = label_vocabulary.ranks()[joined].astype(float) if label_vocabulary.codes else joined

    def _read_block(self, cells: dict[str, pa.Array], first_row: int) -> tuple[Block, Flags]:
        plan = self._plan
        target = read_numbers(cells[plan.target.name], plan.target, first_row)
        kept = ~np.isnan(target)
        weights = None
        if plan.weight:
            weights = read_numbers(cells[plan.weight.name], plan.weight, first_row)
            _refuse(kept & ~(weights >= 0), plan.weight, weights, first_row, "is not a weight of 0 or more.")
            weights = weights / (plan.weight.max or 1)
            kept &= weights > 0
        targets = [target]
        if plan.config.target_transform:
            fault = "has no logarithm. Remove such rows, or leave out `target_transform`."
            _refuse(kept & (target <= 0), plan.target, target, first_row, fault)
            targets = [np.log(np.where(kept, target, 1)), target]
        features = [self._read_numeric(cells[column.name], column, kept, first_row) for column in self.numeric]
        numbers = np.array([*features, *targets])
        codes = np.empty((len(self._coded), len(target)), np.int32)
        for out, column, vocabulary in zip(codes, self._coded, self.vocabularies, strict=True):
            source = pa.array(target) if column is plan.target else cells[column.name]
            out[:] = vocabulary.encode(source)
        if not kept.all():
            numbers, codes = numbers.compress(kept, axis=1), codes.compress(kept, axis=1)
        return Block(self.count, numbers, codes, None if weights is None else weights[kept]), kept

    def _read_numeric(self, cells: pa.Array, column: Column, kept: Flags, first_row: int) -> Floats:
        if column.type == "numeric" and not column.missing_values and column.fill is None and cells.type == _FLOAT:
            return cells.to_numpy()  # Checked when they were stored.
        if column.type != "categorical":
            return read_numbers(cells, column, first_row)
        index = LevelIndex(self._plan.ordered_levels(column), column)
        codes = index.codes(cells)
        if (is_unlisted := kept & (codes == index.unknown)).any():
            row = int(is_unlisted.argmax())
            fault = "is not among its ordinal levels. Add it to the column's entry in `encoders`."
            raise InvalidInput(cell_fault(column.name, first_row + row, spelling_of(cells[row].as_py(), column), fault))
        return np.where(codes < index.unknown, codes + 1.0, np.nan)


def _read_labels(
    cells: dict[str, pa.Array], column: Column, vocabulary: Vocabulary, kept: Flags, first_row: int
) -> np.ndarray:
    labels: np.ndarray
    if column.type == "categorical":
        labels = vocabulary.encode(cells[column.name])
        absent = labels == vocabulary.codes[None]
    else:
        labels = read_numbers(cells[column.name], column, first_row)
        absent = np.isnan(labels)
    if (absent & kept).any():
        raise InvalidInput(
            f"Row {first_row + (absent & kept).argmax()} has no value in {quoted(column.name)}, "
            "which decides its fold. Fill it in, or remove the row."
        )
    return labels[kept]


def _refuse(faulty: Flags, column: Column, values: np.ndarray, first_row: int, fault: str) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        cell = "" if values[row] != values[row] else values[row]
        raise InvalidInput(cell_fault(column.name, first_row + row, cell, fault))


def first_occurrences(rows: LoadedRows) -> Ints:
    """The rows that repeat no earlier one, compared by a 64-bit hash of all they hold."""
    hashes = np.zeros(rows.count, np.uint64)
    for block in rows.blocks():
        out = hashes[block.span]
        others = [] if block.weights is None else [block.weights]
        others += [] if rows.labels is None else [rows.labels[block.span]]
        for values in (*block.numbers, *block.codes, *others):
            out ^= np.where(values == values, values + 0.0, np.inf).view(np.uint64)
            for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
                out ^= out >> 31
                out *= multiplier
    return np.sort(np.unique(hashes, return_index=True)[1])
