"""Options: their cost over the plain fit, and ridge's leave-one-out beside RidgeCV"""

import numpy as np
import pyarrow as pa
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale

from benchmarks.measuring import header, row, seconds, timed
from benchmarks.workloads import WORKLOADS, DatasetInMemory, encode, simulate
from service.training.planning.config import TrainingConfig
from service.training.train import train


def _time(dataset, **config):
    config = TrainingConfig(target="y", **config)
    return timed(lambda: train(dataset, config))


def run():
    header("Lasso on", "Plain", "Weights", "Groups", "Factors", "f_regression")
    for name, workload in WORKLOADS.items():
        rng, table = np.random.default_rng(1), simulate(workload)
        extended = table.append_column("w", pa.array(rng.uniform(0.5, 2, len(table))))
        dataset = DatasetInMemory(extended.append_column("g", pa.array(1.0 * rng.integers(100, size=len(table)))))
        plain = {"exclude": ["w", "g"], "penalty": {"type": "lasso"}}
        options = [
            {"weight_column": "w"},
            {"cv": {"group_column": "g"}},
            {"penalty": {"type": "lasso", "factors": {"x0": 0, "x1": 2}}},
            {"select_k_best": {"k": (workload.numeric + sum(workload.levels)) // 2}},
        ]
        base = _time(dataset, **plain)
        row(name, seconds(base), *(f"{_time(dataset, **plain | option) / base:.2f}x" for option in options))

    print()
    header("Leave-one-out on", "Shrinkage", "RidgeCV", "Ratio", "Target")
    for name, target in {"small": 1, "housing": 2, "wide": 1}.items():
        table, lambdas = simulate(WORKLOADS[name]), np.geomspace(1, WORKLOADS[name].span, 100)
        own = _time(DatasetInMemory(table), penalty={"type": "ridge", "lambdas": lambdas.tolist()}, cv={"folds": "loo"})
        peer = _time_ridge_cv(*encode(table), lambdas)
        row(name, seconds(own), seconds(peer), f"**{peer / own:.1f}x**", f"{target}x")


def _time_ridge_cv(x, y, lambdas):
    scaled = scale(x)
    return timed(lambda: RidgeCV(lambdas * len(y)).fit(scaled, y))
