"""The last pass over the rows: metrics at the chosen point, and a sample of out-of-fold residuals."""

from dataclasses import dataclass

import numpy as np

from service.model.details import RESIDUALS_KEPT, ROWS_KEPT, Sample
from service.model.metrics import ErrorSums, mean_metrics
from service.model.summary import Metrics
from service.schema import Floats
from service.training.design import Piece
from service.training.search import Search

_SAMPLED_ROWS = 8_000
MODEL, LEAST_SQUARES, MEAN = range(3)  # The predictors that are compared.


@dataclass
class Assessment:
    metrics: list[dict[str, Metrics | None]]  # For each predictor: train, cv and test.
    gain: float | None  # Over the mean, in the validation's metric on the fitted scale.
    gain_se: float | None
    smearing: Floats | None
    residuals: Floats | None
    residual_count: int
    validated_mse: Floats | None
    sample: Sample


@dataclass
class _Visit:
    """What one piece contributes."""

    part: int
    final: ErrorSums
    held_out: ErrorSums | None = None  # The three predictors in own units, then model and mean as fitted.
    residuals: Floats | None = None  # The rest is of sampled rows only. (points, rows)
    rows: Floats | None = None  # Actual, predicted, first feature, weight, and the two errors as fitted.


def assess(search: Search) -> Assessment:
    design = search.problem.design
    partition = design.partition
    visitor = _Visitor(search)
    points = len(search.candidate.lambdas) * visitor.rate
    visits = design.sweep(visitor.visit, range(len(partition.sizes)), 50 + points * (len(design.levels) + 4))
    by_part: dict[int, list[_Visit]] = {}
    for visit in visits:
        by_part.setdefault(visit.part, []).append(visit)
    test = [visit.final for visit in by_part.pop(partition.test_part, [])]
    train = ErrorSums.merge([visit.final for visits in by_part.values() for visit in visits])
    held = [[visit.held_out for visit in visits if visit.held_out] for visits in by_part.values()]
    folds = [ErrorSums.merge(sums) for sums in ([sum(held, [])] if visitor.by_row else held) if sums]  # noqa: RUF017
    metrics: list[dict[str, Metrics | None]] = [
        {
            "train": mean_metrics([train], predictor),
            "cv": mean_metrics(folds, predictor, has_r2=not visitor.by_row) if folds else None,
            "test": mean_metrics([ErrorSums.merge(test)], predictor) if test else None,
        }
        for predictor in (MODEL, LEAST_SQUARES, MEAN)
    ]
    rows = np.hstack([visit.rows for visit in visits if visit.rows is not None])
    shown = rows[:, :: rows.shape[1] // (ROWS_KEPT + 1) + 1]
    single = len(design.plan.features) == 1 and design.plan.features[0].type != "categorical"
    sample = Sample(shown[0].copy(), shown[1].copy(), shown[2].copy() if single else None)
    if not folds:
        return Assessment(metrics, None, None, visitor.path_smearing, None, 0, None, sample)
    residuals = np.hstack([visit.residuals for visit in visits if visit.residuals is not None])
    mse = np.square(residuals) @ rows[3] / rows[3].sum()
    residuals.sort(axis=1)
    count = residuals.shape[1]
    kept = residuals[:, np.linspace(0, count - 1, min(count, RESIDUALS_KEPT)).round().astype(int)]
    gain, gain_se = _gain(search, folds, rows[3:] if visitor.by_row else None)
    return Assessment(metrics, gain, gain_se, visitor.path_smearing, kept, count, mse, sample)


def _gain(search: Search, folds: list[ErrorSums], sampled: Floats | None) -> tuple[float, float]:
    """The mean's loss minus the model's, and the standard error of that from paired folds, or rows."""
    cv = search.problem.design.plan.config.cv
    absolute = cv is not None and cv.metric == "mae"
    losses = np.array([(sums.absolute if absolute else sums.squared)[-2:] / sums.weight for sums in folds])
    size = losses.max() or 1.0
    gains = (losses[:, 1] - losses[:, 0]) / size
    if sampled is None:
        return size * gains.mean(), size * gains.std(ddof=1) / np.sqrt(len(gains))
    weights, model, mean = sampled[0] / sampled[0].mean(), *np.abs(sampled[1:]) ** (1 if absolute else 2)
    paired = weights * (mean - model) / size
    return size * gains[0], size * paired.std(ddof=1) / np.sqrt(search.problem.split.rows)


class _Visitor:
    def __init__(self, search: Search) -> None:
        self._design = design = search.problem.design
        config, partition, validation = design.plan.config, design.partition, search.validation
        self.by_row = config.cv is not None and config.cv.folds == "loo"
        self.rate = min(_SAMPLED_ROWS / partition.final.rows, 1.0)
        self._held_out = validation and validation.yardsticks(search.winner, search.chosen)
        self._path = validation and validation.residuals(search.winner, slice(None))
        self._is_closed_form = config.is_closed_form_loo

        # Row `split.number` of each of these belongs to that split.
        fits = [*search.folds, search.final]
        self._tables = [
            np.hstack(
                [
                    own.paths[search.winner].table(design.size, [search.chosen]),
                    own.least_squares.table(design.size),
                ]
            )
            for own in (fits if config.target_transform else fits[-1:])
        ]
        self._split_of_part = {split.held: split.number for split in partition.folds}
        trained_on = np.array([split.train[:-1] for split in partition.splits]) * search.totals.weights[:-1]
        self._weights = trained_on.sum(axis=1)
        slots = np.array([design.target, design.own_target])
        sums = np.array([search.summary.sums(part, slots) for part in range(partition.test_part)])
        self._means = (trained_on > 0) @ sums / self._weights[:, None]
        self._smearing, self.path_smearing = self._smear(search) if config.target_transform else (None, None)

    def _smear(self, search: Search) -> tuple[Floats, Floats]:
        """Duan's factor, the mean of exp(residual) on its own training rows, for each fit that is used."""
        design, splits = self._design, self._design.partition.splits
        table = np.hstack([*self._tables, search.fit.table(design.size)])
        owners = np.append(np.arange(len(splits)).repeat(2), np.full(len(search.fit.values), len(splits) - 1))
        trained_on = np.array([split.train for split in splits])[owners]

        def add(piece: Piece) -> Floats:
            return np.where(trained_on[:, piece.part], piece.weights @ np.exp(-piece.times(table)), 0)

        sums = np.sum(design.sweep(add, range(design.partition.test_part), 20 * len(owners)), axis=0)
        factors = sums / self._weights[owners]
        return factors[: 2 * len(splits)].reshape(-1, 2), factors[2 * len(splits) :]

    def _own_errors(self, piece: Piece, errors: Floats, split: int, mean_errors: Floats) -> Floats:
        """(3, rows): each predictor's error in the target's own units."""
        if self._smearing is not None:
            actual = piece.dense[self._design.own_target] + self._design.shifts[self._design.own_target]
            errors = actual[:, None] * (np.exp(errors) * self._smearing[split] - 1)
        return np.vstack([errors.T, mean_errors])

    def visit(self, piece: Piece) -> _Visit:
        design = self._design
        targets = piece.dense[[design.target, design.own_target]]
        own = self._own_errors(piece, piece.times(self._tables[-1]), -1, self._means[-1, 1] - targets[1])
        visit = _Visit(piece.part, ErrorSums.of(targets[1], own, piece.weights))
        errors = self._held_out(piece) if self._held_out else None
        if piece.part == design.partition.test_part or (self._held_out and errors is None):
            return visit
        if errors is not None:
            split = self._split_of_part.get(piece.part, -1)
            mean_errors = self._means[split][:, None] - targets
            if self._is_closed_form:
                mean_errors /= 1 - piece.weights / self._weights[-1]
            own = np.vstack([self._own_errors(piece, errors, split, mean_errors[1]), errors[:, 0], mean_errors[0]])
            visit.held_out = ErrorSums.of(targets[1], own, piece.weights)
        if self.rate < 1:
            # Multiples of the golden ratio spread evenly, and follow no period that the rows might have.
            chosen = np.flatnonzero((piece.rows * 0x9E3779B9 & 0xFFFFFFFF) < self.rate * 2**32)
            piece, own = piece.sample(chosen), own[:, chosen]
        actual = piece.dense[design.own_target] + design.shifts[design.own_target]
        feature = piece.dense[0] + design.shifts[0]
        if design.gap_slots[0] >= 0:
            feature[piece.dense[design.gap_slots[0]] > 0] = np.nan
        visit.rows = np.array([actual, actual + own[MODEL], feature, piece.weights, *own[-2:]])
        if self._path and (path_errors := self._path(piece)) is not None:
            visit.residuals = -path_errors.T
        return visit
