"""Write predictions as JSON or CSV, holding only one batch in memory."""

import csv
import io
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from service.api.replies.data import to_json
from service.api.schemas.queries import PredictQuery
from service.api.tasks import echo
from service.model.predictions import Outputs, Prediction, Wanted, interval_residuals
from service.store.cache import LoadedModel
from service.tables.cells.arrays import Cells
from service.tables.options import CellOptions
from service.tables.table import Table

Kept = dict[str, Any]  # By name, one batch's cells of the columns in `keep`.

Spell = Callable[[Cells, str, int], object]  # Of a column's cells, its name and their first row.
RowCounts = tuple[int, dict[str, int]]  # The rows predicted, and by warning's code those flagged.


class Answer:
    """The reply to one request for predictions."""

    def __init__(self, loaded: LoadedModel, table: Table, query: PredictQuery, options: CellOptions | None) -> None:
        predictor = loaded.predictor(query.lambda_)
        interval = interval_residuals(loaded.details, predictor, query.interval) if query.interval else None
        wanted = Wanted(interval, query.explain, query.scale == "link", query.threshold)
        self._model_id, self.prediction = loaded.id, Prediction(predictor, table, options, wanted)
        self._kept = echo.kept_places(query.keep, table.names) if query.keep else {}

    @property
    def counts(self) -> RowCounts:
        return self.prediction.rows, self.prediction.flagged.rows

    @property
    def warning_codes(self) -> list[str]:
        return list(dict.fromkeys(notice.code for notice in self.prediction.notices()))

    def whole_document(self) -> dict[str, Any]:
        """For a table of one batch."""
        [(batch, outputs)] = self.prediction.batches()
        return self._document(self._echoed(batch, echo.as_json, 0) if self._kept else {}, outputs)

    def write_json(self, out: IO[bytes], scratch: Path) -> None:
        """JSON wants each array whole, so batches wait in a file until all are known."""
        spans: dict[tuple[str, ...], list[tuple[int, int]]] = defaultdict(list)
        with tempfile.TemporaryFile(dir=scratch) as spool:
            for kept, outputs in self._batches(echo.as_json):
                arrays: dict[tuple[str, ...], Any] = {(name,): values for name, values in outputs.values.items()}
                arrays |= {("contributions", name): values for name, values in (outputs.contributions or {}).items()}
                arrays |= {("kept", name): cells for name, cells in kept.items()}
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

            write((), self._document(kept, outputs))

    def write_csv(self, out: IO[bytes]) -> None:
        for kept, outputs in self._batches(echo.as_csv):
            columns = {name.removesuffix("s"): values for name, values in outputs.values.items()}
            if any(isinstance(label, str) for label in self.prediction.predictor.model.family.labels or ()):
                columns["label"] = echo.spreadsheet_text(pa.array(list(map(str, columns["label"]))))
            if outputs.contributions is not None:
                columns["base"] = pa.repeat(self.prediction.base, len(columns["prediction"]))
                columns |= {f"contribution_{name}": values for name, values in outputs.contributions.items()}
            names = [*echo.csv_names(kept, columns), *columns]
            if not out.tell():
                out.write(_header(names))
            table = pa.table([*kept.values(), *columns.values()], names=names)
            arrow_csv.write_csv(table, out, arrow_csv.WriteOptions(include_header=False))

    def _echoed(self, batch: Sequence[Cells], spell: Spell, first_row: int) -> Kept:
        return {name: spell(batch[place], name, first_row) for name, place in self._kept.items()}

    def _batches(self, spell: Spell) -> Iterator[tuple[Kept, Outputs]]:
        first_row = 0
        for batch, outputs in self.prediction.batches():
            yield self._echoed(batch, spell, first_row), outputs
            first_row += len(batch[0])

    def _document(self, kept: Kept, outputs: Outputs) -> dict[str, Any]:
        """Call once all batches are through, when the warnings are known."""
        reply = {"model_id": self._model_id, "lambda": self.prediction.predictor.lambda_, **outputs.values}
        if kept:
            reply["kept"] = kept
        if outputs.contributions is not None:
            reply |= {"base": self.prediction.base, "contributions": outputs.contributions}
        return reply | {"warnings": self.prediction.notices()}


def _header(names: list[str]) -> bytes:
    header = io.StringIO()
    # A spreadsheet may split on other marks than commas, so any unusual name is quoted.
    is_plain = all(map(str.isidentifier, names))
    writer = csv.writer(header, lineterminator="\n", quoting=csv.QUOTE_MINIMAL if is_plain else csv.QUOTE_ALL)
    writer.writerow(echo.spreadsheet_text(pa.array(names)).to_pylist())
    return header.getvalue().encode()
