"""A metric is a loss for each row, averaged, and then shown as a score. Its sums add up over batches of rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from service.families.family import RowLoss
from service.families.metrics.ranking import Ranking
from service.schema import Floats


@dataclass(frozen=True)
class Metric:
    name: str
    label: str  # For people.
    row_loss: RowLoss  # Of (actual, predicted), element by element. It is 0 at best.
    score: Callable[[Floats], Floats] = lambda loss: loss  # Of the mean loss. If it falls, higher is better.
    is_relative: bool = False  # Whether the loss is a share of that of the rows' own mean. For deviances only.
    is_deviance: bool = False  # Whether the family's deviance takes the place of `row_loss`.
    needs_classes: bool = False  # Whether it is only for a target of two classes.
    needs_ranking: bool = False

    @property
    def higher_is_better(self) -> bool:
        return bool(self.score(np.ones(1)) < self.score(np.zeros(1)))

    @property
    def needs_variation(self) -> bool:
        """Whether it is undefined on rows that all have the same target."""
        return self.is_relative or self.needs_ranking

    def loss(self, totals: "Totals") -> Floats:
        return totals.losses[self.row_loss] / (totals.null_losses[self.row_loss] if self.is_relative else totals.weight)


@dataclass
class Totals:
    """Weighted sums over some rows, for one or more predictors. Metrics that share a row loss share its sums."""

    rows: int
    weight: float
    mean: float  # Of the actual values.
    losses: dict[RowLoss, Floats]
    null_losses: dict[RowLoss, float]  # Of predicting `mean`.
    ranking: Ranking | None

    @classmethod
    def of(
        cls, metrics: Iterable[Metric], actual: Floats, predicted: Floats, weights: Floats, *, ranked: bool = False
    ) -> "Totals":
        """`predicted` is (predictors, rows)."""
        weight = weights.sum()
        mean = actual[0] + (actual - actual[0]) @ weights / weight  # Exact for constant values.
        is_varied = mean != actual[0] or (actual != mean).any()
        totals = cls(len(actual), weight, mean, {}, {}, None)
        for metric in metrics:
            loss, ranked = metric.row_loss, ranked or metric.needs_ranking
            if loss not in totals.losses:
                totals.losses[loss] = loss(actual, predicted) @ weights
            if metric.is_relative and loss not in totals.null_losses:
                totals.null_losses[loss] = float(loss(actual, mean) @ weights) if is_varied else 0.0
        totals.ranking = Ranking.of(actual, predicted, weights) if ranked else None
        return totals

    def __add__(self, other: "Totals") -> "Totals":
        weight = self.weight + other.weight
        mean = self.mean + (other.mean - self.mean) * other.weight / weight
        losses = {loss: sums + other.losses[loss] for loss, sums in self.losses.items()}
        null_losses = {loss: self._loss_about(mean, loss) + other._loss_about(mean, loss) for loss in self.null_losses}
        ranking = self.ranking and other.ranking and self.ranking + other.ranking
        return Totals(self.rows + other.rows, weight, mean, losses, null_losses, ranking)

    def _loss_about(self, centre: Any, loss: RowLoss) -> float:
        """A deviance about any centre is that about the rows' own mean, plus what moving the mean costs."""
        own: Any = self.mean
        return self.null_losses[loss] + self.weight * float(loss(own, centre) - loss(own, own))

    def __radd__(self, nothing: None) -> "Totals":
        """So that a running total can start as None."""
        return self


def pooled(batches: Sequence[Totals]) -> Totals:
    return reduce(Totals.__add__, batches)
