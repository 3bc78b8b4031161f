"""An opened table: what every format's reader returns."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from service import limits
from service.errors import InvalidInput, quoted
from service.schema import Notice
from service.tables.cells import Cells

BATCH_CELLS = 1_000_000

Warn = Callable[[str, str], None]


@dataclass
class Table:
    names: list[str]
    batches: Callable[[], Iterator[Sequence[Cells]]]  # Starts from the top on each call.
    decided: dict[str, object]  # Values of FileOptions.
    unnamed: frozenset[str] = frozenset()
    notices: dict[str, Notice] = field(default_factory=dict)  # By code, so that a second pass adds none.
    keeps_rows: bool = False  # Set to predict: results must line up with the rows that were sent.

    def __post_init__(self) -> None:
        check_width(len(self.names))
        if len(set(self.names)) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise InvalidInput(f"More than one column is named {quoted(name)}. Give each its own name.")

    def warn(self, code: str, message: str) -> None:
        self.notices[code] = Notice(code=code, message=message)


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InvalidInput(f"The table has {columns:,} columns; the limit is {limits.COLUMNS:,}.")


def batch_rows(columns: int) -> int:
    # Wide tables still need some depth, or the work per column dominates.
    return max(BATCH_CELLS // max(columns, 1), 256)
