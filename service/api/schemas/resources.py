"""The shapes of replies and of JSON bodies that belong to no lower layer."""

from typing import Any, Generic, TypeVar

from pydantic import ConfigDict, Field

from service.families.family import Label
from service.jobs.job import Cell, JsonTable, Time
from service.model.drift import Drift
from service.model.effects import ShownEffect
from service.model.summary import Metrics, Summary
from service.schema import Notice, Schema
from service.store.aliases import Cause
from service.tables.profiling.profile import Profile
from service.training.planning.config import MetricName

Item = TypeVar("Item")


class Page(Schema, Generic[Item]):
    """Part of a list, newest first."""

    items: list[Item]
    """This page's items."""
    next: str | None
    """Send this as `cursor` for the next page. Null on the last."""


class TableBody(Schema):
    """A table in JSON."""

    data: JsonTable
    """A list of rows, or an object of columns. Null is a missing value."""


class Dataset(Profile):
    """A stored table, and how it was read."""

    id: str
    """The dataset's id."""
    created_at: Time
    """When it was stored."""


class DatasetRows(Schema):
    """The first rows of a dataset."""

    data: list[dict[str, Cell]]
    """The rows as a job would read them, with dates in ISO 8601. Unreadable columns stay text."""


class Model(Summary):
    """A fitted model."""

    id: str
    """The model's id."""
    created_at: Time
    """When it was stored."""
    job_id: str
    """The job that made it."""
    dataset_id: str
    """The dataset it was trained on, which may since have been deleted. Of several, the last."""
    dataset_ids: list[str]
    """All the datasets it was trained on."""
    name: str | None
    """Its job's `name`. That alias may point to another model."""
    labels: dict[str, str]
    """Its job's `labels`."""


class _Term(Schema):
    name: str
    """Unique in the model, such as `Type_h`."""
    column: str
    """The column it comes from."""
    level: str | None
    """Its level under one-hot encoding; null otherwise, and for the level that gaps have."""


class _AtLambda(Schema):
    lambda_: float = Field(alias="lambda")
    """The strength of the penalty."""


class Coefficient(_Term):
    """A term at one lambda."""

    coefficient: float
    """The change in the linear predictor per unit of the column: in the target, its logarithm or its log odds."""
    ratio: float | None = None
    """On a logarithmic scale, exp(`coefficient`): what a unit multiplies the odds or the mean by."""
    standardized: float
    """The change per standard deviation of the term."""
    stability: float | None
    """The share of folds in which it was not 0, or null. Folds overlap, so this is no evidence: see /stability."""
    score: float | None
    """Its score under `select_k_best`. Null without selection, or if the term is constant."""
    selected: bool | None
    """Whether `select_k_best` kept it."""


class Coefficients(_AtLambda):
    """Every term at one lambda."""

    intercept: float
    """The prediction, or its logarithm, when every term is 0."""
    smearing: float | None
    """Under a log target, the prediction is exp(intercept + sum of terms) times this."""
    terms: list[Coefficient]
    """In the order of the columns."""
    warnings: list[Notice]
    """`lambda_interpolated`, if the lambda lies between two points of the path."""


class Effects(_AtLambda):
    """A model as pictures would show it. On the link's scale, a row is `base` plus its place on each effect."""

    base: float
    """The linear predictor of the average training row."""
    effects: list[ShownEffect]
    """Those that are not 0, strongest first."""
    warnings: list[Notice]
    """`lambda_interpolated`, if the lambda lies between two points of the path."""


class StableColumn(Schema):
    """How often a column was among the first that the lasso picked."""

    name: str
    """The column's name."""
    frequency: float
    """The share of the halves that picked it."""
    selected: bool
    """Whether that reaches the threshold."""


class StableColumns(Schema):
    """The result of stability selection."""

    threshold: float
    """The least frequency of a selected column."""
    picks: int
    """How many columns each half picked, at most."""
    resamples: int
    """The number of halves."""
    false_positives: float | None
    """The bound on the expected number of columns that are selected by chance. Null if too few columns leave none."""
    columns: list[StableColumn]
    """Most frequent first."""


class TermPath(_Term):
    """A term along the path."""

    coefficients: list[float]
    """At each lambda, in the column's own units."""
    standardized: list[float]
    """At each lambda, per standard deviation of the term."""


class CoefficientPath(Schema):
    """The chosen path, strongest penalty first."""

    lambdas: list[float]
    """The path's strengths."""
    l1_ratios: list[float]
    """The mix at each. It varies only along a path of textbook strengths."""
    intercepts: list[float]
    """The intercept at each."""
    nonzero: list[int]
    """The number of coefficients that are not 0 at each."""
    terms: list[TermPath]
    """The terms that are not 0 throughout."""


class CurvePoint(_AtLambda):
    """One penalty that was tried."""

    l1_ratio: float
    """The mix: 0 is ridge, 1 is lasso."""
    l1: float
    """The textbook strength on sum|b|, at n = all training rows."""
    l2: float
    """The textbook strength on sum b^2, likewise."""
    k: int | None
    """The number of terms kept by `select_k_best`."""
    flexible: bool | None = None
    """Where terms are chosen from the data: whether this point has them, or only straight lines."""
    gamma: float | None = None
    """Under `penalty.relax`: the penalized fit's share."""
    mean: float | None
    """The plain mean of the folds' scores. Null where leave-one-out is undefined."""
    se: float | None
    """Their sample standard deviation over the square root of the number of folds."""
    train: float | None
    """The score on the training rows of the fit to all of them."""
    nonzero: int
    """That fit's coefficients that are not 0."""


class ValidationCurve(Schema):
    """Every point that was tried. Empty for a job without validation."""

    metric: MetricName | None
    """What the scores are, on the log scale if the target was."""
    folds: int
    """The number of folds."""
    points: list[CurvePoint]
    """Path by path, each strongest penalty first."""


class _Applied(_AtLambda):
    model_id: str
    """The model that was used, which tells where an alias pointed."""
    warnings: list[Notice]
    """`unseen_level`, `imputed`, `out_of_range` and `implausible`, each with up to 10,000 rows; `lambda_interpolated`;
    and notes on the file."""


class Predictions(_Applied):
    """A prediction for each row."""

    predictions: list[float]
    """In the order of the rows: the mean in the target's own units, or the probability of the positive class."""
    labels: list[Label] = Field([])
    """For a binomial model: each row's class at the `threshold`, spelled as in training."""
    kept: dict[str, list[Cell]] = Field({})
    """With `keep`: by column, the cells as they were sent."""
    lower: list[float] = Field([])
    """With `interval`: each interval's lower end."""
    upper: list[float] = Field([])
    """With `interval`: each interval's upper end."""
    base: float = 0
    """With `explain`: the prediction for the average training row."""
    contributions: dict[str, list[float]] = Field({})
    """With `explain`: by column, what it adds to `base` in each row."""


class Evaluation(_Applied, Metrics):
    """How well a model predicts a labelled table."""

    rows: int
    """The rows that had a target, and so were scored."""


class TableDrift(_Applied, Drift):
    """How a table differs from a model's training rows."""

    warnings: list[Notice]
    """`few_rows`, `no_distributions`, `lambda_interpolated`, and notes on the file."""


class Signature(Schema):
    """A JSON Schema of one row. It also has `x-model-id`, `x-target`, `x-family` and, for binomial, `x-classes`."""

    model_config = ConfigDict(extra="allow")

    properties: dict[str, dict[str, Any]]
    """By column: its `type`, and from training `x-levels`, or `x-minimum` and `x-maximum`."""
    required: list[str]
    """The columns that a table must have. Their values may be null, unless they are offsets."""
    examples: list[dict[str, Cell]]
    """One typical row."""


class AliasTarget(Schema):
    """Where an alias is to point."""

    model_id: str
    """A model's id, or another alias for the model it points to now."""


class Alias(Schema):
    """A name that stands wherever a model's id does."""

    name: str
    """The name."""
    model_id: str
    """The model it points to."""
    previous_model_id: str | None
    """Where it pointed before, and would go back to."""
    updated_at: Time
    """When it last moved."""


class AliasMove(Schema):
    """One change of an alias."""

    model_id: str | None
    """Where it pointed afterwards. Null if it was deleted."""
    previous_model_id: str | None
    """Where it pointed before. Null if it was new."""
    moved_at: Time
    """When it moved."""
    cause: Cause | None
    """What moved it. Null for a move from before the history was kept."""
    job_id: str | None
    """The job that moved it, if one did."""


class Health(Schema):
    """The state of this process."""

    status: str
    """`live` or `ready`."""


class ProblemDetails(Schema):
    """An error, as RFC 9457 describes."""

    type: str
    """Always `about:blank`: the status says what kind it is."""
    title: str
    """The status in words."""
    status: int
    """The HTTP status."""
    detail: str
    """The field, column or row at fault, and what would work."""
