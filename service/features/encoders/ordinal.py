"""Levels numbered 1, 2, 3, ... in the caller's order."""

import numpy as np

from service.features.encoders.encoder import Encoder, Examples
from service.schema import Flags, Floats, Ints


class OrdinalEncoder(Encoder):
    name = "ordinal"
    unit = "ordinal: per step up its levels"
    uses_response = False

    def __init__(self, levels: list[str | None]) -> None:
        self.listed_levels = [*levels, None]
        self._count = len(levels)

    def learn(self, examples: Examples) -> Floats:
        ranks = 1.0 + np.arange(len(examples.counts))
        return np.where(ranks <= self._count, ranks, np.nan)

    def knows(self, counts: Floats | Ints) -> Flags:
        return np.arange(len(counts)) <= self._count  # Even without training rows, and the gap too.
