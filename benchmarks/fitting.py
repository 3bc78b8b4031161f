"""Fitting: 10 folds, 100 lambdas and the final path, from a table in memory"""

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.model_selection import KFold

from benchmarks.measuring import header, peak_megabytes, row, seconds
from benchmarks.workloads import WORKLOADS, encode, simulate

PEERS = Path(__file__).with_name("peers")
ADELIE_PYTHON = os.environ.get("ADELIE_PYTHON", sys.executable)
RATIOS = {"lasso": 1, "elastic_net": 0.5, "ridge": 0}


def _works(*command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


def _commands():
    """By name; None for a peer that is not installed."""
    python = [sys.executable, "-m", "benchmarks.peers.fit"]
    has_glmnet = _works("Rscript", "-e", "library(glmnet); library(doParallel)")
    return {
        "Shrinkage": [*python, "shrinkage"],
        "glmnet": ["Rscript", PEERS / "fit_glmnet.R"] if has_glmnet else None,
        "ElasticNetCV": [*python, "elastic_net_cv"],
        "LassoLarsCV": [*python, "lasso_lars_cv"],
        "adelie": [ADELIE_PYTHON, PEERS / "fit.py", "adelie"] if _works(ADELIE_PYTHON, "-c", "import adelie") else None,
    }


def run(names=WORKLOADS):
    commands = _commands()
    print("Each cell: time, worst violation of optimality as a share of lambda_max, peak memory.\n")
    header("Workload", "Penalty", *commands, "Ratio", "Target")
    for name in names:
        with tempfile.TemporaryDirectory() as path:
            folder = Path(path)
            x, y = _write_inputs(folder, WORKLOADS[name])
            top = np.abs(x.T @ y).max() / len(y)
            for penalty, ratio in RATIOS.items():
                lambdas = np.geomspace(top, top * WORKLOADS[name].span, 100) / (ratio or 1)
                lambdas.tofile(folder / "lambdas")
                cells, times = [], []
                for peer, command in commands.items():
                    if command is None or (peer == "LassoLarsCV" and penalty != "lasso"):
                        cells.append("not run" if command is None else "")
                        continue
                    limit = max(1.25 * min(times[1:], default=600), 12)
                    result = _measure([*command, folder, penalty], limit)
                    if result is None:
                        cells.append(f"over {seconds(limit)}")
                        continue
                    coefs = np.fromfile(folder / "path").reshape(-1, x.shape[1])
                    violation = _violation(x, y, coefs, lambdas[: len(coefs)], ratio) / top
                    cells.append(f"{seconds(result[0])}, {violation:.0e}, {result[1]:,} MB")
                    times.append(result[0])
                row(name, penalty, *cells, f"**{min(times[1:]) / times[0]:.1f}x**", f"{WORKLOADS[name].target_ratio}x")


def _write_inputs(folder, workload):
    """Peers are handed the encoded and standardized matrix; glmnet a sparse one where there are levels."""
    table = simulate(workload)
    with pa.ipc.new_file(folder / "table.arrow", table.schema) as writer:
        writer.write(table)
    x, y = encode(table)
    if workload.levels:
        matrix = sparse.csc_array(x)
        for name, values in {"rows": matrix.indices, "starts": matrix.indptr, "values": matrix.data}.items():
            values.astype(float if name == "values" else np.int32).tofile(folder / name)
        x.std(axis=0).tofile(folder / "scales")
    x -= x.mean(axis=0)
    x /= x.std(axis=0)
    folds = np.empty(len(y), np.int32)
    for number, (_, held) in enumerate(KFold(10, shuffle=True, random_state=0).split(y)):
        folds[held] = number
    for name, values in {"x": x.T, "y": y, "folds": folds}.items():
        values.tofile(folder / name)
    return x, y


def _measure(command, limit):
    """Seconds and megabytes, or None if it is stopped for being slower than a peer before it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        if process.stdout.readline() != b"loaded\n":
            raise RuntimeError(f"{command} failed")
        if not select.select([process.stdout], [], [], limit)[0]:
            os.killpg(process.pid, signal.SIGKILL)
            return None
        result = float(process.stdout.readline()), peak_megabytes(process.pid)
        process.communicate(b"\n")
        if process.returncode:
            raise RuntimeError(f"{command} failed")
        return result


def _violation(x, y, coefs, lambdas, ratio):
    pull = (y - coefs @ x.T) @ x / len(y) - lambdas[:, None] * (1 - ratio) * coefs
    l1 = lambdas[:, None] * ratio
    return np.where(coefs != 0, np.abs(pull - l1 * np.sign(coefs)), np.abs(pull) - l1).max()
