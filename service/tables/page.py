"""The rows of a CSV file or a sheet as a table: named, and without empty rows or totals."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.tables.cells import level_of
from service.tables.layout import Layout
from service.tables.numbers import parse_number
from service.tables.table import Table

_SAMPLED_COLUMNS = 200
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|합계|총계):?", re.IGNORECASE)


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
    if layout.skips_values:
        table.warn(
            "rows_skipped",
            f"The table is read from row {layout.skip_rows + 1} on, and the numbers or dates above it are taken "
            "for notes. If they belong to it, set the read option `skip_rows`.",
        )
    return table


def _without_empty_rows(batch: list[pa.Array], table: Table) -> list[pa.Array]:
    if len(batch) == 1:
        return batch  # Here an empty row is how a gap is written.
    empty = np.arange(len(batch[0]))
    for cells in batch:
        cells = cells if len(empty) == len(cells) else cells.take(empty)
        is_blank = pc.utf8_is_space(cells).fill_null(True) if pa.types.is_string(cells.type) else cells.is_null()
        if not is_blank.true_count:
            return batch
        empty = empty[is_blank.to_numpy(zero_copy_only=False)]
    table.warn("empty_rows", "Rows without any value were left out, and are not counted in row numbers.")
    used = np.delete(np.arange(len(batch[0])), empty)
    return [cells.take(used) for cells in batch]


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
