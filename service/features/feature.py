"""The fitting half of a feature: which slots its terms are, how rows fill them, and how they are penalized."""

from abc import ABC, abstractmethod

from service.features.effect import Effect
from service.features.slots import Columns, SlotValues
from service.schema import Floats, Ints


class Feature(ABC):
    term_columns: Ints  # For each term, the model's column that it comes from.
    partner = -1  # The second column of a pair.
    kind = "line"  # Where the penalty's weights are learned, blocks of one kind borrow from each other.
    is_one_block = False  # Whether its terms share a learned weight. Otherwise each is a block of its own.
    is_flexible = False  # Whether a model of straight lines leaves it out.
    is_replaced = False  # Whether only such a model has it.
    takes_bounds = True
    sums_to_one = False  # Whether its terms together are constant, as all of a column's levels are.

    @abstractmethod
    def term_slots(self, split: int) -> Ints: ...

    def write(self, out: SlotValues, columns: Columns) -> None:  # noqa: B027
        """Fill in any slots of its own. Those of the numbers and their gaps are in place."""

    @abstractmethod
    def effect(self, terms: Ints) -> Effect:
        """What the final fit predicts with. `terms` are the places of its terms among all."""

    def term_labels(self) -> list[tuple[str, str | None]]:
        """For each term, what follows the column's name in its own, and its level if it stands for one."""
        return [("", None)] * len(self.term_columns)

    def unseen_slots(self, means: Floats) -> Ints | None:
        """Slots that a split's training rows lack, given all slots' means there, and that count as the average row."""
        return None
