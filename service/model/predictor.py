"""A model at one lambda is a vector and a few lookup tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from service.errors import InvalidInput, quoted
from service.model.inputs import NumberReader, level_index
from service.model.model import Lookup, Model
from service.model.points import Point
from service.schema import Flags, Floats, Notice
from service.tables.cells import Cells, to_arrow
from service.tables.names import Names
from service.tables.options import CellOptions

FLAGGED_ROWS_LISTED = 10_000
_MESSAGES = {
    "imputed": "no value in {}, so the training mean was used",
    "out_of_range": "a value of {} outside its training range, so the prediction is an extrapolation",
    "unseen_level": "a level of {} that training did not have",
    "implausible": "a prediction that is negative where no {} was in training, or far beyond its values there",
}


@dataclass
class Flagged:
    """Rows that need a warning, gathered over batches."""

    found: dict[tuple[str, str], tuple[int, list[int]]] = field(default_factory=dict)

    def add(self, code: str, column: str, flags: Flags, first_row: int) -> None:
        if len(rows := flags.nonzero()[0]):
            count, listed = self.found.get((code, column), (0, []))
            listed += (first_row + rows[: FLAGGED_ROWS_LISTED - len(listed)]).tolist()
            self.found[code, column] = count + len(rows), listed

    def notices(self) -> list[Notice]:
        return [
            Notice(
                code=code,
                message=f"{count:,} row{' has' if count == 1 else 's have'} {_MESSAGES[code].format(quoted(column))}.",
                column=column,
                rows=rows,
            )
            for (code, column), (count, rows) in self.found.items()
        ]


class Predictor:
    def __init__(self, model: Model, point: Point) -> None:
        self.model, self.point = model, point
        self.lambda_ = point.lambda_
        self.coefs = model.coefficients(point)
        self.has_weight = np.bincount(model.terms.column, self.coefs != 0, len(model.columns)) > 0
        self.effects = {column: self._effects(column, lookup) for column, lookup in model.lookups.items()}
        self.for_columns = lru_cache(maxsize=4)(lambda names: BoundPredictor(self, names, None))

    def _effects(self, column: int, lookup: Lookup) -> Floats:
        """What each level adds to the average row's prediction; then an unseen level; then an imputed one."""
        terms = slice(*self.model.first_terms[column : column + 2])
        coefs = self.coefs[terms]
        average = coefs @ self.model.terms.mean[terms]
        own = coefs[lookup.values.astype(int)] if lookup.encoder == "onehot" else coefs[0] * lookup.values
        return np.append(own - average, [0 if lookup.unseen is None else lookup.unseen * coefs[0] - average, 0])

    def in_own_units(self, fitted: Floats) -> Floats:
        smearing = self.model.path.smearing
        return fitted if smearing is None else np.exp(fitted) * self.point.of(smearing)


class BoundPredictor:
    """A predictor matched to one table's column names."""

    def __init__(self, predictor: Predictor, names: Sequence[str], options: CellOptions | None) -> None:
        model = predictor.model
        self._base = model.target_mean
        places = _match_columns(predictor, names)
        numeric = [column for column in places if column not in model.lookups]
        self._numeric_names = [model.columns[column].name for column in numeric]
        self._numeric_places = [places[column] for column in numeric]
        self._reader = NumberReader([model.columns[column] for column in numeric], options)
        terms = model.first_terms[numeric, None]
        self._coefs, self._means = predictor.coefs[terms], model.terms.mean[terms]
        self._low, self._high = model.terms.low[terms], model.terms.high[terms]
        self._levels = [
            _LevelReader(predictor, column, places[column], options) for column in places if column in model.lookups
        ]
        self.columns = self._numeric_names + [levels.name for levels in self._levels]

    def contributions(self, batch: Sequence[Cells], first_row: int, flagged: Flagged) -> Floats:
        """(`columns`, rows): what each adds to the average row's prediction, on the fitted scale."""
        rows = len(batch[0])
        values = self._reader.read([batch[place] for place in self._numeric_places], rows, first_row)
        out = np.empty((len(self.columns), rows))
        np.multiply(values - self._means, self._coefs, out=out[: len(values)])
        usual = (values >= self._low) & (values <= self._high)
        if not usual.all():
            for column in np.flatnonzero(~usual.all(axis=1)).tolist():
                gaps = np.isnan(values[column])
                out[column, gaps] = 0
                flagged.add("imputed", self._numeric_names[column], gaps, first_row)
                if self._coefs[column]:
                    flagged.add("out_of_range", self._numeric_names[column], ~usual[column] & ~gaps, first_row)
        for column, levels in enumerate(self._levels, len(values)):
            out[column] = levels.effects(batch[levels.place], first_row, flagged)
        return out

    def fitted(self, contributions: Floats) -> Floats:
        """Adds strictly in order, so that not even the last digit depends on the batch."""
        if not len(contributions):
            return np.full(contributions.shape[1], self._base)
        if contributions.shape[1] == 1:
            return contributions.cumsum(axis=0)[-1] + self._base
        return contributions.sum(axis=0) + self._base


class _LevelReader:
    def __init__(self, predictor: Predictor, column: int, place: int, options: CellOptions | None) -> None:
        self.place, self.name = place, predictor.model.columns[column].name
        self._index = level_index(predictor.model, column, options)
        self._effects = predictor.effects[column]
        self._imputes_gaps = predictor.model.lookups[column].encoder == "ordinal"

    def effects(self, cells: Cells, first_row: int, flagged: Flagged) -> Floats:
        if isinstance(cells, list) and (codes := self._index.exact_codes(cells)) is not None:
            return self._effects[codes]
        codes, unseen = self._index.codes(to_arrow(cells, self.name, first_row)), self._index.unknown
        if not self._imputes_gaps:
            codes = np.minimum(codes, unseen)  # A gap is a level like any other.
        flagged.add("unseen_level", self.name, codes == unseen, first_row)
        flagged.add("imputed", self.name, codes > unseen, first_row)
        return self._effects[codes]


def _match_columns(predictor: Predictor, names: Sequence[str]) -> dict[int, int]:
    """For each of the model's columns that the table has, its place there."""
    wanted = [reading.name for reading in predictor.model.columns]
    place_of = {name: place for place, name in enumerate(names)}
    spare = Names(name for name in dict.fromkeys(names).keys() - set(wanted))
    places = {}
    for column, name in enumerate(wanted):
        found = name if name in place_of else spare.find(name)
        if found is not None:
            places[column] = place_of[found]
        elif predictor.has_weight[column]:
            raise InvalidInput(
                f"The model needs column {quoted(name)}, which is not in the table. {Names(names).hint(name)} "
                "Send null where a value is missing."
            )
    return places
