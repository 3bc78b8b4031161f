"""Read CSV and its relatives."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise, repeat
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv

from service.errors import InvalidInput, quoted
from service.tables.cells.arrays import BLANKS, characters, clean
from service.tables.cells.numbers import parse_number
from service.tables.formats.delimiters import WHITESPACE, find_delimiter, split_lines
from service.tables.formats.footer import NOTES_SKIPPED, is_note
from service.tables.formats.layout import HEAD_ROWS, Layout, Row, find_layout
from service.tables.formats.page import page_table
from service.tables.formats.text import blocks, read_lines
from service.tables.options import FileOptions
from service.tables.table import Table, Warn, batch_rows, check_width

_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?\s*')
_COMMENT = re.compile(r"#[#\s]")
_MOST_COMMENTS = 10_000


def read_delimited(path: Path, charset: str, options: FileOptions, expected: frozenset[str]) -> Table:
    lines = _first_lines(path, charset, options.skip_rows)
    hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
    if hint:
        lines[0] = "\n"
    delimiter = options.delimiter or (hint and hint[1]) or find_delimiter(lines[options.skip_rows or 0 :], expected)
    if delimiter == WHITESPACE:
        lines = _aligned(lines)
    reader = split_lines(lines, delimiter)
    numbered = []
    for row in reader:
        check_width(len(row))
        numbered.append((row, reader.line_num))
    head = [row for row, _ in numbered]
    layout = find_layout(head, options, expected)
    if layout.header and _has_row_names(layout.header, head[layout.first_data_row :], delimiter):
        layout.header.insert(0, "")
    first_line = numbered[layout.first_data_row - 1][1] if layout.first_data_row else 0
    width = len(layout.header or head[layout.first_data_row])
    # Arrow takes a quote after a space for part of the text, and cannot tell gaps from the end in a lone column.
    suits_arrow = width > 1 and delimiter != WHITESPACE and not any(f'{delimiter} "' in line for line in lines)
    block_bytes = min(max(2**22, 1024 * max(map(len, lines))), 2**24) if suits_arrow else None
    file = _File(path, charset, delimiter, first_line, width, _needed_cells(layout, width), block_bytes)
    return page_table(layout, width, file.batches, {"delimiter": delimiter})


def _first_lines(path: Path, charset: str, skip_rows: int | None) -> list[str]:
    """Opening comments are emptied, except the last, which may be the header."""
    lines: list[str] = []
    size, skipped = 0, skip_rows or 0
    for line in read_lines(path, charset):
        is_in_comments = skip_rows is None and len(lines) == skipped + 1 <= _MOST_COMMENTS
        if is_in_comments and _COMMENT.match(line) and _COMMENT.match(lines[-1]):
            lines[-1], skipped = "\n", skipped + 1
        lines.append(line)
        size += len(line)
        if len(lines) == skipped + HEAD_ROWS or (size > 2**19 and len(lines) > skipped + 5):
            break
    return lines


def _aligned(lines: list[str]) -> list[str]:
    """Lines without padding. NumPy writes a header as a comment, which is one if it has a word for each column."""
    lines = [line.strip() + "\n" for line in lines]
    for place, (line, below) in enumerate(pairwise(lines)):
        if _COMMENT.match(line):
            words, cells = line[1:].split(), next(split_lines([below], WHITESPACE))
            lines[place] = line[1:].lstrip() if len(words) == len(cells) and any(map(parse_number, cells)) else "\n"
        if line.strip():
            break
    return lines


def _has_row_names(header: Row, rows: list[Row], delimiter: str) -> bool:
    """R writes no name above its row names. With commas, an extra cell is as likely a comma in a value."""
    rows = [row for row in rows if len(row) > 1]
    if delimiter == "," or any(len(row) != len(header) + 1 for row in rows):
        return False
    return any(clean(row[-1]) for row in rows) and len({row[0] for row in rows}) == len(rows)


def _needed_cells(layout: Layout, width: int) -> int:
    """Rows may stop short only under a header's trailing empty names."""
    return max((place for place, name in enumerate(layout.header or [], 1) if name), default=width)


def _spans_lines(cells: pa.Array) -> bool:
    text = characters(cells)
    return b"\n" in text or b"\r" in text


def _with_inner_gaps(rows: Iterable[Row]) -> Iterator[Row]:
    """In a single column, an empty line is a gap unless only empty lines follow it."""
    empty = 0
    for row in rows:
        if row:
            yield from repeat([""], empty)
            yield row
        empty = 0 if row else empty + 1


@dataclass
class _File:
    path: Path
    charset: str
    delimiter: str
    first_line: int
    width: int
    needed_cells: int
    arrow_block_bytes: int | None  # None if Arrow would misread it.

    def batches(self, warn: Warn) -> Iterator[list[pa.Array]]:
        """Arrow reads while rows are regular. Python's parser takes over to mend or name the others."""
        done = 0
        if self.arrow_block_bytes:
            has_quotes = self._has_quoted_cells()
            with suppress(pa.ArrowInvalid, UnicodeError):
                for columns in self._arrow_batches(quoted_cells=has_quotes):
                    if has_quotes and any(map(_spans_lines, columns)):
                        break  # Perhaps by a stray quote, which Arrow lets swallow the rows after it.
                    done += len(columns[0])
                    yield columns
                else:
                    return
        rows = self._checked_rows(done, warn)
        while chunk := list(islice(rows, batch_rows(self.width))):
            yield [pa.array(cells, pa.string()) for cells in zip(*chunk, strict=True)]

    def _has_quoted_cells(self) -> bool:
        """Many writers quote only the header, and Arrow is faster where no cell can span lines."""
        content = blocks(self.path)
        below_header = b"".join(next(content, b"").splitlines()[self.first_line :])
        return any(b'"' in block for block in chain([below_header], content))

    def _arrow_batches(self, *, quoted_cells: bool) -> Iterator[list[pa.Array]]:
        names = list(map(str, range(self.width)))
        with pa.OSFile(str(self.path)) as file:
            reader = arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(
                    column_names=names,
                    skip_rows=self.first_line,
                    encoding=self.charset.removesuffix("-sig"),
                    block_size=self.arrow_block_bytes,
                ),
                arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=quoted_cells),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
            yield from (batch.columns for batch in reader)

    def _checked_rows(self, done: int, warn: Warn) -> Iterator[list[str | None]]:
        lines = islice(read_lines(self.path, self.charset), self.first_line, None)
        reader = split_lines(lines, self.delimiter, strict=True)
        line = self.first_line
        note: tuple[Row, int] | None = None
        try:
            for row in _with_inner_gaps(reader) if self.width == 1 else islice(filter(None, reader), done, None):
                line = self.first_line + reader.line_num
                if not any(cell.strip(BLANKS) for cell in row):
                    if len(row) > 1 or self.width == 1:
                        yield [None] * self.width
                elif len(row) == 1 < self.needed_cells and is_note(row[0]):
                    note = note or (row, line)
                else:
                    # A note with rows below it is refused as any short line is.
                    yield self._fit(*note or (row, line))
            if note:
                warn(*NOTES_SKIPPED)
        except csv.Error as error:
            raise InvalidInput(
                f"The row after line {line} has a quote that is not closed properly ({error}). "
                'Inside quotes, write a quote as "".'
            ) from None

    def _fit(self, row: Row, line: int) -> list[str | None]:
        if len(row) < self.needed_cells or any(cell.strip(BLANKS) for cell in row[self.width :]):
            raise InvalidInput(
                f"Line {line} has {len(row)} cells where the table has {self.width}: "
                f"{quoted(self.delimiter.join(row))}. Correct or remove it, put quotes around cells that "
                f"contain {quoted(self.delimiter)}, or set the read options `delimiter` and `skip_rows`."
            )
        return [cell or None for cell in row[: self.width]] + [None] * (self.width - len(row))
