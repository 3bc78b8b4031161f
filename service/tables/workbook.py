"""Read a sheet of an xlsx workbook."""

import datetime
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from service import limits
from service.errors import InvalidInput, TooLarge, UnsupportedFormat, quoted
from service.tables.cells import level_of, to_arrow
from service.tables.layout import HEAD_ROWS, find_layout
from service.tables.names import Names
from service.tables.options import FileOptions
from service.tables.page import page_table
from service.tables.table import Table, Warn, batch_rows

_PLAIN_TYPES = frozenset({int, float, bool})
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,9})"[^>/]*>')


def read_workbook(path: Path, options: FileOptions, expected: frozenset[str], max_bytes: int) -> Table:
    try:
        _check_archive(path, min(max_bytes, limits.WORKBOOK_BYTES))
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheet, others = _choose_sheet(workbook, options.sheet)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, CalamineError) as error:
        raise InvalidInput(f"The workbook cannot be opened ({error}). Save it again as xlsx.") from None
    rows = islice(_rows(sheet), (options.skip_rows or 0) + HEAD_ROWS)
    layout = find_layout([[level_of(_plain(cell)) or "" for cell in row] for row in rows], options, expected)

    def batches(_: Warn) -> Iterator[list[pa.Array]]:
        rows = _data_rows(sheet, layout.first_data_row)
        while chunk := list(islice(rows, batch_rows(sheet.width))):
            yield [_column(cells) for cells in zip(*chunk, strict=True)]

    table = page_table(layout, len(next(_rows(sheet))), batches, {"sheet": sheet.name})
    if others:
        table.warn(
            "other_sheets",
            f"Sheet {quoted(sheet.name)} was read. To read {' or '.join(map(quoted, others[:10]))}, "
            "set the read option `sheet`.",
        )
    return table


def _check_archive(path: Path, max_bytes: int) -> None:
    with zipfile.ZipFile(path) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise UnsupportedFormat("The file is a zip archive, not a workbook. Send the table, or gzip it.")
        if sum(member.file_size for member in archive.infolist()) > max_bytes:
            raise TooLarge(f"Unzipped, the workbook is over the limit of {max_bytes:,} bytes. Save it as CSV.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_extent(archive, name)


def _check_extent(archive: zipfile.ZipFile, member: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away could take all memory."""
    letters, rows, tail = "", 0, b""
    with archive.open(member) as xml:
        while block := xml.read(2**20):
            if cells := _FILLED_CELL.findall(tail + block):
                columns, numbers = map(set, zip(*cells, strict=True))
                letters = max(letters, *map(bytes.decode, columns), key=_column_number)
                rows = max(rows, *map(int, numbers))
            tail = block[-256:]
    if rows * _column_number(letters) > limits.SHEET_CELLS:
        raise TooLarge(
            f"A sheet reaches from A1 to {letters}{rows}, over the limit of {limits.SHEET_CELLS:,} cells. "
            "Delete any stray cells, or save the table as CSV."
        )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    """The sheet to read, and the others that a guess passed over."""
    if wanted is not None:
        names = Names(workbook.sheet_names)
        if (name := names.find(wanted)) is None:
            raise InvalidInput(f"The workbook has no sheet {quoted(wanted)}. {names.hint(wanted)}")
        return workbook.get_sheet_by_name(name), []
    visible = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    chosen = None
    for sheet in map(workbook.get_sheet_by_name, visible):
        if sheet.width > 1 and sheet.height > 1:
            chosen = sheet
            break
        if sheet.height > (chosen.height if chosen else 0):
            chosen = sheet
    if chosen is None:
        raise InvalidInput("The workbook has no visible sheet with cells. Set the read option `sheet`.")
    return chosen, [name for name in visible if name != chosen.name]


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    return iter(sheet.iter_rows() if sheet.height else [])


def _data_rows(sheet: CalamineSheet, first_row: int) -> Iterator[list[Any]]:
    """A cell merged downwards is stored only in its top row, but stands for all."""
    left_edge = sheet.start[1] if sheet.start else 0  # Rows come without the empty columns before it.
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        if bottom > top and 0 <= left - left_edge < sheet.width:
            merges[top].append((left - left_edge, bottom))
    running: dict[int, tuple[Any, int]] = {}
    for number, row in islice(enumerate(_rows(sheet)), first_row, None):
        if running or number in merges:
            running |= {place: (row[place], bottom) for place, bottom in merges.get(number, [])}
            for place, (cell, _) in running.items():
                row[place] = cell
            running = {place: merge for place, merge in running.items() if merge[1] > number}
        yield row


def _column(cells: tuple[Any, ...]) -> pa.Array:
    return to_arrow([cell if type(cell) is float else _plain(cell) for cell in cells], "", 0)


def _plain(cell: object) -> Any:
    if type(cell) in _PLAIN_TYPES:
        return cell
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell) or None
