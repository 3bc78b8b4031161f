"""Score a job's model and its alias's present one on the job's test rows. Runs in a training process."""

import math
from dataclasses import dataclass, replace
from itertools import tee

import numpy as np

from service.errors import InvalidInput, quoted
from service.families.metrics import metrics_of
from service.families.metrics.metric import Totals
from service.model.model import Model
from service.model.predictions import Prediction
from service.model.predictor import Predictor
from service.model.target import class_key, read_target
from service.schema import Ints
from service.tables.cells.reading import read_numbers
from service.tables.dataset import Dataset
from service.tables.names import loose
from service.tables.options import CellOptions

_ROUND_OFF = 1e-9


@dataclass
class Comparison:
    present_id: str
    obstacle: str | None = None  # Why there are no scores.
    metric: str | None = None
    new_score: float | None = None
    present_score: float | None = None
    is_gain: bool = False


@np.errstate(all="ignore")
def compare(
    new: Model, present: Model, present_id: str, dataset: Dataset, rows: Ints, options: CellOptions, metric: str | None
) -> Comparison:
    """Both are judged by the new model's targets, weights and deviance. Raises if `present` cannot predict them."""
    is_reversed = _has_classes_reversed(new, present)
    # Squared error is the resort where the job's metric is undefined, as Poisson deviance is on a negative prediction.
    names = dict.fromkeys([metric or new.family.default_metric, "mse"])
    metrics = [metrics_of(new.family)[name] for name in names]
    roles = [new.target, *filter(None, [new.weight])]
    table = dataset.table((column.name for column in (*roles, *new.columns, *present.columns)), rows)
    own_way, present_way = None, dataset.cell_options(options)  # The new model was made to read these cells.
    predictions = [
        Prediction(Predictor(model, model.point(None)), replace(table, batches=shared.__iter__), way).batches()
        for model, way, shared in zip((new, present), (own_way, present_way), tee(table.batches()), strict=True)
    ]
    totals: Totals | None = None
    for (batch, of_new), (_, of_present) in zip(*predictions, strict=True):
        cells = dict(zip(table.names, batch, strict=True))
        actual = read_target(cells[new.target.name], new.target, new.family, 0)
        weights = read_numbers(cells[new.weight.name], new.weight) if new.weight else np.ones(len(actual))
        predicted = np.array([of_new.values["predictions"], of_present.values["predictions"]])
        if is_reversed:
            predicted[1] = 1 - predicted[1]
        totals += Totals.of(metrics, actual, predicted, weights)
    assert totals is not None  # A table without rows has been refused.
    for own in metrics:
        losses = own.loss(totals)
        if np.isfinite(losses).all():
            new_score, present_score = own.score(losses).tolist()
            is_gain = losses[0] < losses[1] and not math.isclose(*losses, rel_tol=_ROUND_OFF)
            return Comparison(present_id, None, own.name, new_score, present_score, bool(is_gain))
    raise InvalidInput("Its errors on the test rows are too large to add up.")


def _has_classes_reversed(new: Model, present: Model) -> bool:
    """Raises unless the two predict the same thing."""
    if loose(new.target.name) != loose(present.target.name):
        raise InvalidInput(f"It predicts {quoted(present.target.name)}, not {quoted(new.target.name)}.")
    new_classes, present_classes = (_classes(model, new) for model in (new, present))
    if new_classes and present_classes and set(new_classes) != set(present_classes):
        raise InvalidInput("It predicts other classes.")
    # A regression on 0 and 1 predicts the share of 1.
    return (new_classes or [0, 1]) == (present_classes or [0, 1])[::-1]


def _classes(model: Model, new: Model) -> list[str | float | None]:
    return [class_key(label, new.target) for label in model.family.labels or ()]
