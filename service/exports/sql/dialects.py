"""What each database spells in its own way. Every name and text in a query is quoted here."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import pairwise
from string import ascii_lowercase, ascii_uppercase
from typing import Literal

from service.errors import InvalidInput, quoted

DialectName = Literal["postgresql", "sqlite", "duckdb"]

ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def number(value: float) -> str:
    """Always with an exponent, without which DuckDB takes it for a DECIMAL."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def identifier(name: str) -> str:
    if "\0" in name:
        raise InvalidInput(f"SQL cannot spell the name {quoted(name)}, which holds a NUL character. Rename it.")
    return '"' + name.replace('"', '""') + '"'


class Dialect(ABC):
    """Methods take and give SQL expressions."""

    character = "chr"  # The function that gives a character by its number.
    least, greatest = "least", "greatest"
    fence = ""  # Ends a subquery, so that its sum is worked out once and not wherever it is used.

    def text(self, value: str) -> str:
        pieces = ("'" + piece.replace("'", "''") + "'" for piece in value.split("\0"))
        return f" || {self.character}(0) || ".join(pieces)

    def stored_name(self, name: str) -> str:
        """Names for which this is the same are one column."""
        return name.translate(ASCII_LOWER)

    def as_number(self, cell: str) -> str:
        return f"CAST({cell} AS DOUBLE PRECISION)"

    def as_seconds(self, cell: str) -> str:
        """Since 1970. A time without a zone is in UTC, whatever the connection's zone."""
        return f"CAST(EXTRACT(EPOCH FROM {cell}) AS DOUBLE PRECISION)"

    @abstractmethod
    def look_up(self, key: str, table: dict[str, float]) -> str:
        """NULL if the key is not there."""

    @abstractmethod
    def element(self, values: list[float], index: str) -> str:
        """Counted from 0. NULL if the index is."""

    def held(self, value: str, low: float, high: float) -> str:
        """Within the limits that are finite. The databases differ on what becomes of NULL."""
        if math.isfinite(low):
            value = f"{self.greatest}({value}, {number(low)})"
        return f"{self.least}({value}, {number(high)})" if math.isfinite(high) else value

    def place(self, value: str, knots: list[float]) -> str:
        """0 up to the first knot, 1 at the second, and so on, straight between them. NULL if the value is."""
        between = " ".join(
            f"WHEN {value} < {number(end)} THEN {node} + ({value} - {number(start)}) / {number(end - start)}"
            for node, (start, end) in enumerate(pairwise(knots))
        )
        beyond = f"WHEN {value} IS NOT NULL THEN {len(knots) - 1}"
        return f"CASE WHEN {value} < {number(knots[0])} THEN 0 {between} {beyond} END"

    def require_distinct(self, names: Iterable[str]) -> None:
        first_named: dict[str, str] = {}
        for name in names:
            if (other := first_named.setdefault(self.stored_name(name), name)) != name:
                raise InvalidInput(f"This database takes {quoted(other)} and {quoted(name)} for one name. Rename one.")


class Postgres(Dialect):
    fence = " OFFSET 0"

    def text(self, value: str) -> str:
        """An E string means the same whatever `standard_conforming_strings` is. No text here can hold a NUL."""
        plain = super().text(value.replace("\0", "\ufffd"))
        return "E" + plain.replace("\\", "\\\\") if "\\" in value else plain

    def stored_name(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")

    def look_up(self, key: str, table: dict[str, float]) -> str:
        """A binary search."""
        document = json.dumps({level: value for level, value in table.items() if "\0" not in level}, ensure_ascii=False)
        return self.as_number(f"CAST({self.text(document)} AS jsonb) ->> ({key})")

    def element(self, values: list[float], index: str) -> str:
        return f"({self._array(values)})[{index} + 1]"

    def place(self, value: str, knots: list[float]) -> str:
        """A binary search. On a large table PostgreSQL compiles the query, which is slow with thousands of cases."""
        node = f"width_bucket({value}, {self._array(knots)})"  # 0 before the first knot.
        nodes = self.element([0, *range(len(knots))], node)
        slopes = self.element([0, *(1 / (end - start) for start, end in pairwise(knots)), 0], node)
        return f"{nodes} + ({value} - {self.element([knots[0], *knots], node)}) * {slopes}"

    def _array(self, values: list[float]) -> str:
        return f"CAST('{{{', '.join(map(number, values))}}}' AS DOUBLE PRECISION[])"


class Sqlite(Dialect):
    character = "char"
    least, greatest = "min", "max"
    fence = " LIMIT -1 OFFSET 0"

    def as_number(self, cell: str) -> str:
        """CAST alone makes 0 of any word, and 1 of 1,5."""
        return f"CASE WHEN CAST({cell} AS NUMERIC) = {cell} THEN CAST({cell} AS REAL) END"

    def as_seconds(self, cell: str) -> str:
        """`julianday` has too few digits for the time of day."""
        return f"(strftime('%s', {cell}) + (strftime('%f', {cell}) - strftime('%S', {cell})))"

    def look_up(self, key: str, table: dict[str, float]) -> str:
        cases = " ".join(f"WHEN {self.text(level)} THEN {number(value)}" for level, value in table.items())
        return f"CASE {key} {cases} END"

    def element(self, values: list[float], index: str) -> str:
        cases = " ".join(f"WHEN {place} THEN {number(value)}" for place, value in enumerate(values))
        return f"CASE {index} {cases} END"


class DuckDb(Dialect):
    def look_up(self, key: str, table: dict[str, float]) -> str:
        """A CASE would work out its key again for each level."""
        levels, values = ", ".join(map(self.text, table)), ", ".join(map(number, table.values()))
        return f"list_extract([{values}], list_position([{levels}], {key}))"

    def element(self, values: list[float], index: str) -> str:
        """As text, a list is one constant to plan, and not one for each value."""
        return f"list_extract(CAST('[{', '.join(map(number, values))}]' AS DOUBLE[]), {index} + 1)"


DIALECTS: dict[DialectName, Dialect] = {"postgresql": Postgres(), "sqlite": Sqlite(), "duckdb": DuckDb()}
