"""Read a caller's Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from service.errors import InvalidInput, TooLarge, quoted
from service.tables.cells import clean
from service.tables.table import Table, batch_rows


def read_parquet(path: Path, max_bytes: int) -> Table:
    with _opened(path) as file:
        fields, metadata = list(file.schema_arrow), file.metadata
    unzipped = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    if max(unzipped, 8 * metadata.num_rows * len(fields)) > max_bytes:
        raise TooLarge(f"Unzipped, the Parquet file is over the limit of {max_bytes:,} bytes.")
    flat = [place for place, field in enumerate(fields) if _is_plain(path, field)]
    if not flat:
        raise InvalidInput("The Parquet file has no column of plain values. Flatten its lists and structs.")

    def batches() -> Iterator[list[pa.Array]]:
        with _opened(path) as file:
            for batch in file.iter_batches(batch_rows(len(fields)), use_threads=False):
                yield [_number_or_text(batch.column(place)) for place in flat]

    names = [clean(fields[place].name) for place in flat]
    table = Table(names, batches, {}, frozenset(name for name in names if name.startswith("__index_level_")))
    if len(flat) < len(fields):
        others = [fields[place].name for place in sorted(set(range(len(fields))).difference(flat))]
        table.warn("column_dropped", f"Lists, structs and bytes were left out: {', '.join(map(quoted, others[:10]))}.")
    return table


def _is_plain(path: Path, field: pa.Field) -> bool:
    kind = getattr(field.type, "storage_type", field.type)
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)):
        return not (pa.types.is_nested(kind) or pa.types.is_fixed_size_binary(kind))
    # Older writers store text as bytes.
    with _opened(path) as file:
        for batch in file.iter_batches(columns=[field.name], use_threads=False):
            try:
                batch.column(0).cast(pa.string())
            except pa.ArrowInvalid:
                return False
    return True


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=2**18, pre_buffer=False) as file:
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
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        try:
            return cells.cast(pa.float64())
        except pa.ArrowInvalid:
            pass  # An integer too long for a float is usually a code, so keep its digits.
    return cells.cast(pa.string())
