"""What a model knows about the tables it is sent. It settles what a file of a few rows leaves open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from service.tables.options import FileOptions


@dataclass
class Expected:
    names: frozenset[str] = frozenset()  # Of the columns that it needs, made `loose`.
    other_names: frozenset[str] = frozenset()  # Likewise, of the rest that it was trained on.
    filled: tuple[str, ...] = ()  # Columns that JSON rows may leave out altogether.
    words: Callable[[], Iterable[str]] = tuple  # Names and levels, to tell a charset by.
    options: FileOptions = field(default_factory=FileOptions)  # How its training file was read.
