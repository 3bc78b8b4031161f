"""Find the few held-out rows, if there are any, that make most of the squared error."""

import math
from dataclasses import dataclass

import numpy as np

from service.families.family import Family, squared_error
from service.families.metrics.metric import Totals, pooled
from service.model.details import DominantRows
from service.schema import Floats, Notice
from service.training.design.design import TARGET, Design
from service.training.diagnostics.assessment import LARGE_SHARE, Assessment
from service.training.fitting.fitter import MODEL

_TIMES_THE_REST = 30  # A normal error's square is this far above the mean square once in twenty million rows.
_MOST_ROWS, _ROWS_A_NAMED_ROW = 25, 10
_EXACT = 1e-10  # Below this share of the target's variance, errors are round-off.


@dataclass
class Dominance:
    rows: DominantRows
    share: float  # Of the squared error.
    r2_without: float

    def notice(self) -> Notice:
        worst = self.rows
        who = "One held-out row makes" if len(worst.rows) == 1 else f"{len(worst.rows)} held-out rows make"
        without = f" On the others, R² is {self.r2_without:.2f}." if math.isfinite(self.r2_without) else ""
        return Notice(
            code="few_rows_dominate",
            message=f"{who} {self.share:.0%} of the squared error: row {worst.rows[0]} is predicted at "
            f"{_plain(worst.predicted[0])}, and is {_plain(worst.actual[0])}.{without} "
            "Check such rows for wrong or extreme values, and correct or remove them.",
            rows=worst.rows.tolist(),
        )


def _plain(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def find_dominant_rows(design: Design, family: Family, assessment: Assessment) -> Dominance | None:
    """Among the test rows, whose errors the verdict rests on, or else among the validated ones."""
    # Outside least squares a rare event or a large claim is expected, and only a wild prediction is a fault.
    tame = -np.inf if family.is_least_squares else assessment.ranges[1, TARGET]
    for part, batches in assessment.large_errors.items():
        if not batches:
            continue
        large = np.concatenate(batches, axis=1)
        if found := _dominance(large[:, large[2] > tame], pooled(assessment.totals[part])):
            found.r2_without = found.r2_without if family.is_least_squares else math.nan
            found.rows.rows = design.rows.table_rows(found.rows.rows)
            return found
    return None


def _dominance(large: Floats, totals: Totals) -> Dominance | None:
    total, about_mean = totals.losses[squared_error][MODEL], totals.null_losses[squared_error]
    _, actual, predicted, weights = large
    squares = weights * squared_error(actual, predicted)
    worst = np.argsort(-squares)[: min(_MOST_ROWS, totals.rows // _ROWS_A_NAMED_ROW)]
    mean_of_rest = (total - squares[worst].cumsum()) / (totals.rows - 1 - np.arange(len(worst)))
    stands_out = squares[worst] > np.maximum(LARGE_SHARE * total, _TIMES_THE_REST * mean_of_rest)
    worst = worst[: np.flatnonzero(stands_out).max(initial=-1) + 1]
    share = float(squares[worst].sum() / total)
    if not share >= 0.5 or total <= _EXACT * about_mean:
        return None
    rows, actual, predicted, weights = large[:, worst]
    deviations = actual - totals.mean
    moved_mean = (weights @ deviations) ** 2 / (totals.weight - weights.sum())
    of_others = about_mean - weights @ np.square(deviations) - moved_mean
    return Dominance(DominantRows(rows.astype(int), actual, predicted), share, 1 - (1 - share) * total / of_others)
