"""Large fits: the job's time and its largest process, on 20 columns"""

import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.measuring import header, peak_megabytes, row, seconds, serving
from benchmarks.uploads import post_file
from benchmarks.workloads import Workload, simulate
from tests.harness import ok

JOBS = [
    ("binomial", 5_000_000, {"penalty": "lasso"}),
    ("gaussian", 250_000, {"terms": "auto"}),
    ("gaussian", 1_000_000, {"terms": "auto"}),
]


def run():
    header("Family", "Rows", "Config", "Job", "Largest process", "Target")
    for family, rows, config in JOBS:
        with serving(workers=1) as service, tempfile.TemporaryDirectory() as folder:
            table = simulate(Workload(rows, 17, 0.3, (8, 34)), family=family)
            if "terms" in config:  # Something for curves and pairs to find.
                x = [table[f"x{place}"].to_numpy() for place in range(17)]
                bent = table["y"].to_numpy() + abs(x[0]) + sum(x[place] * x[place + 1] for place in range(16)) / 8
                table = table.drop_columns("y").append_column("y", [bent])
            pq.write_table(table, Path(folder, "table.parquet"))
            dataset, started = post_file(service.api, "/datasets", Path(folder, "table.parquet")), time.perf_counter()
            job = service.api.submit(dataset_id=dataset["id"], target="y", **config).json()
            while job["status"] in ("queued", "running"):
                job = ok(service.api.get(f"/jobs/{job['id']}", params={"wait": 60}), 200, 202)
            assert job["status"] == "succeeded", job
            elapsed = time.perf_counter() - started
            peak = max(map(peak_megabytes, [service.process.pid, *(child.pid for child in service.descendants())]))
            row(family, f"{rows:,}", f"`{config}`", seconds(elapsed), f"{peak:,} MB", "1 GB")
