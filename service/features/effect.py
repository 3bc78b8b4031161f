"""The predicting half of a feature: plain data that turns rows and coefficients into contributions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from service.schema import Flags, Floats, Ints


@dataclass(slots=True)
class Inputs:
    """A batch of rows, as the model reads them."""

    numbers: Floats  # (numeric columns that the table has, rows), with NaN for gaps.
    has_gaps: bool
    codes: dict[int, Ints]  # By column: each row's place among its known levels, or the place after them.
    flag: Callable[[str, int, Flags], None]  # Warns of these rows, given the warning's code and the column.
    refuse: Callable[[int, Flags, str], None]  # Raises if any row is flagged, given the column and what is wrong.


# Adds to `contributions`, (columns that the table has, rows), what a row gains over the average one.
# They start at 0. Lines and lookups come first, and may assign.
Contribute = Callable[[Inputs, Floats], None]


@dataclass
class Effect(ABC):
    terms: Ints  # The places of its terms among the model's.

    @abstractmethod
    def at(self, coefs: Floats, means: Floats, places: Ints) -> Contribute | None:
        """For its own terms' coefficients and training means. None if the table lacks its columns.

        `places` has each of the model's columns' place in `numbers` and the contributions, or -1 if it is absent.
        """

    @classmethod
    def together(cls, effects: Sequence[Any], coefs: Floats, means: Floats, places: Ints) -> list[Contribute]:
        """`at` for all of a model's effects of this kind, given all its terms. A kind may merge them, for speed."""
        bound = (effect.at(coefs[effect.terms], means[effect.terms], places) for effect in effects)
        return [contribute for contribute in bound if contribute]
