"""Read CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv

from service import limits
from service.errors import InvalidInput, UnsupportedFormat, quoted
from service.tables.cells import BLANKS
from service.tables.layout import HEAD_ROWS, Layout, Row, find_layout, page_table
from service.tables.options import FileOptions
from service.tables.table import Table, batch_rows
from service.tables.text import blocks, read_lines

# Commas come last: where they tie with another mark, they are decimal commas.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?\s*')
_BINARY = re.compile("[\x00-\x08\x0e-\x1a]")

csv.field_size_limit(limits.LINE_BYTES)


def read_delimited(path: Path, charset: str, options: FileOptions, expected: frozenset[str]) -> Table:
    lines = _first_lines(path, charset, (options.skip_rows or 0) + HEAD_ROWS)
    if lines and _BINARY.search(lines[0]):
        raise UnsupportedFormat(
            "The file is not a table. Send CSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not. "
            "UTF-16 text without a byte-order mark needs the read option `charset`."
        )
    hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
    if hint:
        lines[0] = "\n"
    delimiter = options.delimiter or (hint and hint[1]) or _find_delimiter(lines[options.skip_rows or 0 :])
    reader = _parser(lines, delimiter)
    numbered = [(row, reader.line_num) for row in reader]
    head = [row for row, _ in numbered]
    layout = find_layout(head, options, expected)
    first_line = numbered[layout.first_data_row - 1][1] if layout.first_data_row else 0
    data = [row for row in head[layout.first_data_row :] if any(map(str.strip, row))]
    width = len(layout.header or data[0])
    file = _File(path, charset, delimiter, first_line, width, _needed_cells(layout, width))
    # Arrow takes a quote after a space for part of the text.
    file.is_regular = not any(f'{delimiter} "' in line for line in lines) and delimiter != " "
    file.line_bytes = max(map(len, lines))
    return page_table(layout, width, file.batches, {"charset": charset, "delimiter": delimiter})


def _first_lines(path: Path, charset: str, count: int) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in islice(read_lines(path, charset), count):
        lines.append(line)
        size += len(line)
        if size > 2**19 and len(lines) > count - HEAD_ROWS + 5:
            break
    return lines


def _parser(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_delimiter(lines: list[str]) -> str:
    def rows_of_one_width(delimiter: str) -> int:
        widths = Counter(len(row) for row in _parser(lines, delimiter) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_DELIMITERS, key=rows_of_one_width)
    # A mark found in only a few rows is text within a single column.
    return best if 3 * rows_of_one_width(best) > sum(bool(line.strip()) for line in lines) else ","


def _needed_cells(layout: Layout, width: int) -> int:
    """Rows may stop short only under a header's trailing empty names."""
    return max((place for place, name in enumerate(layout.header or [], 1) if name), default=width)


class _File:
    def __init__(self, path: Path, charset: str, delimiter: str, first_line: int, width: int, needed: int):
        self._path, self._charset, self._delimiter = path, charset, delimiter
        self._first_line, self._width, self._needed = first_line, width, needed
        self.is_regular = True
        self.line_bytes = 0

    def batches(self) -> Iterator[list[pa.Array]]:
        """Arrow reads while rows are regular. Python's parser takes over to mend or name the others."""
        quotes = sum(block.count(b'"') for block in blocks(self._path) if b'"' in block)
        done = 0
        if self.is_regular and quotes % 2 == 0:  # Arrow lets an unclosed quote swallow the rows after it.
            try:
                for batch in self._arrow_batches(quoted_cells=quotes > 0):
                    done += batch.num_rows
                    yield batch.columns
                return
            except (pa.ArrowInvalid, UnicodeError):
                pass
        rows = self._checked_rows(done)
        while chunk := list(islice(rows, batch_rows(self._width))):
            yield [pa.array(cells, pa.string()) for cells in zip(*chunk, strict=True)]

    def _arrow_batches(self, *, quoted_cells: bool) -> Iterator[pa.RecordBatch]:
        names = list(map(str, range(self._width)))
        with pa.OSFile(str(self._path)) as file:
            yield from arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(
                    column_names=names,
                    skip_rows=self._first_line,
                    encoding=self._charset.removesuffix("-sig"),
                    block_size=min(max(2**22, 1024 * self.line_bytes), 2**24),
                ),
                arrow_csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=quoted_cells),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )

    def _checked_rows(self, done: int) -> Iterator[list[str | None]]:
        lines = islice(read_lines(self._path, self._charset), self._first_line, None)
        reader = _parser(lines, self._delimiter, strict=True)
        line = self._first_line
        try:
            for row in islice(filter(None, reader), done, None):
                line = self._first_line + reader.line_num
                if len(row) == self._width or any(cell.strip(BLANKS) for cell in row):
                    yield self._fit(row, line)
        except csv.Error as error:
            raise InvalidInput(
                f"The row after line {line} has a quote that is not closed properly ({error}). "
                'Inside quotes, write a quote as "".'
            ) from None

    def _fit(self, row: Row, line: int) -> list[str | None]:
        if len(row) < self._needed or any(cell.strip(BLANKS) for cell in row[self._width :]):
            raise InvalidInput(
                f"Line {line} has {len(row)} cells where the table has {self._width}: "
                f"{quoted(self._delimiter.join(row))}. Correct or remove it, put quotes around cells that "
                f"contain {quoted(self._delimiter)}, or set the read options `delimiter` and `skip_rows`."
            )
        return [cell or None for cell in row[: self._width]] + [None] * (self._width - len(row))
