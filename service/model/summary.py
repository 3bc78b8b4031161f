"""A model's description, as callers see it."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from service.families.family import Label
from service.families.metrics import METRICS
from service.schema import Notice, Schema
from service.tables.cells.reading import ColumnType

PenaltyType = Literal["ridge", "lasso", "elastic_net"]


def _list_other_metrics(schema: dict[str, Any]) -> None:
    for name, metric in METRICS.items():
        schema["properties"].setdefault(name, {"type": ["number", "null"], "description": f"{metric.label}."})


class Metrics(Schema):
    """Errors in the target's own units, weighted if rows are. An undefined one is null."""

    # Every model has the fields below, and a new one has every other metric of its family too.
    model_config = ConfigDict(extra="allow", json_schema_extra=_list_other_metrics)

    mse: float | None
    """Mean squared error."""
    rmse: float | None
    """The square root of `mse`."""
    mae: float | None
    """Mean absolute error."""
    r2: float | None
    """The share of the target's variance that is explained."""


class ModelMetrics(Schema):
    """How well the model predicts at its chosen lambda."""

    train: Metrics
    """On the rows it was fitted to."""
    cv: Metrics | None
    """Errors are the mean over validation folds, and `r2` is of all their rows together, unless it is the job's
    `cv.metric`. Null without validation."""
    test: Metrics | None
    """On the test rows. Null without a test split."""
    baseline: Metrics | None
    """Of predicting the training mean: on the test rows if there are any, else cross-validated."""


class RowCounts(Schema):
    """What became of the table's rows."""

    train: int
    """Fitted and validated on."""
    test: int
    """Held out for the test."""
    dropped: int
    """Without a target, of weight 0, or duplicates."""


class FeatureColumn(Schema):
    """A column that the model uses."""

    name: str
    """The column's name."""
    type: ColumnType
    """How it is read."""
    encoder: str | None = Field(None, exclude_if=lambda encoder: encoder is None)
    """How a categorical column becomes terms: `onehot`, `ordinal`, or another word of `encoders`."""


class Summary(Schema):
    model_config = ConfigDict(validate_by_name=True)

    target: str
    """The column that the model predicts."""
    family: str = "gaussian"
    """How the target is modelled: gaussian, binomial, poisson, gamma or tweedie."""
    classes: tuple[Label, Label] | None = Field(None, exclude_if=lambda classes: classes is None)
    """For binomial, the negative class and the positive one, whose probability is predicted."""
    power: float | None = Field(None, exclude_if=lambda power: power is None)
    """For tweedie, the power of the mean that the variance grows as."""
    penalty: PenaltyType
    """The kind of penalty."""
    lambda_: float = Field(alias="lambda")
    """The chosen strength of the penalty."""
    l1_ratio: float
    """The chosen mix: 0 is ridge, 1 is lasso."""
    l1: float
    """The chosen textbook strength on sum|b|: 2n * lambda * l1_ratio."""
    l2: float
    """The chosen textbook strength on sum b^2: n * lambda * (1 - l1_ratio)."""
    k: int | None
    """The chosen number of terms, under `select_k_best`."""
    flexible: bool | None = Field(None, exclude_if=lambda flexible: flexible is None)
    """Where terms were chosen from the data, whether they beat straight lines. `config` lists them."""
    gamma: float | None = Field(None, exclude_if=lambda gamma: gamma is None)
    """Under `penalty.relax`, the chosen share of the penalized fit. The rest is the unpenalized one."""
    lambda_min: float | None
    """The lambda with the best validated score."""
    lambda_1se: float | None
    """The largest lambda whose score is within one standard error of the best."""
    rows: RowCounts
    """How many rows were trained on, held out and dropped."""
    features: list[FeatureColumn]
    """The columns used."""
    terms: int
    """Terms after encoding."""
    nonzero: int
    """Terms whose coefficient is not 0."""
    metrics: ModelMetrics
    """How well it predicts."""
    config: dict[str, Any]
    """The job's request with its defaults filled in. Sent again with the table, it gives this model."""
    warnings: list[Notice]
    """What was left out, and the verdict on the fit."""
