"""Child processes, without a server."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec

from tests.harness import ROOT

PARENT = """
import warnings
from pathlib import Path

from structlog.contextvars import bind_contextvars

from service.errors import Problem
from service.logs import configure_logs, log
from service.processes import Child, start_forkserver


def work():
    log.debug("below the level")
    log.info("at work")
    warnings.warn("cell-one")
    raise ValueError("cell-two")


if __name__ == "__main__":
    configure_logs("info")
    start_forkserver([])
    bind_contextvars(job_id="job_1")
    try:
        Child(Path.cwd(), niceness=0).call(work)
    except Problem:
        log.info("refused")
"""


def test_a_child_logs_as_its_parent_does_and_quotes_no_data(tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    result = subprocess.run([sys.executable, "parent.py"], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    lines = [json.loads(line) for line in result.stderr.splitlines()]
    assert [line["event"] for line in lines] == ["at work", "UserWarning", "unexpected failure", "refused"]
    assert {line["job_id"] for line in lines} == {"job_1"}
    assert lines[2]["failure"][-1] == "ValueError"
    assert "cell-" not in result.stderr
    assert not result.stdout


def test_the_modules_that_the_fork_server_preloads_exist():
    """They go by name, and multiprocessing passes over a wrong one in silence."""
    names = re.findall(r'"(service\.[\w.]+)"', (ROOT / "service" / "cli.py").read_text())
    assert names
    assert all(map(find_spec, names))
