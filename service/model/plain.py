"""Models as plain dicts, lists and arrays, which no library upgrade can stop from loading."""

from dataclasses import is_dataclass
from typing import Any

from service.errors import Unavailable
from service.model.details import Details, DominantRows, Sample, Surface
from service.model.model import Curve, Lookup, Model, Path, Terms
from service.tables.options import FileOptions
from service.tables.reading import Reading

# Raise this whenever the stored fields change, and convert older data in `_current`.
FORMAT_VERSION = 2

_READING_FIELDS = list(Reading.model_fields)


def to_plain(stored: Model | Details) -> dict[str, Any]:
    data = {name: getattr(stored, name) for name in stored.__dataclass_fields__}
    if isinstance(stored, Model):
        data["lookups"] = {column: dict(vars(lookup)) for column, lookup in stored.lookups.items()}
        data["columns"] = _pack(stored.columns)
        data["file_options"] = stored.file_options.model_dump()
        data["target"], data["weight"] = (
            _pack([stored.target]),
            _pack([stored.weight] if stored.weight else []),
        )
    parts = {name: dict(vars(value)) if is_dataclass(value) else value for name, value in data.items()}
    return {"format_version": FORMAT_VERSION} | parts


def model_from_plain(stored: dict[str, Any]) -> Model:
    data = _current(stored)
    parts: dict[str, Any] = {
        "target": _unpack(data["target"])[0],
        "weight": next(iter(_unpack(data["weight"])), None),
        "file_options": FileOptions(**data.get("file_options", {})),
        "target_range": data.get("target_range"),
        "columns": _unpack(data["columns"]),
        "lookups": {column: Lookup(**lookup) for column, lookup in data["lookups"].items()},
        "terms": Terms(**data["terms"]),
        "path": Path(**data["path"]),
        "curve": data["curve"] and Curve(**data["curve"]),
    }
    return Model(**data | parts)


def details_from_plain(stored: dict[str, Any]) -> Details:
    data = _current(stored)
    dominant = data.pop("dominant", None)
    return Details(
        surface=Surface(**data.pop("surface")),
        sample=Sample(**data.pop("sample")),
        dominant=dominant and DominantRows(**dominant),
        **data,
    )


def _current(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] > FORMAT_VERSION:
        raise Unavailable("This model was stored by a newer version of Shrinkage. Upgrade this process.")
    return {name: value for name, value in stored.items() if name != "format_version"}


def _pack(readings: list[Reading]) -> dict[str, list[Any]]:
    """Thousands of columns are read in only a few ways, so each way is stored once."""
    ways: dict[tuple[Any, ...], int] = {}
    fields = [field for field in _READING_FIELDS if field != "name"]
    way_of = [ways.setdefault(tuple(getattr(reading, field) for field in fields), len(ways)) for reading in readings]
    return {
        "names": [reading.name for reading in readings],
        "way_of": way_of,
        "ways": [dict(zip(fields, way, strict=True)) for way in ways],
    }


def _unpack(packed: dict[str, list[Any]]) -> list[Reading]:
    pairs = zip(packed["names"], packed["way_of"], strict=True)
    return [Reading(name=name, **packed["ways"][way]) for name, way in pairs]
