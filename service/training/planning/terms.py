"""Which terms a job asks for beyond straight lines, and their place among its columns."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from service import limits
from service.errors import InvalidInput, quoted
from service.features.calendar import CALENDAR
from service.schema import Schema
from service.tables.cells.reading import read_cell
from service.tables.names import Names
from service.tables.profiling.profile import Column

Auto = Literal["auto"]
AUTO: Auto = "auto"
Knot = Annotated[float, Field(strict=True, ge=-1e100, le=1e100)] | Annotated[str, Field(max_length=40)]
Knots = (
    Annotated[int, Field(strict=True, ge=2, le=limits.KNOTS)]
    | Annotated[list[Knot], Field(min_length=1, max_length=limits.KNOTS)]
)
ColumnNames = Annotated[list[str], Field(max_length=limits.GRIDS)]
Side = tuple[int, str | None]  # A column, and a part of it if it is a date.

_AUTO_CLIP = 0.002


class TermsConfig(Schema):
    """Terms beyond a straight line for each number. `auto` chooses from the data."""

    curves: Auto | ColumnNames | Annotated[dict[str, Knots], Field(max_length=limits.GRIDS)] = Field([])
    """Numbers or dates that get a slope between each two knots: names, or by name how many knots, or which."""
    interactions: Auto | Annotated[list[tuple[str, str]], Field(max_length=limits.GRIDS)] = Field([])
    """Pairs of columns that act together. A part of a date is named as `sold.hour`."""
    calendar: Auto | ColumnNames = Field([])
    """Dates that get terms for the hour, the weekday and the season. `sold.weekday` names just one of those."""
    gaps: Auto | ColumnNames = Field([])
    """Numbers or dates that get a term for being missing."""
    clip: Auto | Annotated[float, Field(strict=True, ge=0, lt=0.5)] | None = None
    """Hold numbers between this training quantile and its opposite. `auto` is 0.002, with a `margin`."""
    margin: StrictBool = False
    """Move those limits outwards, far enough that ordinary new rows are within them."""
    weights: Literal["learned", "equal"] | None = None
    """How much each column and pair is penalized beside the others. Learned if `curves` or `interactions` is `auto`."""
    hold: Auto | Literal["range", "zero"] | None = None
    """Keep a gaussian model's predictions within the training targets' `range`, or from falling below `zero`."""

    @model_validator(mode="after")
    def _with_defaults(self) -> Self:
        if self.interactions == AUTO and self.weights == "equal":
            raise ValueError("`interactions` auto needs learned `weights`; leave that out")
        self.weights = self.weights or ("learned" if AUTO in (self.curves, self.interactions) else "equal")
        if self.clip == AUTO:
            self.clip, self.margin = _AUTO_CLIP, True
        return self

    @property
    def is_chosen_from_data(self) -> bool:
        return self.weights == "learned" and AUTO in (self.curves, self.interactions)


def spelled_out(terms: str | TermsConfig) -> TermsConfig | None:
    """None for straight lines."""
    if terms == AUTO:
        return TermsConfig.model_validate(
            dict.fromkeys(("curves", "interactions", "calendar", "gaps", "clip", "hold"), AUTO)
        )
    return terms if isinstance(terms, TermsConfig) else None


@dataclass
class TermsPlan:
    """By the columns' places among the features. None is to be chosen from the data."""

    config: TermsConfig
    curves: dict[int, int | list[float] | None] | None
    pairs: list[tuple[Side, Side]] | None
    calendar: list[Side] | None  # Without a part, all of them.
    gaps: list[int] | None
    learns_weights: bool  # Not on a very wide table, whatever the config says.
    may_take_log: bool = False


def named_columns(terms: TermsConfig | None, names: Names) -> set[str]:
    if terms is None:
        return set()
    paired = AUTO if terms.interactions == AUTO else [name for pair in terms.interactions for name in pair]
    listed = {"curves": terms.curves, "calendar": terms.calendar, "gaps": terms.gaps, "interactions": paired}
    return {_split(name, names, f"terms.{field}")[0] for field, own in listed.items() if own != AUTO for name in own}


def _split(name: str, names: Names, field: str) -> tuple[str, str | None]:
    column, _, part = name.rpartition(".")
    if names.find(name) is None and part in CALENDAR and names.find(column):
        return names.require(column, field), part
    return names.require(name, field), None


def plan_terms(terms: TermsConfig, features: list[Column], names: Names, bounded: set[str]) -> TermsPlan:
    places = {column.name: place for place, column in enumerate(features)}

    def side(given: str, field: str, *types: str, takes_part: bool = True, takes_bounds: bool = False) -> Side:
        name, part = _split(given, names, f"terms.{field}")
        fault = None
        if name not in places:
            fault = "is not among the features"
        elif features[places[name]].type not in (("date",) if part else types) or (part and not takes_part):
            fault = f"is {features[places[name]].type}, where it takes a whole {' or '.join(types)} column"
        elif name in bounded and not takes_bounds:
            fault = "has `penalty.bounds`, which those terms would escape. Take it out of one of them"
        if fault:
            raise InvalidInput(f"`terms.{field}` names {quoted(given)}, which {fault}.")
        return places[name], part

    def number(given: str, field: str) -> int:
        return side(given, field, "numeric", "date", takes_part=False, takes_bounds=True)[0]

    plan = TermsPlan(terms, None, None, None, None, terms.weights == "learned")
    if terms.curves != AUTO:
        asked = terms.curves if isinstance(terms.curves, dict) else dict.fromkeys(terms.curves)
        plan.curves = {(at := number(name, "curves")): _knots(own, features[at]) for name, own in asked.items()}
    if terms.calendar != AUTO:
        plan.calendar = [side(name, "calendar", "date") for name in terms.calendar]
    if terms.gaps != AUTO:
        plan.gaps = sorted({number(name, "gaps") for name in terms.gaps})
        if filled := [features[place].name for place in plan.gaps if features[place].fill is not None]:
            raise InvalidInput(
                f"`terms.gaps` names {quoted(filled[0])}, which `fill` leaves no gaps. Take it out of one."
            )
    if terms.interactions != AUTO:
        plan.pairs = []
        for pair in terms.interactions:
            first, second = (side(name, "interactions", "numeric", "date", "categorical") for name in pair)
            if first == second:
                raise InvalidInput(
                    f"`terms.interactions` pairs {quoted(pair[0])} with itself. Give it a curve instead."
                )
            if not {(first, second), (second, first)} & set(plan.pairs):
                plan.pairs.append((first, second))
    return plan


def _knots(asked: int | list[float | str] | None, column: Column) -> int | list[float] | None:
    if not isinstance(asked, list):
        return asked
    try:
        return [read_cell(knot, column) if isinstance(knot, str) else knot for knot in asked]
    except InvalidInput as error:
        raise InvalidInput(f"A knot of {quoted(column.name)} in `terms.curves` {error}") from None
