"""Taking in a clean CSV through HTTP, beside pyarrow's read_csv and write_table"""

import tempfile
from pathlib import Path

import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from benchmarks.measuring import header, row, seconds, serving, timed
from benchmarks.workloads import WORKLOADS, Workload, simulate
from tests.harness import ok

TABLES = {
    "2,000,000 x 20 numbers": Workload(2_000_000, 19),
    "levels": WORKLOADS["levels"],
    "square": WORKLOADS["square"],
    "wide": WORKLOADS["wide"],
    "housing": WORKLOADS["housing"],
}


def post_file(api, path, file):
    with file.open("rb") as body:
        blocks = iter(lambda: body.read(2**20), b"")
        return ok(api.post(path, content=blocks, timeout=3600), 201)


def run():
    header("Table", "Size", "Shrinkage", "pyarrow", "Times as long", "Target")
    with serving() as service, tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        for name, workload in TABLES.items():
            arrow_csv.write_csv(simulate(workload), file)
            own = timed(lambda: post_file(service.api, "/datasets", file), 6)
            peer = timed(lambda: pq.write_table(arrow_csv.read_csv(file), file.with_suffix(".parquet")), 4)
            row(
                name,
                f"{file.stat().st_size / 1e6:,.0f} MB",
                seconds(own),
                seconds(peer),
                f"**{own / peer:.2f}x**",
                "2x",
            )
