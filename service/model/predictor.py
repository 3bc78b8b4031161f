"""A model at one lambda is a vector and a few lookup tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

import numpy as np

from service.errors import InvalidInput, quoted
from service.features.effect import Inputs
from service.model.inputs import NumberReader, level_index
from service.model.model import Model
from service.model.points import Point
from service.schema import Flags, Floats, Notice
from service.tables.cells.arrays import Cells, level_of, to_arrow
from service.tables.cells.reading import cell_fault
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
    rows: dict[str, int] = field(default_factory=dict)  # By code. A row counts once, however many columns flag it.
    _counted: dict[str, tuple[int, Flags]] = field(default_factory=dict)  # By code: a batch's first row, and its flags.

    def add(self, code: str, column: str, flags: Flags, first_row: int) -> None:
        if len(rows := flags.nonzero()[0]):
            self._count(code, flags, first_row)
            count, listed = self.found.get((code, column), (0, []))
            listed += (first_row + rows[: FLAGGED_ROWS_LISTED - len(listed)]).tolist()
            self.found[code, column] = count + len(rows), listed

    def _count(self, code: str, flags: Flags, first_row: int) -> None:
        batch_start, counted = self._counted.get(code, (-1, flags))
        if batch_start != first_row:
            counted = np.zeros_like(flags)
        self.rows[code] = self.rows.get(code, 0) + int(np.count_nonzero(flags & ~counted))
        self._counted[code] = first_row, flags | counted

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
        for grid in model.grids_in_use(self.coefs):
            self.has_weight[grid.columns] = True
        self.has_weight[[offset.column for offset in model.offsets]] = True
        self.base = float(point.of(model.path.bases))
        self.smearing = model.path.smearing_at(point)
        self.for_columns = lru_cache(maxsize=4)(lambda names: BoundPredictor(self, names, None))

    def predict(self, linear: Floats) -> Floats:
        predictions, limits = self.model.family.predict(linear, self.smearing), self.model.held_within
        return predictions if limits is None else np.minimum(np.maximum(predictions, limits[0]), limits[1])

    def slope(self, linear: Floats) -> Floats:
        """How much predictions rise for each unit of the linear predictor, on average from the base's."""
        change = linear - self.base
        slope = self.model.family.slope(self.base, change) * (self.smearing or 1)
        if (limits := self.model.held_within) is None:
            return slope
        ends = self.predict(linear), self.predict(np.array(self.base))
        is_held = np.isin(ends[0], limits) | (ends[1] in limits)
        return np.where(is_held & (change != 0), (ends[0] - ends[1]) / change, slope)


class BoundPredictor:
    """A predictor matched to one table's column names."""

    def __init__(self, predictor: Predictor, names: Sequence[str], options: CellOptions | None) -> None:
        self._model = model = predictor.model
        found = match_columns(predictor, names)
        self._numeric = [column for column in found if column not in model.lookups]
        self._numeric_places = [found[column] for column in self._numeric]
        self._reader = NumberReader([model.columns[column] for column in self._numeric], options)
        self._low, self._high = model.ranges[:, self._numeric, None]
        self._has_weight, self._base = predictor.has_weight, predictor.base
        categorical = [column for column in found if column in model.lookups]
        self._indexes = [(column, found[column], level_index(model, column, options)) for column in categorical]

        self.columns = [model.columns[column].name for column in (*self._numeric, *categorical)]
        self.places = places = np.full(len(model.columns), -1)
        places[[*self._numeric, *categorical]] = np.arange(len(self.columns))
        self._effects = [
            contribute
            for kind, effects in groupby(model.effects, lambda effect: type(effect))
            for contribute in kind.together(list(effects), predictor.coefs, model.terms.mean, places)
        ]

    def contributions(self, batch: Sequence[Cells], first_row: int, flagged: Flagged) -> Floats:
        """(`columns`, rows): what each adds to the average row's linear predictor."""

        def flag(code: str, column: int, flags: Flags) -> None:
            flagged.add(code, self._model.columns[column].name, flags, first_row)

        def refuse(column: int, flags: Flags, fault: str) -> None:
            if flags.any():
                row, name = int(flags.argmax()), self._model.columns[column].name
                cell = level_of(float(numbers[self._numeric.index(column), row])) or ""
                raise InvalidInput(cell_fault(name, first_row + row, cell, fault))

        numbers = self._reader.read([batch[place] for place in self._numeric_places], len(batch[0]), first_row)
        is_usual = (numbers >= self._low) & (numbers <= self._high)
        inputs = Inputs(numbers, not is_usual.all(), {}, flag, refuse)
        for place in np.flatnonzero(~is_usual.all(axis=1)).tolist() if inputs.has_gaps else ():
            column, is_gap = self._numeric[place], np.isnan(numbers[place])
            flag("imputed", column, is_gap)
            flag("out_of_range", column, ~is_usual[place] & ~is_gap & self._has_weight[column])
        for column, place, index in self._indexes:
            cells = batch[place]
            codes = index.exact_codes(cells) if isinstance(cells, list) else None
            if codes is None:
                codes = index.codes(to_arrow(cells, index.reading.name, first_row))
                flag("unseen_level", column, codes == index.unknown)
            inputs.codes[column] = codes
        contributions = np.zeros((len(self.columns), len(batch[0])))
        for contribute in self._effects:
            contribute(inputs, contributions)
        return contributions

    def linear_predictor(self, contributions: Floats) -> Floats:
        """Adds strictly in order, so that not even the last digit depends on the batch."""
        if contributions.shape[1] == 1 and len(contributions):
            return contributions.cumsum(axis=0)[-1] + self._base
        return contributions.sum(axis=0) + self._base


def match_columns(predictor: Predictor, names: Sequence[str]) -> dict[int, int]:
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
