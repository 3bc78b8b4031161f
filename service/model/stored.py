"""The stored format of models: plain dicts, lists and arrays, which no library upgrade can stop from loading.

Its keys are written out here, so renaming a field cannot change it. To store anything else, raise FORMAT_VERSION
and teach `_upgraded` to convert what is older.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from service.errors import Unavailable
from service.families import FAMILIES
from service.features.axis import Axis
from service.features.gap import Missing
from service.features.grid import Grid
from service.features.levels import ONE_HOT, Lookup, level_suffix
from service.features.numeric import Lines
from service.features.offset import Offset
from service.model.details import Details, DominantRows, Ranked, Sample, Surface
from service.model.distributions import Distributions
from service.model.model import Curve, Model, Path, Terms
from service.model.stability import Stability
from service.tables.cells.reading import Reading
from service.tables.options import FileOptions

FORMAT_VERSION = 2

Plain = dict[str, Any]

# The keys that each class's fields are stored under. After renaming a field, write "key:field".
_KEYS: dict[type, str] = {
    Model: "family target weight file_options target_range held_within target_mean:baseline training_rows "
    "columns ranges effects terms path curve",
    Terms: "column suffix level mean scale score selected",
    Path: "lambdas l1_ratios terms coefs bases folds_nonzero smearing chosen best within_one_se",
    Curve: "metric folds lambdas l1_ratios l1 l2 axes mean se train nonzero path_start",
    Lines: "terms columns limits",
    Grid: "terms axes sizes",
    Axis: "column knots labels is_stepped basis names part node_of_code shares",
    Missing: "terms column",
    Lookup: "terms column encoder levels term_of values",
    Offset: "terms column is_exposure",
    Details: "residuals residual_count validated_mse variance least_squares baseline least_squares_norms surface "
    "sample dominant ranked stability distributions",
    Distributions: "numeric_columns deciles shares levels",
    Stability: "threshold picks resamples false_positives frequencies lambdas plotted paths",
    Ranked: "expected actual weight confusion",
    Surface: "terms correlations gradients mse l1_weights l2_weights lower upper",
    Sample: "actual predicted feature",
    DominantRows: "rows actual predicted",
}
_SECTIONS: dict[type, dict[str, type]] = {
    Grid: {"axes": Axis},
    Model: {"terms": Terms, "path": Path, "curve": Curve},
    Details: {
        "surface": Surface,
        "sample": Sample,
        "dominant": DominantRows,
        "ranked": Ranked,
        "stability": Stability,
        "distributions": Distributions,
    },
}
_EFFECTS: dict[str, type] = {"lines": Lines, "lookup": Lookup, "offset": Offset, "grid": Grid, "missing": Missing}


def to_plain(stored: Model | Details) -> Plain:
    data = _dump(stored) | {"format_version": FORMAT_VERSION}
    if isinstance(stored, Model):
        kinds = {kind: name for name, kind in _EFFECTS.items()}
        data["effects"] = [_dump(effect) | {"kind": kinds[type(effect)]} for effect in stored.effects]
        options = {own.name: getattr(stored.family, own.name) for own in fields(stored.family) if own.init}
        data["family"], data["file_options"] = (stored.family.key, options), stored.file_options.model_dump()
        data["columns"], data["target"] = _pack(stored.columns), _pack([stored.target])
        data["weight"] = _pack([stored.weight] if stored.weight else [])
    return data


def model_from_plain(stored: Plain) -> Model:
    data = dict(stored) if _version(stored) == FORMAT_VERSION else _upgraded(stored)
    data["effects"] = [_load(_EFFECTS[effect["kind"]], effect) for effect in data["effects"]]
    family, options = data["family"]
    data["family"], data["file_options"] = FAMILIES[family](**options), FileOptions(**data["file_options"])
    data["columns"], data["target"] = _unpack(data["columns"]), _unpack(data["target"])[0]
    data["weight"] = next(iter(_unpack(data["weight"])), None)
    return _load(Model, data)


def details_from_plain(stored: Plain) -> Details:
    lacking = () if _version(stored) == FORMAT_VERSION else ("dominant", "ranked", "distributions", "stability")
    return _load(Details, stored | dict.fromkeys(lacking))


def _version(stored: Plain) -> int:
    if stored["format_version"] > FORMAT_VERSION:
        raise Unavailable("This model was stored by a newer version of Shrinkage. Upgrade this process.")
    return int(stored["format_version"])


def _fields(kind: type) -> dict[str, str]:
    return {entry.partition(":")[0]: entry.rpartition(":")[2] for entry in _KEYS[kind].split()}


def _dump(value: object) -> Any:
    if isinstance(value, list):
        return [_dump(item) for item in value]
    data = {key: getattr(value, field) for key, field in _fields(type(value)).items()}
    return data | {key: data[key] and _dump(data[key]) for key in _SECTIONS.get(type(value), {})}


def _load(kind: type, data: Plain | list[Plain]) -> Any:
    if isinstance(data, list):
        return [_load(kind, item) for item in data]
    sections = {key: data[key] and _load(inner, data[key]) for key, inner in _SECTIONS.get(kind, {}).items()}
    return kind(**{field: sections.get(key, data[key]) for key, field in _fields(kind).items()})


def _pack(readings: list[Reading]) -> Plain:
    """Thousands of columns are read in only a few ways, so each way is stored once, under the API's names."""
    ways: dict[tuple[Any, ...], int] = {}
    keys = [field for field in Reading.model_fields if field != "name"]
    way_of = [ways.setdefault(tuple(getattr(reading, key) for key in keys), len(ways)) for reading in readings]
    names = [reading.name for reading in readings]
    return {"names": names, "way_of": way_of, "ways": [dict(zip(keys, way, strict=True)) for way in ways]}


def _unpack(packed: Plain) -> list[Reading]:
    pairs = zip(packed["names"], packed["way_of"], strict=True)
    return [Reading(name=name, **packed["ways"][way]) for name, way in pairs]


def _upgraded(old: Plain) -> Plain:
    """A model of format 1, which had lookups beside implicit lines, and ranges by term."""
    terms, curve = old["terms"], old["curve"]
    first_terms = np.searchsorted(terms["column"], np.arange(len(old["columns"]["names"]) + 1))
    numeric = np.setdiff1d(terms["column"], list(old["lookups"]))
    effects: list[Plain] = [{"kind": "lines", "terms": first_terms[numeric], "columns": numeric, "limits": None}]
    suffixes = [""] * len(terms["column"])
    ranges = np.array([terms["low"], terms["high"]])[:, first_terms[:-1]]
    for column, lookup in old["lookups"].items():
        own, levels, values = np.arange(*first_terms[column : column + 2]), lookup["levels"], lookup["values"]
        term_of = np.zeros(len(levels), int)
        if lookup["encoder"] == ONE_HOT:
            term_of, values = values.astype(int), np.ones(len(levels))
            suffixes[own[0] : own[-1] + 1] = [level_suffix(terms["level"][term]) for term in own]
        elif lookup["encoder"] == "ordinal":
            levels, term_of, values = [*levels, None], np.append(term_of, 0), np.append(values, np.nan)
        values = np.append(values, np.nan if lookup["unseen"] is None else lookup["unseen"])
        new = {"terms": own, "column": column, "levels": levels, "term_of": np.append(term_of, 0), "values": values}
        effects.append({"kind": "lookup", "encoder": lookup["encoder"]} | new)
    ks = curve and ([None] * len(curve["mean"]) if curve["k"] is None else curve["k"].tolist())
    return old | {
        "family": ("gaussian" if old["path"]["smearing"] is None else "log_gaussian", {}),
        "path": old["path"] | {"bases": np.full(len(old["path"]["lambdas"]), old["target_mean"])},
        "file_options": {},
        "target_range": None,
        "held_within": None,
        "ranges": ranges,
        "effects": effects,
        "terms": terms | {"suffix": suffixes},
        "curve": curve and curve | {"axes": {"k": ks}},
    }
