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
from service.exports.stock import compose
from service.features.levels import Lookup
from service.features.numeric import Lines
from service.features.offset import Offset
from service.model.inputs import level_index
from service.model.predictor import Predictor
from service.schema import Flags, Floats


class Branch(NamedTuple):
    transformer: TransformerMixin
    columns: list[str]
    # Of each term that the transformer gives:
    means: Floats  # Its value in the row whose linear predictor is the model's base.
    coefs: Floats
    scales: Floats


def _lines(fit: Predictor, lines: Lines, kept: Flags) -> Branch:
    model, terms = fit.model, lines.terms[kept]
    means, names = model.terms.mean[terms], [model.columns[column].name for column in lines.columns[kept]]
    centre = FunctionTransformer(methodcaller("sub", means))  # Keeps the digits that a large intercept would cancel.
    return Branch(centre, names, np.zeros(len(terms)), fit.coefs[terms], model.terms.scale[terms])


def _lookup(fit: Predictor, lookup: Lookup, kept: Flags) -> Branch:
    """A level picks its row of a table of terms. An unseen one gets the code -1, and so the last row."""
    model, levels, terms = fit.model, len(lookup.values), len(lookup.terms)
    table = sparse.coo_array((lookup.values, (np.arange(levels), lookup.term_of)), (levels, terms)).tolil()
    table[np.isnan(lookup.values)] = np.nan
    codes = level_codes(lookup.levels, level_index(model, lookup.column, None).reading)
    rows = table.tocsr()[[*codes.values(), -1]][:, kept]
    encoder = OrdinalEncoder(categories=[list(codes)], dtype=int, handle_unknown="use_encoded_value", unknown_value=-1)
    transformer = make_pipeline(encoder, FunctionTransformer(np.ravel), FunctionTransformer(partial(getitem, rows)))
    name, given = model.columns[lookup.column].name, lookup.terms[kept]
    return Branch(transformer, [name], model.terms.mean[given], fit.coefs[given], model.terms.scale[given])


def _offset(fit: Predictor, offset: Offset, kept: Flags) -> Branch:
    """scikit-learn has no offsets, so this is a term whose coefficient is 1. A gap is refused before it is imputed."""
    steps = [np.log, np.asarray_chkfinite] if offset.is_exposure else [np.asarray_chkfinite]
    name = fit.model.columns[offset.column].name
    return Branch(FunctionTransformer(compose(*steps)), [name], np.zeros(1), np.ones(1), np.ones(1))


# `kept` flags those of the effect's terms that the branch must give.
BRANCHES: dict[type, Callable[[Predictor, Any, Flags], Branch]] = {Lines: _lines, Lookup: _lookup, Offset: _offset}
