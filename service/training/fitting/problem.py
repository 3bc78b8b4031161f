"""One split's terms: standardized, selected and penalized for the solvers."""

from dataclasses import dataclass, replace

import numpy as np

from service.schema import Floats, Ints
from service.solvers.groups.penalty import Groups
from service.solvers.problem import Data, Gram, Penalty
from service.solvers.spectrum import ridge_path
from service.training.design.design import RESPONSE
from service.training.design.splits import Split
from service.training.fitting.candidate import Variant
from service.training.fitting.evidence import Prior, Regression
from service.training.fitting.moments import Moments
from service.training.fitting.scaling import Scaling
from service.training.fitting.selection import best_terms, score_terms
from service.training.planning.plan import TermRules

_LEAST_ADAPTED = 1e-8


@dataclass
class Selection:
    """The regression on some of the terms."""

    terms: Ints
    data: Data
    penalty: Penalty

    def subset(self, places: Ints) -> "Selection":
        if len(places) == len(self.terms) and (places[1:] > places[:-1]).all():
            return self
        return Selection(self.terms[places], self.data.subset(places), self.penalty.subset(places))


class SplitProblem:
    def __init__(self, moments: Moments, split: Split, rules: TermRules) -> None:
        self.design = design = moments.design
        self.split, self._rules = split, rules
        self.centered = centered = moments.centered(split.trains_on)
        self.scaling = Scaling(design, split.number, centered)
        self.slots, self.scales = self.scaling.slots, self.scaling.scales
        self.mean_response = centered.means[RESPONSE] + design.slots.shifts[RESPONSE]
        self._prior = Prior(*rules.priors[split.number]) if rules.priors else None

        terms = np.flatnonzero(self.scales)
        if self._prior:  # Pairs that only other splits chose are left out.
            terms = terms[self._prior.variances[design.blocks.of_term[terms]] > 0]
        self.varying = Selection(terms, centered.standardized(self.slots[terms]), self._penalty(terms))
        self.scores = score_terms(rules.score, design, centered, self.slots[terms], split.rows) if rules.score else None
        self._selections: dict[Variant, Selection] = {}
        if rules.priors and split.held_out is not None:  # It has every fold's pairs, and only the final fit's is read.
            centered.matrix = np.empty((0, 0))

    def _penalty(self, terms: Ints) -> Penalty:
        """Terms are always solved standardized. A penalty on any other scale is a weight on each."""
        by_column, scales = self._rules.by_column, self.scales[terms]
        factors, lower, upper = by_column.take(self.design.term_columns[terms], axis=1)
        sizes = np.ones(len(terms)) if self._rules.standardize else 1 / scales
        if self.design.is_flexible:
            blocks = self.design.blocks
            partners, is_open = blocks.partners[terms], ~blocks.takes_bounds[terms]
            factors = np.where(partners < 0, factors, np.maximum(factors, by_column[0, partners]))
            lower[is_open], upper[is_open] = -np.inf, np.inf
            sizes = np.where(blocks.is_flexible[terms], self._block_sizes(terms), sizes)
        return Penalty(factors * sizes, factors * sizes**2, lower * scales, upper * scales)

    def _block_sizes(self, terms: Ints) -> Floats:
        units = self.design.slots.units[self.slots[terms]]
        return self.design.blocks.sizes(terms, self.scales[terms] / np.where(units > 0, units, 1))

    def regression(self, selection: Selection) -> Regression:
        gram, terms, blocks = selection.data.as_gram(), selection.terms, self.design.blocks
        gram = Gram(gram.matrix, gram.cross / (self.centered.scales[RESPONSE] or 1.0))
        return Regression(gram, self._block_sizes(terms), blocks.of_term[terms], blocks.kinds, self.split.rows)

    def selection(self, variant: Variant) -> Selection:
        variant = Variant(variant.k, variant.flexible)  # Nothing else changes the terms.
        if variant not in self._selections:
            if variant.k is not None and self.scores is not None:
                offered = self.selection(replace(variant, k=None))
                scores = self.scores[self.varying.terms.searchsorted(offered.terms)]
                self._selections[variant] = offered.subset(best_terms(scores, variant.k))
            else:
                offered = self._offered(is_straight=variant.flexible is False)
                self._selections[variant] = self._adapted(offered) if self._rules.adaptive else offered
        return self._selections[variant]

    def groups(self, selection: Selection) -> Groups | None:
        """None unless some terms must enter together."""
        if self._rules.groups is None or not len(terms := selection.terms):
            return None
        labels, counts = self._rules.groups[self.design.term_columns[terms]], np.ones(len(terms))
        if self.design.is_flexible:
            blocks = self.design.blocks
            labels = np.where(blocks.partners[terms] < 0, labels, self._rules.columns + blocks.of_term[terms])
            # A block that is scaled as a whole has the variance of one term, and so counts as one.
            is_learned = self._prior is not None and blocks.is_flexible[terms].any()
            counts = np.where(blocks.is_flexible[terms] | is_learned, self._block_sizes(terms) ** -2, 1)
        groups = Groups.of(labels, counts, selection.penalty)
        return groups if len(groups.weights) < len(terms) else None

    def _adapted(self, selection: Selection) -> Selection:
        """With each term's penalty divided by the size of its coefficient in a ridge, or of its group's."""
        count, penalty = len(selection.terms), selection.penalty
        if not count:
            return selection
        sizes = np.abs(ridge_path(selection.data, np.ones(count), np.array([count / self.split.rows]), 0)[0])
        if groups := self.groups(selection):
            sizes = (groups.lengths(sizes) / np.sqrt(np.bincount(groups.of_term)))[groups.of_term]
        factors = 1 / np.maximum(sizes, _LEAST_ADAPTED * sizes.max() or 1.0)
        weights = {"l1_weights": penalty.l1_weights * factors, "l2_weights": penalty.l2_weights * factors}
        return replace(selection, penalty=penalty._replace(**weights))

    @property
    def has_weights_from_data(self) -> bool:
        return self._rules.adaptive or self.design.is_flexible

    def _offered(self, *, is_straight: bool) -> Selection:
        if not self.design.is_flexible:
            return self.varying
        blocks = self.design.blocks
        left_out = blocks.is_flexible if is_straight else blocks.is_replaced
        offered = self.varying.subset(np.flatnonzero(~left_out[self.varying.terms]))
        return offered if is_straight or self._prior is None else self._with_learned_weights(offered, self._prior)

    @property
    def learned_lambda(self) -> float | None:
        """Where weights are learned, the lambda at which least squares' ridge penalty is the prior's own."""
        return self._rules.columns / self.design.partition.final.rows if self._prior else None

    def _with_learned_weights(self, selection: Selection, prior: Prior) -> Selection:
        """After one more update, now with the pairs."""
        if not len(selection.terms):
            return selection
        regression = self.regression(selection)
        ridges = regression.update(prior)[0].ridges(regression.blocks, self.split.rows)
        sizes = regression.sizes * np.sqrt(ridges / (self.learned_lambda or 1))
        # The weights are the job's factors times a size and its square, so this leaves the factors.
        factors = selection.penalty.l1_weights**2 / np.maximum(selection.penalty.l2_weights, 1e-300)
        penalty = selection.penalty._replace(l1_weights=factors * sizes, l2_weights=factors * sizes**2)
        return replace(selection, penalty=penalty)

    def redundancy(self, terms: Ints) -> int:
        """Blocks that have all their varying terms among these, and so sum to a constant."""
        if not self.design.slots.entries:
            return 0
        blocks = self.design.blocks
        varying, among = (
            np.bincount(blocks.of_term[own], blocks.sums_to_one[own], len(blocks.kinds))
            for own in (self.varying.terms, terms)
        )
        return int(((among == varying) & (varying > 1)).sum())
