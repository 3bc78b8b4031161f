"""Record how the features were distributed in training, from a sample of the rows. Drift is measured against it."""

import numpy as np

from service.model.distributions import Distributions, bin_counts, commonest
from service.model.model import Model
from service.schema import Floats, Ints
from service.training.design.design import Design

# Sampling n rows adds about 9 / n to a population stability index, of which 0.1 is the least that counts as a change.
_FEWEST_ROWS, _MOST_ROWS, _CELLS = 1_000, 4_000, 200_000


def training_distributions(design: Design, model: Model) -> Distributions:
    rows, place_of = design.rows, {column.name: place for place, column in enumerate(model.columns)}
    sampled = _sampled_rows(design, len(model.columns))
    block = rows.take(sampled)
    values = block.numbers[len(block.numbers) - len(rows.numeric) :]
    deciles = _deciles(values)
    categorical = zip(rows.categorical, rows.vocabularies, block.codes, strict=False)
    return Distributions(
        numeric_columns=np.array([place_of[column.name] for column in rows.numeric], int),
        deciles=deciles,
        shares=bin_counts(values, deciles) / len(sampled),
        levels={
            place_of[column.name]: commonest(vocabulary.levels, np.bincount(own_codes) / len(sampled))
            for column, vocabulary, own_codes in categorical
        },
    )


def _sampled_rows(design: Design, columns: int) -> Ints:
    """Training rows, in order."""
    partition, wanted = design.partition, min(max(_CELLS // columns, _FEWEST_ROWS), _MOST_ROWS)
    is_training = partition.training_rows(partition.final.number)
    if partition.final.rows <= wanted:
        return np.flatnonzero(is_training)
    draws = wanted * len(is_training) // partition.final.rows
    drawn = np.sort(np.random.default_rng(0).choice(len(is_training), draws, replace=False))
    return drawn[is_training[drawn]]


def _deciles(values: Floats) -> Floats:
    """Order statistics of each column's values. Gaps sort last."""
    present = np.count_nonzero(~np.isnan(values), axis=1)
    ranks = (present[:, None] * np.arange(1, 10) - 1) // 10
    return np.take_along_axis(np.sort(values, axis=1), ranks, axis=1)
