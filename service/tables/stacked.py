"""Several stored datasets as one table, matched by column name. No row is copied."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from service import limits
from service.errors import InvalidInput, quoted
from service.tables.cells.dates import MICROSECONDS_A_DAY
from service.tables.cells.reading import ColumnType, read_numbers
from service.tables.dataset import Dataset
from service.tables.names import Names
from service.tables.options import CellOptions
from service.tables.profiling.profile import Column, Profile
from service.tables.table import UNCALCULATED

_CONVENTIONS = {"numeric": ("decimal",), "date": ("day_first", "latest_year")}


@dataclass
class _Part:
    id: str
    dataset: Dataset
    columns: dict[str, Column] = field(default_factory=dict)  # Under the names that they have in the whole table.
    respelled: set[str] = field(default_factory=set)  # Those whose numbers or dates it writes in another way.

    def has_values(self, name: str) -> bool:
        return self.columns[name].missing < self.dataset.profile.rows


@dataclass
class Stacked(Dataset):
    """Its profile's columns are found in the parts by name."""

    parts: Sequence[_Part] = ()

    def batches(self, columns: Sequence[Column]) -> Iterator[list[pa.Array]]:
        for part in self.parts:
            # The whole table's type decides in which form cells are fetched.
            stored = [part.columns[column.name].model_copy(update={"type": column.type}) for column in columns]
            for batch in part.dataset.batches(stored):
                yield [
                    _in_plain_spelling(cells, part.columns[column.name]) if column.name in part.respelled else cells
                    for column, cells in zip(columns, batch, strict=True)
                ]


def stack(
    datasets: Mapping[str, Dataset], types: Mapping[str, ColumnType], exclude: Collection[str], missing: Collection[str]
) -> Dataset:
    """The rows of all, in order, under the last one's names. The other arguments are the job's."""
    parts = [_Part(dataset_id, dataset) for dataset_id, dataset in datasets.items()]
    last = parts[-1].dataset
    if len(parts) == 1:
        return last
    names = _match_columns(parts)
    excluded, forced = {names.find(name) for name in exclude}, {names.find(name): own for name, own in types.items()}
    columns, unsettled = [], {}
    for name in dict.fromkeys(name for part in reversed(parts) for name in part.columns):
        if name in excluded:
            columns.append(next(part.columns[name] for part in reversed(parts) if name in part.columns))
            continue
        columns.append(column := _joined_column(name, parts, forced.get(name)))
        if not _add_up(column, parts):
            unsettled[name] = forced.get(name)
    notices = {(own.code, own.column): own for part in parts for own in part.dataset.profile.warnings}
    profile = Profile(
        rows=sum(part.dataset.profile.rows for part in parts),
        columns=columns,
        read=last.profile.read.model_copy(update={"missing": _missing_values(parts, missing)}),
        given=last.profile.given,
        warnings=list(notices.values()),
    )
    stacked = Stacked(profile, last.path, parts=parts)
    if unsettled:
        stacked.profile = stacked.reread(unsettled, CellOptions())
        stacked.profile.warnings += [notice for notice in notices.values() if notice.code == UNCALCULATED]
    return stacked


def _match_columns(parts: list[_Part]) -> Names:
    """Fill in each part's `columns`. Returns all their names."""
    known: dict[str, None] = {}
    for part in reversed(parts):
        own = part.dataset.profile.columns
        elsewhere = Names(known.keys() - {column.name for column in own})
        for column in own:
            name = elsewhere.find(column.name) or column.name
            name = column.name if name in part.columns else name
            part.columns[name] = column.model_copy(update={"name": name})
        known |= dict.fromkeys(part.columns)
    return Names(known)


def _joined_column(name: str, parts: list[_Part], forced: ColumnType | None) -> Column:
    """Read as in the last part that can read it. Parts that write it otherwise are marked."""
    if lacking := [part for part in parts if name not in part.columns]:
        having = next(part for part in parts if name in part.columns)
        raise InvalidInput(
            f"Dataset {lacking[0].id} has no column {quoted(name)}, which {having.id} has. "
            "Give all of `dataset_ids` the same columns, or name it in `exclude`."
        )
    filled = [part for part in parts if part.has_values(name)] or parts
    readable = [part for part in filled if not part.columns[name].problem]
    leader = (readable or filled)[-1]
    column = leader.columns[name]
    for part in filled if forced is None else []:
        if part.columns[name].type != column.type:
            raise InvalidInput(
                f"Column {quoted(name)} is {part.columns[name].type} in dataset {part.id}, and {column.type} in "
                f"{leader.id}. Set its entry in `types`, or name it in `exclude`."
            )
    column = column.model_copy(update={"type": forced or column.type})
    for part in readable:
        own, conventions = part.columns[name], _CONVENTIONS.get(column.type, ())
        if own.type == column.type and any(getattr(own, key) != getattr(column, key) for key in conventions):
            part.respelled.add(name)
    return column


def _add_up(column: Column, parts: list[_Part]) -> bool:
    """Describe a column of many fractions from its parts' profiles. False if its cells must be surveyed instead."""
    owns = [part.columns[column.name] for part in parts]
    way = ("numeric", None, column.unit, column.missing_values)
    are_alike = all((own.type, own.problem, own.unit, own.missing_values) == way for own in owns)
    # Their values cannot be counted exactly, which matters only for identifiers and classes.
    is_continuous = not column.whole and max(own.distinct for own in owns) > limits.CLASSES
    if not (column.type == "numeric" and are_alike and is_continuous):
        return False
    column.missing, column.distinct = sum(own.missing for own in owns), sum(own.distinct for own in owns)
    column.grouped = any(own.grouped for own in owns)
    bounds = [bound for own in owns for bound in (own.min, own.max) if bound is not None]
    column.min, column.max = min(bounds), max(bounds)
    return True


def _missing_values(parts: list[_Part], given: Collection[str]) -> list[str]:
    """A value that is a gap in one part must not silently become one in another, where it may be a number."""
    declared = {value: part for part in parts for value in part.dataset.profile.read.missing}
    for part in parts:
        for value in sorted(declared.keys() - {*part.dataset.profile.read.missing, *given}):
            raise InvalidInput(
                f"{quoted(value)} means missing in dataset {declared[value].id}, and not in {part.id}. "
                "If it does in all of them, list it in `read.missing`."
            )
    return list(declared)


def _in_plain_spelling(cells: pa.Array, column: Column) -> pa.Array:
    """As floats or ISO dates, which read alike under every convention."""
    values = read_numbers(cells, column)
    if column.type == "numeric":
        return pa.array(values)  # A gap is NaN and not null, as in stored numbers.
    microseconds = np.nan_to_num(values * MICROSECONDS_A_DAY).round().astype(np.int64)
    return pa.array(microseconds, pa.timestamp("us"), mask=np.isnan(values)).cast(pa.string())
