"""A column that is added to the linear predictor without a coefficient: as it is, or an exposure as its logarithm."""

from dataclasses import dataclass

import numpy as np

from service.features.effect import Contribute, Effect, Inputs
from service.schema import Floats, Ints


@dataclass
class Offset(Effect):
    column: int
    is_exposure: bool

    @property
    def fault(self) -> str:
        """Ends "Row 3 holds 0, which ...", where `values` is not finite."""
        return "is not an exposure above 0." if self.is_exposure else "is not a number, as an offset must be."

    def values(self, numbers: Floats) -> Floats:
        return np.log(numbers) if self.is_exposure else numbers

    def at(self, coefs: Floats, means: Floats, places: Ints) -> Contribute:
        place = int(places[self.column])

        def contribute(inputs: Inputs, contributions: Floats) -> None:
            contributions[place] = self.values(inputs.numbers[place])
            inputs.refuse(self.column, ~np.isfinite(contributions[place]), self.fault)

        return contribute
