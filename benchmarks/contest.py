"""Time one cross-validated path by Shrinkage and by its peers, each in a process of its own."""

import os
import select
import shutil
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.special import expit
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.measuring import peak_megabytes, seconds
from benchmarks.workloads import encode, simulate

PEERS = Path(__file__).with_name("peers")
ADELIE_PYTHON = os.environ.get("ADELIE_PYTHON", sys.executable)
RATIOS = {"lasso": 1, "elastic_net": 0.5, "ridge": 0}
POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}


def _works(*command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


@cache
def command_of(peer):
    """None for a peer that is not installed."""
    if peer == "glmnet":
        return (
            ["Rscript", PEERS / "fit_glmnet.R"]
            if _works("Rscript", "-e", "library(glmnet); library(doParallel)")
            else None
        )
    if peer == "adelie":
        return [ADELIE_PYTHON, PEERS / "fit.py", peer] if _works(ADELIE_PYTHON, "-c", "import adelie") else None
    return [sys.executable, "-m", "benchmarks.peers.fit", peer]


class Contest:
    """Peers are handed the encoded and standardized matrix; glmnet a sparse one where there are levels."""

    def __init__(self, folder, workload, family="gaussian"):
        self.folder, self.workload, self.family = Path(folder), workload, family
        table = simulate(workload, family=family)
        with pa.ipc.new_file(self.folder / "table.arrow", table.schema) as writer:
            writer.write(table)
        x, y = self.x, self.y = encode(table)
        np.cumsum([0, *[1] * workload.numeric, *workload.levels])[:-1].tofile(self.folder / "groups")
        if workload.levels:
            matrix = sparse.csc_array(x)
            for name, values in {"rows": matrix.indices, "starts": matrix.indptr, "values": matrix.data}.items():
                values.astype(float if name == "values" else np.int32).tofile(self.folder / name)
            x.std(axis=0).tofile(self.folder / "scales")
        x -= x.mean(axis=0)
        x /= x.std(axis=0)
        folds, splitter = np.empty(len(y), np.int32), StratifiedKFold if family == "binomial" else KFold
        for number, (_, held) in enumerate(splitter(10, shuffle=True, random_state=0).split(y, y)):
            folds[held] = number
        for name, values in {"x": x.T, "y": y, "folds": folds}.items():
            values.tofile(self.folder / name)
        self.top = np.abs(self._pull(y.mean()) @ x).max() / len(y)

    def _pull(self, mean):
        return (self.y - mean) * (mean ** (1 - POWERS[self.family]) if self.family in POWERS else 1)

    def run(self, peer, penalty, limit, method="plain"):
        """The seconds, or None if it was not run or was stopped, and a cell for the table."""
        if command_of(peer) is None:
            return None, "not run"
        ratio = RATIOS[penalty]
        lambdas = np.geomspace(self.top, self.top * self.workload.span, 100) / (ratio or 1)
        lambdas.tofile(self.folder / "lambdas")
        if (result := _measure([*command_of(peer), self.folder, penalty, self.family, method], limit)) is None:
            return None, f"over {seconds(limit)}"
        if method != "plain":  # Other conditions hold there.
            return result[0], seconds(result[0])
        path = self.last_path()
        violation = self._violation(path[:, :1], path[:, 1:], lambdas[: len(path), None], ratio)
        return result[0], f"{seconds(result[0])}, {violation / self.top:.0e}, {result[1]:,} MB"

    def last_path(self):
        return np.fromfile(self.folder / "path").reshape(-1, 1 + self.x.shape[1])

    def _violation(self, intercepts, coefs, lambdas, ratio):
        linear = intercepts + coefs @ self.x.T
        mean = {"gaussian": np.asarray, "binomial": expit}.get(self.family, np.exp)(linear)
        pull, l1 = self._pull(mean) @ self.x / len(self.y) - lambdas * (1 - ratio) * coefs, lambdas * ratio
        return np.where(coefs != 0, np.abs(pull - l1 * np.sign(coefs)), np.abs(pull) - l1).max()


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
