"""The rows of a CSV file or a sheet as a table: named, and without empty rows, notes or totals."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Ints
from service.tables.cells.arrays import level_of
from service.tables.formats.footer import FOOTER_ROWS, NOTES_SKIPPED, Footer
from service.tables.formats.layout import SAMPLED_COLUMNS, Layout
from service.tables.table import Table, Warn

_Batches = Iterator[list[pa.Array]]


def page_table(layout: Layout, width: int, batches: Callable[[Warn], _Batches], decided: dict[str, object]) -> Table:
    """The table in `width` columns of data rows."""
    header = (layout.header or [])[:width]
    header += [""] * (width - len(header))
    names = [name or f"column_{place}" for place, name in enumerate(header, 1)]
    unnamed = frozenset(name for name, given in zip(names, header, strict=True) if not given)
    decided = decided | {"header": layout.header is not None, "skip_rows": layout.skip_rows}

    def tidy_batches() -> _Batches:
        if width == 1:
            return batches(table.warn)  # Here an empty row is how a gap is written.
        if table.keeps_rows:
            return _without_empty_end(batches(table.warn))
        return _without_footer(lambda: _without_empty_rows(batches(table.warn), table.warn), table.warn)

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


def _empty_rows(batch: list[pa.Array]) -> Ints:
    empty = np.arange(len(batch[0]))
    for cells in batch:
        cells = cells if len(empty) == len(cells) else cells.take(empty)
        is_blank = pc.utf8_is_space(cells).fill_null(True) if pa.types.is_string(cells.type) else cells.is_null()
        if not is_blank.true_count:
            return empty[:0]
        empty = empty[is_blank.to_numpy(zero_copy_only=False)]
    return empty


def _without_empty_rows(batches: _Batches, warn: Warn) -> _Batches:
    for batch in batches:
        if len(empty := _empty_rows(batch)):
            warn("empty_rows", "Rows without any value were left out, and are not counted in row numbers.")
            used = np.delete(np.arange(len(batch[0])), empty)
            batch = [cells.take(used) for cells in batch]
        if len(batch[0]):
            yield batch


def _without_empty_end(batches: _Batches) -> _Batches:
    waiting: list[int] = []  # Sizes of runs of empty rows, which count only if a value follows.
    for batch in batches:
        rows, empty = len(batch[0]), _empty_rows(batch)
        end = rows - int((empty == np.arange(rows - len(empty), rows)).sum())
        if end:
            yield from ([pa.nulls(size, pa.string())] * len(batch) for size in waiting)
            waiting.clear()
            yield batch if end == rows else [cells[:end] for cells in batch]
        if end < rows:
            waiting.append(rows - end)


def _without_footer(batches: Callable[[], _Batches], warn: Warn) -> _Batches:
    held: list[list[pa.Array]] = []
    rows = 0
    for batch in batches():
        held.append(batch)
        rows += len(batch[0])
        while sum(len(later[0]) for later in held[1:]) >= FOOTER_ROWS:
            yield held.pop(0)
    last = [
        [level_of(cell) or "" for cell in row]
        for batch in held
        for row in zip(*(cells[-FOOTER_ROWS:].to_pylist() for cells in batch[:SAMPLED_COLUMNS]), strict=True)
    ][-FOOTER_ROWS:]
    footer = Footer(last.copy(), rows - len(last), batches)
    if footer.drop_notes():
        warn(*NOTES_SKIPPED)
    if footer.drop_totals():
        warn("total_row", "The row of totals was left out, with any statistics and notes around it.")
    elif footer.ends_in_sums():
        warn("possible_total_row", "The last row is the sum of those above it. If it holds totals, remove it.")
    left = sum(len(batch[0]) for batch in held) - (len(last) - len(footer.rows))
    for batch in held:
        if left > 0:
            yield batch if left >= len(batch[0]) else [cells[:left] for cells in batch]
        left -= len(batch[0])
