"""A model's coefficients, path and validation curve, as JSON-ready data."""

from typing import Any

import numpy as np

from service.errors import NotFound
from service.model.model import Model
from service.model.points import Point
from service.model.stability import Stability

_LARGEST_LOG = 709  # Of a float.


def _labels(model: Model, term: int) -> dict[str, Any]:
    column = model.columns[model.terms.column[term]].name
    return {"name": model.term_names[term], "column": column, "level": model.terms.level[term]}


def _records(columns: dict[str, Any], count: int) -> list[dict[str, Any]]:
    """Parallel arrays as one object each; None stands for an array of nulls."""
    lists = [[None] * count if values is None else values.tolist() for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def coefficients(model: Model, point: Point, *, only_nonzero: bool = False) -> dict[str, Any]:
    terms, path, coefs = model.terms, model.path, model.coefficients(point)
    stability = None
    if path.folds_nonzero is not None and model.curve:
        stability = point.of(path.folds_nonzero) / model.curve.folds
    figures = {
        "coefficient": coefs,
        "standardized": coefs * terms.scale,
        **({"ratio": np.exp(np.minimum(coefs, _LARGEST_LOG))} if model.family.ratio else {}),
        "stability": stability,
        "score": terms.score,
        "selected": terms.selected,
    }
    shown = np.flatnonzero(coefs) if only_nonzero else np.arange(len(coefs))
    of_shown = {name: None if values is None else values[shown] for name, values in figures.items()}
    records = _records(of_shown, len(shown))
    return {
        "lambda": point.lambda_,
        "intercept": point.of(model.intercepts),
        "smearing": path.smearing_at(point),
        "terms": [_labels(model, term) | own for term, own in zip(shown.tolist(), records, strict=True)],
        "warnings": [notice.model_dump() for notice in point.notices()],
    }


def path(model: Model, top: int | None) -> dict[str, Any]:
    """With `top`, only that many terms: the strongest at the chosen lambda, then anywhere on the path."""
    stored, sizes = model.path, np.abs(model.standardized)
    shown = np.arange(len(stored.terms))
    if top is not None:
        shown = np.lexsort((-sizes.max(axis=0), -sizes[stored.chosen]))[:top]
    coefs, standardized = (np.ascontiguousarray(values.T[shown]) for values in (stored.coefs, model.standardized))
    return {
        "lambdas": stored.lambdas.tolist(),
        "l1_ratios": stored.l1_ratios.tolist(),
        "intercepts": model.intercepts.tolist(),
        "nonzero": np.count_nonzero(stored.coefs, axis=1).tolist(),
        "terms": [
            _labels(model, term) | {"coefficients": own, "standardized": scaled}
            for term, own, scaled in zip(stored.terms[shown].tolist(), coefs, standardized, strict=True)
        ],
    }


def stability(model: Model, found: Stability | None) -> dict[str, Any]:
    if found is None:
        raise NotFound('This model\'s job had no stability selection. Train it again with `"stability": true`.')
    frequencies = found.frequencies.tolist()
    columns = [
        {
            "name": model.columns[place].name,
            "frequency": frequencies[place],
            "selected": frequencies[place] >= found.threshold,
        }
        for place in np.argsort(-found.frequencies, kind="stable").tolist()
    ]
    settings = {"threshold": found.threshold, "picks": found.picks, "resamples": found.resamples}
    return settings | {"false_positives": found.false_positives, "columns": columns}


def validation_curve(model: Model) -> dict[str, Any]:
    curve = model.curve
    if curve is None:
        return {"metric": None, "folds": 0, "points": []}
    figures: dict[str, Any] = {"lambda": curve.lambdas, "l1_ratio": curve.l1_ratios, "l1": curve.l1, "l2": curve.l2}
    figures |= {
        axis: np.array(values, object) for axis, values in curve.axes.items() if axis == "k" or values[0] is not None
    }
    figures |= {"mean": curve.mean, "se": curve.se, "train": curve.train, "nonzero": curve.nonzero}
    return {"metric": curve.metric, "folds": curve.folds, "points": _records(figures, len(curve.mean))}
