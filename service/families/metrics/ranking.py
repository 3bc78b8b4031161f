"""Rows in the order of their predictions, for the area under the ROC curve and for the report's plots.

scikit-learn's `roc_auc_score` needs all the rows at once, and takes longer for one point than a small job does for all.
"""

from dataclasses import dataclass

import numpy as np

from service.schema import Floats

PREDICTED, ACTUAL, WEIGHT = range(3)
_EXACT_ROWS, _EXACT_CELLS = 2**14, 2**19  # Past both, neighbours are pooled, so that memory stays bounded.


@dataclass
class Ranking:
    parts: list[Floats]  # Each is (3, predictors, entries): a prediction, its weighted actual values, and their weight.

    @classmethod
    def of(cls, actual: Floats, predicted: Floats, weights: Floats) -> "Ranking":
        part = np.empty((3, *predicted.shape))
        part[PREDICTED], part[ACTUAL], part[WEIGHT] = predicted, actual * weights, weights
        return cls([part])

    def __add__(self, other: "Ranking") -> "Ranking":
        both = Ranking(self.parts + other.parts)
        most = max(_EXACT_ROWS, _EXACT_CELLS // both.parts[0].shape[1])
        if sum(part.shape[2] for part in both.parts) <= most:
            return both
        return Ranking([np.stack([pool(own, most // 4) for own in both.ordered().swapaxes(0, 1)], axis=1)])

    def ordered(self) -> Floats:
        """All the parts as one, from the lowest prediction to the highest."""
        entries = np.concatenate(self.parts, axis=2)
        return np.take_along_axis(entries, entries[PREDICTED].argsort()[None], axis=2)

    def auc(self) -> Floats:
        """For each predictor, the chance that a positive row outranks a negative one. A tie counts half."""
        predicted, positive, weight = self.ordered()
        negative = weight - positive
        through = negative.cumsum(axis=1)
        is_first, is_last = np.ones((2, *predicted.shape), bool)  # Of a run of equal predictions.
        is_first[:, 1:] = is_last[:, :-1] = predicted[:, 1:] != predicted[:, :-1]
        before_run = np.maximum.accumulate(np.where(is_first, through - negative, 0), axis=1)
        through_run = np.minimum.accumulate(np.where(is_last, through, np.inf)[:, ::-1], axis=1)[:, ::-1]
        return np.vecdot(positive, before_run + through_run) / 2 / positive.sum(axis=1) / through[:, -1]


def pool(ordered: Floats, count: int) -> Floats:
    """One predictor's entries as `count`, with equal predictions kept together. Spare entries have no weight."""
    predicted, actual, weight = ordered
    group = predicted.searchsorted(predicted) * count // len(predicted)
    starts = group.searchsorted(np.arange(count + 1))
    middles = np.minimum((starts[:-1] + starts[1:]) // 2, len(predicted) - 1)
    return np.array([predicted[middles], np.bincount(group, actual, count), np.bincount(group, weight, count)])
