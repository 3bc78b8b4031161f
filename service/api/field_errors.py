"""What is wrong with a request's fields, in plain words."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from service.errors import InvalidInput, quoted
from service.schema import Schema

_FAULTS_SHOWN = 5


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InvalidInput(explain(error.errors())) from None


def explain(errors: Sequence[Any], skip: int = 0) -> str:
    """One sentence for each field at fault. `skip` drops leading parts of a location, such as `query`."""
    faults: dict[str, list[str]] = {}
    for error in sorted(errors, key=lambda error: error["type"] == "missing"):
        field = ".".join(str(part)[:60] for part in error["loc"][skip:] if not _is_union_label(part))
        faults.setdefault(field, []).append(_fault(error))
    sentences = [
        f"{f'`{field}`' if field else 'The request'}: {', or '.join(dict.fromkeys(found))}"
        for field, found in list(faults.items())[:_FAULTS_SHOWN]
    ]
    return " ".join(sentence if sentence.endswith("?") else f"{sentence}." for sentence in sentences)


def _is_union_label(part: object) -> bool:
    return isinstance(part, str) and ("[" in part or part.startswith("constrained-") or part == "Ordinal")


def _fault(error: Mapping[str, Any]) -> str:
    if error["type"] != "extra_forbidden":
        message = error["msg"].removeprefix("Value error, ")
        return message[0].lower() + message[1:]
    key = str(error["loc"][-1])
    nearest = difflib.get_close_matches(key[:60], _known_keys(Schema) - {key}, n=1)
    return f"unknown key. Did you mean {quoted(nearest[0])}?" if nearest else "unknown key here; /docs lists them all"


def _known_keys(schema: type[Schema]) -> set[str]:
    own = (
        {field.alias or name for name, field in schema.model_fields.items()}
        if schema.__module__ in _REQUESTS
        else set()
    )
    return own.union(*map(_known_keys, schema.__subclasses__()))


_REQUESTS = ("service.training.config", "service.jobs.schema", "service.api.queries")
