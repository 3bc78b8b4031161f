"""For each kind of `Effect`, the transformer that makes its terms from typed columns. NaN stands for a term's mean."""

from collections.abc import Callable
from functools import partial
from operator import getitem, methodcaller
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from service.exports.cells import level_codes
from service.features.levels import Lookup
from service.features.numeric import Lines
from service.model.inputs import level_index
from service.model.model import Model
from service.schema import Flags, Floats


class Branch(NamedTuple):
    transformer: TransformerMixin
    columns: list[str]
    means: Floats  # Of what the transformer gives, on the training rows.


def _lines(model: Model, lines: Lines, kept: Flags) -> Branch:
    means = model.terms.mean[lines.terms[kept]]
    centre = FunctionTransformer(methodcaller("sub", means))  # Keeps the digits that a large intercept would cancel.
    return Branch(centre, [model.columns[column].name for column in lines.columns[kept]], np.zeros(len(means)))


def _lookup(model: Model, lookup: Lookup, kept: Flags) -> Branch:
    """A level picks its row of a table of terms. An unseen one gets the code -1, and so the last row."""
    levels, terms = len(lookup.values), len(lookup.terms)
    table = sparse.coo_array((lookup.values, (np.arange(levels), lookup.term_of)), (levels, terms)).tolil()
    table[np.isnan(lookup.values)] = np.nan
    codes = level_codes(lookup.levels, level_index(model, lookup.column, None).reading)
    rows = table.tocsr()[[*codes.values(), -1]][:, kept]
    encoder = OrdinalEncoder(categories=[list(codes)], dtype=int, handle_unknown="use_encoded_value", unknown_value=-1)
    transformer = make_pipeline(encoder, FunctionTransformer(np.ravel), FunctionTransformer(partial(getitem, rows)))
    return Branch(transformer, [model.columns[lookup.column].name], model.terms.mean[lookup.terms[kept]])


# `kept` flags those of the effect's terms that the branch must give.
BRANCHES: dict[type, Callable[[Model, Any, Flags], Branch]] = {Lines: _lines, Lookup: _lookup}
