"""A table stored as Parquet beside its profile.

Bare numbers with decimal points are stored as float64 and all else as the text that was sent, so that a job can read a
column again with other options. Parquet columns are named by position; the profile has their names.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from service.errors import InvalidInput
from service.schema import Ints, Notice
from service.tables.cells.arrays import Cells, to_arrow, to_text
from service.tables.cells.reading import ColumnType, read_numbers
from service.tables.names import loose
from service.tables.options import CellOptions, FileOptions, ReadOptions
from service.tables.profiling.describe import describe, shared_conventions
from service.tables.profiling.notices import column_notices
from service.tables.profiling.profile import Column, Profile
from service.tables.profiling.survey import ColumnSurvey
from service.tables.table import UNCALCULATED, Table, batch_rows

_SAMPLED_ROWS = 4_096
_COLUMNS_COUNTED_EXACTLY = 200
_ROWS_WORTH_THREADS = 2_000


def write_dataset(table: Table, options: ReadOptions, path: Path) -> Profile:
    """One pass, or two if a column turns out to be text after starting as numbers."""
    surveys = [ColumnSurvey(options) for _ in table.names]
    if not _write(_converted(table, surveys), path):
        _write(_converted(table, [ColumnSurvey(options) if old.fits_floats else None for old in surveys]), path)
    if not surveys or not surveys[0].rows:
        raise InvalidInput("The table has no rows. Send at least one row below the column names.")
    shared, may_group = shared_conventions(table.names, surveys, options.model_copy(update=table.decided))
    given = FileOptions(**options.model_dump(include=set(FileOptions.model_fields)))
    profile = Profile(rows=surveys[0].rows, columns=[], read=shared, given=given, warnings=list(table.notices.values()))
    dataset = Dataset(profile, path)
    for place, (name, survey) in enumerate(zip(table.names, surveys, strict=True)):
        if name not in table.unnamed or survey.blanks < survey.rows:  # Trailing delimiters leave empty columns.
            column = describe(name, place, survey, options, shared, may_group=may_group)
            column.unnamed = name in table.unnamed and shared.header is not False
            profile.columns.append(column)
            profile.warnings += dataset.finish(column, survey, options)
    return profile


def _converted(table: Table, surveys: Sequence[ColumnSurvey | None]) -> Iterator[list[pa.Array]]:
    """Each batch as it is to be stored. A column without a survey stays text."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        waiting: Iterator[pa.Array] | None = None
        for batch in table.batches():
            ready = waiting and list(waiting)  # Threads convert one batch while the last is written and the next read.
            _spare_memory([survey for survey in surveys if survey])
            # On short columns, threads would only contend for the GIL.
            convert = pool.map if len(batch[0]) >= _ROWS_WORTH_THREADS else map
            waiting = convert(_stored, batch, table.names, surveys)
            if ready:
                yield ready
        if waiting:
            yield list(waiting)


def _spare_memory(surveys: list[ColumnSurvey]) -> None:
    """Exact counts of many columns take gigabytes, and nothing is decided on those of columns with fractions."""
    if len(surveys) > _COLUMNS_COUNTED_EXACTLY:
        for survey in surveys:
            if not (survey.numbers.usual.whole or survey.numbers.other.whole):
                survey.values.make_rough()


def _stored(cells: Cells, name: str, survey: ColumnSurvey | None) -> pa.Array:
    cells = to_arrow(cells, name, survey.rows if survey else 0)
    values = survey.add(cells) if survey else None
    return to_text(cells) if values is None else pa.array(values)


def _write(batches: Iterator[list[pa.Array]], path: Path) -> bool:
    """Go through every batch, and write them while each column keeps its first form. Says if all were."""
    writer, complete = None, True
    with ExitStack() as stack:
        for arrays in batches:
            stored = pa.table(arrays, names=list(map(str, range(len(arrays)))))
            writer = writer or stack.enter_context(_writer(path, stored))
            complete = complete and stored.schema == writer.schema
            if complete:
                writer.write_table(stored)
    return complete


def _writer(path: Path, first: pa.Table) -> pq.ParquetWriter:
    # A dictionary pays only for cells that repeat, and for numbers only in long columns.
    repetitive = [
        name
        for name, cells in zip(first.column_names, first.columns, strict=True)
        if pa.types.is_string(cells.type) or len(cells) >= _SAMPLED_ROWS
        if len(cells[:_SAMPLED_ROWS].unique()) < _SAMPLED_ROWS / 2
    ]
    return pq.ParquetWriter(
        path,
        first.schema,
        use_dictionary=repetitive,
        # Numbers that do not repeat hardly compress.
        compression={field.name: "snappy" if pa.types.is_string(field.type) else "none" for field in first.schema},
        write_statistics=False,
        store_schema=False,
        write_page_checksum=True,
    )


@dataclass
class Dataset:
    profile: Profile
    path: Path | str
    filesystem: Any = None  # From fsspec, unless the file is local.

    def batches(self, columns: Sequence[Column]) -> Iterator[list[pa.Array]]:
        names = [str(column.position) for column in columns]
        texts = [name for name, column in zip(names, columns, strict=True) if column.type == "categorical"]
        with pq.ParquetFile(
            self.path,
            filesystem=self.filesystem,
            read_dictionary=texts,
            pre_buffer=self.filesystem is not None,  # Remote reads of neighbouring columns become one request.
            page_checksum_verification=True,
        ) as file:
            groups: list[int] = []
            rows = 0
            for group in range(file.num_row_groups):
                groups.append(group)
                rows += file.metadata.row_group(group).num_rows
                if rows >= batch_rows(len(names)) or group == file.num_row_groups - 1:
                    table = file.read_row_groups(groups, names, use_threads=False)
                    yield [_whole(cells) for cells in table.columns]
                    groups, rows = [], 0

    def table(self, wanted: Iterable[str], rows: Ints | None = None) -> Table:
        """As if it had just been sent, or only these `rows` of it. Columns that are not `wanted` are left empty."""
        columns, loose_names = self.profile.columns, set(map(loose, wanted))
        read = [column for column in columns if loose(column.name) in loose_names] or columns[:1]

        def batches() -> Iterator[list[pa.Array]]:
            start = 0
            for batch in self.batches(read):
                stop = start + len(batch[0])
                if rows is not None:
                    own = rows[slice(*np.searchsorted(rows, [start, stop]))] - start
                    batch = [cells.take(own) for cells in batch]
                by_name = {column.name: cells for column, cells in zip(read, batch, strict=True)}
                empty, start = pa.nulls(len(batch[0])), stop
                yield [by_name.get(column.name, empty) for column in columns]

        about_file = [own for own in self.profile.warnings if own.column is None or own.code == UNCALCULATED]
        notices = {(notice.code, notice.column): notice for notice in about_file}
        return Table([column.name for column in columns], batches, {}, notices=notices)

    def cell_options(self, given: CellOptions) -> CellOptions:
        """For a model to read it by: those given now, and otherwise those that its upload was given or showed."""
        stored, settled = self.profile.read, CellOptions.model_fields.keys() - {"missing"}
        options = stored.model_dump(include=settled) | given.model_dump(include=settled, exclude_none=True)
        return CellOptions.model_construct(**options, missing=[*stored.missing, *given.missing])

    def refuse_file_options(self, given: FileOptions, prefix: str = "") -> None:
        for option in FileOptions.model_fields:
            if getattr(given, option) not in (None, getattr(self.profile.read, option)):
                raise InvalidInput(
                    f"`{prefix}{option}` applies when a file is uploaded. Upload it again with that option."
                )

    def reread(self, forced: Mapping[str, ColumnType | None], options: CellOptions) -> Profile:
        """The profile, with the named columns surveyed again under other options, each as the type given for it."""
        columns = [column for column in self.profile.columns if column.name in forced]
        settled = options.model_dump(include=CellOptions.model_fields.keys() - {"missing"})
        missing = list(dict.fromkeys(self.profile.read.missing + options.missing))
        given = CellOptions.model_construct(**settled, missing=missing)
        surveys = [ColumnSurvey(given, forced[column.name]) for column in columns]
        for batch in self.batches(columns):
            for survey, cells in zip(surveys, batch, strict=True):
                survey.add(cells)
        profile = self.profile.model_copy(update={"columns": self.profile.columns.copy()})
        profile.warnings = [notice for notice in profile.warnings if notice.column not in forced]
        place_of = {column.name: place for place, column in enumerate(profile.columns)}
        for old, survey in zip(columns, surveys, strict=True):
            # What the whole table and its options settled, or left open, still holds.
            is_settled = given.day_first is None and not old.problem
            own = given.model_copy(update={"day_first": old.day_first}) if is_settled else given
            column = describe(old.name, old.position, survey, own, profile.read, may_group=old.decimal is None)
            column.unnamed = old.unnamed
            if survey.fits_floats and not column.whole and profile.read.format == "csv":
                column.decimal, column.grouped = ".", False  # Its text was stored as numbers for showing points.
            profile.columns[place_of[old.name]] = column
            profile.warnings += self.finish(column, survey, given)
        return profile

    def finish(self, column: Column, survey: ColumnSurvey, given: CellOptions) -> list[Notice]:
        """Measure dates again if the column's century is not the usual one that its survey took. Returns warnings."""
        if column.type == "date" and not column.problem and (column.irregular_spellings or survey.forced):
            low, high, first_row = np.inf, -np.inf, 0
            for [cells] in self.batches([column]):
                days = read_numbers(cells, column, first_row)
                low, high = np.fmin.reduce(days, initial=low), np.fmax.reduce(days, initial=high)
                first_row += len(days)
            if low <= high:
                column.min, column.max = float(low), float(high)
        return column_notices(column, survey, guessed_century=not (given.latest_year or self.profile.read.latest_year))


def _whole(cells: pa.ChunkedArray) -> pa.Array:
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
