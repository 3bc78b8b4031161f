"""A metric is a loss for each row, averaged, and then shown as a score. Its sums add up over batches of rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from service.schema import Floats

RowLoss = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Metric:
    name: str
    label: str  # For people.
    row_loss: RowLoss  # Of (actual, predicted), element by element. It is 0 at best.
    score: Callable[[Floats], Floats] = lambda loss: loss  # Of the mean loss. If it falls, higher is better.
    power: int = 1  # The loss grows as this power of the errors.
    is_relative: bool = False  # Whether the mean loss is divided by the variance of the actual values.

    @property
    def higher_is_better(self) -> bool:
        return bool(self.score(np.ones(1)) < self.score(np.zeros(1)))

    def loss(self, summed: Floats, weight: Floats | float, spread: Floats | float) -> Floats:
        """From the weighted sum of row losses, and the weighted sum of squares of the actual values."""
        return summed / (spread if self.is_relative else weight)


@dataclass
class Totals:
    """Weighted sums over some rows, for one or more predictors."""

    rows: int
    weight: float
    mean: float  # Of the actual values.
    spread: float  # Their sum of squares about that mean.
    losses: dict[RowLoss, Floats]  # Metrics that share a row loss share its sums.

    @classmethod
    def of(cls, metrics: Iterable[Metric], actual: Floats, predicted: Floats, weights: Floats) -> "Totals":
        """`predicted` is (predictors, rows)."""
        weight = weights.sum()
        deviations = actual - actual[0]  # So that constant values have a spread of exactly 0.
        offset = deviations @ weights / weight
        losses = {loss: loss(actual, predicted) @ weights for loss in {metric.row_loss for metric in metrics}}
        return cls(len(actual), weight, actual[0] + offset, np.square(deviations - offset) @ weights, losses)

    def __add__(self, other: "Totals") -> "Totals":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        spread = self.spread + other.spread + gap**2 * self.weight * other.weight / weight
        losses = {loss: sums + other.losses[loss] for loss, sums in self.losses.items()}
        return Totals(self.rows + other.rows, weight, self.mean + gap * other.weight / weight, spread, losses)

    def loss(self, metric: Metric) -> Floats:
        return metric.loss(self.losses[metric.row_loss], self.weight, self.spread)


def pooled(batches: Sequence[Totals]) -> Totals:
    return reduce(Totals.__add__, batches)
