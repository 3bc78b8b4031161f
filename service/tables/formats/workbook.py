"""Read a sheet of an xlsx, xls or ods workbook."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from service import limits
from service.errors import TooLarge, quoted
from service.tables.cells.arrays import level_of, to_arrow
from service.tables.formats.archives import opened_zip
from service.tables.formats.expected import Expected
from service.tables.formats.layout import HEAD_ROWS, find_layout
from service.tables.formats.page import page_table
from service.tables.formats.sheet_loader import Sheet, load_sheet
from service.tables.formats.xlsx import largest_sheet, uncalculated_formulas
from service.tables.options import FileOptions
from service.tables.table import UNCALCULATED, Table, Warn, batch_rows

_PLAIN_TYPES = frozenset({int, float, bool})
_BYTES_A_CELL = 32  # In calamine's rectangle.
_MEMORY_FOR_EACH_BYTE = 8  # Of the unzipped file, beside that rectangle.
_DAY = timedelta(days=1)
_ODS_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d)M(\d\d(?:\.\d+)?)S")  # calamine leaves a day or more as this text.


def read_workbook(path: Path, options: FileOptions, expected: Expected, max_bytes: int, *, is_zip: bool) -> Table:
    # What an honest workbook of this size could need, and `max_bytes` more for what it repeats.
    memory = _memory_for_zip(path, max_bytes) if is_zip else max_bytes + _BYTES_A_CELL * path.stat().st_size
    sheet = load_sheet(path, options.sheet, expected.options.sheet, memory)
    rows = islice(sheet.rows(), (options.skip_rows or 0) + HEAD_ROWS)
    layout = find_layout([[level_of(_plain(cell)) or "" for cell in row] for row in rows], options, expected.names)
    # A model takes times for numbers only if its training table did.
    as_trained = bool(expected.names) and expected.options.times_as_text is not False
    times_as_text = as_trained if options.times_as_text is None else options.times_as_text

    def batches(_: Warn) -> Iterator[list[pa.Array]]:
        rows, size = _data_rows(sheet, layout.first_data_row), 0
        while chunk := list(islice(rows, batch_rows(sheet.width))):
            size += sum(len(cell) for row in chunk for cell in row if type(cell) is str) + len(chunk) * sheet.width
            if size > max_bytes:
                raise TooLarge(f"Unzipped, the sheet's cells are over the limit of {max_bytes:,} bytes.")
            yield [_column(cells, times_as_text=times_as_text) for cells in zip(*chunk, strict=True)]

    table = page_table(layout, sheet.width, batches, {"sheet": sheet.name, "times_as_text": times_as_text})
    if sheet.others:
        table.warn(
            "other_sheets",
            f"Sheet {quoted(sheet.name)} was read. To read {' or '.join(map(quoted, sheet.others[:10]))}, "
            "set the read option `sheet`.",
        )
    if is_zip:
        _warn_of_formulas(table, path, sheet, layout.first_data_row)
    return table


def _memory_for_zip(path: Path, max_bytes: int) -> int:
    with opened_zip(path) as archive:
        size, limit = sum(member.file_size for member in archive.infolist()), min(max_bytes, limits.WORKBOOK_BYTES)
        if size > limit:
            raise TooLarge(f"Unzipped, the workbook is over the limit of {limit:,} bytes. Save it as CSV.")
        return limit + _MEMORY_FOR_EACH_BYTE * size + _BYTES_A_CELL * largest_sheet(archive)


def _warn_of_formulas(table: Table, path: Path, sheet: Sheet, first_row: int) -> None:
    with opened_zip(path) as archive:
        formulas = uncalculated_formulas(archive, sheet.name, first_row)
    for place, name in enumerate(table.names, sheet.left_edge):
        if place in formulas:
            message = (
                f"Column {quoted(name)} has formulas without stored values, such as cell {formulas[place]}. "
                "Open the workbook in a spreadsheet program and save it, which calculates them."
            )
            table.warn(UNCALCULATED, message, name)


def _data_rows(sheet: Sheet, first_row: int) -> Iterator[list[Any]]:
    """A cell merged downwards is stored only in its top row, but stands for all."""
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merges:
        if bottom > top and 0 <= left - sheet.left_edge < sheet.width:
            merges[top].append((left - sheet.left_edge, bottom))
    running: dict[int, tuple[Any, int]] = {}
    for number, row in islice(enumerate(sheet.rows()), first_row, None):
        if running or number in merges:
            running |= {place: (row[place], bottom) for place, bottom in merges.get(number, [])}
            for place, (cell, _) in running.items():
                row[place] = cell
            running = {place: merge for place, merge in running.items() if merge[1] > number}
        yield row


def _column(cells: Sequence[Any], *, times_as_text: bool) -> pa.Array:
    kinds = set(map(type, cells))
    if kinds == {float}:
        return pa.array(cells, pa.float64())
    if kinds == {str} and not any(map(_ODS_DURATION.fullmatch, set(cells))):
        return pa.array([cell or None for cell in cells], pa.string())
    # Under a format such as h:mm, a day or more comes as a date in 1900.
    if not times_as_text and not any(isinstance(cell, date) and cell.year != 1900 for cell in cells):
        cells = list(map(_as_days, cells))
    return to_arrow(list(map(_plain, cells)), "", 0)


def _as_days(cell: object) -> object:
    """A time or a duration as the number that a workbook stores."""
    if isinstance(cell, time):
        return (datetime.combine(date.min, cell) - datetime.min) / _DAY
    if isinstance(cell, date):
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time.min)
        # Excel counts a 29 February 1900.
        return (moment - datetime(1899, 12, 31)) / _DAY + (moment.month > 2)
    if isinstance(cell, str) and (parts := _ODS_DURATION.fullmatch(cell)):
        cell = timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4])) * (-1 if parts[1] else 1)
    return cell / _DAY if isinstance(cell, timedelta) else cell


def _plain(cell: object) -> Any:
    if type(cell) in _PLAIN_TYPES:
        return cell
    return cell.isoformat() if isinstance(cell, date | time) else str(cell) or None
