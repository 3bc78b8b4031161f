"""The base of every documented structure, and the warning that many of them carry."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


class Schema(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
    )


class Notice(Schema):
    """Something to know about a result that is nevertheless usable."""

    code: str
    """The kind of warning, for programs."""
    message: str
    """What happened and what to do about it, for people."""
    column: str | None = Field(None, exclude_if=lambda column: column is None)
    """The column concerned, if there is one."""
    rows: list[int] | None = Field(None, exclude_if=lambda rows: rows is None)
    """The rows concerned, counted from 0."""
