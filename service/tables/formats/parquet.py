"""Read a caller's Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from service.errors import InvalidInput, TooLarge, quoted
from service.tables.cells.arrays import EXACT_INTEGERS, clean, try_cast
from service.tables.table import Table, batch_rows

_TEXT_BYTES_AT_ONCE = 2**26
_FEWEST_ROWS = 16
_SHORT_TEXT = 8  # What any cell counts as, whatever it holds.


def read_parquet(path: Path, max_bytes: int, max_text_bytes: int) -> Table:
    with _opened(path) as file:
        fields, metadata = list(file.schema_arrow), file.metadata
    unzipped = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    if max(unzipped, 8 * metadata.num_rows * len(fields)) > max_bytes:
        raise TooLarge(f"Unzipped, the Parquet file is over the limit of {max_bytes:,} bytes.")
    flat = [
        field
        for field in fields
        if not (pa.types.is_nested(kind := _kind(field)) or pa.types.is_fixed_size_binary(kind))
    ]
    text_bytes = _text_bytes(path, metadata, {field.name for field in flat}, max_text_bytes)
    rows = min(batch_rows(len(fields)), _TEXT_BYTES_AT_ONCE * metadata.num_rows // (text_bytes + 1) + 1)
    plain = [field.name for field in flat if not _holds_bytes(path, field, rows)]
    if not plain:
        raise InvalidInput("The Parquet file has no column of plain values. Flatten its lists and structs.")

    def batches() -> Iterator[list[pa.Array]]:
        with _opened(path) as file:
            for batch in file.iter_batches(rows, columns=plain, use_threads=False):
                yield [_number_or_text(batch.column(name)) for name in plain]

    table = Table(list(map(clean, plain)), batches, {})
    if len(plain) < len(fields):
        others = sorted({field.name for field in fields}.difference(plain))
        table.warn("column_dropped", f"Lists, structs and bytes were left out: {', '.join(map(quoted, others[:10]))}.")
    return table


def _kind(field: pa.Field) -> pa.DataType:
    kind = getattr(field.type, "storage_type", field.type)
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _text_bytes(path: Path, metadata: pq.FileMetaData, names: set[str], limit: int) -> int:
    """What the text expands to. The file's own figures count a repeated value, or a repeated prefix, only once."""
    columns = map(metadata.schema.column, range(metadata.num_columns))
    texts = {
        column.path: place
        for place, column in enumerate(columns)
        if column.physical_type == "BYTE_ARRAY" and column.path in names and column.converted_type != "DECIMAL"
    }
    stored = repeated = 0
    for group in range(metadata.num_row_groups) if texts else []:
        chunks = {name: metadata.row_group(group).column(place) for name, place in texts.items()}
        stored += sum(chunk.total_uncompressed_size for chunk in chunks.values())
        for part in chain([0], _repeated_bytes(path, metadata, group, chunks)):
            repeated += part
            if max(stored, repeated) > limit:
                raise TooLarge(f"Unzipped, the Parquet file's text is over its limit of {limit:,} bytes.")
    return stored + repeated


def _repeated_bytes(
    path: Path, metadata: pq.FileMetaData, group: int, chunks: dict[str, pq.ColumnChunkMetaData]
) -> Iterator[int]:
    by_prefix = {name for name, chunk in chunks.items() if "DELTA_BYTE_ARRAY" in chunk.encodings}
    encoded = [name for name, chunk in chunks.items() if chunk.has_dictionary_page and name not in by_prefix]
    with _opened(path, metadata=metadata, read_dictionary=encoded) as file:
        kept_encoded = {field.name for field in file.schema_arrow if pa.types.is_dictionary(field.type)}
        if by_dictionary := [name for name in encoded if name in kept_encoded]:
            yield from _dictionary_bytes(file, group, by_dictionary)
        for name in by_prefix.union(encoded).difference(by_dictionary):
            # No value is longer than its whole chunk.
            rows = max(_TEXT_BYTES_AT_ONCE // (chunks[name].total_uncompressed_size + 1), _FEWEST_ROWS)
            yield from (batch.nbytes for batch in file.iter_batches(rows, [group], [name], use_threads=False))


def _dictionary_bytes(file: pq.ParquetFile, group: int, names: list[str]) -> Iterator[int]:
    # One row brings each whole dictionary. If even their longest entries are short, that bound will do.
    for first in islice(file.iter_batches(1, [group], names, use_threads=False), 1):
        longest = sum(pc.max(pc.binary_length(cells.dictionary)).as_py() or 0 for cells in first.columns)
        if longest <= _SHORT_TEXT * len(names):
            yield longest * file.metadata.row_group(group).num_rows
            return
    for batch in file.iter_batches(batch_rows(len(names)), [group], names, use_threads=False):
        for cells in batch.columns:
            yield pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py()


def _holds_bytes(path: Path, field: pa.Field, rows: int) -> bool:
    """Older writers store text as bytes, so only the values tell."""
    kind = _kind(field)
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        with _opened(path) as file:
            batches = file.iter_batches(rows, columns=[field.name], use_threads=False)
            return any(try_cast(batch.column(0), pa.string()) is None for batch in batches)
    return False


@contextmanager
def _opened(path: Path, **options: object) -> Iterator[pq.ParquetFile]:
    try:
        # In nanoseconds, Spark's timestamps past 2262 would wrap around.
        with pq.ParquetFile(
            path, buffer_size=2**18, pre_buffer=False, coerce_int96_timestamp_unit="us", **options
        ) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InvalidInput(f"The Parquet file cannot be read: {str(error).replace(str(path), 'file')}") from None


def _number_or_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_duration(cells.type):
        return pc.divide(cells, pa.scalar(timedelta(seconds=1)))
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_decimal(cells.type):
        numbers = cells.cast(pa.string()).cast(pa.float64())
        has_long_integers = not cells.type.scale and pc.greater_equal(pc.abs(numbers), float(EXACT_INTEGERS)).true_count
        return cells.cast(pa.string()) if has_long_integers else numbers
    is_number = pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
    numbers = try_cast(cells, pa.float64()) if is_number else None
    # An integer too long for a float is usually a code, so keep its digits.
    return cells.cast(pa.string()) if numbers is None else numbers
