"""Clocks, memory readings, servers and table rows for the other modules."""

import io
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pyarrow.csv as arrow_csv

from tests.harness import Service


def timed(action, budget=2.0):
    """The best time of as many runs as start within the budget."""
    times = []
    while sum(times) < budget and len(times) < 50:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_megabytes(process_id):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process_id}/status").read_text())[1]) // 1024


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def as_csv(table):
    buffer = io.BytesIO()
    arrow_csv.write_csv(table, buffer)
    return buffer.getvalue()


@contextmanager
def serving(**settings):
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder, "data"), **{"workers": 2} | settings) as service:
        yield service
