"""Find the table on a page of cells: below titles and notes, with or without a header."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest

from service.errors import InvalidInput
from service.tables.cells.arrays import clean
from service.tables.cells.reading import CellKind, kind_of
from service.tables.names import loose
from service.tables.options import FileOptions
from service.tables.table import check_width

HEAD_ROWS = 60
SAMPLED_COLUMNS = 200
_ROWS_OF_NOTES = 12
_TYPICAL_ROWS = 9
_YEARS = frozenset(map(str, range(1900, 2101)))

Row = list[str]
_VALUES = ("number", "date")


@dataclass
class Layout:
    skip_rows: int
    header: list[str] | None
    skips_values: bool  # Whether a guess passed over numbers or dates.

    @property
    def first_data_row(self) -> int:
        return self.skip_rows + (self.header is not None)


class _Line:
    """A row near the top of the page."""

    def __init__(self, number: int, row: Row) -> None:
        if len(row) > SAMPLED_COLUMNS:
            row = row[: SAMPLED_COLUMNS // 2] + row[-SAMPLED_COLUMNS // 2 :]
        self.number, self.cells = number, list(map(clean, row))
        self.filled = sum(map(bool, self.cells))

    @cached_property
    def kinds(self) -> list[CellKind]:
        return list(map(kind_of, self.cells))

    @property
    def has_values(self) -> bool:
        return any(kind in _VALUES for kind in self.kinds)

    @property
    def reach(self) -> int:
        return max(place for place, cell in enumerate(self.cells) if cell)

    def misfits(self, usual: list[CellKind]) -> set[CellKind]:
        """What it holds in columns of numbers or dates that does not belong there."""
        pairs = zip(self.kinds, usual, strict=False)
        return {kind for kind, wanted in pairs if wanted in _VALUES and kind not in (wanted, "gap")}

    def is_data(self, usual: list[CellKind]) -> bool:
        return self.has_values and not self.misfits(usual)


def find_layout(head: list[Row], options: FileOptions, expected: frozenset[str]) -> Layout:
    """`expected` holds loose names that the header is known to have, if any are."""
    check_width(max(map(len, head), default=0))
    skipped = options.skip_rows or 0
    lines = [line for number, row in enumerate(head[skipped:], skipped) if (line := _Line(number, row)).filled]
    if not lines:
        raise InvalidInput("The table is empty. Send a header and at least one row.")
    named = _line_with_names(lines, expected)
    start = lines[0] if options.skip_rows is not None else named or _first_table_line(lines)
    place = lines.index(start)
    header = options.header
    if header is None:
        header = start is named or _is_header(start, lines[place + 1 :], is_below_notes=place > 0)
    names = list(map(clean, head[start.number])) if header else None
    return Layout(start.number, names, any(line.has_values for line in lines[:place]))


def _line_with_names(lines: list[_Line], expected: frozenset[str]) -> _Line | None:
    if not expected:
        return None
    found = {line: len(expected.intersection(map(loose, line.cells))) for line in lines}
    best = max(lines, key=lambda line: (found[line], line.filled > 1))  # A title may be a column's name too.
    return best if 2 * found[best] > len(expected) else None


def _usual_kinds(lines: list[_Line]) -> list[CellKind]:
    """What each column mostly holds, judged far from the top."""
    columns = zip_longest(*(line.kinds for line in lines[len(lines) // 2 :][-_TYPICAL_ROWS:]), fillvalue="gap")
    counts = [Counter(kind for kind in column if kind != "gap") for column in columns]
    return [count.most_common(1)[0][0] if count else "gap" for count in counts]


def _first_table_line(lines: list[_Line]) -> _Line:
    """Titles and notes fill fewer cells than the header beneath them."""
    lines = [line for line in lines[:-1] if line.filled > 1 or not line.cells[0].startswith("#")] + lines[-1:]
    usual = _usual_kinds(lines)
    lines = _below_notes(lines, usual)
    half = max(line.filled for line in lines) / 2
    full = [line for line in lines if line.filled > half]
    data = next((line for line in full if line.is_data(usual)), None)
    if data is None:
        return full[0]
    above = lines[: lines.index(data)]
    # A header may be sparse, as above an index column, but unlike a title it reaches the right edge.
    if headers := [line for line in above if line in full or line.reach >= data.reach]:
        return max(headers, key=lambda line: (not line.has_values, line.filled))
    if _is_header(data, lines[len(above) + 1 :]):
        return data
    # Rows with many gaps are data too, unless an empty row sets them apart.
    adjoining = [line for place, line in enumerate(above) if data.number - line.number == len(above) - place]
    return next((line for line in adjoining if line.is_data(usual)), data)


def _below_notes(lines: list[_Line], usual: list[CellKind]) -> list[_Line]:
    """Notes can be as wide as a narrow table. Then only an empty row before its header sets them apart."""
    for place in range(min(_ROWS_OF_NOTES, len(lines) // 2, len(lines) - 2), 0, -1):
        above, (line, below) = lines[:place], lines[place : place + 2]
        opens_block = above[-1].number + 1 < line.number == below.number - 1
        outdoes_notes = all(note.filled <= line.filled and note.cells != line.cells for note in above)
        is_wider = all(note.filled < line.filled and note.reach < line.reach for note in above)
        if opens_block and outdoes_notes and (is_wider if line.has_values else line.misfits(usual)):
            return lines[place:]
    return lines


def _is_header(first: _Line, below: list[_Line], *, is_below_notes: bool = False) -> bool:
    if not first.has_values or first.misfits(_usual_kinds(below)) & {"word", "date"}:
        return True
    # Names can be numbers too: a run of years, or the column numbers that pandas writes.
    places = [place for place, kind in enumerate(first.kinds) if kind in _VALUES]
    numbers = [first.cells[place] for place in places]
    if (len(numbers) > 1 or is_below_notes) and _YEARS.issuperset(numbers) and below:
        beneath = below[0].cells[places[0] : places[-1] + 1]
        follow_on = len(numbers) > 1 and all(int(year) + 1 == int(later) for year, later in pairwise(numbers))
        return _YEARS.isdisjoint(beneath) or (follow_on and not _YEARS.issuperset(beneath))
    counted = zip(numbers, range(SAMPLED_COLUMNS // 3), strict=False)
    return len(numbers) == first.filled > 2 and all(number == str(count) for number, count in counted)
