"""Load a workbook's sheet in a process of its own, under a cap on memory.

calamine holds a whole sheet at once, and a few bytes of any workbook format can stand for gigabytes: repeated rows,
shared text, a cell far away. It aborts when memory runs out, so only another process can turn that into a refusal.
"""

import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from service.errors import InvalidInput, Problem, TooLarge, quoted
from service.tables.names import Names

_PYTHON_BYTES = 64 * 2**20
_CELLS_AT_ONCE = 10_000
_START = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as loader; loader.main()"


class Sheet(NamedTuple):
    name: str
    others: list[str]  # The sheets that a guess passed over.
    width: int
    left_edge: int  # Rows come without the empty columns before it.
    merges: list[tuple[tuple[int, int], tuple[int, int]]]
    file: Path

    def rows(self) -> Iterator[list[Any]]:
        with self.file.open("rb") as file:
            while chunk := pickle.load(file):
                yield from chunk


def load_sheet(path: Path, wanted: str | None, preferred: str | None, memory: int) -> Sheet:
    """The sheet `wanted`; or else `preferred`, if there is such a sheet; or else the first that holds a table."""
    request = pickle.dumps((path, wanted, preferred, memory))
    ended = subprocess.run([sys.executable, "-I", "-S", "-c", _START], input=request, capture_output=True, check=False)
    if ended.returncode == -signal.SIGABRT:
        result: Sheet | BaseException = MemoryError()
    else:
        ended.check_returncode()
        result = pickle.loads(ended.stdout)
    if isinstance(result, MemoryError):
        raise TooLarge(
            f"Opened, the workbook is over its limit of {memory:,} bytes. "
            "Delete any stray cells and long repeated text, or save the table as CSV."
        )
    if isinstance(result, BaseException):
        raise result
    return result


def main() -> None:
    path, wanted, preferred, memory = pickle.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    inherited, most = resource.getrlimit(resource.RLIMIT_DATA)
    if inherited == resource.RLIM_INFINITY or inherited > memory + _PYTHON_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (memory + _PYTHON_BYTES, most))
    result: Sheet | BaseException
    try:
        result = _copy_out(path, wanted, preferred)
    except (Problem, MemoryError, OSError) as error:
        result = error
    except BaseException as error:  # A panic in Rust is not an Exception.
        result = InvalidInput(
            f"The file cannot be opened as a workbook ({error}). Save it as xlsx, without a password."
        )
    pickle.dump(result, sys.stdout.buffer)


def _copy_out(path: Path, wanted: str | None, preferred: str | None) -> Sheet:
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheet, others = _choose_sheet(workbook, wanted or (preferred and Names(workbook.sheet_names).find(preferred)))
    rows = iter(sheet.iter_rows() if sheet.height else [])
    copy = path.with_suffix(".rows")
    with copy.open("wb") as out:
        while chunk := list(islice(rows, _CELLS_AT_ONCE // max(sheet.width, 1) + 1)):
            pickle.dump(chunk, out)
        pickle.dump([], out)
    left_edge = sheet.start[1] if sheet.start else 0
    return Sheet(sheet.name, others, sheet.width, left_edge, _merges(sheet), copy)


def _merges(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        return []


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    if wanted:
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
