"""Deal rows into folds, exactly as scikit-learn's splitters do.

Each row gets one small number, its fold, and a split is a set of folds to train on. scikit-learn's own index arrays
for every split would, at 20 million rows, take more memory than the rest of a job. It is imported on first use, since
it would add a third to the time that the service takes to start.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from service import limits
from service.errors import InvalidInput
from service.schema import Flags, Floats, Ints
from service.training.design.rows import LoadedRows, first_occurrences
from service.training.planning.checks import check_fold_size, check_row_count, fold_count
from service.training.planning.config import Scheme, TestSplit, ValidationConfig
from service.training.planning.plan import Plan

DROPPED = -1


@dataclass
class Split:
    number: int
    trains_on: Flags  # Over the training folds.
    held_out: int | None  # The fold that scores it. The final fit has none.
    rows: int  # Training rows.


@dataclass
class Partition:
    fold: Ints  # For each loaded row. The test rows are one more fold, after the training ones.
    sizes: Ints  # Of each fold.
    splits: list[Split]  # One for each fold that is held out, and last the final fit's.

    @property
    def test_fold(self) -> int:
        return len(self.sizes) - 1

    @property
    def final(self) -> Split:
        return self.splits[-1]

    def training_rows(self, split: int, span: slice = slice(None)) -> Flags:
        # The test fold and DROPPED index the entries added here.
        return np.append(self.splits[split].trains_on, [False, False])[self.fold[span]]


def partition(rows: LoadedRows, plan: Plan) -> Partition:
    config, cv, scheme = plan.config, plan.config.cv, plan.config.scheme
    train = first_occurrences(rows) if config.drop_duplicates else np.arange(rows.count, dtype=np.int32)
    check_row_count(len(train), plan, exact=scheme == "rows")
    test = train[:0]
    if config.test:
        train, test = _split_test(train, rows.labels, scheme, config.test)
    fold = np.full(rows.count, DROPPED, np.int16)
    if cv is None or config.is_closed_form_loo:
        fold[train], count = 0, 1
    else:
        fold[train], count = _deal_folds(len(train), None if rows.labels is None else rows.labels[train], cv)
    fold[test] = count
    sizes = np.array([np.count_nonzero(fold == number) for number in range(count + 1)])

    folds = np.arange(count)
    held_out = range(scheme == "time", count) if count > 1 else range(0)  # The earliest rows only train.
    splits: list[Split] = []
    for held in held_out:
        trains_on = folds < held if scheme == "time" else folds != held
        splits.append(Split(len(splits), trains_on, held, int(sizes[:-1][trains_on].sum())))
    if cv and plan.metric.is_relative:
        check_fold_size(int(min(sizes[held_out], default=1)), plan.metric)
        if not _response_varies(rows, fold, count)[held_out].all():
            raise InvalidInput(
                f"{plan.metric.label} is undefined on a fold whose target is constant. Use `cv.metric` mse or mae."
            )
    return Partition(fold, sizes, [*splits, Split(len(splits), folds >= 0, None, len(train))])


def inner_folds(partition: Partition, labels: Floats | None, scheme: Scheme, seed: int, count: int) -> Ints:
    """(splits, rows): each split's training rows dealt again, into folds from 1, and 0 for the other rows."""
    folds = np.zeros((len(partition.splits), len(partition.fold)), np.int8)
    for out, split in zip(folds, partition.splits, strict=True):
        training = partition.training_rows(split.number)
        values, ranks = np.unique([] if labels is None else labels[training], return_inverse=True)
        if len(values) < 2:
            out[training] = 1 + _row_folds(split.rows, min(count, split.rows), seed)
        elif scheme == "time":
            out[training] = 1 + _time_folds(ranks, min(count, len(values)))
        else:
            out[training] = 1 + _group_folds(ranks, min(count, len(values)), seed)
    return folds


def _response_varies(rows: LoadedRows, fold: Ints, count: int) -> Flags:
    """For each training fold."""
    low, high = np.full(count + 2, np.inf), np.full(count + 2, -np.inf)  # The test and dropped rows come last.
    for block in rows.blocks():
        np.minimum.at(low, fold[block.span], block.response)
        np.maximum.at(high, fold[block.span], block.response)
    return (high > low)[:count]


def _split_test(rows: Ints, labels: Floats | None, scheme: Scheme, test: TestSplit) -> tuple[Ints, Ints]:
    from sklearn.model_selection import GroupShuffleSplit, train_test_split

    groups = None if labels is None or scheme == "fold" else np.unique(labels[rows], return_inverse=True)[1]
    units = groups.max() + 1 if groups is not None and scheme == "group" else len(rows)
    count = math.ceil(test.fraction * units)
    if count == units:
        train, held = rows[:0], rows
    elif groups is None:
        train, held = train_test_split(rows, test_size=count, random_state=test.seed)
    else:
        if scheme == "time":  # The latest rows, with all that share their time.
            is_test = groups >= np.partition(groups, -count)[-count]
        else:
            splitter = GroupShuffleSplit(1, test_size=count, random_state=test.seed)
            is_test = _held_out_by(splitter, np.arange(units), first=1)[groups] > 0
        train, held = rows[~is_test], rows[is_test]
    if len(train) < 2:
        raise InvalidInput(f"The test split leaves {len(train)} rows to train on. Send a smaller `test.fraction`.")
    return train, held


def _deal_folds(rows: int, labels: Floats | None, cv: ValidationConfig) -> tuple[Ints, int]:
    seed = cv.seed if cv.shuffle else None
    if labels is None:
        count = fold_count(cv, rows, "training rows")
        return _row_folds(rows, count, seed), count
    values, ranks = np.unique(labels, return_inverse=True)
    if cv.scheme == "group":
        count = fold_count(cv, len(values), "groups")
        return _group_folds(ranks, count, seed), count
    if cv.scheme == "time":
        count = 1 + fold_count(cv, len(values) - 1, "distinct times after the first")
        return _time_folds(ranks, count), count
    if not 2 <= len(values) <= limits.FOLDS or cv.folds not in (None, len(values)):
        raise InvalidInput(
            f"`cv.fold_column` has {len(values):,} values on the training rows. It needs 2 to {limits.FOLDS:,}, "
            "and `cv.folds` must be left out or agree."
        )
    return ranks, len(values)


def _row_folds(rows: int, count: int, seed: int | None) -> Ints:
    """KFold's. Nearly every job needs them, and KFold's index arrays would add a tenth to a job on 500,000 rows."""
    sizes = rows // count + (np.arange(count) < rows % count)
    folds = np.repeat(np.arange(count, dtype=np.int16), sizes)
    if seed is not None:
        order = np.arange(rows, dtype=np.int32)
        np.random.RandomState(seed).shuffle(order)
        folds[order] = folds.copy()
    return folds


def _group_folds(groups: Ints, count: int, seed: int | None) -> Ints:
    """`groups` numbers each row's group from 0, with no number skipped."""
    from sklearn.model_selection import GroupKFold

    if seed is None:  # Then it balances the folds by the groups' sizes.
        return _held_out_by(GroupKFold(count), groups)
    return _held_out_by(GroupKFold(count, shuffle=True, random_state=seed), np.arange(groups.max() + 1))[groups]


def _time_folds(times: Ints, count: int) -> Ints:
    """`times` ranks each row's time from 0. Fold 0 is never held out."""
    from sklearn.model_selection import TimeSeriesSplit

    distinct = np.arange(times.max() + 1)
    return times if len(distinct) == count else _held_out_by(TimeSeriesSplit(count - 1), distinct, first=1)[times]


def _held_out_by(splitter: Any, groups: Ints, first: int = 0) -> Ints:
    """For each item, the split that holds it out, counted from `first`; 0 if none does."""
    folds = np.zeros(len(groups), np.int16)
    takes_groups = "groups" in splitter.get_metadata_routing().split.requests
    for number, (_, held) in enumerate(splitter.split(groups, groups=groups if takes_groups else None), first):
        folds[held] = number
    return folds
