"""The fitting half of a feature.

A row is spread over numbered slots, in the same way for every split. In a split, each term is one of those slots.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from service.features.effect import Effect
from service.schema import Floats, Ints


class Slots:
    """Hands out slots: first the dense ones, which hold any number, then sets of which each row is 1 in one."""

    def __init__(self) -> None:
        self.shifts = np.empty(0)  # What is subtracted in each slot: a typical value, so that sums keep their digits.
        self.dense_size = 0
        self.level_sets: list[slice] = []

    @property
    def size(self) -> int:
        return len(self.shifts)

    def add_dense(self, shifts: Floats) -> Ints:
        assert not self.level_sets
        self.shifts = np.append(self.shifts, shifts)
        self.dense_size = self.size
        return np.arange(self.size - len(shifts), self.size)

    def add_level_set(self, count: int) -> int:
        """Returns its place among the level sets."""
        self.level_sets.append(slice(self.size, self.size + count))
        self.shifts = np.append(self.shifts, np.zeros(count))
        return len(self.level_sets) - 1


@dataclass
class SlotValues:
    """Some rows, spread over the slots."""

    rows: Ints  # Their places among the loaded rows.
    dense: Floats  # (dense slots, rows)
    levels: Ints  # (level sets, rows): the slot that is 1.


class Feature(ABC):
    term_columns: Ints  # For each term, the model's column that it comes from.

    @abstractmethod
    def term_slots(self, split: int) -> Ints: ...

    @abstractmethod
    def write(self, out: SlotValues, codes: Ints) -> None:
        """Fill in this feature's own slots. `codes` is (categorical columns, rows), and numbers are in place."""

    @abstractmethod
    def effect(self, terms: Ints) -> Effect:
        """What the final fit predicts with. `terms` are the places of its terms among all."""

    def term_labels(self) -> list[tuple[str, str | None]]:
        """For each term, what follows the column's name in its own, and its level if it stands for one."""
        return [("", None)] * len(self.term_columns)

    def unseen_slots(self, means: Floats) -> Ints | None:
        """Slots that a split's training rows lack, given all slots' means there, and that count as the average row."""
        return None
