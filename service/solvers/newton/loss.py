"""What Newton's method is given. Arrays have a row for each lane."""

from typing import NamedTuple, Protocol

from service.schema import Floats, Ints
from service.solvers.problem import Penalty


class Loss(Protocol):
    """One for each lane, scaled so that the Hessian's diagonal is about 1."""

    @property
    def rows(self) -> int: ...

    @property
    def nanoseconds(self) -> tuple[float, float]:
        """Roughly, what one lane's gradient takes, and its Hessian."""

    def gradients(self, lanes: Ints, coefs: Floats) -> Floats:
        """Downhill, (these lanes, terms), at a row of `coefs` each."""

    def renew_hessians(self, lanes: Ints, coefs: Floats, out: Floats, *, may_share: bool) -> Ints:
        """Write these lanes' Hessians at `coefs`, and any others' that come cheaply. Returns all that were written."""

    def subset(self, lanes: Ints, terms: Ints) -> "Loss":
        """For these lanes, each with only its row of `terms`."""


class Goals(NamedTuple):
    """Where the lanes are to go."""

    l1: Floats  # (points, lanes)
    l2: Floats
    trends: Floats  # (points, lanes, 3): weights on the last three solutions that foretell this one.
    tolerances: Floats  # (lanes, 3): the least and the most to aim for, and what will do when that fails.
    penalty: Penalty  # Of (lanes, terms).

    def part(self, points: slice, lanes: Ints, terms: Ints) -> "Goals":
        by_point = (values[points].take(lanes, axis=1) for values in (self.l1, self.l2, self.trends))
        l1, l2, trends = by_point
        return Goals(l1, l2, trends, self.tolerances[lanes], self.penalty.subset((lanes[:, None], terms)))
