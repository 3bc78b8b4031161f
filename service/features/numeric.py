"""Numbers and dates, each as one straight line. One feature holds them all, since there may be thousands."""

from dataclasses import dataclass

import numpy as np

from service.features.effect import Contribute, Effect, Inputs
from service.features.feature import Feature, SlotValues
from service.schema import Floats, Ints


@dataclass
class Lines(Effect):
    columns: Ints

    def at(self, coefs: Floats, means: Floats, places: Ints) -> Contribute:
        present = places[self.columns] >= 0
        slopes, centres, own = coefs[present, None], means[present, None], places[self.columns[present]]
        # A slice, where it will do, spares a copy.
        rows = slice(len(own)) if (own == np.arange(len(own))).all() else own

        def contribute(inputs: Inputs, contributions: Floats) -> None:
            added = inputs.numbers[rows] - centres
            added *= slopes
            if inputs.has_gaps:  # A gap counts as the mean.
                added[np.isnan(added)] = 0
            contributions[rows] = added

        return contribute


class Numbers(Feature):
    def __init__(self, columns: Ints, slots: Ints) -> None:
        self.term_columns, self._slots = columns, slots

    def term_slots(self, split: int) -> Ints:
        return self._slots

    def write(self, out: SlotValues, codes: Ints) -> None:
        """The numbers' own slots are all it needs."""

    def effect(self, terms: Ints) -> Lines:
        return Lines(terms, self.term_columns)
