"""A term that is 1 where a number or a date is missing."""

from dataclasses import dataclass

import numpy as np

from service.features.effect import Contribute, Effect, Inputs
from service.features.feature import Feature
from service.schema import Floats, Ints


@dataclass
class Missing(Effect):
    column: int

    def at(self, coefs: Floats, means: Floats, places: Ints) -> Contribute | None:
        place, step, share = int(places[self.column]), float(coefs[0]), float(means[0])

        def contribute(inputs: Inputs, contributions: Floats) -> None:
            contributions[place] += (
                step * (np.isnan(inputs.numbers[place]) - share) if inputs.has_gaps else -step * share
            )

        return contribute if step else None


class Gap(Feature):
    kind, is_flexible, takes_bounds = "levels", True, False

    def __init__(self, column: int, indicator_slot: int) -> None:
        self.term_columns, self._slots = np.array([column]), np.array([indicator_slot])

    def term_slots(self, split: int) -> Ints:
        return self._slots

    def term_labels(self) -> list[tuple[str, str | None]]:
        return [(" is missing", None)]

    def effect(self, terms: Ints) -> Missing:
        return Missing(terms, int(self.term_columns[0]))
