"""Read tables from JSON and JSON Lines."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from service import limits
from service.errors import InvalidInput, TooLarge, quoted
from service.tables.cells import Cells, clean
from service.tables.table import Table, batch_rows, check_width
from service.tables.text import decoding, read_lines

_SHAPES = 'Send `data` as rows, [{"a": 1}, {"a": 2}], or as columns, {"a": [1, 2]}.'


def parse_json(text: str | bytes, where: str = "The JSON") -> Any:
    """A bare NaN is let through, because Python clients write gaps that way."""
    try:
        return from_json(text, allow_inf_nan=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InvalidInput(f"{where} nests deeper than the limit of {limits.JSON_DEPTH} levels.") from None
        raise InvalidInput(f"{where} is not valid: {error}.") from None


def check_json_size(size: int) -> None:
    if size > limits.JSON_BYTES:
        raise TooLarge(f"JSON is limited to {limits.JSON_BYTES:,} bytes. Send CSV, Parquet or JSON Lines.")


def load_json(path: Path, charset: str) -> Any:
    check_json_size(path.stat().st_size)
    with decoding(charset):
        return parse_json(path.read_text(charset).removeprefix("\ufeff"))


def table_in_document(document: Any) -> Table:
    """The table under `data`, or the document itself if it is a bare table."""
    if isinstance(document, dict) and "data" in document:
        data = document["data"]
        is_a_column = len(document) > 1 and all(isinstance(cells, list) for cells in document.values())
        if not is_a_column:
            if len(document) > 1:
                key = next(key for key in document if key != "data")
                raise InvalidInput(f"The body has the unknown key {quoted(key)}. Send options in the query string.")
            document = data
    return json_table(document)


def json_table(data: Any) -> Table:
    if isinstance(data, list):
        keys = _keys_of(data, 0)
        _check_density(len(keys) * len(data), sum(map(len, data)))
        columns = _columns_of(data, keys)
    elif isinstance(data, dict):
        keys, columns = list(data), list(data.values())
        for key, cells in data.items():
            if not isinstance(cells, list):
                raise InvalidInput(f"Column {quoted(key)} is not a list. {_SHAPES}")
            if len(cells) != len(columns[0]):
                raise InvalidInput(
                    f"Column {quoted(key)} has {len(cells)} values and {quoted(keys[0])} has {len(columns[0])}. "
                    "Fill gaps with null."
                )
    else:
        raise InvalidInput(f"`data` is not a table. {_SHAPES}")
    return Table(list(map(clean, keys)), lambda: iter([columns] if columns else []), {})


def read_json_lines(path: Path, charset: str) -> Table:
    def record_batches(size: int) -> Iterator[list[Any]]:
        numbered = enumerate(read_lines(path, charset), 1)
        records = (parse_json(line, f"Line {number}") for number, line in numbered if line.strip())
        while batch := list(islice(records, size)):
            yield batch

    keys: dict[str, None] = {}
    rows = cells = 0
    for records in record_batches(256):
        keys |= dict.fromkeys(_keys_of(records, rows))
        rows, cells = rows + len(records), cells + sum(map(len, records))
        check_width(len(keys))
    _check_density(len(keys) * rows, cells)

    def batches() -> Iterator[list[Cells]]:
        for records in record_batches(batch_rows(4 * len(keys))):
            yield _columns_of(records, list(keys))

    return Table(list(map(clean, keys)), batches, {})


def _keys_of(records: list[Any], first_row: int) -> list[str]:
    if not set(map(type, records)) <= {dict}:
        row = first_row + next(row for row, record in enumerate(records) if not isinstance(record, dict))
        raise InvalidInput(f"Row {row} is not an object. {_SHAPES}")
    return list(dict.fromkeys(chain.from_iterable(records)))


def _check_density(table_cells: int, given_cells: int) -> None:
    """Rows that each bring their own keys would fill memory with gaps."""
    if table_cells > max(100 * given_cells, 10**6):
        raise InvalidInput("Over 99% of the table's cells are absent. Give the rows the same keys.")


def _columns_of(records: list[dict[str, Any]], keys: list[str]) -> list[Cells]:
    return [[record.get(key) for record in records] for key in keys]
