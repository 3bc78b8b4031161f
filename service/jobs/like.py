"""Start a job's request from the one that made a model."""

from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from pydantic import BeforeValidator

from service.families.family import Label
from service.jobs.job import JobRequest
from service.tables.options import FileOptions

Document = dict[str, Any]

_TABLE_FIELDS = ("data", "dataset_id", "dataset_ids")
_QUESTION_FIELDS = {"target", "family", "target_transform"}


class Original(NamedTuple):
    request: Document  # As it was sent, without what training chose.
    positive: Label | None = None  # The class that its model predicts.

    @classmethod
    def of_model(cls, model: sa.Row) -> "Original":
        classes = orjson.loads(model.document).get("classes")
        return cls(orjson.loads(model.request), classes and classes[1])


def request_like(original: Original, sent: Document, *, has_file: bool) -> Document:
    inherited = dict(original.request)
    if has_file or any(sent.get(name) is not None for name in _TABLE_FIELDS):
        inherited = {name: value for name, value in inherited.items() if name not in _TABLE_FIELDS}
    if not has_file:  # Any other table has been read from its file already.
        inherited["read"] = {key: own for key, own in inherited["read"].items() if key not in FileOptions.model_fields}
    is_same_question = all(sent[name] == inherited.get(name) for name in sent.keys() & _QUESTION_FIELDS)
    if is_same_question and isinstance(original.positive, str):
        # By default the rarer word is positive, and new rows must not turn the probabilities around.
        inherited["positive"] = original.positive
    overrides = {name: _written_out(name, value) for name, value in sent.items()}
    return inherited | {
        name: value if name == "data" else _merged(inherited.get(name), value) for name, value in overrides.items()
    }


def _written_out(name: str, value: Any) -> Any:
    """Shorthand, as in "cv": 5, sets one key of its section and leaves the others."""
    field = JobRequest.model_fields.get(name)
    for step in field.metadata if field else []:
        if isinstance(step, BeforeValidator):
            value = step.func(value)  # type: ignore[call-arg]
    return value


def _merged(inherited: Any, override: Any) -> Any:
    """As in a JSON merge patch: objects join key by key, and null takes a key out."""
    if not (isinstance(inherited, dict) and isinstance(override, dict)):
        return override
    joined = inherited | {key: _merged(inherited.get(key), value) for key, value in override.items()}
    return {key: value for key, value in joined.items() if value is not None}
