"""Deal rows into a test set and folds, exactly as scikit-learn's splitters do.

Those return index arrays for every fold, which at 20 million rows take more memory than the rest of
a job. Here each row gets one small number, its part, and a split is a set of parts.
"""

import heapq
import math
from dataclasses import dataclass

import numpy as np

from service import limits
from service.errors import InvalidInput
from service.schema import Flags, Floats, Ints
from service.training.config import TestSplit, TrainingConfig, ValidationConfig
from service.training.rows import LoadedRows, first_occurrences

DROPPED = -1
DEFAULT_FOLDS = 10


@dataclass
class Split:
    number: int  # The final fit comes after the folds.
    train: Flags  # Over parts.
    held: int | None
    rows: int  # Training rows.


@dataclass
class Partition:
    part: Ints  # For each row. Training rows have parts 0 to `test_part` - 1.
    sizes: Ints  # Rows in each part, the test's last.
    folds: list[Split]
    final: Split

    @property
    def test_part(self) -> int:
        return len(self.sizes) - 1

    @property
    def splits(self) -> list[Split]:
        return [*self.folds, self.final]

    def training_rows(self, split: Split, span: slice = slice(None)) -> Flags:
        return np.append(split.train, False)[self.part[span]]  # DROPPED indexes the added entry.


def partition(rows: LoadedRows, config: TrainingConfig) -> Partition:
    cv = config.cv
    scheme = cv.scheme if cv else "rows"
    train = first_occurrences(rows) if config.drop_duplicates else np.arange(rows.count, dtype=np.int32)
    check_row_count(len(train), config, exact=scheme == "rows")
    test = train[:0]
    if config.test:
        labels = rows.labels[train] if rows.labels is not None and scheme != "fold" else None
        train, test = _split_test(train, labels, scheme, config.test)
    parts: Ints
    if cv is None or config.is_closed_form_loo:
        parts, count = np.zeros(len(train), np.int16), 1
    else:
        parts, count = _deal_folds(len(train), None if rows.labels is None else rows.labels[train], cv)
    part = np.full(rows.count, DROPPED, np.int16)
    part[train], part[test] = parts, count
    sizes = np.array([np.count_nonzero(parts == number) for number in range(count)] + [len(test)])

    numbers = np.arange(count + 1)
    held_parts = range(scheme == "time", count) if count > 1 else range(0)
    masks = [numbers < held if scheme == "time" else (numbers != held) & (numbers < count) for held in held_parts]
    folds = [
        Split(number, mask, held, int(sizes[mask].sum()))
        for number, (mask, held) in enumerate(zip(masks, held_parts, strict=True))
    ]
    if cv and cv.metric == "r2":
        _check_r2(int(min((sizes[held] for held in held_parts), default=1)))
        if not _target_varies(rows, part, count)[held_parts].all():
            raise InvalidInput("R² is undefined on a fold whose target is constant. Use `cv.metric` mse or mae.")
    return Partition(part, sizes, folds, Split(len(folds), numbers < count, None, len(train)))


def check_row_count(rows: int, config: TrainingConfig, *, exact: bool) -> None:
    """Refuse too few rows. Unless the count is `exact`, the real splits may still fall short."""
    train = rows - (math.ceil(config.test.fraction * rows) if config.test and exact else 0)
    if train < 2:
        raise InvalidInput(
            f"Fitting needs at least 2 training rows with a target, and there are {train}. "
            f"Send more rows{', or a smaller `test.fraction`' if config.test else ''}."
        )
    cv = config.cv
    if cv is None or not exact:
        return
    if cv.folds == "loo" and train > limits.FOLDS and not config.is_closed_form_loo:
        raise InvalidInput(
            f"Leave-one-out refits for each row, up to {limits.FOLDS:,}, and there are {train:,}. "
            "Send a number in `cv.folds`, or use ridge without bounds, which has a closed form."
        )
    folds = _fold_count(cv, train, "training rows")
    if cv.metric == "r2":
        _check_r2(train // folds)


def _check_r2(smallest_fold: int) -> None:
    if smallest_fold < 2:
        raise InvalidInput("R² needs two rows a fold, and a fold has one. Use fewer folds, or `cv.metric` mse.")


def _target_varies(rows: LoadedRows, part: Ints, count: int) -> Flags:
    """For each training part."""
    low, high = np.full(count + 2, np.inf), np.full(count + 2, -np.inf)  # The test and dropped rows come last.
    for block in rows.blocks():
        np.minimum.at(low, part[block.span], block.numbers[len(rows.numeric)])
        np.maximum.at(high, part[block.span], block.numbers[len(rows.numeric)])
    return (high > low)[:count]


def _fold_count(cv: ValidationConfig, available: int, things: str) -> int:
    folds = available if cv.folds == "loo" else cv.folds or max(min(DEFAULT_FOLDS, available), 2)
    if folds > available:
        raise InvalidInput(
            f"{folds} folds need at least {folds} {things}, and there are {available}. "
            "Send more rows, or fewer in `cv.folds`."
        )
    return folds


def _shuffled(count: int, seed: int) -> Ints:
    order: Ints = np.arange(count, dtype=np.int32)
    np.random.RandomState(seed).shuffle(order)
    return order


def _split_test(rows: Ints, labels: Floats | None, scheme: str, test: TestSplit) -> tuple[Ints, Ints]:
    count = math.ceil(test.fraction * len(rows))
    if labels is None:
        shuffled = rows[_shuffled(len(rows), test.seed)]
        train, held = shuffled[count:], shuffled[:count]
    else:
        if scheme == "time":
            is_test = labels >= np.partition(labels, -count)[-count]
        else:
            groups = np.unique(labels)
            chosen = _shuffled(len(groups), test.seed)[: math.ceil(test.fraction * len(groups))]
            is_test = np.isin(labels, groups[chosen])
        train, held = rows[~is_test], rows[is_test]
    if len(train) < 2:
        raise InvalidInput(f"The test split leaves {len(train)} rows to train on. Send a smaller `test.fraction`.")
    return train, held


def _deal_folds(rows: int, labels: Floats | None, cv: ValidationConfig) -> tuple[Ints, int]:
    if labels is None:
        count = _fold_count(cv, rows, "training rows")
        return k_fold(rows, count, cv.seed if cv.shuffle else None), count
    values, places = np.unique(labels, return_inverse=True)
    if cv.scheme == "group":
        count = _fold_count(cv, len(values), "groups")
        return group_k_fold(places, count, cv.seed if cv.shuffle else None), count
    if cv.scheme == "time":
        count = _fold_count(cv, len(values) - 1, "distinct times after the first")
        return forward_blocks(places, count), count + 1
    if not 2 <= len(values) <= limits.FOLDS or cv.folds not in (None, len(values)):
        raise InvalidInput(
            f"`cv.fold_column` has {len(values):,} values on the training rows. It needs 2 to {limits.FOLDS:,}, "
            "and `cv.folds` must be left out or agree."
        )
    return places, len(values)


def k_fold(rows: int, count: int, seed: int | None) -> Ints:
    sizes = rows // count + (np.arange(count) < rows % count)
    in_order = np.repeat(np.arange(count, dtype=np.int16), sizes)
    if seed is None:
        return in_order
    parts = np.empty_like(in_order)
    parts[_shuffled(rows, seed)] = in_order
    return parts


def group_k_fold(groups: Ints, count: int, seed: int | None) -> Ints:
    """`groups` numbers each row's group from 0, with no number skipped."""
    sizes = np.bincount(groups)
    if seed is not None:
        return k_fold(len(sizes), count, seed)[groups]
    # Unshuffled, the largest group left goes to the lightest fold.
    fold_of, loads = np.empty(len(sizes), np.int16), [(0, fold) for fold in range(count)]
    for group in sizes.argsort(kind="stable")[::-1].tolist():
        load, fold_of[group] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[group]), loads[0][1]))
    return fold_of[groups]


def forward_blocks(times: Ints, count: int) -> Ints:
    """Blocks 1 to `count` hold equally many of the latest distinct times, and block 0 the rest."""
    distinct = int(times.max()) + 1
    from_end = (distinct - 1 - times) // (distinct // (count + 1))
    return np.maximum(count - from_end, 0)
