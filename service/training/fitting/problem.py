"""One split's terms: standardized, selected and penalized for the solvers, and mapped back to slots afterwards."""

from dataclasses import dataclass, replace

import numpy as np

from service.schema import Floats, Ints
from service.solvers.problem import Data, Penalty
from service.training.design.design import ONE, RESPONSE
from service.training.design.splits import Split
from service.training.fitting.candidate import Variant
from service.training.fitting.moments import Moments
from service.training.fitting.selection import best_terms, score_terms
from service.training.planning.plan import TermRules

_ONE = np.array([ONE])


@dataclass
class Fit:
    """Linear predictors at several points, as weights on slots: z @ values[point] + shift."""

    terms: Ints  # Those that are not 0 throughout.
    slots: Ints  # Theirs, then ONE, then those of gaps and unseen levels.
    values: Floats  # (points, slots)
    shift: float  # The response's, which is kept apart so that residuals keep their digits.
    size: int  # The number of all slots.

    @property
    def coefs(self) -> Floats:
        """Of `terms`, in their own units."""
        return self.values[:, : len(self.terms)]

    def at(self, point: int) -> "Fit":
        return Fit(self.terms, self.slots, self.values[point : point + 1], self.shift, self.size)

    def table(self) -> Floats:
        """(all slots, points), for `Batch.times`."""
        table = np.zeros((self.size, len(self.values)))
        table[self.slots] = self.values.T
        table[ONE] += self.shift
        return table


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
        self.slots = design.term_slots(split.number)
        self.scales = centered.scales[self.slots]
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
        unseen = (feature.unseen_slots(centered.means) for feature in design.features)
        self._unseen = [
            (own, slots) for own, slots in zip(design.feature_terms, unseen, strict=True) if slots is not None
        ]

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

    def as_fit(self, terms: Ints, standardized: Floats) -> Fit:
        """From the standardized coefficients of these terms, (points, terms)."""
        design, means = self.design, self.centered.means
        if not standardized[-1].all():  # The weakest penalty usually leaves no term out.
            used = standardized.any(axis=0)
            terms, standardized = terms[used], standardized[:, used]
        own_slots = self.slots[terms]
        coefs, own_means = standardized / self.scales[terms], means[own_slots]
        slots, values = [own_slots, _ONE], [coefs, (means[RESPONSE] - coefs @ own_means)[:, None]]
        # A gap counts as its term's mean, and an unseen level as the means of all its column's terms.
        if len(gappy := np.flatnonzero(design.gap_slots[own_slots] >= 0)):
            slots.append(design.gap_slots[own_slots[gappy]])
            values.append(coefs[:, gappy] * own_means[gappy])
        for feature_terms, unseen in self._unseen:
            own = slice(*np.searchsorted(terms, [feature_terms[0], feature_terms[-1] + 1]))
            slots.append(unseen)
            values.append((coefs[:, own] @ own_means[own])[:, None].repeat(len(unseen), axis=1))
        shift = design.slots.shifts[RESPONSE]
        return Fit(terms, np.concatenate(slots), np.concatenate(values, axis=1), shift, design.slots.size)
