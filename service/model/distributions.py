"""How each feature was distributed over the training rows, as a few bins that later tables are counted into."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from service.schema import Floats, Ints

COMMONEST_LEVELS = 20

LevelShares = dict[str | None, float]  # Of the commonest levels. All others make one more bin.


@dataclass
class Distributions:
    numeric_columns: Ints  # Places among the model's columns.
    deciles: Floats  # (numeric columns, 9), of the values that were there.
    shares: Floats  # (numeric columns, 11): of the rows in each bin of `bin_counts`.
    levels: dict[int, LevelShares]  # By categorical column.


def bin_counts(values: Floats, deciles: Floats) -> Ints:
    """For `values` of (columns, rows): the rows up to each decile from the one before, above the last, and gaps."""
    edges = deciles.copy()
    # A value that fills several deciles, as 1 may among 0 and 1, gets a bin to itself.
    is_repeated = edges[:, :-1] == edges[:, 1:]
    edges[:, :-1][is_repeated] = np.nextafter(edges[:, :-1][is_repeated], -np.inf)
    up_to_edges = [np.count_nonzero(values <= edge[:, None], axis=1) for edge in edges.T]
    present = np.count_nonzero(~np.isnan(values), axis=1)
    return np.diff([*up_to_edges, present], axis=0, prepend=0, append=values.shape[1]).T


def commonest(levels: Sequence[str | None], shares: Floats) -> LevelShares:
    places = np.argsort(-shares, kind="stable")[:COMMONEST_LEVELS].tolist()
    return {levels[place]: float(shares[place]) for place in places if shares[place] > 0}
