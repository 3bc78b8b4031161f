"""Scale: upload, fit and predict a CSV of 20 columns"""

import tempfile
import time
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv

from benchmarks.measuring import header, peak_megabytes, row, seconds, serving
from benchmarks.uploads import post_file
from benchmarks.workloads import Workload, simulate
from tests.harness import ok

_BLOCK = Workload(2_000_000, 17, 0.3, (8, 34))


def _write(file, rows):
    """One block repeated, since only the amount of work matters here."""
    block = simulate(_BLOCK)
    block = block.cast(
        pa.schema(field.with_type(pa.float32()) if field.type == pa.float64() else field for field in block.schema)
    )
    with arrow_csv.CSVWriter(file, block.schema) as writer:
        for _ in range(rows // len(block)):
            writer.write(block)


def _predict(api, model_id, file):
    with file.open("rb") as body:
        blocks = iter(lambda: body.read(2**20), b"")
        options = {"content": blocks, "headers": {"accept": "text/csv"}, "timeout": 3600}
        with api.stream("POST", f"/models/{model_id}/predict", **options) as reply:
            return sum(chunk.count(b"\n") for chunk in reply.raise_for_status().iter_bytes()) - 1


def run():
    header("Rows", "Size", "Upload", "Fit", "Predict", "In all", "Largest process")
    for rows in (2_000_000, 20_000_000):
        with serving() as service, tempfile.TemporaryDirectory() as folder:
            api, file = service.api, Path(folder, "table.csv")
            _write(file, rows)
            marks = [time.perf_counter()]
            dataset = post_file(api, "/datasets", file)
            marks.append(time.perf_counter())
            job = ok(api.submit(dataset_id=dataset["id"], target="y", wait=140))
            marks.append(time.perf_counter())
            assert _predict(api, job["model_id"], file) == rows
            marks.append(time.perf_counter())
            peak = max(map(peak_megabytes, [service.process.pid, *(child.pid for child in service.descendants())]))
            times = [later - earlier for earlier, later in [*pairwise(marks), (marks[0], marks[-1])]]
            row(f"{rows:,}", f"{file.stat().st_size / 1e9:.1f} GB", *map(seconds, times), f"{peak:,} MB")
