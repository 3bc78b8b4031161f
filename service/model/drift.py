"""How a table differs from a model's training rows, column by column."""

from collections.abc import Sequence

import numpy as np

from service.errors import InvalidInput
from service.features.levels import ONE_HOT
from service.model.distributions import Distributions, LevelShares, bin_counts, commonest
from service.model.inputs import NumberReader, level_index, with_options
from service.model.model import Model
from service.model.predictor import BoundPredictor, Flagged, Predictor, match_columns
from service.schema import Floats, Notice, Schema
from service.tables.cells.arrays import Cells, to_arrow
from service.tables.cells.levels import read_levels
from service.tables.names import Names
from service.tables.options import CellOptions
from service.tables.table import Table

_LEAST_SHARE = 1e-4  # What an empty bin counts as, since its logarithm is needed.
_FEW_ROWS = 200  # Below this, chance alone often gives an index of 0.1.
_ROWS_FOR_SLOPE = 10_000  # Of each batch.


class ColumnDrift(Schema):
    """One feature of the model, in this table."""

    name: str
    """The column's name."""
    psi: float | None
    """The population stability index against training. Under 0.1 is usually taken as stable, and over 0.25 as
    changed. Null if the table lacks the column, or the model did not keep its distribution."""
    unseen: float
    """The share of rows with a level that training did not have, or a number or date beyond its range."""
    missing: float
    """The share of rows without a value."""
    shift: float
    """How much the column's change since training moves the mean prediction, in the target's own units."""


class Drift(Schema):
    """How a table differs from the training rows."""

    rows: int
    """The table's rows."""
    mean_prediction: float
    """The mean of their predictions."""
    columns: list[ColumnDrift]
    """The features, the largest `shift` first."""


class _Numbers:
    """Counts for all the numeric and date features that the table has."""

    def __init__(self, model: Model, columns: list[int], known: Distributions | None, options: CellOptions | None):
        readings = [model.columns[column] for column in columns]
        self.columns = columns
        self._reader = NumberReader([reading.model_copy(update={"fill": None}) for reading in readings], options)
        self._fills = np.array([reading.fill for reading in readings], float)[:, None]
        self._low, self._high = model.ranges[:, columns, None]
        self._deciles = self._expected = None
        if known:
            own = np.searchsorted(known.numeric_columns, columns)
            self._deciles, self._expected = known.deciles[own], known.shares[own]
        self.missing, self.unseen = np.zeros((2, len(columns)))
        self._bins = np.zeros(1)

    def add(self, cells: Sequence[Cells], rows: int, first_row: int) -> None:
        values = self._reader.read(cells, rows, first_row)
        self.missing += np.isnan(values).sum(axis=1)
        self.unseen += ((values < self._low) | (values > self._high)).sum(axis=1)
        if self._deciles is not None:
            self._bins = self._bins + bin_counts(np.where(np.isnan(values), self._fills, values), self._deciles)

    def indexes(self) -> list[float | None]:
        return [None] * len(self.columns) if self._expected is None else _psi(self._bins, self._expected).tolist()


class _Levels:
    """Counts for one categorical feature."""

    def __init__(self, model: Model, column: int, known: Distributions | None, options: CellOptions | None) -> None:
        self._reading, self._index = with_options(model.columns[column], options), level_index(model, column, options)
        self._levels = model.lookups[column].levels
        self._expected = known.levels[column] if known else _shares_from_terms(model, column)
        self._counts = np.zeros(len(self._levels) + 1)  # The last is of unseen levels.
        self.missing = self.unseen = 0

    def add(self, cells: Cells, first_row: int) -> None:
        array = to_arrow(cells, self._reading.name, first_row)
        codes, (levels, places) = self._index.codes(array), read_levels(array, self._reading)
        is_gap = np.array([level is None for level in levels])[places]
        self._counts += np.bincount(codes, minlength=len(self._counts))
        self.missing += int(is_gap.sum())
        self.unseen += int((codes[~is_gap] == self._index.unknown).sum())

    def index(self) -> float | None:
        if self._expected is None:
            return None
        binned = {level: code for code, level in enumerate(self._levels) if level in self._expected}
        counts = self._counts[list(binned.values())]
        expected = np.array([self._expected[level] for level in binned])
        return float(
            _psi(np.append(counts, self._counts.sum() - counts.sum()), np.append(expected, 1 - expected.sum()))
        )


def _shares_from_terms(model: Model, column: int) -> LevelShares | None:
    """The mean of a one-hot term is its level's share, so even a model of format 1 has these."""
    lookup = model.lookups[column]
    levels = [model.terms.level[term] for term in lookup.terms]
    return commonest(levels, model.terms.mean[lookup.terms]) if lookup.encoder == ONE_HOT else None


def _psi(counts: Floats, expected: Floats) -> Floats:
    """Along the last axis, which is of bins."""
    actual = np.maximum(counts / counts.sum(axis=-1, keepdims=True), _LEAST_SHARE)
    expected = np.maximum(expected, _LEAST_SHARE)
    return ((actual - expected) * np.log(actual / expected)).sum(axis=-1)


class _Shifts:
    """Each column's contribution averages 0 over the training rows, so its mean here is what has changed."""

    def __init__(self, predictor: Predictor, names: list[str], options: CellOptions | None) -> None:
        self._predictor, self._bound = predictor, BoundPredictor(predictor, names, options)
        self._sums, self._weight, self._prediction = np.zeros(len(self._bound.columns)), 0.0, 0.0
        self._sample: list[Floats] = []  # Linear predictors, above the weights that they stand for.

    def add(self, batch: Sequence[Cells], weights: Floats, first_row: int) -> None:
        contributions = self._bound.contributions(batch, first_row, Flagged())
        linear = self._bound.linear_predictor(contributions)
        self._sums += contributions @ weights
        self._weight += weights.sum()
        self._prediction += float(self._predictor.predict(linear) @ weights)
        step = 1 + len(weights) // _ROWS_FOR_SLOPE
        self._sample.append(np.array([linear[::step], weights[::step] * step]))

    @property
    def mean_prediction(self) -> float:
        return float(self._prediction / self._weight)

    def of(self, features: list[str]) -> dict[str, float]:
        """Under a link, the change in the mean prediction is shared out in proportion to those on its scale."""
        means = dict(zip(self._bound.columns, (self._sums / self._weight).tolist(), strict=True))
        changes = {name: means.get(name, 0.0) for name in features}
        linear, weights = np.concatenate(self._sample, axis=1)
        total = np.full(len(linear), sum(changes.values()))
        slopes = self._predictor.model.family.slope(linear - total, total) * (self._predictor.smearing or 1)
        slope = float(slopes @ weights / weights.sum())
        return {name: change * slope + 0.0 for name, change in changes.items()}


@np.errstate(all="ignore")
def measure_drift(
    predictor: Predictor, known: Distributions | None, table: Table, options: CellOptions | None
) -> tuple[Drift, list[Notice]]:
    model, shifts = predictor.model, _Shifts(predictor, table.names, options)
    offsets = {offset.column for offset in model.offsets}
    features = {column: reading.name for column, reading in enumerate(model.columns) if column not in offsets}
    places = {column: place for column, place in match_columns(predictor, table.names).items() if column in features}
    numbers = _Numbers(model, [column for column in places if column not in model.lookups], known, options)
    levels = {column: _Levels(model, column, known, options) for column in places if column in model.lookups}
    rows = 0
    for batch in table.batches():
        if size := len(batch[0]):
            shifts.add(batch, _weights(model, table.names, batch, options, rows), rows)
            numbers.add([batch[places[column]] for column in numbers.columns], size, rows)
            for column, own in levels.items():
                own.add(batch[places[column]], rows)
            rows += size
    if not rows:
        raise InvalidInput("The table has no rows. Send at least one, with the model's columns.")
    shift = shifts.of(list(features.values()))
    if not np.isfinite([shifts.mean_prediction, *shift.values()]).all():
        raise InvalidInput("The mean prediction is undefined: no row has weight, or a prediction overflows.")

    counted = dict(
        zip(numbers.columns, zip(numbers.indexes(), numbers.unseen, numbers.missing, strict=True), strict=True)
    )
    counted |= {column: (own.index(), own.unseen, own.missing) for column, own in levels.items()}
    columns = []
    for column, name in features.items():
        psi, unseen, missing = counted.get(column, (None, 0, rows))
        columns.append(ColumnDrift(name=name, psi=psi, unseen=unseen / rows, missing=missing / rows, shift=shift[name]))
    columns.sort(key=lambda own: -abs(own.shift))
    notices = [*table.notices.values(), *predictor.point.notices(), *_doubts(rows, known)]
    return Drift(rows=rows, mean_prediction=shifts.mean_prediction, columns=columns), notices


def _weights(
    model: Model, names: list[str], batch: Sequence[Cells], options: CellOptions | None, first_row: int
) -> Floats:
    """The training means are weighted, so these rows are too, if they have the model's weight column."""
    name = model.weight and Names(names).find(model.weight.name)
    if not (model.weight and name):
        return np.ones(len(batch[0]))
    [weights] = NumberReader([model.weight], options).read([batch[names.index(name)]], len(batch[0]), first_row)
    return np.where(weights > 0, weights, 0)


def _doubts(rows: int, known: Distributions | None) -> list[Notice]:
    doubts = {}
    if rows < _FEW_ROWS:
        doubts["few_rows"] = f"With fewer than {_FEW_ROWS} rows, `psi` is often large by chance."
    if known is None:
        doubts["no_distributions"] = (
            "This model was stored without its training distributions, so only one-hot columns have a `psi`. "
            "Train it again, with `like`, to get them all."
        )
    return [Notice(code=code, message=message) for code, message in doubts.items()]
