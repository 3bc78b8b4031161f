"""A model at one lambda as a fitted pipeline of stock scikit-learn parts, for a raw DataFrame."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter, methodcaller
from typing import Any, TypeVar

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from service.errors import quoted
from service.exports import steps
from service.exports.document import ExportedLevels, ExportedModel, ExportedNumbers, export_document
from service.model.model import Model
from service.model.points import Point
from service.tables.cells.arrays import level_of
from service.tables.cells.reading import Reading

Exported = TypeVar("Exported", ExportedNumbers, ExportedLevels)


@dataclass
class _Branch:
    """Some columns, how they become features, and those features' coefficients."""

    columns: list[str]
    transformer: Pipeline
    coefs: list[float]


def export_pipeline(model: Model, point: Point) -> bytes:
    file = io.BytesIO()
    joblib.dump(_build(export_document(model, point)), file)
    return file.getvalue()


def _build(document: ExportedModel) -> Pipeline:
    if not document.columns:
        constant = document.base if document.smearing is None else document.smearing * math.exp(document.base)
        return Pipeline([("regression", DummyRegressor())]).fit([[0]], [constant])
    numbers = [column for column in document.columns if isinstance(column, ExportedNumbers)]
    levels = [column for column in document.columns if isinstance(column, ExportedLevels)]
    branches = list(_number_branches(numbers))
    for group in _read_alike(levels, "fold_levels", "level_numbers"):
        branches += _level_branches(group)
    names = [column.name for column in document.columns]
    filled = [column.name for column in numbers if column.fill is not None]
    features = ColumnTransformer(
        [(f"branch_{place}", branch.transformer, branch.columns) for place, branch in enumerate(branches)]
    )
    regression = LinearRegression()
    if document.smearing is not None:
        regression = TransformedTargetRegressor(regression, func=np.log, inverse_func=np.exp)
    pipeline = Pipeline(
        [
            ("columns", steps.chain(*steps.select_columns(names, filled))),
            ("features", features.set_output(transform="default")),
            ("regression", regression),
        ]
    )
    # Fitting on a row of gaps sets up each part; then what they learned gives way to the model's numbers.
    pipeline.fit(pd.DataFrame(np.full((1, len(names)), "", object), columns=names, dtype=object), [1.0])
    linear = getattr(regression, "regressor_", regression)
    linear.coef_ = np.concatenate([branch.coefs for branch in branches])
    unseen = sum(column.unseen_effect for column in levels)
    linear.intercept_ = document.base + unseen + math.log(document.smearing or 1)
    return pipeline


def _read_alike(columns: list[Exported], *fields: str) -> list[list[Exported]]:
    """There is one branch for each way of reading, however many columns share it."""
    ways: dict[tuple[Any, ...], list[Exported]] = defaultdict(list)
    for column in columns:
        ways[attrgetter(*fields)(column)].append(column)
    return list(ways.values())


def _number_branches(columns: list[ExportedNumbers]) -> Iterator[_Branch]:
    for group in _read_alike(columns, *(Reading.model_fields.keys() - {"name"})):
        read = steps.read_dates if group[0].type == "date" else steps.read_numbers
        # Centring keeps the digits that a large intercept would cancel.
        centre = methodcaller("__sub__", np.array([column.mean for column in group]))
        fill = SimpleImputer(strategy="constant", fill_value=0, keep_empty_features=True)
        yield _Branch(
            [column.name for column in group],
            make_pipeline(steps.chain(*read(group[0], len(group)), centre), fill),
            [column.coefficient for column in group],
        )


def _level_branches(columns: list[ExportedLevels]) -> Iterator[_Branch]:
    """An unseen level has no feature, so its effect is in the intercept and others are measured from it."""
    levels = sorted({level for column in columns for level in (*column.effects, *column.missing_values)})
    spelled = steps.chain(*steps.read_levels(columns[0], 1)).transform(pd.DataFrame({"level": levels}))
    spelling = dict(zip(levels, spelled.ravel(), strict=True))
    categories, coefs = [], []
    for column in columns:
        effects = {spelling[level]: effect for level, effect in column.effects.items()}
        effects |= dict.fromkeys([steps.GAP_LEVEL, *map(spelling.get, column.missing_values)], column.missing_effect)
        categories.append(list(effects))
        coefs += [effect - column.unseen_effect for effect in effects.values()]
    encoder = OneHotEncoder(categories=categories, handle_unknown="ignore")
    reader = steps.chain(*steps.read_levels(columns[0], len(columns)))
    yield _Branch([column.name for column in columns], make_pipeline(reader, encoder), coefs)
    yield from _guard_branches(columns, _lost_by_read_csv(levels))


def _guard_branches(columns: list[ExportedLevels], lost: dict[str, float]) -> Iterator[_Branch]:
    """Refuse a cell that may be all that is left of a level, rather than take it for another."""
    for column in columns:
        if levels := [level for level in column.effects if level in lost]:
            reason = (
                f"Column {quoted(column.name)} has levels such as {quoted(levels[0])}, which pandas turns "
                "into gaps or numbers. Use read_csv(dtype=str, keep_default_na=False); a gap is then ''."
            )
            guard = steps.refuse([lost[level] for level in levels], reason)
            yield _Branch([column.name], steps.chain(*guard), [0.0])


def _lost_by_read_csv(levels: list[str]) -> dict[str, float]:
    """The levels that `read_csv` changes by default, such as NA and 007, and what they become."""
    text = pd.read_csv(io.StringIO(pd.DataFrame({"level": levels}).to_csv(quoting=csv.QUOTE_ALL)), dtype=str)["level"]
    numbers = pd.to_numeric(text, errors="coerce").astype(float).tolist()
    return {
        level: number
        for level, is_gap, number in zip(levels, text.isna(), numbers, strict=True)
        if is_gap or level_of(number) not in (level, None)
    }
