"""Decide a job's family, and for a target of two values, which is the positive class."""

from collections import Counter
from contextlib import suppress

import numpy as np

from service.errors import InvalidInput, quoted
from service.families import FAMILIES, Binomial, Family, LogGaussian, Tweedie
from service.families.family import Label
from service.model.target import class_key, is_gap_word
from service.tables.cells.arrays import clean, factorize
from service.tables.cells.levels import as_levels
from service.tables.cells.numbers import BOOLEAN_WORDS
from service.tables.dataset import Dataset
from service.tables.profiling.describe import KEEP_AS_TEXT
from service.tables.profiling.profile import Column
from service.training.planning.config import TrainingConfig

_MOST_SPELLINGS = 50


def choose_family(dataset: Dataset, target: Column, config: TrainingConfig) -> tuple[Family, Column]:
    """`target` is the column read as numbers. Returns the family, and the column as that family reads it."""
    place = next(place for place, column in enumerate(dataset.profile.columns) if column.name == target.name)
    was_text = dataset.profile.columns[place].type == "categorical"
    holds_words = target.type == "categorical" or (was_text and target.problem is not None)
    has_classes = holds_words or _is_zero_or_one(target) or config.positive is not None
    if config.target_transform:
        return LogGaussian(), target
    if config.family == "binomial" or (config.family == "auto" and has_classes):
        column = dataset.reread({target.name: "categorical"}, config.read).columns[place] if holds_words else target
        if column.problem or column.type == "date":
            return Binomial(), column  # The checks say what is wrong with it.
        labels = _labels(dataset, column)
        if len(labels) != 2:
            raise InvalidInput(_why_not_two(labels, column, target))
        as_numbers = {"min": 0.0, "max": 1.0, "whole": True, "distinct": 2}
        return Binomial(_in_order(labels, column, config.positive)), column.model_copy(update=as_numbers)
    if config.power:
        return Tweedie(config.power), target
    return FAMILIES["gaussian" if config.family == "auto" else config.family](), target


def _is_zero_or_one(column: Column) -> bool:
    return not column.problem and (column.distinct, column.min, column.max) == (2, 0, 1)


def _labels(dataset: Dataset, column: Column) -> list[Label]:
    """The classes in their commonest spellings, the rarest class last. Empty if they are many."""
    if _is_zero_or_one(column) and not column.boolean:
        return [0, 1]
    if column.distinct > _MOST_SPELLINGS:
        return []
    rows: Counter[str | float | None] = Counter()
    label_of: dict[str | float | None, Label] = {}
    for spelling, count in _count_spellings(dataset, column).most_common():
        key = class_key(spelling, column)
        if key == key:  # A gap among numbers is NaN.
            rows[key] += count
            label_of.setdefault(key, _as_label(spelling, key, column))
    labels = [label_of[key] for key in sorted(rows, key=lambda key: (-rows[key], str(key)))]
    # Beside one other word, "none" is a class. Beside more, it is a gap.
    return [label for label in labels if len(labels) == 2 or not is_gap_word(str(label))]


def _why_not_two(labels: list[Label], column: Column, as_numbers: Column) -> str:
    name, count = quoted(column.name), len(labels) or column.distinct
    if count < 2:
        return f"The target {name} needs rows of two classes, and has {count}. Send rows of both."
    if column.type == "numeric":
        return (
            f"A binomial target has two values, and {name} has {count:,}, from {column.min:g} to {column.max:g}. "
            "Recode it as 0 and 1, or use another `family` and no `positive`."
        )
    if as_numbers.problem and as_numbers.min is not None:
        advice = f"If it holds numbers: {as_numbers.problem.replace(KEEP_AS_TEXT, '').strip()}"
    else:
        advice = "Recode it as one class against the rest, or as numbers such as ranks."
    rarest = f" (the rarest is {quoted(labels[-1])})" if labels else ""
    return f"`target` must be numeric or have two classes, and {name} has {count:,} classes{rarest}. {advice}"


def _count_spellings(dataset: Dataset, column: Column) -> Counter[str | float]:
    counts: Counter[str | float] = Counter()
    for [cells] in dataset.batches([column]):
        distinct, places = factorize(cells)
        spellings, rows = distinct.to_pylist(), np.bincount(places, minlength=len(distinct)).tolist()
        for spelling, level, count in zip(spellings, as_levels(spellings, column), rows, strict=False):
            if level is not None and count:
                counts[spelling] += count
    return counts


def _as_label(spelling: str | float, key: str | float | None, column: Column) -> Label:
    text = clean(str(spelling))
    if isinstance(key, float) and text.lower() not in BOOLEAN_WORDS:
        return int(key) if key.is_integer() else key
    return {"true": True, "false": False}.get(text, text) if column.boolean else text


def _in_order(classes: list[Label], column: Column, positive: Label | None) -> tuple[Label, Label]:
    keys = [class_key(label, column) for label in classes]
    if positive is None:
        truths = [1.0 if key == 1 else BOOLEAN_WORDS.get(str(key).lower()) for key in keys]
        first_is_positive = truths[0] == 1 or truths[1] == 0
    else:
        wanted = None
        with suppress(InvalidInput):
            wanted = class_key(
                int(positive) if isinstance(positive, bool) and column.type == "numeric" else positive, column
            )
        if wanted not in keys:
            raise InvalidInput(
                f"`positive` is {quoted(positive)}, and the target's classes are {' and '.join(map(quoted, classes))}. "
                "Send one of those."
            )
        first_is_positive = wanted == keys[0]
    return (classes[1], classes[0]) if first_is_positive else (classes[0], classes[1])
