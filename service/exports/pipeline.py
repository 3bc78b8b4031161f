"""A model at one lambda as a fitted scikit-learn pipeline, whose `fit` solves the same problem again."""

import io

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from service.exports.cells import typed_columns
from service.exports.estimators import constant_estimator, linear_estimator
from service.exports.terms import BRANCHES
from service.model.inputs import level_index
from service.model.model import Model
from service.model.points import Point
from service.model.predictor import Predictor


def export_pipeline(model: Model, point: Point, *, standardize: bool) -> bytes:
    fit, file = Predictor(model, point), io.BytesIO()
    if fit.has_weight.any():
        pipeline = _linear_pipeline(fit, standardize)
    else:
        pipeline = Pipeline([("regression", constant_estimator(fit))])
    joblib.dump(pipeline, file)
    return file.getvalue()


def _linear_pipeline(fit: Predictor, standardize: bool) -> Pipeline:
    model, columns = fit.model, np.flatnonzero(fit.has_weight).tolist()
    readings = [level_index(model, at, None).reading if at in model.lookups else model.columns[at] for at in columns]
    levels = {model.columns[column].name: lookup.levels for column, lookup in model.lookups.items()}
    # Leaving out terms whose coefficient is 0 does not move the optimum.
    kept = fit.has_weight[model.terms.column] & (True if model.terms.selected is None else model.terms.selected)
    for grid in model.grids:
        kept[grid.terms] &= fit.has_weight[grid.columns].all()  # A pair's terms are listed under its first column.
    effects = [effect for effect in model.effects if kept[effect.terms].any() or not len(effect.terms)]
    branches = [BRANCHES[type(effect)](fit, effect, kept[effect.terms]) for effect in effects]
    parts = [(f"terms_{place}", branch.transformer, branch.columns) for place, branch in enumerate(branches)]
    preparation = Pipeline(
        [
            ("columns", typed_columns(readings, levels)),
            ("features", ColumnTransformer(parts)),
            ("impute", SimpleImputer(keep_empty_features=True)),
            ("scale", StandardScaler(with_mean=False, with_std=standardize)),  # Centring would fill sparse terms.
        ]
    ).set_output(transform="default")

    # Fitting on rows of gaps sets up each step. Then what they learned gives way to the model's numbers.
    gaps = pd.DataFrame("", range(2), [reading.name for reading in readings], object)
    gaps[[model.columns[offset.column].name for offset in model.offsets]] = np.e  # An offset may not be a gap.
    preparation.fit(gaps)
    means, coefs, scales = np.hstack([(branch.means, branch.coefs, branch.scales) for branch in branches])
    scales = np.where(standardize & (scales > 0), scales, 1)
    preparation["impute"].statistics_ = means
    if standardize:
        preparation["scale"].scale_ = scales
    regression = linear_estimator(fit, coefs * scales, fit.base - coefs @ means)
    return Pipeline([*preparation.steps, ("regression", regression)])
