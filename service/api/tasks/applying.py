"""Apply a model to a table that was sent or is stored. Runs in a thread or a helper process."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any

from service.api.schemas.queries import EvaluateQuery, PredictQuery
from service.api.tasks.prediction_output import Answer, RowCounts
from service.api.tasks.upload import Upload
from service.model.drift import measure_drift
from service.model.evaluation import evaluate
from service.store.cache import LoadedModel
from service.tables.cells.reading import Reading
from service.tables.dataset import Dataset
from service.tables.formats.expected import Expected
from service.tables.names import loose
from service.tables.options import CellOptions
from service.tables.table import Table, refuse_uncalculated

Source = Upload | Dataset

_LEVELS_TO_TELL_A_CHARSET = 1_000


def predict_table(
    source: Source, loaded: LoadedModel, query: PredictQuery, reply: Path, as_csv: bool
) -> tuple[list[str], RowCounts]:
    """Write the file `reply`. Returns the codes of its warnings, and its counts."""
    kept = [name for listed in query.keep for name in (listed, *listed.split(","))]
    table, options = _open(source, loaded, query, kept)
    table.keeps_rows = True
    answer = Answer(loaded, table, query, options)
    with reply.open("wb") as out:
        if as_csv:
            answer.write_csv(out)
        else:
            answer.write_json(out, reply.parent)
    return answer.warning_codes, answer.counts


def evaluate_table(source: Source, loaded: LoadedModel, query: EvaluateQuery) -> dict[str, Any]:
    predictor = loaded.predictor(query.lambda_)
    table, options = _open(source, loaded, query, _names(loaded.model.target, loaded.model.weight))
    rows, metrics, notices = evaluate(predictor, table, options)
    return {"model_id": loaded.id, "lambda": predictor.lambda_, "rows": rows, **dict(metrics), "warnings": notices}


def drift_of_table(source: Source, loaded: LoadedModel, query: EvaluateQuery) -> dict[str, Any]:
    predictor = loaded.predictor(query.lambda_)
    table, options = _open(source, loaded, query, _names(loaded.model.weight))
    drift, notices = measure_drift(predictor, loaded.details.distributions, table, options)
    return {"model_id": loaded.id, "lambda": predictor.lambda_, **drift.model_dump(), "warnings": notices}


def _names(*columns: Reading | None) -> list[str]:
    return [column.name for column in columns if column]


def _open(
    source: Source, loaded: LoadedModel, query: EvaluateQuery, also_read: Sequence[str]
) -> tuple[Table, CellOptions | None]:
    """The table, and how to read its cells."""
    expected, options = _expected(loaded, query), query.cell_options()
    if isinstance(source, Upload):
        table = source.table(query, expected)
    else:
        source.refuse_file_options(query)
        table = source.table([*_names(*loaded.model.columns), *also_read])
        options = source.cell_options(query)
    refuse_uncalculated(table.notices.values(), chain(expected.names, also_read))
    return table, options


def _expected(loaded: LoadedModel, query: EvaluateQuery) -> Expected:
    model, has_weight = loaded.model, loaded.predictor(query.lambda_).has_weight

    def words() -> Iterator[str]:
        yield from (column.name for column in (model.target, *model.columns))
        for lookup in model.lookups.values():
            yield from filter(None, lookup.levels[:_LEVELS_TO_TELL_A_CHARSET])

    needed = frozenset(loose(column.name) for column in compress(model.columns, has_weight))
    others = frozenset(loose(column.name) for column in (model.target, *compress(model.columns, ~has_weight)))
    filled = tuple(column.name for column in model.columns if column.fill is not None)
    return Expected(needed, others, filled, words, model.file_options)
