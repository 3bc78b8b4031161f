"""Predict a table batch by batch, with labels, intervals and contributions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from service.errors import InvalidInput
from service.families.metrics.classes import THRESHOLD
from service.model.details import Details
from service.model.predictor import BoundPredictor, Flagged, Predictor
from service.schema import Floats, Notice
from service.tables.cells.arrays import Cells
from service.tables.options import CellOptions
from service.tables.table import Table


@dataclass
class Outputs:
    """One batch's results, by name."""

    values: dict[str, Any]  # Arrays of numbers, and a list of `labels`.
    contributions: dict[str, Floats] | None = None
    offset: Floats | None = None


class Wanted(NamedTuple):
    interval: tuple[float, float] | None = None  # The residuals at its ends.
    contributions: bool = False
    on_link_scale: bool = False
    threshold: float | None = None


def interval_residuals(details: Details, predictor: Predictor, level: float) -> tuple[float, float]:
    """Quantiles of the out-of-fold residuals, at the ranks that conformal prediction gives for `level`."""
    if predictor.model.family.labels:
        raise InvalidInput("A binomial model has no `interval`: its probability already says how sure it is.")
    if details.residuals is None:
        raise InvalidInput("`interval` comes from validation, and this model's job had none. Train it with `cv`.")
    count, residuals = details.residual_count, predictor.point.of(details.residuals)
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
        wanted: Wanted = Wanted(),  # noqa: B008
    ) -> None:
        if wanted.threshold is not None and not predictor.model.family.labels:
            raise InvalidInput(f"`threshold` is for a binomial model, and this one is {predictor.model.family.name}.")
        if wanted.interval and wanted.on_link_scale:
            raise InvalidInput("An `interval` is in the target's own units. Leave out `scale`, or `interval`.")
        self.predictor, self._table, self._options, self._wanted = predictor, table, options, wanted
        self.flagged = Flagged()
        self.rows = 0  # Predicted, once all batches are through.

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
        self.rows = first_row
        if not first_row:
            raise InvalidInput("The table has no rows. Send at least one, with the model's columns.")

    def notices(self) -> list[Notice]:
        return [*self._table.notices.values(), *self.predictor.point.notices(), *self.flagged.notices()]

    @np.errstate(all="ignore")
    def _predict(self, bound: BoundPredictor, batch: Sequence[Cells], first_row: int) -> Outputs:
        contributions = bound.contributions(batch, first_row, self.flagged)
        model, linear = self.predictor.model, bound.linear_predictor(contributions)
        wanted, predictions = self._wanted, self.predictor.predict(linear)
        outputs = Outputs({"predictions": linear if wanted.on_link_scale else predictions})
        if labels := model.family.labels:
            is_positive = predictions >= (THRESHOLD if wanted.threshold is None else wanted.threshold)
            outputs.values["labels"] = [labels[own] for own in is_positive.tolist()]
        if model.offsets:
            outputs.offset = contributions[bound.places[[offset.column for offset in model.offsets]]].sum(axis=0)
        if wanted.interval:
            lower, upper = (model.family.with_residual(linear, residual) for residual in wanted.interval)
            if model.held_within and model.held_within[0] >= 0:
                lower = np.maximum(lower, 0)
            outputs.values |= {"lower": np.minimum(lower, predictions), "upper": np.maximum(upper, predictions)}
        finite = np.isfinite(outputs.values.get("upper", outputs.values["predictions"]))
        if not finite.all():
            raise InvalidInput(
                f"Row {first_row + finite.argmin()} is so far outside the training range that its prediction "
                "overflows. Check its values."
            )
        lowest, highest = model.plausible_range
        self.flagged.add("implausible", model.target.name, (predictions < lowest) | (predictions > highest), first_row)
        if wanted.contributions:
            if not wanted.on_link_scale:  # The change in the prediction is shared out in proportion to them.
                contributions *= self.predictor.slope(linear)
            present = dict(zip(bound.columns, contributions + 0.0, strict=True))
            in_order = (column.name for column in model.columns)
            outputs.contributions = {name: present[name] for name in in_order if name in present}
        return outputs

    @property
    def base(self) -> float:
        """The prediction for the average row, before any offset."""
        return (
            self.predictor.base
            if self._wanted.on_link_scale
            else float(self.predictor.predict(np.array(self.predictor.base)))
        )
