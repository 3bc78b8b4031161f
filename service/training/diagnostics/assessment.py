"""The last pass over the rows, at the chosen point: totals for the metrics, the largest errors, and a sample."""

from collections import defaultdict

import numpy as np

from service.families.metrics import METRICS, mean_scores
from service.families.metrics.metric import Totals, pooled
from service.schema import Floats
from service.training.design.design import Batch
from service.training.diagnostics.predictors import Predictors
from service.training.fitting.fitter import BASELINE, MODEL, UNPENALIZED
from service.training.search.search import Search

# A tenth of the rows are sampled, within these bounds. The first leaves a 90% interval's coverage
# with a standard error of half a percentage point.
_FEWEST_SAMPLED, _MOST_SAMPLED = 4_000, 16_000
LARGE_SHARE = 0.02  # Of the squared error.


class Assessment:
    def __init__(self, search: Search, *, by_row: bool) -> None:
        """Under leave-one-out, `by_row`, all held-out rows count as one fold."""
        self._metric, self.by_row, self.predictors = search.metric, by_row, Predictors(search)
        design, rows = search.problem.design, search.problem.split.rows
        self._test_fold, self._is_validated = design.partition.test_fold, search.validation is not None
        self._sampled_share = min(max(rows / 10, _FEWEST_SAMPLED), _MOST_SAMPLED) / rows

        # What each batch gave, by name and then by fold.
        found: dict[str, dict[int, list]] = defaultdict(lambda: defaultdict(list))
        for fold, findings in design.sweep(self._visit, range(self._test_fold + 1), 100):
            for name, finding in findings.items():
                found[name][fold].append(finding)

        def of_all_folds(name: str) -> list:
            return [finding for fold in sorted(found[name]) for finding in found[name][fold]]

        def totals(name: str, *, by_fold: bool = False) -> list[Totals]:
            batches = found[name].values() if by_fold else [of_all_folds(name)]
            return [pooled(own) for own in batches if own]

        self.totals = {"train": totals("train"), "cv": totals("cv", by_fold=not by_row), "test": totals("test")}
        self.response_totals = totals("response", by_fold=not by_row)  # Of the job's metric, on held-out rows.
        self.large_errors = {rows: of_all_folds(f"large in {rows}") for rows in ("test", "cv")}
        self.sample: list[Batch] = of_all_folds("sample")
        self.sample_predictions: Floats = np.concatenate(of_all_folds("predicted"))
        ranges = np.array(of_all_folds("ranges"))
        self.ranges = np.array([ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)])  # As a batch's are.
        scores = {rows: mean_scores(folds, search.metric) for rows, folds in self.totals.items() if folds}
        # For each predictor, its scores on train, cv and test.
        self.metrics = [
            {rows: scores[rows][predictor] if rows in scores else None for rows in self.totals}
            for predictor in (MODEL, UNPENALIZED, BASELINE)
        ]

    def _visit(self, batch: Batch) -> tuple[int, dict[str, object]]:
        predicted = self.predictors.final(batch)
        final = Totals.of(METRICS.values(), batch.target, predicted, batch.weights)
        if batch.fold == self._test_fold:
            return batch.fold, {"test": final, "large in test": _large_errors(batch, predicted[MODEL])}
        found: dict[str, object] = {"train": final, "ranges": batch.ranges}
        if held_out := self.predictors.held_out(batch):
            of_response, predicted = held_out
            found["cv"] = found["response"] = Totals.of(METRICS.values(), batch.target, predicted, batch.weights)
            found["large in cv"] = _large_errors(batch, predicted[MODEL])
            if of_response is not predicted:
                found["response"] = Totals.of([self._metric], batch.response, of_response, batch.weights)
        if held_out or not self._is_validated:
            found["sample"], found["predicted"] = batch, predicted[MODEL]
            if self._sampled_share < 1:
                # Multiples of the golden ratio spread evenly, and follow no period that the rows might have.
                sampled = np.flatnonzero((batch.rows * 0x9E3779B9 & 0xFFFFFFFF) < self._sampled_share * 2**32)
                found["sample"], found["predicted"] = batch.take(sampled), predicted[MODEL, sampled]
        return batch.fold, found


def _large_errors(batch: Batch, predicted: Floats) -> Floats:
    """Row, actual, predicted and weight of any that have a large share of the batch's error, and so may of all."""
    squares = batch.weights * np.square(predicted - batch.target)
    is_large = squares > LARGE_SHARE * squares.sum()
    return np.array([values[is_large] for values in (batch.rows, batch.target, predicted, batch.weights)])
