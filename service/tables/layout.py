"""Find the table on a page of cells: below titles, with or without a header, above totals."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.errors import InvalidInput
from service.tables.cells import clean, level_of
from service.tables.dates import parse_date
from service.tables.names import loose
from service.tables.numbers import GAP_WORDS, parse_number
from service.tables.options import FileOptions
from service.tables.table import Table, check_width

HEAD_ROWS = 60
_SAMPLED_COLUMNS = 200
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|합계|총계):?", re.IGNORECASE)

Row = list[str]


@dataclass
class Layout:
    skip_rows: int
    header: list[str] | None

    @property
    def first_data_row(self) -> int:
        return self.skip_rows + (self.header is not None)


def find_layout(head: list[Row], options: FileOptions, expected: frozenset[str]) -> Layout:
    """`expected` holds loose names that the header is known to have, if any are."""
    check_width(max(map(len, head), default=0))
    skipped = options.skip_rows or 0
    rows = {
        number: cells
        for number, row in enumerate(head[skipped:], skipped)
        if any(cells := [clean(cell) for cell in _sample(row)])
    }
    if not rows:
        raise InvalidInput("The table is empty. Send a header and at least one row.")
    named = {number: len(expected.intersection(map(loose, row))) for number, row in rows.items()}
    known = max(named, key=named.__getitem__)
    if options.skip_rows is not None:
        start = min(rows)
    else:
        start = known if 2 * named[known] > len(expected) else _first_table_row(rows)
    header = options.header
    if header is None:
        below = [row for number, row in rows.items() if number > start]
        header = 2 * named[start] > len(expected) or _is_header(rows[start], below)
    return Layout(start, [clean(cell) for cell in head[start]] if header else None)


def _sample(row: Row) -> Row:
    return row if len(row) <= _SAMPLED_COLUMNS else row[: _SAMPLED_COLUMNS // 2] + row[-_SAMPLED_COLUMNS // 2 :]


def _is_value(cell: str) -> bool:
    return bool(parse_number(cell) or parse_date(cell))


def _first_table_row(rows: dict[int, Row]) -> int:
    """Titles and notes fill fewer cells than the header beneath them."""
    filled = {number: sum(map(bool, row)) for number, row in rows.items()}
    comments = {n for n, row in rows.items() if row[0].startswith("#") and filled[n] == 1 and n != max(rows)}
    half = max(filled.values()) / 2
    candidates = [number for number in rows if number not in comments]
    full = [number for number in candidates if filled[number] > half]
    first_data = next((number for number in full if any(map(_is_value, rows[number]))), None)
    if first_data is None:
        return full[0]
    # A header may be sparse, as above an index column, but unlike a title it reaches the right edge.
    above = [
        number
        for number in candidates
        if number < first_data and (number in full or _reach(rows[number]) >= _reach(rows[first_data]))
    ]
    return max(above, key=filled.__getitem__, default=first_data)


def _reach(row: Row) -> int:
    return max(place for place, cell in enumerate(row) if cell)


def _is_header(first: Row, below: list[Row]) -> bool:
    values = [_is_value(cell) for cell in first]
    labels = [cell for cell in first if cell]
    if not any(values) or (len(labels) > 2 and labels == [str(n) for n in range(len(labels))]):
        return True  # All words, or the column numbers that pandas writes.
    for place, cell in enumerate(first):
        column = [row[place] for row in below if place < len(row) and row[place].lower() not in GAP_WORDS]
        is_word = not values[place] and cell.lower() not in GAP_WORDS
        if is_word and 2 * sum(map(_is_value, column)) > len(column):
            return True
    return False


def page_table(
    layout: Layout, width: int, batches: Callable[[], Iterator[list[pa.Array]]], decided: dict[str, object]
) -> Table:
    """The table in `width` columns of data rows, without its empty rows and its row of totals."""
    header = (layout.header or [])[:width]
    header += [""] * (width - len(header))
    names = [name or f"column_{place}" for place, name in enumerate(header, 1)]
    unnamed = frozenset(name for name, given in zip(names, header, strict=True) if not given)
    decided = decided | {"header": layout.header is not None, "skip_rows": layout.skip_rows}

    def tidy_batches() -> Iterator[list[pa.Array]]:
        held, alone = None, True
        for batch in batches():
            batch = _without_empty_rows(batch, table)
            if len(batch[0]):
                if held:
                    yield held
                held, alone = batch, held is None
        if held and _ends_in_totals(held, alone):
            table.warn("total_row", "The last row holds totals and was left out.")
            held = [cells[:-1] for cells in held]
        if held:
            yield held

    table = Table(names, tidy_batches, decided, unnamed)
    if layout.header is None:
        table.warn(
            "no_header",
            f"The first row is read as data, and the columns are named column_1 to column_{width}. "
            "If it holds names, set the read option `header` to true.",
        )
    return table


def _without_empty_rows(batch: list[pa.Array], table: Table) -> list[pa.Array]:
    if len(batch) == 1 or not all(cells.null_count for cells in batch):
        return batch
    used = reduce(pc.or_, (cells.is_valid() for cells in batch))
    if used.false_count:
        table.warn("empty_rows", "Rows without any value were left out, and are not counted in row numbers.")
    return [cells.filter(used) for cells in batch]


def _ends_in_totals(batch: Sequence[pa.Array], is_whole_table: bool) -> bool:
    """A label such as Total, found nowhere above it, beside a number that is its column's sum."""
    last = [level_of(cells[-1].as_py()) or "" for cells in batch[:_SAMPLED_COLUMNS]]
    place = next((place for place, cell in enumerate(last) if cell), 0)
    if len(batch[0]) < 3 or not _TOTAL.fullmatch(last[place]):
        return False
    if pc.equal(batch[place], batch[place][-1]).true_count > 1:
        return False
    return not is_whole_table or any(_ends_in_sum(cells) for cells in batch[place + 1 : _SAMPLED_COLUMNS])


def _ends_in_sum(cells: pa.Array) -> bool:
    numbers = [parse_number(level_of(cell) or "") for cell in cells.to_pylist()]
    if numbers[-1] is None:
        return False
    values = np.array([number[:2] for number in numbers if number])
    return bool(np.isclose(np.nansum(values[:-1], axis=0), values[-1], rtol=1e-3).any())
