"""Predict a table batch by batch, with intervals and contributions, or score the model on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from service.errors import InvalidInput, quoted
from service.families.metrics import METRICS, mean_scores
from service.families.metrics.metric import Totals, pooled
from service.model.details import Details
from service.model.inputs import NumberReader
from service.model.points import Point
from service.model.predictor import BoundPredictor, Flagged, Predictor
from service.model.summary import Metrics
from service.schema import Floats, Notice
from service.tables.cells.arrays import Cells
from service.tables.names import Names
from service.tables.options import CellOptions
from service.tables.table import Table


@dataclass
class Outputs:
    """One batch's results, by name."""

    values: dict[str, Floats]
    contributions: dict[str, Floats] | None = None


def interval_offsets(details: Details, point: Point, level: float) -> tuple[float, float]:
    """Quantiles of the out-of-fold residuals, at the ranks that conformal prediction gives for `level`."""
    if details.residuals is None:
        raise InvalidInput("`interval` comes from validation, and this model's job had none. Train it with `cv`.")
    count, residuals = details.residual_count, point.of(details.residuals)
    rank = (count + 1) * (1 - level) / 2
    if rank < 0.5:
        raise InvalidInput(
            f"An `interval` of {level:g} needs more than this model's {count:,} validated rows. "
            f"Send at most {np.floor(1e4 * count / (count + 1)) / 1e4:g}."
        )
    ranks = np.linspace(1, count, len(residuals))
    lower, upper = np.interp([rank, count + 1 - rank], ranks, residuals)
    if not np.isfinite(lower + upper):
        raise InvalidInput("At this lambda some rows fit themselves, so there is no `interval`. Use a larger one.")
    return float(lower), float(upper)


class Prediction:
    def __init__(
        self,
        predictor: Predictor,
        table: Table,
        options: CellOptions | None = None,
        interval: tuple[float, float] | None = None,
        *,
        explain: bool = False,
    ) -> None:
        self.predictor, self._table, self._interval, self.explain = predictor, table, interval, explain
        self._options = options
        self._flagged = Flagged()

    def batches(self) -> Iterator[tuple[Sequence[Cells], Outputs]]:
        """Each batch of the table beside its results. A table without rows is refused."""
        names, first_row = tuple(self._table.names), 0
        for batch in self._table.batches():
            if not len(batch[0]):
                continue
            if not first_row:
                predictor, options = self.predictor, self._options
                bound = BoundPredictor(predictor, names, options) if options else predictor.for_columns(names)
            yield batch, self._predict(bound, batch, first_row)
            first_row += len(batch[0])
        if not first_row:
            raise InvalidInput("The table has no rows. Send at least one, with the model's columns.")

    def notices(self) -> list[Notice]:
        return [*self._table.notices.values(), *self.predictor.point.notices(), *self._flagged.notices()]

    @np.errstate(all="ignore")
    def _predict(self, bound: BoundPredictor, batch: Sequence[Cells], first_row: int) -> Outputs:
        contributions = bound.contributions(batch, first_row, self._flagged)
        model, linear = self.predictor.model, bound.linear_predictor(contributions)
        predictions = self.predictor.predict(linear)
        outputs = Outputs({"predictions": predictions})
        if self._interval:
            lower, upper = (model.family.predict(linear + offset) for offset in self._interval)
            outputs.values |= {"lower": np.minimum(lower, predictions), "upper": np.maximum(upper, predictions)}
        finite = np.isfinite(outputs.values.get("upper", predictions))
        if not finite.all():
            raise InvalidInput(
                f"Row {first_row + finite.argmin()} is so far outside the training range that its prediction "
                "overflows. Check its values."
            )
        lowest, highest = model.plausible_range
        self._flagged.add("implausible", model.target.name, (predictions < lowest) | (predictions > highest), first_row)
        if self.explain:
            # The change in the prediction is shared out in proportion to the changes in the linear predictor.
            contributions *= model.family.slope(model.base, linear - model.base) * (self.predictor.smearing or 1)
            present = dict(zip(bound.columns, contributions + 0.0, strict=True))
            in_order = (column.name for column in model.columns)
            outputs.contributions = {name: present[name] for name in in_order if name in present}
        return outputs

    @property
    def base(self) -> float:
        """The prediction for the average row."""
        return float(self.predictor.predict(np.array(self.predictor.model.base)))


@np.errstate(all="ignore")
def evaluate(predictor: Predictor, table: Table, options: CellOptions | None) -> tuple[int, Metrics, list[Notice]]:
    """The rows that have a target, and the metrics on them. The model's weights apply if the table has them."""
    model, names = predictor.model, Names(table.names)
    target = names.find(model.target.name)
    if target is None:
        raise InvalidInput(f"Evaluating needs the target {quoted(model.target.name)}. {names.hint(model.target.name)}")
    weight = model.weight and names.find(model.weight.name)
    readings = [model.target, model.weight] if model.weight and weight else [model.target]
    places = [table.names.index(name) for name in (target, weight) if name]
    reader, prediction = NumberReader(readings, options), Prediction(predictor, table, options)
    totals, first_row = [], 0
    for batch, outputs in prediction.batches():
        actual, *given = reader.read([batch[place] for place in places], len(batch[0]), first_row)
        weights = given[0] if given else np.ones(len(actual))
        kept = ~np.isnan(actual)
        if (faulty := kept & ~(weights >= 0)).any():
            raise InvalidInput(f"Row {first_row + faulty.argmax()} of {quoted(weight)} is not a weight of 0 or more.")
        if (kept := kept & (weights > 0)).any():
            predicted = outputs.values["predictions"][None, kept]
            totals.append(Totals.of(METRICS.values(), actual[kept], predicted, weights[kept]))
        first_row += len(actual)
    if not totals:
        raise InvalidInput(f"No row has a value for the target {quoted(target)}. Send rows that have it.")
    return pooled(totals).rows, Metrics.model_validate(mean_scores([pooled(totals)])[0]), prediction.notices()
