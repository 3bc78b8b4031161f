"""One candidate in one split, as Newton's method sees it: an intercept and some terms, no two of them equal."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.groups.penalty import Groups
from service.solvers.problem import Penalty
from service.solvers.spectrum import decompose
from service.solvers.twins import find_twins
from service.training.design.design import ONE
from service.training.fitting.problem import Selection, SplitProblem
from service.training.fitting.scaling import Fit
from service.training.fitting.term_map import TermMap

# Each is a term's entries in a `TermMap`, and in a `Penalty`.
_INTERCEPT = (ONE, -1, 0.0, 1.0), (0.0, 0.0, -np.inf, np.inf)
_PADDING = (ONE, -1, 0.0, 0.0), (1.0, 1.0, 0.0, 0.0)


class Lane:
    """It keeps none of the split's matrices, which would not fit in memory for all splits at once."""

    def __init__(self, problem: SplitProblem, selection: Selection, l1: Floats, l2: Floats, path: int) -> None:
        self.split, self.scaling, self.l1, self.l2, self.path = problem.split, problem.scaling, l1, l2, path
        self.weight, self.mean_response = problem.centered.weight, problem.mean_response
        self._terms, self.penalty = selection.terms, selection.penalty
        self.groups = problem.groups(selection) if l1.any() else None
        has_twins = l1.any() and len(self._terms) and not self.groups
        self._twins = find_twins(selection.data, self.penalty) if has_twins else None
        if self._twins:
            self.penalty = self._twins.merged(self.penalty)

    @property
    def size(self) -> int:
        return len(self.penalty.lower)

    def padded_groups(self, stacked: Penalty) -> Groups:
        """For its row of a stacked penalty. The intercept and any padding are each a group of their own."""
        own = self.groups or Groups.of(np.arange(self.size), np.ones(self.size), self.penalty)
        padding = np.ones(len(stacked.lower) - 1 - self.size)
        of_term = np.concatenate([[0], 1 + own.of_term, len(own.weights) + padding.cumsum()]).astype(int)
        return Groups(of_term, np.r_[1, own.scales, padding], np.r_[0, own.weights, padding], stacked.l2_weights)

    def term_map(self) -> TermMap:
        return self.scaling.term_map(self._terms[self._twins.leaders] if self._twins else self._terms)

    def as_fit(self, stretches: list[tuple[Ints, Floats]]) -> Fit:
        """From stretches of its path, each with its places among the intercept, the terms and any padding."""
        used = np.unique(np.concatenate([places for places, _ in stretches]))
        coefs, done = np.zeros((sum(len(own) for _, own in stretches), len(used))), 0
        for places, own in stretches:
            coefs[done : done + len(own), used.searchsorted(places)] = own
            done += len(own)
        is_term = (used > 0) & (used <= self.size)
        places, standardized = self._expand(used[is_term] - 1, coefs[:, is_term])
        return self.scaling.as_fit(self._terms[places], standardized, coefs[:, 0])

    def _expand(self, places: Ints, coefs: Floats) -> tuple[Ints, Floats]:
        """From the lane's terms to those of its selection."""
        return self._twins.shared_among(places, coefs) if self._twins else (places, coefs)


class ProjectedLane(Lane):
    """For ridge on a wide table. It never leaves the span of the rows, so directions in that serve as the terms."""

    def __init__(self, problem: SplitProblem, selection: Selection, l1: Floats, l2: Floats, path: int) -> None:
        super().__init__(problem, selection, l1, l2, path)
        spectrum = decompose(selection.data, self.penalty.l2_weights, l2.min(), 0, complete=True)
        self._directions, free = spectrum.directions, np.full(len(spectrum.values), np.inf)
        self.penalty = Penalty(np.zeros(len(free)), 1 / spectrum.values, -free, free)

    def projection(self) -> Floats:
        """(slots, directions)"""
        return self.scaling.as_fit(self._terms, self._directions, np.zeros(self.size)).table()

    def _expand(self, places: Ints, coefs: Floats) -> tuple[Ints, Floats]:
        return np.arange(len(self._terms)), coefs @ self._directions[places]


def stacked(maps: list[TermMap], penalties: list[Penalty]) -> tuple[TermMap, Penalty]:
    """With the intercept first, and padded to one length by terms that are held at 0."""
    shape = len(maps), 1 + max(len(own.slots) for own in maps)

    def stack(parts: tuple[np.ndarray, ...], first: float, padding: float) -> np.ndarray:
        out = np.full(shape, padding)
        out[:, 0] = first
        for row, own in zip(out, parts, strict=True):
            row[1 : 1 + len(own)] = own
        return out

    return (
        TermMap(*map(stack, zip(*maps, strict=True), _INTERCEPT[0], _PADDING[0])),
        Penalty(*map(stack, zip(*penalties, strict=True), _INTERCEPT[1], _PADDING[1])),
    )
