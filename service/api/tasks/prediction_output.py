"""Write predictions as JSON or CSV, holding only one batch in memory."""

import csv
import io
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from service.api.replies.data import to_json
from service.api.schemas.queries import PredictQuery
from service.model.predictions import Outputs, Prediction, Wanted, interval_residuals
from service.store.cache import LoadedModel
from service.tables.table import Table


def start_prediction(loaded: LoadedModel, table: Table, query: PredictQuery) -> Prediction:
    predictor = loaded.predictor(query.lambda_)
    interval = interval_residuals(loaded.details, predictor, query.interval) if query.interval else None
    wanted = Wanted(interval, query.explain, query.scale == "link", query.threshold)
    return Prediction(predictor, table, query.cell_options(), wanted)


def document(model_id: str, prediction: Prediction, outputs: Outputs) -> dict[str, Any]:
    """Call once all batches are through, when the warnings are known."""
    reply = {"model_id": model_id, "lambda": prediction.predictor.lambda_, **outputs.values}
    if outputs.contributions is not None:
        reply |= {"base": prediction.base, "contributions": outputs.contributions}
    return reply | {"warnings": prediction.notices()}


def write_json(model_id: str, prediction: Prediction, out: IO[bytes], scratch: Path) -> None:
    """JSON wants each array whole, so batches wait in a file until all are known."""
    spans: dict[tuple[str, ...], list[tuple[int, int]]] = defaultdict(list)
    with tempfile.TemporaryFile(dir=scratch) as spool:
        for _, outputs in prediction.batches():
            arrays: dict[tuple[str, ...], Any] = {(name,): values for name, values in outputs.values.items()}
            arrays |= {("contributions", name): values for name, values in (outputs.contributions or {}).items()}
            for place, values in arrays.items():
                spans[place].append((spool.tell(), spool.write(to_json(values)[1:-1])))

        def write(place: tuple[str, ...], value: object) -> None:
            if place in spans:
                for number, (start, size) in enumerate(spans[place]):
                    spool.seek(start)
                    out.write((b"," if number else b"[") + spool.read(size))
                out.write(b"]")
            elif isinstance(value, dict) and value:
                for number, (key, inner) in enumerate(value.items()):
                    out.write((b"," if number else b"{") + to_json(key) + b":")
                    write((*place, key), inner)
                out.write(b"}")
            else:
                out.write(to_json(value))

        write((), document(model_id, prediction, outputs))


def as_spreadsheet_cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def write_csv(prediction: Prediction, out: IO[bytes]) -> None:
    for _, outputs in prediction.batches():
        columns = {name.removesuffix("s"): values for name, values in outputs.values.items()}
        if "label" in columns:
            cells = {label: as_spreadsheet_cell(label) for label in set(columns["label"])}
            columns["label"] = [cells[label] for label in columns["label"]]
        if outputs.contributions is not None:
            columns["base"] = pa.repeat(prediction.base, len(columns["prediction"]))
            # The prefix also keeps a spreadsheet from taking a column's name for a formula.
            columns |= {f"contribution_{name}": values for name, values in outputs.contributions.items()}
        if not out.tell():
            header = io.StringIO()
            # A spreadsheet may split on other marks than commas, so any unusual name is quoted.
            is_plain = all(name.isidentifier() for name in columns)
            writer = csv.writer(header, lineterminator="\n", quoting=csv.QUOTE_MINIMAL if is_plain else csv.QUOTE_ALL)
            writer.writerow(columns)
            out.write(header.getvalue().encode())
        arrow_csv.write_csv(pa.table(columns), out, arrow_csv.WriteOptions(include_header=False))
