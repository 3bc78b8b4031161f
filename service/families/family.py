"""What every family provides.

    target --response()--> response <--mean()-- linear predictor

The response is what is fitted and validated. It is the target itself, unless the family transforms it.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from service.schema import Flags, Floats


@dataclass(frozen=True)
class Family:
    """The methods here describe a target that is fitted as it is, on the identity link."""

    key: ClassVar[str]  # Its entry in FAMILIES, under which models store it.
    scale: ClassVar[str] = "{}"  # What the linear predictor is, given the target's name.
    invalid_target: ClassVar[str] = ""  # Ends "Row 3 holds 0, which ...".
    is_linear: ClassVar[bool] = True  # Whether predictions are the linear predictor itself.
    needs_smearing: ClassVar[bool] = False  # Whether `untransform` of a mean response misses the mean target.

    def is_invalid(self, target: Floats) -> Flags:
        return np.zeros(len(target), bool)

    def response(self, target: Floats) -> Floats:
        return target

    def untransform(self, response: Floats) -> Floats:
        return response

    def mean(self, linear: Floats) -> Floats:
        """The inverse of the link: the expected response."""
        return linear

    def predict(self, linear: Floats, smearing: Floats | float | None = None) -> Floats:
        """In the target's own units."""
        predictions = self.untransform(self.mean(linear))
        return predictions if smearing is None else predictions * smearing

    def slope(self, start: float, change: Floats) -> Floats:
        """How much `predict` rises for each unit of `change` in the linear predictor, on average from `start`."""
        return np.ones(len(change))
