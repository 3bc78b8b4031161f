"""A job as it is asked for and as it is shown."""

from typing import Annotated, Any, Literal, Self

import sqlalchemy as sa
from pydantic import Field, SkipValidation

from service.schema import Schema
from service.store.aliases import AliasName
from service.training.planning.config import TrainingConfig

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
Promote = Literal["safe", "always", "never"]

Cell = float | str | bool | None
JsonTable = list[dict[str, Cell]] | dict[str, list[Cell]]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class JobRequest(TrainingConfig):
    """A table and what to fit on it. Only the table and `target` are required."""

    dataset_id: str | None = None
    """A dataset from POST /datasets. Send this, `data` or a file."""
    data: SkipValidation[JsonTable | None] = Field(None, exclude=True)
    """The table itself, as a list of rows or as an object of columns. It is stored as a dataset."""
    name: AliasName | None = None
    """An alias that moves to the new model when the job succeeds, if `promote` allows."""
    promote: Promote = "safe"
    """Whether `name` moves. `safe` leaves an existing alias alone when the new model has the warning
    `no_better_than_mean` or `possible_leak` and the present one does not have that warning."""
    webhook_url: str | None = Field(None, max_length=2000)
    """Called with the job when it ends. Its host must be on the operator's allow-list."""
    timeout_seconds: Annotated[float, Field(strict=True, gt=0, le=7 * 86_400)] = 3600
    """How long an attempt may run before the job fails."""

    @classmethod
    def of(cls, row: sa.Row[Any]) -> Self:
        return cls.model_validate_json(row.request)


class Promotion(Schema):
    """What became of a job's `name`."""

    moved: bool
    """Whether the alias was pointed at the new model."""
    reason: str
    """Why, or why not."""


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
    dataset_id: str
    """The dataset it trains on."""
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
        return cls.model_validate(row, from_attributes=True)
