"""Score a model on a table that has the target."""

import numpy as np

from service.errors import InvalidInput, quoted
from service.families.metrics import mean_scores, metrics_of
from service.families.metrics.metric import Totals
from service.model.inputs import NumberReader, with_options
from service.model.model import Model
from service.model.predictions import Prediction
from service.model.predictor import Predictor
from service.model.summary import Metrics
from service.model.target import read_target
from service.schema import Floats, Notice
from service.tables.cells.arrays import Cells, level_of, to_arrow
from service.tables.cells.reading import cell_fault
from service.tables.names import Names
from service.tables.options import CellOptions
from service.tables.table import Table


@np.errstate(all="ignore")
def evaluate(predictor: Predictor, table: Table, options: CellOptions | None) -> tuple[int, Metrics, list[Notice]]:
    """The rows that have a target, and the metrics on them. The model's weights apply if the table has them."""
    model, names, metrics = predictor.model, Names(table.names), metrics_of(predictor.model.family)
    target = names.find(model.target.name)
    if target is None:
        raise InvalidInput(f"Evaluating needs the target {quoted(model.target.name)}. {names.hint(model.target.name)}")
    weight = model.weight and names.find(model.weight.name)
    prediction, first_row = Prediction(predictor, table, options), 0
    totals: Totals | None = None
    for batch, outputs in prediction.batches():
        actual = _read_actual(model, batch[table.names.index(target)], options, first_row)
        weights = np.ones(len(actual))
        if model.weight and weight:
            [weights] = NumberReader([model.weight], options).read(
                [batch[table.names.index(weight)]], len(actual), first_row
            )
        kept = ~np.isnan(actual)
        if (faulty := kept & ~(weights >= 0)).any():
            raise InvalidInput(f"Row {first_row + faulty.argmax()} of {quoted(weight)} is not a weight of 0 or more.")
        predicted = [outputs.values["predictions"]]
        if outputs.offset is not None:
            predicted.append(model.family.predict(model.baseline + outputs.offset, predictor.smearing))
        if (kept := kept & (weights > 0)).any():
            totals += Totals.of(metrics.values(), actual[kept], np.array(predicted)[:, kept], weights[kept])
        first_row += len(actual)
    if totals is None:
        raise InvalidInput(f"No row has a value for the target {quoted(target)}. Send rows that have it.")
    scores = mean_scores(metrics, [totals], null=1 if model.offsets else None)[0]
    return totals.rows, Metrics.model_validate(scores), prediction.notices()


def _read_actual(model: Model, cells: Cells, options: CellOptions | None, first_row: int) -> Floats:
    family, name = model.family, model.target.name
    if family.labels:
        return read_target(to_arrow(cells, name, first_row), with_options(model.target, options), family, first_row)
    [actual] = NumberReader([model.target], options).read([cells], len(cells), first_row)
    if not family.is_least_squares and (faulty := family.is_invalid(actual)).any():
        row = int(faulty.argmax())
        raise InvalidInput(cell_fault(name, first_row + row, level_of(float(actual[row])), family.invalid_target))
    return actual
