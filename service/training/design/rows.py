"""Read a plan's columns once, into blocks of numbers and level codes."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa

from service.errors import InvalidInput, quoted
from service.features.levels import sorted_codes
from service.features.slots import Columns
from service.model.target import read_target
from service.schema import Flags, Floats, Ints
from service.tables.cells.levels import Vocabulary, spelling_of
from service.tables.cells.reading import cell_fault, read_numbers
from service.tables.dataset import Dataset
from service.tables.profiling.profile import Column
from service.training.planning.plan import Plan

IN_MEMORY_BYTES = 450 * 2**20
_FLOAT = pa.float64()


@dataclass
class Block:
    """Consecutive rows, or a sample."""

    start: int
    numbers: Floats  # (the response, the target, then numeric columns; rows)
    codes: Ints  # (categorical columns, then the target's classes if they are needed; rows)
    weights: Floats | None
    offset: Floats | None
    rows: Ints | None = None  # A sample's places among the loaded rows.

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.numbers.shape[1])

    @property
    def response(self) -> Floats:
        """Under least squares, less any offset."""
        return self.numbers[0]

    @property
    def target(self) -> Floats:
        return self.numbers[1]


class LoadedRows:
    """The rows that have a target and a weight. Blocks go to an unnamed file when memory would not do."""

    def __init__(self, dataset: Dataset, plan: Plan) -> None:
        self._plan = plan
        self.numeric = [column for column in plan.features if column.type != "categorical"]
        self.categorical = [column for column in plan.features if column.type == "categorical"]
        self._coded = [*self.categorical, *[plan.target] * plan.needs_classes]
        is_numeric = np.array([*(column.type != "categorical" for column in plan.features), False])
        self.places = np.where(is_numeric, 1 + is_numeric.cumsum(), -(~is_numeric).cumsum())  # As `Columns` has them.
        listed = {name: encoder.listed_levels for name, encoder in plan.encoders.items()}
        self.vocabularies = [Vocabulary(column, listed.get(column.name)) for column in self._coded]
        self.is_weighted = plan.weight is not None
        self.has_offset, self.subtracts_offset = bool(plan.offsets), plan.family.is_least_squares
        self.count = 0
        self._blocks: list[Block] = []
        self._spill: IO[bytes] | None = None
        self.size = dataset.profile.rows * (8 * len(self.numeric) + 4 * len(self.categorical) + 16)
        self.is_on_disk = self.size > IN_MEMORY_BYTES / (8 if plan.learns_weights else 1)  # Pairs need the room.
        if self.is_on_disk:
            self._spill = tempfile.TemporaryFile()  # noqa: SIM115
        self._spilled = 0
        self.labels: Floats | None = None  # Values of the group, time or fold column, in sorting order.
        self._dropped: list[Ints] = []  # For each row left out, how many loaded rows come before it.
        self._load(dataset)

    def close(self) -> None:
        self._blocks.clear()
        if self._spill:
            self._spill.close()

    def blocks(self) -> Iterator[Block]:
        yield from self._blocks
        if self._spill:
            self._spill.seek(0)
            for _ in range(self._spilled):
                yield pickle.load(self._spill)

    def joined(self, part_of: Callable[[Block], Any]) -> np.ndarray:
        """One array along all the rows, from each block's part of it."""
        parts = [part_of(block).copy() for block in self.blocks()]  # A view would keep its block in memory.
        return np.concatenate(parts)

    def codes(self, place: int) -> Ints:
        return self.joined(lambda block: block.codes[place])

    def columns(self, block: Block, rows: Ints) -> Columns:
        return Columns(block.numbers, block.codes, self.places, rows)

    def sample(self, among: Flags, count: int) -> Block:
        """Up to `count` of these rows, the same each time."""
        rows = np.flatnonzero(among)
        if len(rows) > count:
            rows = np.sort(np.random.default_rng(0).choice(rows, count, replace=False))
        return self.take(rows)

    def take(self, rows: Ints) -> Block:
        """These rows, which are in order, as one block."""
        parts = []
        for block in self.blocks():
            own = rows[slice(*rows.searchsorted([block.span.start, block.span.stop]))] - block.start
            arrays = (block.numbers, block.codes, block.weights, block.offset)
            parts.append([None if values is None else values.take(own, axis=-1) for values in arrays])
        joined: list[Any] = [
            None if own[0] is None else np.concatenate(own, axis=-1) for own in zip(*parts, strict=True)
        ]
        return Block(0, joined[0], joined[1], joined[2], joined[3], rows)

    def table_rows(self, rows: Ints) -> Ints:
        """The numbers that these loaded rows have in the table."""
        return rows + np.searchsorted(np.concatenate(self._dropped), rows, side="right")

    def _load(self, dataset: Dataset) -> None:
        plan = self._plan
        roles = [column for column in (plan.target, plan.weight, plan.splitter, *plan.offset_columns) if column]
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
            self.labels = (
                sorted_codes(levels).argsort()[joined].astype(float) if (levels := label_vocabulary.levels) else joined
            )

    def _read_block(self, cells: dict[str, pa.Array], first_row: int) -> tuple[Block, Flags]:
        plan = self._plan
        target = read_target(cells[plan.target.name], plan.target, plan.family, first_row)
        kept = ~np.isnan(target)
        weights = None
        if plan.weight:
            weights = read_numbers(cells[plan.weight.name], plan.weight, first_row)
            _refuse(kept & ~(weights >= 0), plan.weight, weights, first_row, "is not a weight of 0 or more.")
            weights = weights / (plan.weight.max or 1)
            kept &= weights > 0
        _refuse(kept & plan.family.is_invalid(target), plan.target, target, first_row, plan.family.invalid_target)
        response, offset = plan.family.response(np.where(kept, target, np.nan)), np.zeros(len(target) * self.has_offset)
        for column, effect in zip(plan.offset_columns, plan.offsets, strict=True):
            given = read_numbers(cells[column.name], column, first_row)
            offset += effect.values(given)
            _refuse(kept & ~np.isfinite(offset), column, given, first_row, effect.fault)
        if self.has_offset and self.subtracts_offset:
            response -= offset
        numbers = np.array(
            [response, target, *(_read_numeric(cells[own.name], own, first_row) for own in self.numeric)]
        )
        codes = np.empty((len(self._coded), len(target)), np.int32)
        for out, column, vocabulary in zip(codes, self._coded, self.vocabularies, strict=True):
            source = pa.array(target) if column is plan.target else cells[column.name]
            out[:] = vocabulary.encode(source)
            if vocabulary.is_closed:
                fault = "is not among its ordinal levels. Add it to the column's entry in `encoders`."
                _refuse(kept & (out == len(vocabulary.codes)), column, source, first_row, fault)
        if not kept.all():
            numbers, codes = numbers.compress(kept, axis=1), codes.compress(kept, axis=1)
        weights = None if weights is None else weights[kept]
        return Block(self.count, numbers, codes, weights, offset[kept] if self.has_offset else None), kept


def _read_numeric(cells: pa.Array, column: Column, first_row: int) -> Floats:
    if column.type == "numeric" and not column.missing_values and column.fill is None and cells.type == _FLOAT:
        return cells.to_numpy()  # Checked when they were stored.
    return read_numbers(cells, column, first_row)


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


def _refuse(faulty: Flags, column: Column, values: Floats | pa.Array, first_row: int, fault: str) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        cell = spelling_of(values[row].as_py(), column) if isinstance(values, pa.Array) else values[row]
        raise InvalidInput(cell_fault(column.name, first_row + row, cell if cell == cell else "", fault))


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
