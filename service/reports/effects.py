"""A model's effects as a report lists them: each line, curve, set of levels and pair, with the terms that make it."""

from dataclasses import dataclass

import numpy as np

from service.features.encoders import ENCODERS
from service.features.encoders.ordinal import OrdinalEncoder
from service.features.levels import ONE_HOT
from service.model.effects import ShownEffect, shown_effects
from service.model.model import Model
from service.model.points import Point
from service.schema import Ints
from service.tables.cells.reading import Reading

_ENCODED_UNITS = {ONE_HOT: "added for the row's level"} | {
    encoder.name: encoder.unit for encoder in (OrdinalEncoder, *ENCODERS.values())
}


@dataclass
class ListedEffect:
    shown: ShownEffect
    terms: Ints  # Those that are not 0. Levels come strongest first, and the rest in their own order.
    encoder: str | None
    unit: str  # What its coefficients are per.

    @property
    def sides(self) -> list[str]:
        """Each column, with the part of a date that is meant."""
        parts = self.shown.parts or [None] * len(self.shown.columns)
        return [f"{name} {part}" if part else name for name, part in zip(self.shown.columns, parts, strict=True)]

    @property
    def name(self) -> str:
        return " × ".join(self.sides) + (" is missing" if self.shown.kind == "gap" else "")

    @property
    def size(self) -> float:
        """The standard deviation of what it adds to predictions."""
        return self.shown.importance

    @property
    def has_direction(self) -> bool:
        """Whether it is one coefficient of something with more and less, so that the sign says something."""
        return self.shown.kind in ("line", "gap") or self.encoder == "ordinal"


def listed_effects(model: Model, point: Point) -> list[ListedEffect]:
    """Strongest first."""
    coefs, listed = model.coefficients(point), []
    for shown in shown_effects(model, point):
        terms = np.array(shown.terms)
        terms = terms[coefs[terms] != 0]
        column, encoder = int(model.terms.column[terms[0]]), None
        if shown.kind == "levels":
            encoder = model.lookups[column].encoder
            terms = terms[np.argsort(-np.abs(coefs[terms] * model.terms.scale[terms]), kind="stable")]
        has_line = not model.terms.suffix[terms[0]]
        unit = _ENCODED_UNITS[encoder] if encoder else _unit(shown, model.columns[column], has_line=has_line)
        listed.append(ListedEffect(shown, terms, encoder, unit))
    return listed


def _unit(shown: ShownEffect, column: Reading, *, has_line: bool) -> str:
    match shown.kind, shown.parts:
        case "curve", _ if has_line:
            return f"{_per(column)}: a slope throughout, plus one between each two knots"
        case "curve", _:
            return f"{_per(column)} between these knots"
        case "calendar", ["season"]:
            return "per half month between these dates"
        case "calendar", [part]:
            return f"added for the row's {part}, in UTC"
        case "gap", _:
            return "if true"
        case "pair", _:
            return "a pair"
    return _per(column)


def _per(column: Reading) -> str:
    if column.type == "date":
        return "per day"
    if column.boolean:
        return "if true"
    return "per 100%" if column.unit == "%" else f"per {column.unit or 'unit'}"
