"""The last pass over the rows: metrics at the chosen point, and a sample of out-of-fold residuals."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from service.model.details import RESIDUALS_KEPT, ROWS_KEPT, Sample
from service.model.metrics import ErrorSums, mean_metrics
from service.model.summary import Metrics
from service.schema import Floats, Ints
from service.training.design import Design, Piece
from service.training.dominance import Dominance, LargeErrors, find_dominance
from service.training.own_units import FINAL, LEAST_SQUARES, MEAN, MODEL, OwnUnits
from service.training.search import Search
from service.training.threads import THREADS, spread
from service.training.validation import Validation

# A tenth of the rows are sampled, within these bounds. The first leaves a 90% interval's coverage
# with a standard error of half a percentage point.
_FEWEST_SAMPLED, _MOST_SAMPLED = 4_000, 16_000


@dataclass
class Validated:
    gain: float  # Over the mean, in the validation's metric on the fitted scale.
    gain_se: float
    variance_left: float  # The model's loss over the mean's, as a ratio of variances.
    rows: float  # Held out, counted as Kish's effective number if they are weighted.
    residuals: Floats  # As in Details.
    residual_count: int
    mse: Floats  # Along the path, from the sample.


@dataclass
class Assessment:
    metrics: list[dict[str, Metrics | None]]  # For each predictor: train, cv and test.
    smearing: Floats | None
    sample: Sample
    sampled: list[Piece]
    validated: Validated | None
    dominance: Dominance | None


@dataclass
class _Visit:
    """What one piece contributes."""

    part: int
    final: ErrorSums
    held_out: ErrorSums | None = None  # Of the three predictors in own units, then model and mean as fitted.
    suspects: LargeErrors | None = None
    sample: Piece | None = None
    errors: Floats | None = None  # On the sample: the held-out ones if there are any, else the final fit's.


def assess(search: Search) -> Assessment:
    design = search.problem.design
    units, partition, cv = OwnUnits(search), design.partition, design.plan.config.cv
    visits = design.sweep(_Visitor(search, units).visit, range(len(partition.sizes)), 100)
    train = ErrorSums.merge([visit.final for visit in visits if visit.part != partition.test_part])
    test = [visit.final for visit in visits if visit.part == partition.test_part]
    by_row = cv is not None and cv.folds == "loo"  # Then all rows are pooled, as one fold.
    held_out = defaultdict(list)
    for visit in visits:
        if visit.held_out:
            held_out[0 if by_row else visit.part].append(visit.held_out)
    folds = list(map(ErrorSums.merge, held_out.values()))
    metrics: list[dict[str, Metrics | None]] = [
        {
            "train": mean_metrics([train], predictor),
            "cv": mean_metrics(folds, predictor, pools_r2=cv.metric != "r2") if cv and folds else None,
            "test": mean_metrics([ErrorSums.merge(test)], predictor) if test else None,
        }
        for predictor in (MODEL, LEAST_SQUARES, MEAN)
    ]

    visits.sort(key=lambda visit: visit.part)
    pieces = [visit.sample for visit in visits if visit.sample]
    errors = np.hstack([visit.errors for visit in visits if visit.errors is not None])
    validated = None
    if cv and search.validation:
        weights = np.concatenate([piece.weights for piece in pieces])
        gain = _gain(folds, cv.metric, (weights, errors, partition.final.rows) if by_row else None)
        held_rows = sum(partition.sizes[fold.held] for fold in partition.folds) or partition.final.rows
        effective_rows = held_rows * weights.mean() ** 2 / np.square(weights).mean()
        validated = Validated(*gain, effective_rows, *_residuals(search, search.validation, pieces))
    shown = _shown_rows(design, units, pieces, errors[MODEL])
    return Assessment(metrics, units.path_smearing, shown, pieces, validated, _dominance(design, visits))


def _dominance(design: Design, visits: list[_Visit]) -> Dominance | None:
    """Among the test rows, whose errors the verdict rests on, or else among the validated ones."""
    partition = design.partition
    for is_test in (True, False):
        if own := [visit for visit in visits if visit.suspects and (visit.part == partition.test_part) == is_test]:
            sums = ErrorSums.merge([visit.held_out or visit.final for visit in own])
            sums = replace(sums, mean=sums.mean + design.shifts[design.own_target])
            rows = int(partition.sizes[list({visit.part for visit in own})].sum())
            if found := find_dominance([visit.suspects for visit in own if visit.suspects], sums, rows):
                found.worst.rows = design.rows.table_rows(found.worst.rows)
                return found
    return None


class _Visitor:
    def __init__(self, search: Search, units: OwnUnits) -> None:
        self._design, self._units = search.problem.design, units
        rows = search.problem.split.rows
        self._rate = min(max(rows / 10, _FEWEST_SAMPLED), _MOST_SAMPLED) / rows
        self._held_out = search.validation.yardsticks(search.winner, search.chosen) if search.validation else None
        self._split_holding = {split.held: split.number for split in self._design.partition.folds} or {0: FINAL}

    def visit(self, piece: Piece) -> _Visit:
        units, target = self._units, piece.dense[self._design.own_target]
        errors = units.final_errors(piece)
        visit = _Visit(piece.part, ErrorSums.of(target, errors, piece.weights))
        split = self._split_holding.get(piece.part)
        if piece.part == self._design.partition.test_part:
            visit.suspects = LargeErrors(piece.rows, units.actual(piece), errors[MODEL], piece.weights).suspects()
        if split is None:
            return visit
        if self._held_out:
            fitted, of_mean = self._held_out(piece), units.mean_errors(piece, split)
            if split == FINAL:  # Closed-form leave-one-out: take each row out of the mean too.
                of_mean /= 1 - piece.weights / units.weights[FINAL]
            errors = np.concatenate([units.convert(piece, fitted, split), of_mean[1:], fitted.T[:1], of_mean[:1]])
            visit.held_out = ErrorSums.of(target, errors, piece.weights)
            visit.suspects = LargeErrors(piece.rows, units.actual(piece), errors[MODEL], piece.weights).suspects()
        if self._rate < 1:
            # Multiples of the golden ratio spread evenly, and follow no period that the rows might have.
            chosen = np.flatnonzero((piece.rows * 0x9E3779B9 & 0xFFFFFFFF) < self._rate * 2**32)
            piece, errors = piece.sample(chosen), errors[:, chosen]
        visit.sample, visit.errors = piece, errors
        return visit


def _gain(folds: list[ErrorSums], metric: str, by_row: tuple[Floats, Floats, int] | None) -> tuple[float, float, float]:
    """The mean's loss minus the model's, its standard error from paired folds or rows, and the variance left."""
    losses = np.array([(sums.absolute if metric == "mae" else sums.squared)[-2:] / sums.weight for sums in folds])
    size = losses.max() or 1.0  # The square of a squared error can overflow.
    gains = (losses[:, 1] - losses[:, 0]) / size
    pairs, count = gains, len(gains)
    if by_row:
        weights, errors, count = by_row
        model, mean = np.abs(errors[-2:]) ** (1 if metric == "mae" else 2)
        pairs = weights / weights.mean() * (mean - model) / size
    left = (losses[:, 0].sum() / losses[:, 1].sum()) ** (2 if metric == "mae" else 1)
    return size * gains.mean(), size * pairs.std(ddof=1) / np.sqrt(count), left


def _residuals(search: Search, validation: Validation, pieces: list[Piece]) -> tuple[Floats, int, Floats]:
    """Evenly spaced order statistics at each point, the rows they are from, and those rows' mean squared error."""
    parts = [Piece.joined(list(own)) for _, own in groupby(pieces, lambda piece: piece.part)]
    ends = np.cumsum([len(part.rows) for part in parts]).tolist()
    errors_of, points, count = validation.path_errors(search.winner), len(search.candidate.lambdas), ends[-1]
    # Single precision sorts twice as fast, and in units of the target's spread it neither overflows nor vanishes.
    unit = search.problem.centered.scales[search.problem.design.target] or 1.0
    residuals = np.empty((points, count), np.float32)

    def fill(place: int) -> Floats:
        part, errors = parts[place], errors_of(parts[place])
        errors *= -1 / unit
        residuals[:, ends[place] - len(errors) : ends[place]] = errors.T
        return part.weights @ np.square(errors, out=errors)

    squares = np.sum(spread(fill, range(len(parts)), 8 * points * count / len(parts)), axis=0)
    weights = np.concatenate([part.weights for part in parts])
    ranks = np.linspace(0, count - 1, min(count, RESIDUALS_KEPT)).round().astype(int)
    blocks = np.array_split(residuals, THREADS)
    ordered = spread(lambda block: _order_statistics(block, weights, ranks), blocks, residuals.size)
    return unit * np.vstack(ordered).astype(float), count, unit**2 * squares / weights.sum()


def _order_statistics(residuals: Floats, weights: Floats, ranks: Ints) -> Floats:
    """Of each row of residuals. A rank stands for a share of the weight, so heavy residuals take several."""
    if weights.min() == weights.max():
        residuals.sort()
        return residuals[:, ranks]
    wanted = (ranks + 0.5) * weights.mean()
    chosen = np.empty((len(residuals), len(ranks)))
    for out, own in zip(chosen, residuals, strict=True):
        order = own.argsort()
        out[:] = own[order[weights[order].cumsum().searchsorted(wanted)]]
    return chosen


def _shown_rows(design: Design, units: OwnUnits, pieces: list[Piece], errors: Floats) -> Sample:
    shown = slice(None, None, len(errors) // (ROWS_KEPT + 1) + 1)
    actual = np.concatenate(list(map(units.actual, pieces)))
    feature = None
    if [column.type != "categorical" for column in design.plan.features] == [True]:
        dense = np.hstack([piece.dense for piece in pieces])[:, shown]
        is_gap = design.gap_slots[0] >= 0 and dense[design.gap_slots[0]] > 0
        feature = np.where(is_gap, np.nan, dense[0] + design.shifts[0])
    return Sample(actual[shown].copy(), (actual + errors)[shown].copy(), feature)
