"""What calamine does not tell of an xlsx file: how far its sheets reach, and which formulas lack a value."""

import html
import re
import string
import zipfile
from collections.abc import Iterator

from service import limits
from service.errors import TooLarge

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3}[0-9]{1,9})"[^>/]*>')
_FORMULA = re.compile(
    rb' r="([A-Z]{1,3})([0-9]{1,9})"([^<>]*)>\s*<f\b[^<>]*>(?:[^<]*</f>)?\s*(?:<v>([^<]*)</v>|<v\s*/>|</c>)'
)
_OVERLAP = 2**14  # A cell may straddle two blocks. Excel's longest formula is half of this.


def largest_sheet(archive: zipfile.ZipFile) -> int:
    """In cells. A sheet is loaded as a full rectangle, so one stray cell far away could take all memory."""
    sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/") and name.endswith(".xml")]
    return max((_extent(archive, member) for member in sheets), default=0)


def _extent(archive: zipfile.ZipFile, member: str) -> int:
    letters, rows = "", 0
    for block in _blocks(archive, member):
        if cells := b" ".join(_FILLED_CELL.findall(block)):
            columns = set(cells.translate(None, string.digits.encode()).split())
            numbers = set(cells.translate(None, string.ascii_uppercase.encode()).split())
            letters = max(letters, *map(bytes.decode, columns), key=_column_number)
            rows = max(rows, *map(int, numbers))
    if rows * _column_number(letters) > limits.SHEET_CELLS:
        raise TooLarge(
            f"A sheet reaches from A1 to {letters}{rows}, over the limit of {limits.SHEET_CELLS:,} cells. "
            "Delete any stray cells, or save the table as CSV."
        )
    return rows * _column_number(letters)


def uncalculated_formulas(archive: zipfile.ZipFile, sheet: str, first_row: int) -> dict[int, str]:
    """By column, counted from 0, the first such cell from `first_row` on. Libraries write them; Excel does not."""
    workbook = _start(archive, "xl/workbook.xml")
    relation = _attribute(workbook, "name", sheet, r"\w+:id")
    target = _attribute(_start(archive, "xl/_rels/workbook.xml.rels"), "Id", relation, "Target")
    # XlsxWriter stores 0 for every formula, and asks for all to be calculated on opening.
    placeholders = (b"", b"0") if 'fullCalcOnLoad="1"' in workbook else (b"",)
    found: dict[tuple[bytes, bytes], bytes] = {}
    calculated: set[bytes] = set()
    for block in _blocks(archive, "xl/" + target.removeprefix("/xl/")):
        for letters, row, attributes, value in _FORMULA.findall(block) if b"<f" in block else []:
            if value not in placeholders or b't="str"' in attributes:
                calculated.add(letters)
            elif int(row) > first_row:
                found.setdefault((letters, value), row)
    return {
        _column_number(letters.decode()) - 1: (letters + row).decode()
        for (letters, value), row in found.items()
        if not value or letters not in calculated  # Among other values, a 0 is a result.
    }


def _attribute(xml: str, key: str, value: str, wanted: str) -> str:
    """The attribute `wanted` of the first element whose `key` is `value`."""
    for element in re.findall(r"<[^<>]*>", xml):
        named, found = re.search(rf' {key}="([^"]*)"', element), re.search(rf' {wanted}="([^"]*)"', element)
        if named and found and html.unescape(named[1]) == value:
            return html.unescape(found[1])
    return ""


def _start(archive: zipfile.ZipFile, member: str) -> str:
    return next(_blocks(archive, member), b"").decode(errors="replace")


def _blocks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    if member in archive.NameToInfo:
        with archive.open(member) as xml:
            tail = b""
            while block := xml.read(2**20):
                yield tail + block
                tail = block[-_OVERLAP:]


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
