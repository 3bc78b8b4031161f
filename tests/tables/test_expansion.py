"""A small file that stands for a huge table is refused before the memory is spent."""

import gzip
import io
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from tests.harness import refusal
from tests.tables.files import as_read, ods, zipped

MIB = 2**20
BY_PREFIX = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
READ_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from service.errors import Problem
from service.tables.dataset import write_dataset
from service.tables.formats.opening import open_table
from service.tables.options import ReadOptions

resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for path in map(Path, sys.argv[1:]):
    try:
        write_dataset(open_table(path, ReadOptions(), 16 * 2**30), ReadOptions(), path.with_suffix(".out"))
    except Problem as problem:
        print(path.name, problem.status)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(max(int(peak.split()[1]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) // 1024)
"""


def repeated_in_parquet(rows, size=MIB, **options):
    file, cells = io.BytesIO(), pa.DictionaryArray.from_arrays([None, 0] + [1] * rows, ["b", "a" * size])
    column = cells.dictionary_decode() if options else cells
    pq.write_table(pa.table({"x": column}), file, compression="zstd", store_schema=False, **options)
    return file.getvalue()


def repeated_in_xlsx(rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"strings_to_urls": False}) as book:
        sheet, text = book.add_worksheet(), "a" * 32_000
        for row in range(rows):
            sheet.write_string(row, 0, text)
    return file.getvalue()


def repeated_in_xls(rows):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet, text = book.add_sheet("data"), "a" * 32_000
    for row in range(rows):
        sheet.write(row, 0, text)
    book.save(file)
    return file.getvalue()


def repeated_in_gzip(start, part, megabytes):
    return gzip.compress(start) + gzip.compress(part * (MIB // len(part))) * megabytes


BOMBS = {
    "dictionary": (lambda: repeated_in_parquet(5_000), 413),
    "shared-text-xlsx": (lambda: repeated_in_xlsx(30_000), 413),
    "shared-text-xls": (lambda: repeated_in_xls(30_000), 413),
    "repeated-rows": (lambda: ods([["x"] * 90, [1] * 90], repeats=1_000_000), 413),
    "repeated-text": (lambda: ods([["x"], ["a" * 30_000]], repeats=1_000_000), 413),
    "objects": (lambda: repeated_in_gzip(b"[", b"{},", 100), 413),
    "numbers": (lambda: repeated_in_gzip(b'{"x": [', b"0,", 110), 413),
    "empty-lines": (lambda: repeated_in_gzip(b"", b"{}\n", 100), 422),
    "blank-lines": (lambda: repeated_in_gzip(b'{"x": 1}', b"\n", 100), 422),
    "commas": (lambda: repeated_in_gzip(b"", b"," * (MIB - 1) + b"\n", 50), 422),
    "nested-archives": (lambda: zipped({"a.gz": repeated_in_gzip(b"x\n", b"1\n", 300)}), 413),
}


def test_each_is_refused_in_bounded_memory_and_time(tmp_path):
    for name, (content, _) in BOMBS.items():
        (tmp_path / name).write_bytes(content())
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *(tmp_path / name for name in BOMBS)]
    *refusals, peak_mib = subprocess.check_output(command, text=True, timeout=120).splitlines()
    assert refusals == [f"{name} {status}" for name, (_, status) in BOMBS.items()]
    assert int(peak_mib) < 500


def test_a_workbook_that_runs_out_of_memory_is_told_so(api):
    assert "Opened, the workbook" in refusal(api.send_table("/datasets", BOMBS["repeated-text"][0]()), 413)


@pytest.mark.parametrize("options", [{}, BY_PREFIX])
def test_repeated_text_below_the_limit_is_read(api, options):
    assert as_read(api, repeated_in_parquet(50, 1_000, **options))[1] == {"x": [None, "b", *["a" * 1_000] * 50]}
