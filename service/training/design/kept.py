"""The training rows, laid out over the slots once and kept, for a fitter that passes over them hundreds of times."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from threading import Lock
from typing import NamedTuple

import numpy as np

from service.features.slots import NodeMaps
from service.machine import CORES
from service.schema import Floats, Ints
from service.solvers.threads import in_threads
from service.training.design import kernels, rows, thin
from service.training.design.design import Batch, Design

_FEW_LANES = 48
_CHUNK_ROWS = 4096  # Small batches are joined up to this, since every call costs a little.


class Chunk(NamedTuple):
    """Like a batch, but of any folds. Every array ends with the rows."""

    dense: Floats
    levels: Ints
    values: Floats
    response: Floats
    weights: Floats
    folds: Ints
    offset: Floats | None

    def times(self, table: Floats) -> Floats:
        """(any, rows), from a `table` of (any, slots)."""
        if len(table) == 1:
            out = table[:, : len(self.dense)] @ self.dense
        else:
            padded = np.zeros((len(table) + -len(table) % 4, len(self.response)))
            thin.add_times(padded, table, self.dense)
            out = padded[: len(table)]
        if len(self.levels):
            kernels.add_levels_by_lane(out, table, self.levels, self.values)
        return out

    def linear(self, table: Floats) -> Floats:
        out = self.times(table)
        return out if self.offset is None else np.add(out, self.offset, out=out)

    def add_sums(self, sums: Floats, values: Floats) -> None:
        """The transpose of `times`: each slot's sum of these values, which are (any, rows)."""
        if not 1 < len(sums) <= _FEW_LANES:
            sums[:, : len(self.dense)] += values @ self.dense.T
        else:
            thin.add_sums(sums, values, self.dense)
        if len(self.levels):
            kernels.sum_levels_by_lane(sums, values, self.levels, self.values)


class Shelf:
    """Holds chunks in memory up to a limit, and the rest in an unnamed file."""

    def __init__(self, memory: int) -> None:
        self._memory, self._size, self._lock = memory, 0, Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def put(self, chunk: Chunk) -> Callable[[], Chunk]:
        with self._lock:
            self._memory -= sum(values.nbytes for values in chunk if values is not None)
            if self._memory >= 0:
                return lambda: chunk
            start, size = self._size, self._file.write(pickle.dumps(chunk, protocol=5))
            self._file.flush()
            self._size += size
        return lambda: pickle.loads(os.pread(self._file.fileno(), size, start))


@dataclass
class KeptRows:
    chunks: list[Callable[[], Chunk]]
    count: int
    dense_size: int
    size: int  # Of all the slots.
    nodes: NodeMaps = field(default_factory=NodeMaps)  # Chunks take tables, and give sums, by node.

    @classmethod
    def of(cls, design: Design, shelf: Shelf) -> "KeptRows":
        folds, count, slots = range(design.partition.test_fold), design.partition.final.rows, design.slots
        joined = min(_CHUNK_ROWS * len(folds) // count, len(folds))  # Folds to a chunk.

        def as_chunk(batch: Batch) -> Chunk:
            fold_of_row = np.full(len(batch.rows), batch.fold, np.int16)
            return Chunk(
                batch.dense, batch.levels, batch.values, batch.response, batch.weights, fold_of_row, batch.offset
            )

        if joined < 2:
            chunks = design.sweep(lambda batch: shelf.put(as_chunk(batch)), folds, 0)
        else:
            small = design.sweep(as_chunk, folds, 0)
            groups = -(-len(small) // joined)
            if count * slots.size > 10**6:  # Then there is work for every core.
                groups = min(CORES * -(-groups // CORES), len(small))
            chunks = [shelf.put(_join(small[first::groups])) for first in range(groups)]
        return cls(chunks, count, slots.dense_size, slots.size, slots.nodes)

    @cached_property
    def entries(self) -> int:
        return len(self.chunks[0]().levels)

    @property
    def operations_a_row(self) -> float:
        """Roughly, for one lane in a pass."""
        return 10 + self.dense_size / 4 + 2 * self.entries

    def __iter__(self) -> Iterator[Chunk]:
        return (load() for load in self.chunks)

    def add_up(self, sum_over: Callable[[Iterator[Chunk]], Floats], operations_a_row: float) -> Floats:
        """Each core sums over its share of the chunks."""
        if len(self.chunks) == 1:
            return sum_over(iter(self))
        shares = [(load() for load in self.chunks[first::CORES]) for first in range(min(CORES, len(self.chunks)))]
        return reduce(np.add, in_threads(sum_over, shares, operations_a_row * self.count / CORES))

    def changed(self, change: Callable[[Chunk], Chunk], dense_size: int, size: int) -> "KeptRows":
        """Other slots for the same rows, all in memory."""
        chunks = [(lambda own=chunk: own) for chunk in map(change, self)]
        return KeptRows(list(chunks), self.count, dense_size, size)


def shelf_for(design: Design) -> Shelf:
    return Shelf(rows.IN_MEMORY_BYTES // 3 if design.rows.is_on_disk else rows.IN_MEMORY_BYTES - design.rows.size)


def _join(chunks: list[Chunk]) -> Chunk:
    parts: Iterator = (None if own[0] is None else np.concatenate(own, axis=-1) for own in zip(*chunks, strict=True))
    return Chunk(*parts)
