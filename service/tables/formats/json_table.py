"""Read tables from JSON and JSON Lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from jiter import from_json

from service import limits
from service.errors import InvalidInput, TooLarge, quoted
from service.tables.cells.arrays import Cells, clean
from service.tables.formats.text import blocks, decoding, read_lines
from service.tables.names import loose
from service.tables.table import Table, batch_rows, check_width

_SHAPES = 'Send `data` as rows, [{"a": 1}, {"a": 2}], or as columns, {"a": [1, 2]}.'
_CHARACTERS_AT_ONCE = 2**23
_REPEATED_KEY = re.compile(r'Detected duplicate key "(.*)" at line', re.DOTALL)


def parse_json(text: str | bytes, where: str = "The JSON") -> Any:
    """The one JSON parser. Integers keep every digit, and a bare NaN, as Python writes a gap, is let through."""
    try:
        return from_json(text.encode() if isinstance(text, str) else text, catch_duplicate_keys=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InvalidInput(f"{where} nests deeper than the limit of {limits.JSON_DEPTH} levels.") from None
        if repeated := _REPEATED_KEY.match(str(error)):
            raise InvalidInput(f"{where} has the key {quoted(repeated[1])} twice in one object. Keep one.") from None
        raise InvalidInput(f"{where} is not valid: {error}.") from None


def check_json_size(size: int) -> None:
    if size > limits.JSON_BYTES:
        raise TooLarge(f"JSON is limited to {limits.JSON_BYTES:,} bytes. Send CSV, Parquet or JSON Lines.")


def _check_parsed_size(content: Iterable[bytes]) -> None:
    """Parsed, two bytes such as {} take thirty times their size."""
    containers = values = 0
    for block in content:
        containers, values = containers + block.count(b"{") + block.count(b"["), values + block.count(b",")
        if containers > limits.JSON_CONTAINERS or values > limits.JSON_VALUES:
            raise TooLarge(
                f"JSON is limited to {limits.JSON_CONTAINERS:,} objects and lists, and {limits.JSON_VALUES:,} values. "
                "Send CSV, Parquet or JSON Lines."
            )


def load_json(path: Path, charset: str) -> Any:
    check_json_size(path.stat().st_size)
    if path.stat().st_size > 2 * limits.JSON_CONTAINERS:
        _check_parsed_size(blocks(path))
    with decoding(charset):
        return parse_json(path.read_text(charset).removeprefix("\ufeff"))


def table_in_document(document: Any, optional: Sequence[str] = ()) -> Table:
    """The table under `data`, or the document itself if it is a bare table."""
    if not isinstance(document, dict) or "data" not in document:
        return json_table(document, optional)
    if len(document) == 1:
        return json_table(document["data"], optional)
    if _has_schema(document) or all(isinstance(cells, list) for cells in document.values()):
        return json_table(document)  # Here `data` is a column, or a part of what pandas writes.
    key = next(key for key in document if key != "data")
    raise InvalidInput(f"The body has the unknown key {quoted(key)}. Send options in the query string.")


def json_table(data: Any, optional: Sequence[str] = ()) -> Table:
    """Rows have the `optional` columns even if none has such a key."""
    if isinstance(data, list):
        return _records_table(lambda _: iter([data]), optional)
    if not isinstance(data, dict):
        raise InvalidInput(f"`data` is not a table. {_SHAPES}")
    if _has_schema(data):
        return json_table(data["data"])
    if _is_split(data):
        names = [clean(str(name)) for name in data["columns"]]
        return Table(names, lambda: iter([list(map(list, zip(*data["data"], strict=True)))]), {})
    columns = _unindexed(list(data.values()))
    for key, cells in zip(data, columns, strict=True):
        if not isinstance(cells, list):
            raise InvalidInput(f"Column {quoted(key)} is not a list. {_SHAPES}")
        if len(cells) != len(columns[0]):
            raise InvalidInput(
                f"Column {quoted(key)} has {len(cells)} values and {quoted(next(iter(data)))} has "
                f"{len(columns[0])}. Fill gaps with null."
            )
    return Table(list(map(clean, data)), lambda: iter([columns] if columns else []), {})


def _has_schema(data: dict[str, Any]) -> bool:
    """pandas' orient="table"."""
    return data.keys() == {"schema", "data"} and isinstance(data["schema"], dict) and isinstance(data["data"], list)


def _is_split(data: dict[str, Any]) -> bool:
    """pandas' orient="split"."""
    names, rows = data.get("columns"), data.get("data")
    if not (names and rows and isinstance(names, list) and isinstance(rows, list)):
        return False
    is_rectangle = all(isinstance(row, list) and len(row) == len(names) for row in rows)
    return is_rectangle and data.keys() <= {"columns", "index", "data"}


def _unindexed(columns: list[Any]) -> list[Any]:
    """By default, pandas writes each column as an object keyed by row number."""
    if not columns or not isinstance(index := columns[0], dict) or not all(map(str.isdigit, index)):
        return columns
    return [
        [cells[row] for row in index] if isinstance(cells, dict) and cells.keys() == index.keys() else None
        for cells in columns
    ]


def read_json_lines(path: Path, charset: str, optional: Sequence[str]) -> Table:
    is_checked = False  # Looking for repeated keys doubles the time, and once is enough.

    def record_batches(size: int) -> Iterator[list[Any]]:
        nonlocal is_checked
        batch, characters, blanks = [], 0, 0
        for number, line in enumerate(read_lines(path, charset), 1):
            if line.strip():
                batch.append(from_json(line.encode()) if is_checked else parse_json(line, f"Line {number}"))
                characters += len(line)
                if len(batch) == size or characters > _CHARACTERS_AT_ONCE:
                    yield batch
                    batch, characters = [], 0
            elif (blanks := blanks + 1) > max(0.99 * number, 10**6):
                raise InvalidInput("Over 99% of the file's lines are empty. Remove them.")
        is_checked = True
        if batch:
            yield batch

    return _records_table(record_batches, optional, drops_nested=True)


def _records_table(
    record_batches: Callable[[int], Iterator[list[Any]]], optional: Sequence[str], *, drops_nested: bool = False
) -> Table:
    """`record_batches` starts from the top on each call, and is told how many records to hold at once."""
    keys: dict[str, None] = {}
    plain: set[str] = set()
    nested: set[str] = set()
    rows = cells = 0
    for records in record_batches(256):
        found = _keys_of(records, rows)
        keys |= dict.fromkeys(found)
        for key in set(found) - plain if drops_nested else ():
            if kinds := {type(record.get(key)) for record in records} - {type(None)}:
                (nested if kinds <= {list, dict} else plain).add(key)
        rows, cells = rows + len(records), cells + sum(map(len, records))
        check_width(len(keys))
        _check_density(rows, cells)
    _check_density(len(keys) * rows, cells)
    dropped = [key for key in keys if key in nested and key not in plain] if plain else []
    for key in dropped:
        del keys[key]
    respelled = _respelled_keys(keys, record_batches(256)) if cells < (len(keys) + len(dropped)) * rows else {}
    names = [key for key in keys if key not in respelled]
    if optional:
        present = set(map(loose, names))
        names += [name for name in optional if loose(name) not in present]

    def batches() -> Iterator[list[Cells]]:
        for records in record_batches(batch_rows(4 * len(names))) if names else []:
            if respelled:
                records = [{respelled.get(key, key): cell for key, cell in record.items()} for record in records]
            yield [list(map(dict.get, records, repeat(name))) for name in names]

    table = Table(list(map(clean, names)), batches, {})
    if dropped:
        table.warn("column_dropped", f"Lists and objects were left out: {', '.join(map(quoted, dropped[:10]))}.")
    if respelled:
        pairs = ", ".join(f"{quoted(key)} as {quoted(name)}" for key, name in islice(respelled.items(), 10))
        table.warn("keys_merged", f"Keys that differ between rows only by case or spacing are one column: {pairs}.")
    return table


def _respelled_keys(keys: Iterable[str], record_batches: Iterator[list[Any]]) -> dict[str, str]:
    """Maps later spellings of a key to its first. Spellings that meet in one row are different columns."""
    first: dict[str, str] = {}
    respelled = {key: name for key in keys if (name := first.setdefault(loose(key), key)) != key}
    apart: set[str] = set()
    for record in chain.from_iterable(record_batches) if respelled else []:
        names = [respelled.get(key, key) for key in record]
        if len(set(names)) < len(names):
            apart.update(name for name, count in Counter(names).items() if count > 1)
    return {key: name for key, name in respelled.items() if name not in apart}


def _keys_of(records: list[Any], first_row: int) -> list[str]:
    if not set(map(type, records)) <= {dict}:
        row = first_row + next(row for row, record in enumerate(records) if not isinstance(record, dict))
        raise InvalidInput(f"Row {row} is not an object. {_SHAPES}")
    return list(dict.fromkeys(chain.from_iterable(records)))


def _check_density(table_cells: int, given_cells: int) -> None:
    """Rows that each bring their own keys would fill memory with gaps."""
    if table_cells > max(100 * given_cells, 10**6):
        raise InvalidInput("Over 99% of the table's cells are absent. Give the rows the same keys.")
