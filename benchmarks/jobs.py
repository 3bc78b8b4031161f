"""Jobs through HTTP, starting and idling"""

import statistics
import time

import psutil

from benchmarks.measuring import as_csv, header, row, seconds, serving
from benchmarks.workloads import WORKLOADS, simulate
from tests.harness import ok


def _median_job(api, table, **config):
    times = []
    for _ in range(21):
        started = time.perf_counter()
        assert ok(api.submit(table, wait=60, target="y", **config))["status"] == "succeeded"
        times.append(time.perf_counter() - started)
    return seconds(statistics.median(times))


def _cpu_seconds(service):
    return sum(
        sum(process.cpu_times()[:2]) for process in [psutil.Process(service.process.pid), *service.descendants()]
    )


def run():
    header("Work", "Measured", "Target")
    with serving() as service:
        service.stop()
        started = time.perf_counter()
        service.start()
        row("Start to ready, after the first start", seconds(time.perf_counter() - started), "4 s")
        time.sleep(5)  # Helper processes go on warming up after the service is ready.
        before = _cpu_seconds(service)
        time.sleep(15)
        row("Idle CPU, all processes", f"{(_cpu_seconds(service) - before) / 15:.1%}", "2%")
        small, housing = (simulate(WORKLOADS[name]) for name in ("small", "housing"))
        lasso = {"penalty": {"type": "lasso"}}
        row("small as JSON, POST to finished lasso", _median_job(service.api, small.to_pydict(), **lasso), "100 ms")
        row("small as CSV, POST to finished default model", _median_job(service.api, as_csv(small)), "100 ms")
        row("housing as CSV, upload to finished lasso", _median_job(service.api, as_csv(housing), **lasso), "267 ms")
