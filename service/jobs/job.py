"""A job as it is asked for and as it is shown."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import orjson
import sqlalchemy as sa
from pydantic import AfterValidator, ConfigDict, Field, SkipValidation, model_validator

from service import limits
from service.errors import quoted
from service.schema import Notice, Schema
from service.store.aliases import AliasName
from service.tables.dataset import Dataset
from service.tables.stacked import stack
from service.training.planning.config import TrainingConfig

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
Promote = Literal["safe", "if_better", "always", "never"]

Cell = float | str | bool | None
JsonTable = list[dict[str, Cell]] | dict[str, list[Cell]]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


def _checked_keys(labels: dict[str, str]) -> dict[str, str]:
    for key in labels:
        if not key or ":" in key or len(key) > limits.LABEL_CHARACTERS:
            raise ValueError(f"the key {quoted(key)} must have 1 to {limits.LABEL_CHARACTERS} characters, and no colon")
    return labels


def _without_repeats(ids: list[str]) -> list[str]:
    if len(set(ids)) < len(ids):
        raise ValueError("a dataset is listed twice, so its rows would both train and validate. List it once")
    return ids


def _is_absent(value: object) -> bool:
    return value is None or value == []


Labels = Annotated[
    dict[str, Annotated[str, Field(max_length=limits.LABEL_CHARACTERS)]],
    Field(max_length=limits.LABELS, fail_fast=True),
    AfterValidator(_checked_keys),
]
DatasetIds = Annotated[
    list[str],
    Field(min_length=1, max_length=limits.DATASETS_IN_A_JOB, fail_fast=True),
    AfterValidator(_without_repeats),
]


class JobRequest(TrainingConfig):
    """A table and what to fit on it. Only the table and `target` are required, and with `like`, neither is."""

    model_config = ConfigDict(json_schema_extra=lambda schema: schema.pop("required"))

    like: str | None = Field(None, exclude=True)
    """A model's id or alias. The job starts from the request that made it, and the other fields override that."""
    dataset_id: str | None = None
    """A dataset from POST /datasets. Send this, `dataset_ids`, `data` or a file."""
    dataset_ids: DatasetIds | None = None
    """Several datasets to train on as one table, in this order. Their columns are matched by name."""
    data: SkipValidation[JsonTable | None] = Field(None, exclude=True)
    """The table itself, as a list of rows or as an object of columns. It is stored as a dataset."""
    name: AliasName | None = None
    """An alias that moves to the new model when the job succeeds, if `promote` allows."""
    promote: Promote = "safe"
    """Whether `name` moves. `safe` leaves an existing alias alone when the new model has the warning
    `no_better_than_mean` or `possible_leak` and the present one does not have that warning. `if_better` also
    needs the new model to score better than the present one on this job's `test` rows."""
    labels: Labels = Field({})
    """Your own keys and values, which the model gets too. Lists can be filtered by them."""
    webhook_url: str | None = Field(None, max_length=2000)
    """Called with the job when it ends. Its host must be on the operator's allow-list."""
    timeout_seconds: Annotated[float, Field(strict=True, gt=0, le=7 * 86_400)] = 3600
    """How long an attempt may run before the job fails."""

    @classmethod
    def of(cls, row: sa.Row[Any]) -> Self:
        return cls.model_validate_json(row.request)

    @property
    def stored_ids(self) -> list[str]:
        """The stored datasets that it trains on."""
        return self.dataset_ids or ([] if self.dataset_id is None else [self.dataset_id])

    def table_of(self, datasets: Mapping[str, Dataset]) -> Dataset:
        return stack(datasets, self.types, self.exclude, self.read.missing)

    @model_validator(mode="after")
    def _can_compare(self) -> Self:
        if self.promote == "if_better" and not (self.test and self.name):
            raise ValueError("`promote` 'if_better' needs `name`, and `test` rows to score on, such as `test` 0.2")
        return self


class Promotion(Schema):
    """What became of a job's `name`."""

    moved: bool
    """Whether the alias was pointed at the new model."""
    reason: str
    """Why, or why not."""
    present_model_id: str | None = Field(None, exclude_if=_is_absent)
    """Under `if_better`: the model that the alias pointed to."""
    metric: str | None = Field(None, exclude_if=_is_absent)
    """What the two scores are: the job's `cv.metric`, or `mse` where that is undefined."""
    new_score: float | None = Field(None, exclude_if=_is_absent)
    """The new model's score on the job's test rows."""
    present_score: float | None = Field(None, exclude_if=_is_absent)
    """The present model's score on the same rows."""
    warnings: list[Notice] = Field([], exclude_if=_is_absent)
    """`test_rows_seen`, if the present model was trained on one of this job's datasets."""


class Job(Schema):
    """A request to train a model, and how far it has got."""

    id: str
    """The job's id."""
    status: Status
    """The last three are final, and the first final status stays."""
    progress: float
    """From 0 to 1."""
    stage: str
    """What is being done, in a word."""
    target: str
    """The column to predict."""
    name: str | None
    """The alias that it may move."""
    labels: dict[str, str]
    """The caller's own keys and values."""
    dataset_id: str
    """The dataset it trains on. Of several, the last."""
    dataset_ids: list[str]
    """All the datasets it trains on."""
    model_id: str | None
    """The model it made, once it has succeeded."""
    promotion: Promotion | None
    """Whether its alias moved. Null without `name`, and until it has succeeded."""
    error: str | None
    """Why it failed."""
    attempts: int
    """Times it was started. An attempt that had to wait for the storage, or was handed back, does not count."""
    webhook_status: Literal["pending", "delivered", "failed"] | None
    """How the call to `webhook_url` stands. Null without one."""
    created_at: Time
    """When it was accepted."""
    started_at: Time | None
    """When it first started."""
    finished_at: Time | None
    """When it ended."""

    @classmethod
    def of(cls, row: sa.Row[Any]) -> Self:
        request = orjson.loads(row.request)
        asked = {
            "target": request["target"],
            "name": request.get("name"),
            "labels": request.get("labels", {}),
            "dataset_ids": request.get("dataset_ids") or [row.dataset_id],
        }
        return cls(**asked, **{field: getattr(row, field) for field in cls.model_fields.keys() - asked})
