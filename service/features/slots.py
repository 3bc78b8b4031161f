"""A row is spread over numbered slots, in the same way for every split. In a split, each term is one of those slots."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from service.schema import Floats, Ints


@dataclass
class NodeMaps:
    """A grid's slots stand for its terms, but a row is written in them node by node. These convert between the two."""

    maps: list[tuple[slice, Floats]] = field(default_factory=list)  # Each matrix is (terms, nodes), padded square.

    def among(self, places: Ints, count: int) -> "NodeMaps":
        """For a subset of `count` slots, in which each slot has one of these places, or else the one after."""
        kept = [(int(places[own.start]), matrix) for own, matrix in self.maps if places[own.start] < count]
        return NodeMaps([(slice(start, start + len(matrix)), matrix) for start, matrix in kept])

    def to_nodes(self, table: Floats) -> Floats:
        """From weights on terms to those on nodes. Slots are the first axis."""
        table = table.copy(order="K") if self.maps else table
        for own, matrix in self.maps:
            table[own] = matrix.T @ table[own]
        return table

    def to_terms(self, sums: Floats) -> None:
        """From sums over nodes to those over terms, in place. Slots are the first axis."""
        for own, matrix in self.maps:
            sums[own] = matrix @ sums[own]

    def products_to_terms(self, products: Floats) -> None:
        self.to_terms(products)
        for own, matrix in self.maps:
            products[:, own] = products[:, own] @ matrix.T


class Slots:
    """Hands out slots: first the dense ones, which hold any number, then sets, of which a row has only a few.

    Each of those few is an entry: one for a set of levels, where it is 1, and up to four for a grid.
    """

    def __init__(self) -> None:
        self.shifts = np.empty(0)  # What is subtracted in each slot: a typical value, so that sums keep their digits.
        self.gap_slots = np.empty(0, int)  # Of the indicator of each slot's gaps, or -1.
        self.units = np.empty(0)  # How large a grid's term can be. 0 for other slots.
        self.dense_size = self.entries = 0
        self.level_sets: list[slice] = []
        self.nodes = NodeMaps()

    @property
    def size(self) -> int:
        return len(self.shifts)

    def _add(self, shifts: Floats) -> slice:
        self.shifts, self.units = np.append(self.shifts, shifts), np.append(self.units, np.zeros(len(shifts)))
        self.gap_slots = np.append(self.gap_slots, np.full(len(shifts), -1))
        return slice(self.size - len(shifts), self.size)

    def add_dense(self, shifts: Floats) -> Ints:
        assert not self.entries
        own = self._add(shifts)
        self.dense_size = self.size
        return np.arange(own.start, own.stop)

    def add_level_set(self, count: int) -> tuple[int, slice]:
        """Returns its entry, and its slots."""
        self.level_sets.append(self._add(np.zeros(count)))
        self.entries += 1
        return self.entries - 1, self.level_sets[-1]

    def add_grid(self, basis: Floats, entries: int, units: Floats | None) -> tuple[int, Ints]:
        """Returns its first entry, and its terms' slots."""
        size = max(basis.shape)
        own, matrix = self._add(np.zeros(size)), np.zeros((size, size))
        matrix[: len(basis), : basis.shape[1]] = basis
        self.nodes.maps.append((own, matrix))
        term_slots = own.start + np.arange(len(basis))
        self.units[term_slots] = 1 if units is None else units
        self.entries += entries
        return self.entries - entries, term_slots

    def share_gaps(self, slots: Ints, with_slot: int) -> None:
        self.gap_slots[slots] = self.gap_slots[with_slot]


@dataclass
class SlotValues:
    """Some rows, spread over the slots."""

    rows: Ints  # Their places among the loaded rows.
    dense: Floats  # (dense slots, rows)
    levels: Ints  # (entries, rows): each entry's slot.
    values: Floats  # Likewise, its value. Without grids this is empty, and all are 1.


@dataclass
class Columns:
    """Some rows as they were read. Indexed by the model's column, it gives their numbers or level codes."""

    numbers: Floats  # These two are a block's.
    codes: Ints
    places: Ints  # For each column, its place in `numbers`, or the complement (~) of that in `codes`.
    rows: Ints
    located: dict[Any, list[tuple[Ints, Floats]]] = field(default_factory=dict)  # By axis, as features work it out.

    def __getitem__(self, column: int) -> np.ndarray:
        place = self.places[column]
        return (self.numbers[place] if place >= 0 else self.codes[~place]).take(self.rows)
