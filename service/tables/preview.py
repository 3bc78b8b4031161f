"""A dataset's first rows, as a job would read them."""

from typing import Any

import pyarrow as pa

from service.tables.cells.arrays import to_text
from service.tables.cells.dates import format_days
from service.tables.cells.levels import Vocabulary
from service.tables.cells.reading import read_numbers
from service.tables.dataset import Dataset
from service.tables.profiling.profile import Column


def first_rows(dataset: Dataset, limit: int) -> list[dict[str, Any]]:
    columns = dataset.profile.columns
    names = [column.name for column in columns]
    rows: list[dict[str, Any]] = []
    vocabularies = list(map(Vocabulary, columns))
    for batch in dataset.batches(columns):
        wanted = (cells[: limit - len(rows)] for cells in batch)
        values = list(map(_values, wanted, columns, vocabularies))
        rows += [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
        if len(rows) == limit:
            break
    return rows


def _values(cells: pa.Array, column: Column, vocabulary: Vocabulary) -> list[Any]:
    if column.type == "categorical" or column.problem:
        codes = vocabulary.encode(to_text(cells))
        levels = list(vocabulary.codes)
        return [levels[code] for code in codes]
    numbers = [None if value != value else value for value in read_numbers(cells, column).tolist()]
    return numbers if column.type == "numeric" else [None if days is None else format_days(days) for days in numbers]
