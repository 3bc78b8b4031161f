"""Split lines into cells, and find the mark that they are split by."""

import csv
import re
from collections.abc import Iterable
from itertools import groupby

from service import limits
from service.tables.cells.arrays import clean
from service.tables.cells.dates import parse_date
from service.tables.cells.numbers import parse_number
from service.tables.names import loose

WHITESPACE = " "  # As a delimiter, any run of spaces and tabs.
# Commas come last: where they tie with another mark, they are decimal commas.
_MARKS = "\t;|,"
_QUOTED_OR_TAB = re.compile(r'("[^"]*")|\t')
_TYPICAL_LINES = 9

csv.field_size_limit(limits.LINE_BYTES)


def split_lines(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> "csv.Reader":  # type: ignore[name-defined]
    if delimiter == WHITESPACE:
        lines = (_QUOTED_OR_TAB.sub(lambda found: found[1] or " ", line) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_delimiter(lines: list[str], expected: frozenset[str]) -> str:
    """The mark that gives the longest run of rows of one width. `expected` holds loose names of columns."""
    lines = [line for line in lines if line.strip()]
    if not lines:
        return ","
    # One name above numbers such as 1,5.
    is_one_column = len(lines) > 1 and "," not in lines[0] and all(parse_number(clean(line)) for line in lines[1:])
    runs = {mark: 0 if is_one_column else _longest_run(lines, mark) for mark in _MARKS}
    best = max(runs, key=runs.__getitem__)
    if runs[best]:
        return WHITESPACE if _only_seems_to_split(lines, best, runs[best]) else best
    if loose(lines[0]) not in expected and _has_spaced_columns(lines):
        return WHITESPACE
    return ";" if is_one_column and any("," in line for line in lines) else ","


def _longest_run(lines: list[str], delimiter: str) -> int:
    widths = [len(row) for row in split_lines(map(str.strip, lines) if delimiter == WHITESPACE else lines, delimiter)]
    runs = [len(list(run)) if width > 1 else 0 for width, run in groupby(widths)]
    # A mark found in only a few rows is text within a single column, unless they close a page of notes.
    is_common = 3 * sum(width > 1 for width in widths) > len(widths)
    return max(runs) if is_common or (runs and runs[-1] > 2) else 0


def _only_seems_to_split(lines: list[str], mark: str, run: int) -> bool:
    """Whether whitespace is the delimiter, as in `18.0   4<tab>ford`, `1,5 2,5`, or columns padded with tabs."""
    if mark == "\t" and run < len(lines) and all(mark in line for line in lines):
        return _longest_run(lines, WHITESPACE) == len(lines)
    rows = split_lines(_typical(lines), mark)
    joined = [next((cell for cell in row if " " in cell and _is_several_numbers(cell)), "") for row in rows]
    # A tab is whitespace too, and a mark inside quotes is text, so both lose a tie.
    loses_a_tie = mark == "\t" or all('"' in cell for cell in joined)
    return all(joined) and _longest_run(lines, WHITESPACE) >= run + (not loses_a_tie)


def _has_spaced_columns(lines: list[str]) -> bool:
    """Whether spaces separate cells, rather than the words of a single column such as `12 Main St` or `1 234,5`."""
    if all(map(_is_several_numbers, _typical(lines))):
        return True
    rows = list(split_lines(map(str.strip, lines), WHITESPACE))
    has_numbers = all(any(map(parse_number, row)) for row in rows[1:][-_TYPICAL_LINES:])
    is_regular = _longest_run(lines, WHITESPACE) >= len(rows) - (len(rows[0]) > 1)
    is_one_date = parse_date(clean(lines[-1])) and not parse_date(rows[-1][0])
    return len(rows) > 1 and has_numbers and is_regular and not is_one_date


def _typical(lines: list[str]) -> list[str]:
    """Some lines far from the header and any notes."""
    return lines[len(lines) // 2 :][-_TYPICAL_LINES:]


def _is_several_numbers(text: str) -> bool:
    text = clean(text)
    words = text.split(maxsplit=_TYPICAL_LINES)[:_TYPICAL_LINES]
    return sum(parse_number(word) is not None for word in words) > 1 and not (parse_number(text) or parse_date(text))
