"""The terms in blocks, such as one curve's or one column's levels, and what their features say of each."""

import numpy as np

from service.features.feature import Feature
from service.schema import Flags, Floats, Ints


class Blocks:
    def __init__(self, features: list[Feature], term_order: Ints) -> None:
        self._features, self._order = features, term_order
        counts = [1 if own.is_one_block else len(own.term_columns) for own in features]
        starts = np.cumsum([0, *counts])  # Of each feature's blocks.
        self.kinds = [own.kind for own, count in zip(features, counts, strict=True) for _ in range(count)]
        steps = [np.arange(len(own.term_columns)) * (not own.is_one_block) for own in features]
        self.of_term = np.concatenate([start + own for start, own in zip(starts, steps, strict=False)])[term_order]
        self.partners = self._by_term([own.partner for own in features])
        self.is_flexible: Flags = self._by_term([own.is_flexible for own in features])
        self.is_replaced: Flags = self._by_term([own.is_replaced for own in features])
        self.takes_bounds: Flags = self._by_term([own.takes_bounds for own in features])
        self.sums_to_one: Flags = self._by_term([own.sums_to_one for own in features])

    def _by_term(self, by_feature: list) -> np.ndarray:
        return np.repeat(by_feature, [len(own.term_columns) for own in self._features])[self._order]

    def sizes(self, terms: Ints, spreads: Floats) -> Floats:
        """What a standardized coefficient is multiplied by when its block is scaled as a whole, to a variance of 1.

        `spreads` are these terms' standard deviations. A ramp or level with few rows is then penalized the more.
        """
        blocks = self.of_term[terms]
        return np.sqrt(np.bincount(blocks, spreads**2))[blocks] / spreads
