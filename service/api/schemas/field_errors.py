"""What is wrong with a request's fields, in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from service.advice import FAULTS_SHOWN, UNKNOWN_KEYS
from service.errors import InvalidInput

Shape = TypeVar("Shape", bound=BaseModel)
_ERRORS_READ = 50
# Where pydantic's own words name a class or a Python type.
_PLAIN_WORDS = {
    "model_type": "input should be a JSON object",
    "dict_type": "input should be a JSON object",
    "tuple_type": "input should be a list",
    "extra_forbidden": "unknown key here; /docs lists them all",
}


def validated(schema: type[Shape], document: object) -> Shape:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        raise InvalidInput(explain(error.errors(include_url=False))) from None


def explain(errors: Sequence[Any], skip: int = 0) -> str:
    """One sentence for each field at fault. `skip` drops leading parts of a location, such as `query`."""
    faults: dict[str, list[str]] = {}
    for error in sorted(errors[:_ERRORS_READ], key=lambda error: error["type"] == "missing"):
        if error["type"] == UNKNOWN_KEYS:
            return error["msg"]
        field = ".".join(str(part)[:60] for part in error["loc"][skip:] if not _is_union_label(part))
        faults.setdefault(field, []).append(_fault(error))
    return " ".join(
        f"{f'`{field}`' if field else 'The request'}: {', or '.join(dict.fromkeys(found))}."
        for field, found in list(faults.items())[:FAULTS_SHOWN]
    )


def _is_union_label(part: object) -> bool:
    return isinstance(part, str) and ("[" in part or part.startswith("constrained-") or part == "Ordinal")


def _fault(error: Mapping[str, Any]) -> str:
    message = _PLAIN_WORDS.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return message[0].lower() + message[1:]
