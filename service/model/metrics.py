"""Error metrics from sums that add up over batches of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from service.model.summary import Metrics
from service.schema import Floats


@dataclass
class ErrorSums:
    weight: float
    mean: float  # Of the target.
    spread: float  # Its weighted sum of squares about that mean.
    absolute: Floats  # Weighted sums of errors, for each of several predictors.
    squared: Floats

    @classmethod
    def of(cls, target: Floats, errors: Floats, weights: Floats) -> "ErrorSums":
        """`errors` is (predictors, rows)."""
        weight = weights.sum()
        deviations = target - target[0]  # So that a constant target has a spread of exactly 0.
        offset = deviations @ weights / weight
        spread = np.square(deviations - offset) @ weights
        return cls(weight, target[0] + offset, spread, np.abs(errors) @ weights, np.square(errors) @ weights)

    @classmethod
    def merge(cls, batches: Sequence["ErrorSums"]) -> "ErrorSums":
        total = batches[0]
        for batch in batches[1:]:
            weight, gap = total.weight + batch.weight, batch.mean - total.mean
            spread = total.spread + batch.spread + gap**2 * total.weight * batch.weight / weight
            mean = total.mean + gap * batch.weight / weight
            total = cls(weight, mean, spread, total.absolute + batch.absolute, total.squared + batch.squared)
        return total


def mean_metrics(folds: Sequence[ErrorSums], predictor: int = 0, *, pools_r2: bool = True) -> Metrics:
    """The plain mean of each error over folds. R² is pooled, since a fold's own variance may be tiny."""
    mse = sum(fold.squared[predictor] / fold.weight for fold in folds) / len(folds)
    mae = sum(fold.absolute[predictor] / fold.weight for fold in folds) / len(folds)
    r2 = math.nan
    folds = [ErrorSums.merge(folds)] if pools_r2 else folds
    if all(fold.spread > 0 for fold in folds):
        r2 = 1 - sum(fold.squared[predictor] / fold.spread for fold in folds) / len(folds)
    return Metrics(mse=_finite(mse), rmse=_finite(mse**0.5), mae=_finite(mae), r2=_finite(r2))


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
