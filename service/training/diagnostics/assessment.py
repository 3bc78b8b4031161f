"""The last pass over the rows, at the chosen point: totals for the metrics, the largest errors, and a sample."""

from dataclasses import dataclass, field

import numpy as np

from service.families.metrics import mean_scores
from service.families.metrics.metric import Totals, pooled
from service.schema import Floats
from service.training.design.design import Batch
from service.training.diagnostics.predictors import Predictors
from service.training.fitting.fitter import BASELINE, MODEL
from service.training.search.search import Search

# A tenth of the rows are sampled, within these bounds. The first leaves a 90% interval's coverage
# with a standard error of half a percentage point.
_FEWEST_SAMPLED, _MOST_SAMPLED = 4_000, 16_000
LARGE_SHARE = 0.02  # Of the squared error.


@dataclass
class _Fold:
    """What one fold's batches have shown so far."""

    final: Totals | None = None  # Under the final fit.
    held_out: Totals | None = None  # Under the fit that has not seen them.
    of_response: Totals | None = None  # Likewise, but on the scale that was fitted.
    large_errors: list[Floats] = field(default_factory=list)
    ranges: list[Floats] = field(default_factory=list)
    sample: list[tuple[Batch, Floats]] = field(default_factory=list)  # With the model's predictions.


class Assessment:
    def __init__(self, search: Search, limits: Floats | None, *, by_row: bool) -> None:
        """Under leave-one-out, `by_row`, all held-out rows count as one fold."""
        self._search, self.by_row, self.predictors = search, by_row, Predictors(search, limits)
        design, rows = search.problem.design, search.problem.split.rows
        self._sampled_share = min(max(rows / 10, _FEWEST_SAMPLED), _MOST_SAMPLED) / rows
        self._folds = [_Fold() for _ in design.partition.sizes]
        design.sweep(self._visit, range(len(self._folds)), 100)
        *training, test = self._folds

        def gathered(totals: list[Totals | None], *, as_one: bool) -> list[Totals]:
            present = [own for own in totals if own]
            return [pooled(present)] if as_one and present else present

        self.totals = {
            "train": gathered([fold.final for fold in training], as_one=True),
            "cv": gathered([fold.held_out for fold in training], as_one=by_row),
            "test": gathered([test.final], as_one=True),
        }
        self.response_totals = gathered([fold.of_response or fold.held_out for fold in training], as_one=by_row)
        self.large_errors = {"test": test.large_errors, "cv": [own for fold in training for own in fold.large_errors]}
        self.sample = [batch for fold in training for batch, _ in fold.sample]
        self.sample_predictions = np.concatenate([predicted for fold in training for _, predicted in fold.sample])
        ranges = np.array([own for fold in training for own in fold.ranges])
        self.ranges = np.array([ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)])  # As a batch's are.

        null = BASELINE if design.rows.has_offset else None
        scores = {
            part: mean_scores(search.scorer.metrics, folds, search.metric.name, null)
            for part, folds in self.totals.items()
            if folds
        }
        # For each predictor, its scores on train, cv and test.
        self.metrics = [
            {part: scores[part][predictor] if part in scores else None for part in self.totals}
            for predictor in range(len(scores["train"]))
        ]

    @property
    def most_trusted(self) -> list[Totals]:
        return self.totals["test"] or self.totals["cv"] or self.totals["train"]

    def _visit(self, batch: Batch) -> None:
        scorer, fold, predicted = self._search.scorer, self._folds[batch.fold], self.predictors.final(batch)

        def totals(actual: Floats, predicted: Floats) -> Totals:
            is_ranked = not scorer.family.is_least_squares
            return Totals.of(scorer.metrics.values(), actual, predicted, batch.weights, ranked=is_ranked)

        fold.final += totals(batch.target, predicted)
        if fold is self._folds[-1]:
            return fold.large_errors.append(_large_errors(batch, predicted[MODEL]))
        fold.ranges.append(batch.ranges)
        if held_out := self.predictors.held_out(batch):
            of_response, predicted = held_out
            fold.held_out += totals(batch.target, predicted)
            fold.large_errors.append(_large_errors(batch, predicted[MODEL]))
            if scorer.family.needs_smearing:
                fold.of_response += totals(batch.response, of_response)
        if held_out or self._search.validation is None:
            fold.sample.append(self._sampled(batch, predicted[MODEL]))
        return None

    def _sampled(self, batch: Batch, predicted: Floats) -> tuple[Batch, Floats]:
        if self._sampled_share >= 1:
            return batch, predicted
        # Multiples of the golden ratio spread evenly, and follow no period that the rows might have.
        sampled = np.flatnonzero((batch.rows * 0x9E3779B9 & 0xFFFFFFFF) < self._sampled_share * 2**32)
        return batch.take(sampled), predicted[sampled]


def _large_errors(batch: Batch, predicted: Floats) -> Floats:
    """Row, actual, predicted and weight of any that have a large share of the batch's error, and so may of all."""
    squares = batch.weights * np.square(predicted - batch.target)
    is_large = squares > LARGE_SHARE * squares.sum()
    return np.array([values[is_large] for values in (batch.rows, batch.target, predicted, batch.weights)])
