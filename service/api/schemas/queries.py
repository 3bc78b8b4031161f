"""Query parameters. An unknown one is refused, so that a typing slip is never ignored."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from service import limits
from service.advice import Request
from service.exports.sql.dialects import DialectName
from service.jobs.job import Status
from service.store import tags
from service.tables.options import CellOptions, ReadOptions

_CURSOR = r"^[0-9]{1,18}$"


class PageQuery(Request):
    limit: int = Field(50, ge=1, le=1000)
    """The most items to return."""
    cursor: str | None = Field(None, pattern=_CURSOR)
    """The `next` of the previous page."""


class FilterQuery(PageQuery):
    label: list[str] = Field([], max_length=limits.LABELS)
    """Only those with this label, as `key:value`, or as `key` for any value. If it is repeated, all must hold."""
    target: str | None = None
    """Only those with this target."""
    name: str | None = None
    """Only those whose job had this `name`. Also the model that the alias points to now."""
    dataset_id: str | None = None
    """Only those trained on this dataset."""
    search: str = Field("", max_length=limits.LABEL_CHARACTERS)
    """Words that must each be part of a name, the target or a label, or start the id, in any letter case."""

    def conditions(self, table: sa.Table) -> list[tags.Condition]:
        asked = [("target", self.target), ("name", self.name), ("dataset", self.dataset_id)]
        asked += [("label", label) for label in self.label]
        exact = [tags.has(table, kind, text) for kind, text in asked if text is not None]
        return exact + tags.mentions(table, self.search)


class HomeQuery(BaseModel):
    """A link to the home page may bring any other parameters."""

    search: str = Field("", max_length=limits.LABEL_CHARACTERS)
    label: list[str] = Field([], max_length=limits.LABELS)
    cursor: str | None = Field(None, pattern=_CURSOR)
    only_unfinished: bool = False


class ForceQuery(Request):
    force: bool = False
    """Delete it although an alias could roll back to it."""


class JobsQuery(FilterQuery):
    status: Status | None = None
    """Only jobs in this status."""


class RowsQuery(Request):
    limit: int = Field(20, ge=1, le=1000)
    """How many of the first rows to return."""


class WaitQuery(Request):
    wait: float = Field(0, ge=0, le=3600, examples=[30])
    """Seconds to wait for the job to end. The reply comes as soon as it does."""


class PointQuery(Request):
    lambda_: str | None = Field(None, alias="lambda")
    """`min`, `1se` or a number within the model's path, where it is interpolated. By default, the job's choice."""


class CoefficientsQuery(PointQuery):
    nonzero: bool = False
    """Only the terms whose coefficient is not 0 at this lambda."""


class PathQuery(Request):
    top: int | None = Field(None, ge=1, le=10**9)
    """Only this many terms, strongest first: by standardized size at the chosen lambda, then on the path."""


class SignatureQuery(PointQuery):
    strict: bool = False
    """Admit only the levels and ranges of training, as `enum`, `minimum` and `maximum`."""


class EvaluateQuery(ReadOptions, PointQuery):
    dataset_id: str | None = None
    """A stored table to use. The request then has no body."""

    def cell_options(self) -> CellOptions | None:
        is_given = self.decimal or self.day_first is not None or self.missing or self.latest_year or self.exact_levels
        return self if is_given else None


class PredictQuery(EvaluateQuery):
    keep: list[str] = Field([], max_length=1000)
    """Columns to echo beside the predictions, such as `id,region`."""
    interval: float | None = Field(None, gt=0, lt=1)
    """Add `lower` and `upper`, meant to hold this share of actual values, such as 0.9."""
    explain: bool = False
    """Add `base` and each column's contribution, which sum to the prediction."""
    scale: Literal["response", "link"] = "response"
    """`link` gives the linear predictor, such as log odds, in place of the mean."""
    threshold: float | None = Field(None, ge=0, le=1)
    """For a binomial model, the least probability that is labelled positive. By default 0.5."""


class ContourQuery(PointQuery):
    x: str | None = None
    """The first term's name, or `intercept`. By default, the strongest term."""
    y: str | None = None
    """The second term's name. By default, the strongest other term."""


class ExportQuery(PointQuery):
    format: Literal["sklearn", "json", "sql"] = "json"
    """A joblib of a stock scikit-learn pipeline, documented JSON, or one SELECT of `prediction`."""
    dialect: DialectName | None = None
    """For SQL, the database. By default `postgresql`."""
    table: str | None = Field(None, min_length=1)
    """For SQL, the table or view to read, by default `data`. It is quoted as one name."""
    table_schema: str | None = Field(None, min_length=1)
    """For SQL, the schema that the table is in."""
    keep: str | None = Field(None, pattern=r"^[^,]+(,[^,]+)*$")
    """For SQL, columns to select before `prediction`, such as `id,region`."""
