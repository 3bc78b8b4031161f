"""The messages of the Open Inference Protocol, version 2."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, SkipValidation

from service import limits
from service.jobs.job import Cell
from service.schema import Schema

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]
Parameters = dict[str, Any]


class _Sent(Schema):
    """Clients add keys of their own, such as KServe's `model_name`."""

    model_config = ConfigDict(extra="ignore")


class InputTensor(_Sent):
    """One column."""

    name: str
    """The column's name."""
    shape: list[Annotated[int, Field(strict=True, ge=0)]] = Field(max_length=8)
    """`[rows]` or `[rows, 1]`."""
    datatype: Datatype
    """`BYTES` for text and dates."""
    parameters: Parameters | None = None
    """`binary_data_size`, if its values follow the JSON as bytes."""
    data: SkipValidation[list[Cell] | list[list[Cell]] | None] = None
    """Its values. Null, NaN and empty text are missing values."""


class RequestedOutput(_Sent):
    """An output to return."""

    name: str
    """One that the model's metadata lists, or with `interval`, `lower` or `upper`."""


class InferenceRequest(_Sent):
    """Rows to predict, as one input for each column."""

    id: str | None = None
    """Comes back in the reply."""
    parameters: Parameters | None = None
    """`lambda`, `interval`, `threshold` and `scale`, as on predict. Others are ignored."""
    inputs: list[InputTensor] = Field(max_length=limits.COLUMNS, fail_fast=True)
    """The columns. Extra ones are ignored."""
    outputs: list[RequestedOutput] | None = Field(None, max_length=100)
    """The outputs to return. By default, all."""


class TensorMetadata(Schema):
    """An input or output."""

    name: str
    """Its name."""
    datatype: Datatype
    """The type of its values."""
    shape: list[int]
    """One value for each row. -1 stands for any number of rows."""


class OutputTensor(TensorMetadata):
    """One result for each row."""

    data: list[Cell]
    """In the order of the rows."""


class InferenceResponse(Schema):
    """Predictions."""

    model_name: str
    """The name that was asked for."""
    model_version: str
    """The id of the model that was used."""
    id: str = ""
    """The request's, if it had one."""
    parameters: Parameters
    """The `lambda`, and in `warnings` the codes of any, separated by commas."""
    outputs: list[OutputTensor]
    """`predictions`, then a binomial model's `labels`, then `lower` and `upper` if asked for."""


class ModelMetadata(Schema):
    """What a model takes and gives."""

    name: str
    """The name that was asked for."""
    versions: list[str]
    """The id of the model that it points to."""
    platform: str
    """Always `shrinkage`."""
    inputs: list[TensorMetadata]
    """One for each column."""
    outputs: list[TensorMetadata]
    """What it returns by default."""


class ModelReadiness(Schema):
    """Whether a model can predict."""

    name: str
    """The name that was asked for."""
    ready: bool
    """True, since it has been loaded. Otherwise the reply is an error."""


class ServerMetadata(Schema):
    """This server."""

    name: str
    """Always `shrinkage`."""
    version: str
    """Its version."""
    extensions: list[str]
    """The protocol's extensions that it has in full."""


class ServerHealth(Schema):
    """The state of this process."""

    live: bool = True
    """Whether it answers."""
    ready: bool = True
    """On /v2/health/ready: whether /health/ready passes."""


class InferenceError(Schema):
    """An error on a route under /v2."""

    error: str
    """What is at fault, and what would work."""
