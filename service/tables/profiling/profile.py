"""What is known about a stored table and each of its columns."""

from pydantic import Field

from service.schema import Notice, Schema
from service.tables.cells.arrays import EXACT_INTEGERS
from service.tables.cells.reading import Reading
from service.tables.options import FileOptions, ReadOptions


class Column(Reading):
    """A column of a dataset, and how it is read."""

    position: int
    """Its place in the table as sent, counted from 0."""
    missing: int
    """Cells without a value."""
    distinct: int
    """Different values, gaps aside. Above 65,536 it is an estimate; above 2,048 for fractions in a wide table."""
    min: float | None = None
    """The smallest number, or the earliest date in days."""
    max: float | None = None
    """The largest number, or the latest date in days."""
    whole: bool = False
    """Whether every value is a whole number."""
    unnamed: bool = False
    """Whether the header left this column's name empty."""
    problem: str | None = None
    """Why a job that uses this column would be refused, and what settles it."""

    @property
    def has_long_integers(self) -> bool:
        """Floats cannot tell such numbers apart."""
        return self.whole and max(abs(self.min or 0), abs(self.max or 0)) >= EXACT_INTEGERS


class Profile(Schema):
    """What a table holds."""

    rows: int
    """Data rows."""
    columns: list[Column]
    """The columns, in the table's order."""
    read: ReadOptions
    """The options that were given or worked out. Sent back, they read the table the same way."""
    given: FileOptions = Field(default_factory=FileOptions)
    """Those of the file's options that were given, and not worked out."""
    warnings: list[Notice]
    """Guesses and oddities worth a look."""
