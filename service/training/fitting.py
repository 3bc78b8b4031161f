"""Fit one split: standardize its terms, select among them, solve, and map the result back to slots."""

from dataclasses import dataclass

import numpy as np

from service.schema import Floats, Ints
from service.solvers.path import solve_path
from service.solvers.problem import Loss, Penalty
from service.solvers.spectrum import rough_least_squares
from service.training.design import Design, Levels
from service.training.selection import best_terms, score_terms
from service.training.splits import Split
from service.training.summaries import Summary


@dataclass
class Fit:
    """Fits at several points, as weights on slots: z @ values[point] is the prediction minus the target."""

    terms: Ints  # Those that are not 0 throughout. Their coefficients lead `values`, in their own units.
    slots: Ints
    values: Floats

    @property
    def coefs(self) -> Floats:
        return self.values[:, : len(self.terms)]

    def table(self, size: int, points: slice | list[int] = slice(None)) -> Floats:
        """(slots, points), for `Piece.times`."""
        values = self.values[points]
        table = np.zeros((size, len(values)))
        table[self.slots] = values.T
        return table


@dataclass
class Subproblem:
    """A split's problem on the terms that are selected and not constant."""

    terms: Ints
    loss: Loss
    penalty: Penalty


def column_penalties(design: Design) -> Floats:
    """(3, terms): each term's factor, and its bounds in its own units."""
    config, features = design.plan.config.penalty, design.plan.features
    by_column = np.tile([[1.0], [-np.inf], [np.inf]], len(features))
    if config.factors or config.bounds:
        for place, column in enumerate(features):
            low, high = config.bounds.get(column.name, (None, None))
            bounds = -np.inf if low is None else low, np.inf if high is None else high
            by_column[:, place] = config.factors.get(column.name, 1.0), *bounds
    return by_column[:, design.term_columns]


class SplitProblem:
    def __init__(self, summary: Summary, split: Split, penalties: Floats) -> None:
        self.design = design = summary.design
        self.split = split
        self.centered = summary.centered(split.train)
        self.slots = design.term_slots(split)
        self.scales = self.centered.scales[self.slots]
        terms = np.flatnonzero(self.scales)
        factors, lower, upper = penalties.take(terms, axis=1)
        scales = self.scales[terms]
        # Terms are always solved standardized; a penalty in their own units is a weight on each.
        weights = (factors, factors) if design.plan.config.standardize else (factors / scales, factors / scales**2)
        penalty = Penalty(*weights, lower * scales, upper * scales)
        self.whole = Subproblem(terms, self.centered.loss(self.slots[terms], design.target), penalty)
        # The selection score of each term in `whole`.
        is_selecting = design.plan.config.select_k_best is not None
        self.scores = score_terms(design, self.centered, self.slots[terms], split.rows) if is_selecting else scales[:0]
        self._unseen = self._unseen_slots()
        self._selections: dict[int | None, Subproblem] = {None: self.whole}

    def _unseen_slots(self) -> list[tuple[Levels, Ints]]:
        """The slots of levels that other rows have and these lack, where they are to count as the average row."""
        design = self.design
        found: list[tuple[Levels, Ints]] = []
        for levels in design.onehots if design.plan.config.unseen == "mean" else []:
            possible = levels.size if design.partition.sizes[-1] else len(levels.names)
            means = self.centered.means[levels.first_slot : levels.first_slot + possible]
            if not means.all():
                found.append((levels, levels.first_slot + np.flatnonzero(means == 0)))
        return found

    def selection(self, k: int | None) -> Subproblem:
        if k is not None and k not in self._selections:
            kept, whole = best_terms(self.scores, k), self.whole
            self._selections[k] = Subproblem(whole.terms[kept], whole.loss.subset(kept), whole.penalty.subset(kept))
        return self._selections[k]

    def redundancy(self, terms: Ints) -> int:
        """One-hot columns that have all their levels among these terms, and so sum to a constant."""
        if not self.design.onehots:
            return 0
        columns = self.design.term_columns
        present = np.bincount(columns[self.whole.terms], minlength=columns[-1] + 1)
        return int(((np.bincount(columns[terms], minlength=len(present)) == present) & (present > 1)).sum())

    def solve(self, l1: Floats, l2: Floats, k: int | None) -> Floats:
        """Standardized coefficients of the terms of `selection(k)`."""
        problem = self.selection(k)
        redundant = 0 if l1.all() else self.redundancy(problem.terms)
        return solve_path(problem.loss, l1, l2, problem.penalty, redundant)

    def least_squares(self) -> Fit:
        return self.as_fit(self.whole.terms, rough_least_squares(self.whole.loss)[None])

    def as_fit(self, terms: Ints, standardized: Floats) -> Fit:
        design, means = self.design, self.centered.means
        if not standardized[-1].all():  # The weakest penalty usually leaves no term out.
            used = standardized.any(axis=0)
            terms, standardized = terms[used], standardized[:, used]
        own_slots = self.slots[terms]
        coefs = standardized / self.scales[terms]
        own_means = means[own_slots]
        ends = np.empty((len(coefs), 2))
        ends[:, 0], ends[:, 1] = means[design.target] - coefs @ own_means, -1
        slots, values = [own_slots, np.array([design.one, design.target])], [coefs, ends]
        if design.one > design.own_target + 1:
            gap_slots = design.gap_slots[np.minimum(own_slots, design.target)]
            slots.append(gap_slots[gap_slots >= 0])
            values.append((coefs * own_means)[:, gap_slots >= 0])
        for levels, absent in self._unseen:
            own = (own_slots >= levels.first_slot) & (own_slots < levels.slots.stop)
            slots.append(absent)
            values.append((coefs @ (own_means * own))[:, None].repeat(len(absent), axis=1))
        return Fit(terms, np.concatenate(slots), np.concatenate(values, axis=1))
