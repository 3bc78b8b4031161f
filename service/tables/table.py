"""An opened table: what every format's reader returns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from service import limits
from service.errors import InvalidInput, quoted
from service.schema import Notice
from service.tables.cells.arrays import Cells
from service.tables.names import loose

BATCH_CELLS = 1_000_000
UNCALCULATED = "formulas_without_values"

Warn = Callable[[str, str], None]


@dataclass
class Table:
    names: list[str]
    batches: Callable[[], Iterator[Sequence[Cells]]]  # Starts from the top on each call.
    decided: dict[str, object]  # Values of FileOptions.
    unnamed: frozenset[str] = frozenset()
    notices: dict[tuple[str, str | None], Notice] = field(default_factory=dict)  # Keyed, so a second pass adds none.
    keeps_rows: bool = False  # Set to predict: results must line up with the rows that were sent.

    def __post_init__(self) -> None:
        check_width(len(self.names))
        if len(set(self.names)) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise InvalidInput(f"More than one column is named {quoted(name)}. Give each its own name.")

    def warn(self, code: str, message: str, column: str | None = None) -> None:
        self.notices[code, column] = Notice(code=code, message=message, column=column)


def refuse_uncalculated(notices: Iterable[Notice], used: Iterable[str]) -> None:
    """Formulas without values hold up only the work that uses their column."""
    messages = {loose(notice.column or ""): notice.message for notice in notices if notice.code == UNCALCULATED}
    for name in map(loose, used) if messages else []:
        if name in messages:
            raise InvalidInput(messages[name])


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InvalidInput(f"The table has {columns:,} columns; the limit is {limits.COLUMNS:,}.")


def batch_rows(columns: int) -> int:
    # Wide tables still need some depth, or the work per column dominates.
    return max(BATCH_CELLS // max(columns, 1), 256)
