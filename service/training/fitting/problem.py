"""One split's terms: standardized, selected and penalized for the solvers."""

from dataclasses import dataclass, replace

import numpy as np

from service.schema import Ints
from service.solvers.problem import Data, Penalty
from service.training.design.design import RESPONSE
from service.training.design.splits import Split
from service.training.fitting.candidate import Variant
from service.training.fitting.moments import Moments
from service.training.fitting.scaling import Scaling
from service.training.fitting.selection import best_terms, score_terms
from service.training.planning.plan import TermRules


@dataclass
class Selection:
    """The regression on some of the terms."""

    terms: Ints
    data: Data
    penalty: Penalty

    def subset(self, places: Ints) -> "Selection":
        return replace(
            self, terms=self.terms[places], data=self.data.subset(places), penalty=self.penalty.subset(places)
        )


class SplitProblem:
    def __init__(self, moments: Moments, split: Split, rules: TermRules) -> None:
        self.design = design = moments.design
        self.split = split
        self.centered = centered = moments.centered(split.trains_on)
        self.scaling = Scaling(design, split.number, centered)
        self.slots, self.scales = self.scaling.slots, self.scaling.scales
        self.mean_response = centered.means[RESPONSE] + design.slots.shifts[RESPONSE]

        terms = np.flatnonzero(self.scales)
        factors, lower, upper = rules.by_column.take(design.term_columns[terms], axis=1)
        scales = self.scales[terms]
        # Terms are always solved standardized. A penalty in their own units is a weight on each.
        weights = (factors, factors) if rules.standardize else (factors / scales, factors / scales**2)
        penalty = Penalty(*weights, lower * scales, upper * scales)
        self.varying = Selection(terms, centered.standardized(self.slots[terms]), penalty)
        self.scores = score_terms(rules.score, design, centered, self.slots[terms], split.rows) if rules.score else None
        self._selections: dict[Variant, Selection] = {}

    def selection(self, variant: Variant) -> Selection:
        if variant.k is None or self.scores is None:
            return self.varying
        if variant not in self._selections:
            self._selections[variant] = self.varying.subset(best_terms(self.scores, variant.k))
        return self._selections[variant]

    def redundancy(self, terms: Ints) -> int:
        """One-hot columns that have all their levels among these terms, and so sum to a constant."""
        if not self.design.slots.level_sets:
            return 0
        columns = self.design.term_columns
        present = np.bincount(columns[self.varying.terms], minlength=columns[-1] + 1)
        return int(((np.bincount(columns[terms], minlength=len(present)) == present) & (present > 1)).sum())
