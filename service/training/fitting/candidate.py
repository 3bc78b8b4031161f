"""One path to try."""

from dataclasses import dataclass

from service.schema import Floats


@dataclass(frozen=True, order=True)
class Variant:
    """What is searched beside the penalty's strength and mix. Each field is one axis, on which smaller is simpler."""

    k: int | None = None  # How many terms `select_k_best` keeps.
    flexible: bool | None = None  # Where terms are chosen from the data: whether they are used, or only straight lines.
    gamma: float | None = None  # The penalized fit's share in a relaxed one.


@dataclass
class Candidate:
    """Strongest penalty first, on both scales. They agree at n = all the training rows."""

    lambdas: Floats
    l1_ratios: Floats
    l1: Floats  # The textbook strengths, of RSS + l1 * sum|b| + l2 * sum b^2.
    l2: Floats
    is_textbook: bool  # Whether it is these, rather than lambda, that stay fixed in a fold.
    variant: Variant = Variant()

    def strengths(self, rows: int, all_rows: int) -> tuple[Floats, Floats]:
        """The solvers' l1 and l2, which are per row, for a fit on `rows` of all the training rows."""
        n = rows if self.is_textbook else all_rows
        return self.l1 / (2 * n), self.l2 / n
