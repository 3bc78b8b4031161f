"""Target and count encodings, learned for each split.

They equal category_encoders' TargetEncoder and CountEncoder at their defaults. Sums over integer
codes replace a DataFrame fit in each of the inner folds of each fold.
"""

from dataclasses import dataclass

import numpy as np

from service.model.model import Encoder
from service.schema import Flags, Floats, Ints
from service.training.config import TrainingConfig
from service.training.splits import Partition, forward_blocks, group_k_fold, k_fold

INNER_FOLDS = 5
_MIN_SAMPLES_LEAF, _SMOOTHING = 20, 10


@dataclass
class Encoding:
    """One column's term, in a version for each split."""

    encoder: Encoder
    codes: Ints  # For each row.
    tables: Floats  # (splits, versions, levels). Version 0 is learned on all of a split's training rows.
    versions: Ints | None  # (splits, rows): the version that each row is encoded by, unless it is always 0.
    shifts: Floats  # (splits,): a typical value, already subtracted from the tables.
    seen: Flags  # The levels of the final fit's rows.
    unseen: float  # The final fit's value for any other, unshifted.

    def values(self, rows: Ints) -> Floats:
        versions = 0 if self.versions is None else self.versions[:, rows]
        return self.tables[np.arange(len(self.tables))[:, None], versions, self.codes[rows]]


def inner_folds(partition: Partition, labels: Floats | None, config: TrainingConfig) -> Ints:
    """(splits, rows): each training row's inner fold, from 1, and 0 for the other rows."""
    scheme, seed = (config.cv.scheme, config.cv.seed) if config.cv else ("rows", 0)
    folds = np.zeros((len(partition.splits), len(partition.part)), np.int8)
    for out, split in zip(folds, partition.splits, strict=True):
        training = partition.training_rows(split)
        values, places = np.unique([] if labels is None else labels[training], return_inverse=True)
        if len(values) < 2:
            out[training] = 1 + k_fold(split.rows, min(INNER_FOLDS, split.rows), seed)
        elif scheme == "time":
            out[training] = 1 + forward_blocks(places, min(INNER_FOLDS, len(values)) - 1)
        else:
            out[training] = 1 + group_k_fold(places, min(INNER_FOLDS, len(values)), seed)
    return folds


def learn_encoding(
    codes: Ints,
    target: Floats,
    weights: Floats | None,
    partition: Partition,
    inner: Ints | None,
    config: TrainingConfig,
) -> Encoding:
    """A target encoding if `inner` folds are given, else a count encoding."""
    levels = int(codes.max()) + 1
    tables = np.empty((len(partition.splits), 1 if inner is None else INNER_FOLDS + 1, levels))
    shifts = np.empty(len(tables))
    forward = config.cv is not None and config.cv.scheme == "time"
    for table, split in zip(tables, partition.splits, strict=True):
        training = partition.training_rows(split)
        own = codes[training]
        counts = np.bincount(own, minlength=levels)
        if inner is None:
            table[0] = counts
            fitted, unseen = table[0, own], 0.0
        else:
            folds = inner[split.number, training]
            table[:] = _target_tables(own, target[training], folds, levels, forward)
            fitted, unseen = table[folds, own], float(target[training].mean())
        shifts[split.number] = shift = fitted[0]
        if config.unseen == "mean":
            unseen = shift + np.average(fitted - shift, weights=None if weights is None else weights[training])
        table[0, counts == 0] = unseen
        table -= shift
    return Encoding("count" if inner is None else "target", codes, tables, inner, shifts, counts > 0, unseen)


def _target_tables(codes: Ints, target: Floats, folds: Ints, levels: int, forward: bool) -> Floats:
    """The encoding from all rows, then for each inner fold from the other folds, or only the earlier ones."""
    center, versions = target.mean(), INNER_FOLDS + 1
    cells = folds.astype(np.int64) * levels + codes
    sources = np.tri(versions, k=-1) if forward else 1 - np.eye(versions)
    sources[0] = 1
    counts = sources @ np.bincount(cells, minlength=versions * levels).reshape(versions, levels)
    sums = sources @ np.bincount(cells, target - center, versions * levels).reshape(versions, levels)
    priors = (sums.sum(axis=1) / np.maximum(counts.sum(axis=1), 1))[:, None]
    trust = (counts > 0) / (1 + np.exp((_MIN_SAMPLES_LEAF - counts) / _SMOOTHING))
    return center + priors + trust * (sums / np.maximum(counts, 1) - priors)
