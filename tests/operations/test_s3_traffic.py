"""What goes to and from S3 is about what is needed."""

import itertools
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from s3fs import S3FileSystem

from service.errors import Unavailable, as_problem
from service.settings import Settings
from service.store.files import Files, dataset_file
from service.store.storage import ExactReads
from service.tables.dataset import write_dataset
from service.tables.formats.json_table import json_table
from service.tables.options import ReadOptions

ROWS, COLUMNS = 500_000, 20


@pytest.fixture
def files(s3):
    files = Files(Settings(storage_url=s3.new_bucket()))
    files.write("owner", b"test")
    return files


@pytest.fixture
def fetched(monkeypatch):
    """The size of each download."""
    sizes, call = [], S3FileSystem._call_s3

    async def counted(self, method, *arguments, **options):
        reply = await call(self, method, *arguments, **options)
        if method == "get_object":
            sizes.append(reply["ContentLength"])
        return reply

    monkeypatch.setattr(S3FileSystem, "_call_s3", counted)
    return sizes


def test_a_dataset_goes_up_in_parts_and_only_the_columns_asked_for_come_down(tmp_path, files, fetched):
    values, path = np.random.default_rng(0).normal(size=(COLUMNS, ROWS)), tmp_path / "table.parquet"
    sample = json_table({f"x{number}": column[:10].tolist() for number, column in enumerate(values)})
    profile = write_dataset(sample, ReadOptions(), path)  # The whole table would take seconds to survey.
    stored = pa.table(list(values), names=[str(number) for number in range(COLUMNS)])
    pq.write_table(stored, path, row_group_size=ROWS // 5, use_dictionary=False, compression="none")

    tracemalloc.start()
    try:
        files.write(dataset_file("ds_1"), path)
        assert tracemalloc.get_traced_memory()[1] < 0.7 * values.nbytes
    finally:
        tracemalloc.stop()

    wanted = [0, 7, 19]
    with files.datasets({"ds_1": profile.model_dump_json()}) as opened:
        batches = list(opened["ds_1"].batches([profile.columns[number] for number in wanted]))
    np.testing.assert_array_equal(np.hstack(batches), values[wanted])
    assert values[wanted].nbytes <= sum(fetched) < 1.1 * values[wanted].nbytes


@pytest.mark.parametrize("failing", ["info", "cat_file"])
@pytest.mark.parametrize("call", [0, 1])
def test_a_passing_fault_in_the_middle_of_a_read_is_not_taken_for_damage(tmp_path, files, monkeypatch, failing, call):
    path = tmp_path / "table.parquet"
    profile = write_dataset(json_table({"x": np.arange(20_000.0).tolist()}), ReadOptions(), path)
    files.write(dataset_file("ds_1"), path)
    calls, sound = itertools.count(), getattr(ExactReads, failing)

    def flaky(*arguments, **options):
        if next(calls) == call:
            raise Unavailable("away")
        return sound(*arguments, **options)

    monkeypatch.setattr(ExactReads, failing, flaky)
    with (
        pytest.raises((Unavailable, FileNotFoundError)) as raised,
        files.datasets({"ds_1": profile.model_dump_json()}) as opened,
    ):
        list(opened["ds_1"].batches(profile.columns))
    assert isinstance(as_problem(raised.value), Unavailable)
