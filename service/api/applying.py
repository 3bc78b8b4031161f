"""Apply a model to an uploaded table. Runs in a thread or a helper process."""

from pathlib import Path
from typing import Any

from service.api.prediction_output import start_prediction, write_csv, write_json
from service.api.queries import EvaluateQuery, PredictQuery
from service.api.uploads import Upload
from service.model.predictions import evaluate
from service.store.cache import LoadedModel
from service.tables.names import loose
from service.tables.table import Table


def _table(upload: Upload, loaded: LoadedModel, query: EvaluateQuery) -> Table:
    predictor = loaded.predictor(query.lambda_)
    pairs = zip(loaded.model.columns, predictor.has_weight, strict=True)
    return upload.table(query, frozenset(loose(column.name) for column, is_needed in pairs if is_needed))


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
    rows, metrics, notices = evaluate(predictor, _table(upload, loaded, query), query.cell_options())
    warnings = [notice.model_dump() for notice in notices]
    return {
        "model_id": loaded.id,
        "lambda": predictor.lambda_,
        "rows": rows,
        **metrics.model_dump(),
        "warnings": warnings,
    }
