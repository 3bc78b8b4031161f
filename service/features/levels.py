"""A categorical column as one term for each level, and the lookup table that any categorical column ends as."""

from dataclasses import dataclass

import numpy as np

from service import limits
from service.features.effect import Contribute, Effect, Inputs
from service.features.feature import Feature
from service.features.slots import Columns, Slots, SlotValues
from service.schema import Floats, Ints

ONE_HOT = "onehot"
OTHER_LEVELS = "(other)"


@dataclass
class Lookup(Effect):
    """Each level gives one of the column's terms a value, and leaves any others at 0."""

    column: int
    encoder: str
    levels: list[str | None]  # Those it knows. None is the level of a gap.
    term_of: Ints  # For each of them, and last for any unseen level.
    values: Floats  # Likewise. NaN puts all the column's terms at their training means.

    def effects(self, coefs: Floats, means: Floats) -> Floats:
        """What each level, and last an unseen one, adds to the average row's linear predictor."""
        return np.nan_to_num(coefs[self.term_of] * self.values - coefs @ means)

    def at(self, coefs: Floats, means: Floats, places: Ints) -> Contribute | None:
        column, place, effects = self.column, int(places[self.column]), self.effects(coefs, means)
        is_imputed = np.append(np.isnan(self.values[:-1]), False)
        imputes = is_imputed.any()

        def contribute(inputs: Inputs, contributions: Floats) -> None:
            contributions[place] = effects[inputs.codes[column]]
            if imputes:
                inputs.flag("imputed", column, is_imputed[inputs.codes[column]])

        return contribute if place >= 0 else None


@dataclass
class LevelColumn:
    """A categorical column of the loaded rows, whose levels are numbered by codes."""

    column: int  # Among the model's columns.
    levels: list[str | None]  # By code.
    counts: Ints  # By code, on the training rows.
    known: Ints  # The codes of the levels that the model lists.
    unseen_is_mean: bool  # Whether a level that training lacks counts as the average row.


def sorted_codes(levels: list[str | None]) -> Ints:
    """In the order of their levels, with the gap last."""
    return np.array(sorted(range(len(levels)), key=lambda code: (levels[code] is None, levels[code] or "")))


class OneHot(Feature):
    kind, is_one_block, sums_to_one = "levels", True, True

    def __init__(self, source: LevelColumn, slots: Slots, *, has_test_rows: bool) -> None:
        self._source = source
        kept = sorted_codes(source.levels)
        kept = kept[source.counts[kept] > 0]
        pools = len(kept) > limits.LEVELS
        if pools:  # The rarest levels share the last term.
            kept = kept[np.sort(source.counts[kept].argsort(kind="stable")[1 - limits.LEVELS :])]
        self._names = [source.levels[code] for code in kept] + [OTHER_LEVELS] * pools
        self.term_columns = np.full(len(self._names), source.column)

        # Levels that only test rows have share one more slot, after those of the terms.
        self._term_of_code = np.where(source.counts > 0, len(self._names) - 1, len(self._names))
        self._term_of_code[kept] = np.arange(len(kept))
        self._entry, self._slots = slots.add_level_set(len(self._names) + has_test_rows)
        self._slot_of_code = self._slots.start + self._term_of_code

    def term_slots(self, split: int) -> Ints:
        return self._slots.start + np.arange(len(self._names))

    def term_labels(self) -> list[tuple[str, str | None]]:
        return [(level_suffix(level), level) for level in self._names]

    def write(self, out: SlotValues, columns: Columns) -> None:
        out.levels[self._entry] = self._slot_of_code[columns[self._source.column]]

    def unseen_slots(self, means: Floats) -> Ints | None:
        if not self._source.unseen_is_mean or means[self._slots].all():
            return None
        return self._slots.start + np.flatnonzero(means[self._slots] == 0)

    def effect(self, terms: Ints) -> Lookup:
        source, known = self._source, self._source.known
        values = np.append(np.ones(len(known)), np.nan if source.unseen_is_mean else 0)
        levels = [source.levels[code] for code in known]
        return Lookup(terms, source.column, ONE_HOT, levels, np.append(self._term_of_code[known], 0), values)


def level_suffix(level: str | None) -> str:
    return f"_{level or '(missing)'}"
