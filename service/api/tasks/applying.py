"""Apply a model to an uploaded table. Runs in a thread or a helper process."""

from collections.abc import Iterator
from itertools import chain, compress
from pathlib import Path
from typing import Any

from service.api.schemas.queries import EvaluateQuery, PredictQuery
from service.api.tasks.prediction_output import start_prediction, write_csv, write_json
from service.api.tasks.upload import Upload
from service.model.evaluation import evaluate
from service.store.cache import LoadedModel
from service.tables.cells.reading import Reading
from service.tables.formats.expected import Expected
from service.tables.names import loose
from service.tables.table import Table, refuse_uncalculated

_LEVELS_TO_TELL_A_CHARSET = 1_000


def _table(upload: Upload, loaded: LoadedModel, query: EvaluateQuery, *also_read: Reading | None) -> Table:
    model, has_weight = loaded.model, loaded.predictor(query.lambda_).has_weight

    def words() -> Iterator[str]:
        yield from (column.name for column in (model.target, *model.columns))
        for lookup in model.lookups.values():
            yield from filter(None, lookup.levels[:_LEVELS_TO_TELL_A_CHARSET])

    needed = frozenset(loose(column.name) for column in compress(model.columns, has_weight))
    others = frozenset(loose(column.name) for column in (model.target, *compress(model.columns, ~has_weight)))
    filled = tuple(column.name for column in model.columns if column.fill is not None)
    table = upload.table(query, Expected(needed, others, filled, words, model.file_options))
    refuse_uncalculated(table.notices.values(), chain(needed, (column.name for column in also_read if column)))
    return table


def predict_upload(upload: Upload, loaded: LoadedModel, query: PredictQuery, as_csv: bool) -> tuple[Path, list[str]]:
    """The file that holds the reply, and the codes of its warnings."""
    table = _table(upload, loaded, query)
    table.keeps_rows = True
    prediction = start_prediction(loaded, table, query)
    path = upload.folder / "reply"
    with path.open("wb") as out:
        if as_csv:
            write_csv(prediction, out)
        else:
            write_json(loaded.id, prediction, out, upload.folder)
    return path, list(dict.fromkeys(notice.code for notice in prediction.notices()))


def evaluate_upload(upload: Upload, loaded: LoadedModel, query: EvaluateQuery) -> dict[str, Any]:
    predictor = loaded.predictor(query.lambda_)
    table = _table(upload, loaded, query, loaded.model.target, loaded.model.weight)
    rows, metrics, notices = evaluate(predictor, table, query.cell_options())
    return {"model_id": loaded.id, "lambda": predictor.lambda_, "rows": rows, **dict(metrics), "warnings": notices}
