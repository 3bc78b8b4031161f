"""For each kind of `Effect`, the transformer that makes its terms from typed columns. NaN stands for a term's mean."""

from collections.abc import Callable
from functools import partial
from operator import getitem, methodcaller
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from service.exports.cells import level_codes
from service.exports.stock import Step, compose
from service.features.axis import Axis
from service.features.calendar import DAYS_A_YEAR, YEAR_START
from service.features.gap import Missing
from service.features.grid import Grid
from service.features.levels import Lookup
from service.features.numeric import Lines
from service.features.offset import Offset
from service.model.inputs import level_index
from service.model.predictor import Predictor
from service.schema import Flags, Floats, Ints

PARTS: dict[str, list[Step]] = {  # From a DataFrame of days, for each entry of `CALENDAR`.
    "hour": [methodcaller("mul", 24), methodcaller("add", 1e-6), np.floor, methodcaller("mod", 24)],
    "weekday": [np.floor, methodcaller("add", 3), methodcaller("mod", 7)],
    "season": [
        methodcaller("sub", YEAR_START),
        methodcaller("mod", DAYS_A_YEAR),
        methodcaller("mul", 24 / DAYS_A_YEAR),
    ],
}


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
    hold = methodcaller("clip", *lines.held_within()[:, kept])
    centre = partial(np.add, -means)  # Keeps the digits that a large intercept would cancel.
    transformer = FunctionTransformer(compose(np.asarray, hold, centre))
    return Branch(transformer, names, np.zeros(len(terms)), fit.coefs[terms], model.terms.scale[terms])


def _branch(fit: Predictor, transformer: TransformerMixin, columns: list[int], terms: Ints) -> Branch:
    model = fit.model
    names = [model.columns[column].name for column in dict.fromkeys(columns)]
    return Branch(transformer, names, model.terms.mean[terms], fit.coefs[terms], model.terms.scale[terms])


def _lookup(fit: Predictor, lookup: Lookup, kept: Flags) -> Branch:
    levels, terms = len(lookup.values), len(lookup.terms)
    table = sparse.coo_array((lookup.values, (np.arange(levels), lookup.term_of)), (levels, terms)).tolil()
    table[np.isnan(lookup.values)] = np.nan
    return _branch(fit, _by_level(fit, lookup.column, table.tocsr()[:, kept]), [lookup.column], lookup.terms[kept])


def _by_level(fit: Predictor, column: int, table: Any) -> TransformerMixin:
    """A level picks its row of the table. An unseen one gets the code -1, and so the last row."""
    codes = level_codes(fit.model.lookups[column].levels, level_index(fit.model, column, None).reading)
    rows = table[[*codes.values(), -1]]
    encoder = OrdinalEncoder(categories=[list(codes)], dtype=int, handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(encoder, FunctionTransformer(np.ravel), FunctionTransformer(partial(getitem, rows)))


def _missing(fit: Predictor, missing: Missing, kept: Flags) -> Branch:
    indicator = FunctionTransformer(compose(np.isnan, methodcaller("astype", float)))
    return _branch(fit, indicator, [missing.column], missing.terms)


def _grid(fit: Predictor, grid: Grid, kept: Flags) -> Branch:
    if len(grid.axes) == 1:
        return _branch(fit, _along(fit, grid.axes[0], grid.axes[0].basis[kept]), grid.columns, grid.terms[kept])
    # For each of a pair's terms, each side gives its factor. At a gap, their product is 0.
    factors = np.unravel_index(np.flatnonzero(kept), [len(axis.basis) for axis in grid.axes])
    sides = [
        (f"side_{place}", _along(fit, axis, axis.basis[own]), [fit.model.columns[axis.column].name])
        for place, (axis, own) in enumerate(zip(grid.axes, factors, strict=True))
    ]
    multiply = compose(methodcaller("reshape", -1, 2, int(kept.sum())), methodcaller("prod", axis=1), np.nan_to_num)
    transformer = make_pipeline(ColumnTransformer(sides), FunctionTransformer(multiply))
    return _branch(fit, transformer, grid.columns, grid.terms[kept])


def _along(fit: Predictor, axis: Axis, basis: Floats) -> TransformerMixin:
    """Terms with these values at the nodes: the first, plus each later rise times the share of it that a row passed."""
    if axis.node_of_code is not None:
        position = _by_level(fit, axis.column, axis.node_of_code[:, None])
    else:
        position = FunctionTransformer(compose(*(PARTS[axis.part] if axis.part else []), np.asarray))
    past_knots, by_widths = partial(np.add, -axis.knots[:-1]), partial(np.multiply, 1 / np.diff(axis.knots))
    passed: list[Step] = [past_knots, by_widths, methodcaller("clip", 0, 1)]
    terms: list[Step] = [methodcaller("dot", np.diff(basis).T), partial(np.add, basis[:, 0])]
    return make_pipeline(position, FunctionTransformer(compose(*passed, *terms)))


def _offset(fit: Predictor, offset: Offset, kept: Flags) -> Branch:
    """scikit-learn has no offsets, so this is a term whose coefficient is 1. A gap is refused before it is imputed."""
    steps = [np.log, np.asarray_chkfinite] if offset.is_exposure else [np.asarray_chkfinite]
    name = fit.model.columns[offset.column].name
    return Branch(FunctionTransformer(compose(*steps)), [name], np.zeros(1), np.ones(1), np.ones(1))


# `kept` flags those of the effect's terms that the branch must give.
BRANCHES: dict[type, Callable[[Predictor, Any, Flags], Branch]] = {
    Lines: _lines,
    Lookup: _lookup,
    Missing: _missing,
    Grid: _grid,
    Offset: _offset,
}
