"""What every family provides.

    target --response()--> response <--mean()-- linear predictor

The response is what is fitted and validated. It is the target itself, unless the family transforms it.
Every function works element by element, on arrays that broadcast.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from service.schema import Flags, Floats

RowLoss = Callable[[Floats, Floats], Floats]  # Of (actual, predicted).
Label = str | bool | int | float


def squared_error(actual: Floats, predicted: Floats) -> Floats:
    return (predicted - actual) ** 2


@dataclass(frozen=True)
class Family:
    """The methods here describe least squares. Fields are a model's own, and are stored with it."""

    name: ClassVar[str]  # As a job's `family` spells it.
    key: ClassVar[str]  # Its entry in FAMILIES, under which models store it.
    scale: ClassVar[str] = "{}"  # What the linear predictor is, given the target's name.
    ratio: ClassVar[str | None] = None  # What exp(coefficient) is called, if it means anything.
    invalid_target: ClassVar[str] = ""  # Ends "Row 3 holds 0, which ...".
    default_metric: ClassVar[str] = "mse"
    is_least_squares: ClassVar[bool] = True  # Otherwise it is fitted through `pull` and `curvature`.
    is_linear: ClassVar[bool] = True  # Whether the linear predictor is in the target's own units.
    needs_smearing: ClassVar[bool] = False  # Whether `untransform` of a mean response misses the mean target.

    @property
    def labels(self) -> tuple[Label, Label] | None:
        """The two classes, if the target is one of two. It is then read as 0 and 1."""
        return None

    def is_invalid(self, target: Floats) -> Flags:
        return np.zeros(len(target), bool)

    def response(self, target: Floats) -> Floats:
        return target

    def untransform(self, response: Floats) -> Floats:
        return response

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, linear: Floats) -> Floats:
        """The inverse of the link: the expected response."""
        return linear

    def variance(self, mean: Floats) -> Floats:
        """Of a response with this mean, up to a constant factor."""
        return np.ones_like(mean)

    @property
    def deviance(self) -> RowLoss:
        """Of one row."""
        return squared_error

    def pull(self, response: Floats, linear: Floats) -> Floats:
        """How fast half the deviance falls as `linear` rises. Fitting spends its time here: `linear` may be reused."""
        return response - linear

    def curvature(self, response: Floats, linear: Floats) -> Floats:
        """How fast `pull` falls as `linear` rises."""
        return np.ones_like(linear)

    def predict(self, linear: Floats, smearing: Floats | float | None = None) -> Floats:
        """In the target's own units."""
        predictions = self.untransform(self.mean(linear))
        return predictions if smearing is None else predictions * smearing

    def slope(self, start: Floats | float, change: Floats) -> Floats:
        """How much `predict` rises for each unit of `change` in the linear predictor, on average from `start`."""
        return np.ones(len(change))

    def residual(self, response: Floats, linear: Floats) -> Floats:
        """An error that is about equally spread at every prediction. Intervals are made of its quantiles."""
        return response - linear

    def with_residual(self, linear: Floats, residual: float) -> Floats:
        """The target that would have this `residual`."""
        return self.untransform(linear + residual)


def exponential_slope(start: Floats | float, change: Floats) -> Floats:
    return np.exp(start) * np.where(change == 0, 1, np.expm1(change) / change)
