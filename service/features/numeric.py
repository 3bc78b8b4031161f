"""Numbers and dates, each as one straight line. One feature holds them all, since there may be thousands."""

from dataclasses import dataclass

import numpy as np

from service.features.effect import Contribute, Effect, Inputs
from service.features.feature import Feature
from service.schema import Floats, Ints


@dataclass
class Lines(Effect):
    columns: Ints
    limits: Floats | None  # (2, columns): what each number is held within.

    def held_within(self) -> Floats:
        return np.tile([[-np.inf], [np.inf]], len(self.columns)) if self.limits is None else self.limits

    def at(self, coefs: Floats, means: Floats, places: Ints) -> Contribute:
        present = places[self.columns] >= 0
        slopes, centres, own = coefs[present, None], means[present, None], places[self.columns[present]]
        # A slice, where it will do, spares a copy.
        rows = slice(len(own)) if (own == np.arange(len(own))).all() else own

        limits = None if self.limits is None else self.limits[:, present, None]

        def contribute(inputs: Inputs, contributions: Floats) -> None:
            numbers = inputs.numbers[rows]
            added = (numbers if limits is None else np.minimum(np.maximum(numbers, limits[0]), limits[1])) - centres
            added *= slopes
            if inputs.has_gaps:  # A gap counts as the mean.
                added[np.isnan(added)] = 0
            contributions[rows] = added

        return contribute


class Numbers(Feature):
    def __init__(self, columns: Ints, slots: Ints, limits: Floats | None) -> None:
        self.term_columns, self._slots = columns, slots
        self._limits = limits if limits is not None and np.isfinite(limits).any() else None

    def term_slots(self, split: int) -> Ints:
        return self._slots

    def effect(self, terms: Ints) -> Lines:
        return Lines(terms, self.term_columns, self._limits)
