"""Deal rows into folds, exactly as scikit-learn's splitters do.

Each row gets one small number, its fold, and a split is a set of folds to train on. scikit-learn's own index arrays
for every split would, at 20 million rows, take more memory than the rest of a job. It is imported on first use, since
it would add a third to the time that the service takes to start.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from service import limits
from service.errors import InvalidInput, quoted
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

    def training_rows(self, split: int, span: slice | Ints = slice(None)) -> Flags:
        # The test fold and DROPPED index the entries added here.
        return np.append(self.splits[split].trains_on, [False, False])[self.fold[span]]


def partition(rows: LoadedRows, plan: Plan) -> Partition:
    config, cv, scheme = plan.config, plan.config.cv, plan.config.scheme
    train = first_occurrences(rows) if config.drop_duplicates else np.arange(rows.count, dtype=np.int32)
    check_row_count(len(train), plan, exact=scheme == "rows")
    test = train[:0]
    classes = rows.joined(lambda block: block.target > 0) if plan.family.labels else None
    if config.test:
        train, test = _split_test(train, rows.labels, classes, scheme, config.test)
    fold = np.full(rows.count, DROPPED, np.int16)
    if cv is None or plan.is_closed_form_loo:
        fold[train], count = 0, 1
    elif classes is not None and scheme == "rows" and cv.folds != "loo":
        fold[train], count = _stratified_folds(classes[train], cv, plan.usual_folds)
    else:
        labels = None if rows.labels is None else rows.labels[train]
        fold[train], count = _deal_folds(len(train), labels, cv, plan.usual_folds)
    fold[test] = count
    sizes = np.array([np.count_nonzero(fold == number) for number in range(count + 1)])

    folds = np.arange(count)
    first_held_out = 1 if scheme == "time" or count == 1 else 0  # The earliest rows only train.
    held_out = range(first_held_out, count)
    splits: list[Split] = []
    for held in held_out:
        trains_on = folds < held if scheme == "time" else folds != held
        splits.append(Split(len(splits), trains_on, held, int(sizes[:-1][trains_on].sum())))
    dealt = Partition(fold, sizes, [*splits, Split(len(splits), folds >= 0, None, len(train))])
    if plan.metric.needs_variation or not plan.family.is_least_squares:
        _check_targets(rows, dealt, plan)
    return dealt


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


def target_ranges(rows: LoadedRows, dealt: Partition) -> tuple[Floats, Floats]:
    """The least and the greatest target in each training fold."""
    count = dealt.test_fold
    low, high = np.full(count + 2, np.inf), np.full(count + 2, -np.inf)  # The test and dropped rows come last.
    for block in rows.blocks():
        np.minimum.at(low, dealt.fold[block.span], block.target)
        np.maximum.at(high, dealt.fold[block.span], block.target)
    return low[:count], high[:count]


def _check_targets(rows: LoadedRows, dealt: Partition, plan: Plan) -> None:
    """Refuse folds whose targets are too alike to fit or to score."""
    metric, family, (low, high) = plan.metric, plan.family, target_ranges(rows, dealt)
    for split in dealt.splits[::-1]:
        least, greatest = low[split.trains_on].min(), high[split.trains_on].max()
        if least == greatest and np.isinf(family.link(least)):
            value = quoted(family.labels[int(least)] if family.labels else 0)
            where = "training row" if split is dealt.final else f"row that trains for fold {split.number + 1}"
            advice = "" if split is dealt.final else ", make other folds, or send `cv` null with one lambda"
            raise InvalidInput(
                f"Every {where} has the target {value}, so a {family.name} fit has no finite optimum. "
                f"Send more rows with another target{advice}."
            )
    held_out = [split.held_out for split in dealt.splits if split.held_out is not None]
    if metric.needs_variation:
        check_fold_size(int(min(dealt.sizes[held_out], default=1)), metric)
        if not (high > low)[held_out].all():
            raise InvalidInput(
                f"{metric.label} is undefined on a fold whose target is constant. "
                f"Use fewer folds, or `cv.metric` {family.default_metric}."
            )


def _split_test(
    rows: Ints, labels: Floats | None, classes: Flags | None, scheme: Scheme, test: TestSplit
) -> tuple[Ints, Ints]:
    from sklearn.model_selection import GroupShuffleSplit, train_test_split

    groups = None if labels is None or scheme == "fold" else np.unique(labels[rows], return_inverse=True)[1]
    units = groups.max() + 1 if groups is not None and scheme == "group" else len(rows)
    count = math.ceil(test.fraction * units)
    if count == units:
        train, held = rows[:0], rows
    elif groups is None:
        # To be stratified, each class and each side needs two rows.
        sizes = [0] if classes is None else [*np.bincount(classes[rows]), count, units - count]
        strata = classes[rows] if classes is not None and min(sizes) >= 2 else None
        train, held = train_test_split(rows, test_size=count, random_state=test.seed, stratify=strata)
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


def _deal_folds(rows: int, labels: Floats | None, cv: ValidationConfig, usual: int) -> tuple[Ints, int]:
    seed = cv.seed if cv.shuffle else None
    if labels is None:
        count = fold_count(cv, usual, rows, "training rows")
        return _row_folds(rows, count, seed), count
    values, ranks = np.unique(labels, return_inverse=True)
    if cv.scheme == "group":
        count = fold_count(cv, usual, len(values), "groups")
        return _group_folds(ranks, count, seed), count
    if cv.scheme == "time":
        count = 1 + fold_count(cv, usual, len(values) - 1, "distinct times after the first")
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


def _stratified_folds(classes: Flags, cv: ValidationConfig, usual: int) -> tuple[Ints, int]:
    from sklearn.model_selection import StratifiedKFold

    count = fold_count(cv, usual, int(np.bincount(classes).max()), "training rows of the commoner class")
    splitter = StratifiedKFold(count, shuffle=cv.shuffle, random_state=cv.seed if cv.shuffle else None)
    with warnings.catch_warnings(action="ignore"):  # About a class with fewer rows than folds, which is fine.
        return _held_out_by(splitter, classes.view(np.int8)), count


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
    for number, (_, held) in enumerate(splitter.split(groups, groups, groups if takes_groups else None), first):
        folds[held] = number
    return folds
