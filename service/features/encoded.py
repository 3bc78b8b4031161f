"""A categorical column as one term, whose value for each level an `Encoder` learns again in each split.

An encoding that looks at the response is cross-fitted: a training row takes its value from the other inner folds, so
that its own response cannot leak into it. Version 0 of an encoding is learned on all of a split's training rows, and
version f without inner fold f.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from service.features.encoders.encoder import INNER_FOLDS, Encoder, Examples, FoldTotals
from service.features.feature import Feature
from service.features.levels import LevelColumn, Lookup
from service.features.slots import Columns, Slots, SlotValues
from service.schema import Flags, Floats, Ints


@dataclass
class EncodingRows:
    """What encodings are learned from. Arrays run along all the loaded rows."""

    response: Floats
    weights: Floats | None
    splits: int
    training_rows: Callable[[int], Flags]  # Of a split.
    inner_folds: Callable[[], Ints]  # (splits, rows): from 1 for a split's training rows, and 0 for the others.
    is_forward: bool  # Whether a row may learn only from earlier inner folds.


class Encoded(Feature):
    def __init__(self, source: LevelColumn, slots: Slots, encoder: Encoder, codes: Ints, rows: EncodingRows) -> None:
        self._source, self._encoder = source, encoder
        self.term_columns = np.array([source.column])
        self._versions = rows.inner_folds() if encoder.uses_response else None
        learned = [self._learn(codes, rows, split) for split in range(rows.splits)]
        tables, shifts, encodings = zip(*learned, strict=True)
        self._final = encodings[-1]
        self._tables = np.array(tables)  # (splits, versions, levels and one unseen)
        self._shifts = np.array(shifts)
        self._slots = slots.add_dense(self._shifts)  # One for each split.

    def _learn(self, codes: Ints, rows: EncodingRows, split: int) -> tuple[Floats, float, Floats]:
        """Each version of one split's encoding, a typical value of it, and version 0 with NaN for the mean."""
        training = rows.training_rows(split)
        codes = codes[training]
        versions = 0 if self._versions is None else self._versions[split, training]
        totals = FoldTotals(codes, lambda: rows.response[training], versions, len(self._source.levels) + 1)
        folds = np.arange(INNER_FOLDS + 1)

        whole = Examples(totals, folds >= 0)
        encodings = [self._encoder.learn(whole)]
        for fold in folds[1:] if self._versions is not None else []:
            others = Examples(totals, folds < fold if rows.is_forward else folds != fold)
            # With nothing to learn from, every level is like an unseen one.
            encodings.append(
                self._encoder.learn(others) if others.counts.any() else encodings[0][-1:].repeat(totals.levels)
            )
        table = np.array(encodings)
        table[np.isinf(table)] = np.nan

        values = table[versions, codes]
        has_value = ~np.isnan(values)
        weights = has_value if rows.weights is None else rows.weights[training] * has_value
        shift = np.nan_to_num(values[has_value.argmax()])
        mean = shift + np.where(has_value, values - shift, 0) @ weights / (weights.sum() or 1)
        if self._source.unseen_is_mean:
            table[0, ~self._encoder.knows(whole.counts)] = np.nan
        return np.where(np.isnan(table), mean, table), shift, table[0].copy()

    def term_slots(self, split: int) -> Ints:
        return self._slots[split : split + 1]

    def write(self, out: SlotValues, columns: Columns) -> None:
        splits = np.arange(len(self._tables))[:, None]
        versions = 0 if self._versions is None else self._versions[:, out.rows]
        out.dense[self._slots] = self._tables[splits, versions, columns[self._source.column]] - self._shifts[:, None]

    def effect(self, terms: Ints) -> Lookup:
        source, known = self._source, self._source.known
        levels, values = [source.levels[code] for code in known], self._final[[*known, -1]]
        return Lookup(terms, source.column, self._encoder.name, levels, np.zeros(len(values), int), values)
