"""Selection: the speed of the relaxed and group lasso and of stability selection, and what each method finds"""

import tempfile

import numpy as np
import pyarrow as pa

from benchmarks.contest import Contest
from benchmarks.measuring import header, row, seconds, timed
from benchmarks.workloads import WORKLOADS, DatasetInMemory, simulate
from service.training.planning.config import TrainingConfig
from service.training.train import train

CONTESTS = [
    ("relaxed", "glmnet", 10, ("small", "housing", "square", "wide")),
    ("grouped", "adelie", 3, ("housing", "levels")),
]
METHODS = {
    "Lasso": {},
    "Lasso, 1se": {"cv": {"select": "1se"}},
    "Relaxed": {"penalty": {"type": "lasso", "relax": True}},
    "Adaptive": {"penalty": {"type": "lasso", "adaptive": True}},
    "Groups": {"penalty": {"type": "lasso", "groups": "columns"}},
    "Stability": {"stability": True},
}
# Rows, numeric columns, their correlation with a neighbour, and text columns.
TRUTHS = {"correlated": (300, 50, 0.7, 0), "wide": (100, 1000, 0.3, 0), "text": (400, 20, 0.3, 20)}
_TABLES, _TRUE_COLUMNS = 20, 5


def run():
    header("Method", "Workload", "Shrinkage", "Peer", "Ratio", "Target")
    for method, peer, target, names in CONTESTS:
        for name in names:
            with tempfile.TemporaryDirectory() as folder:
                contest = Contest(folder, WORKLOADS[name])
                own, cell = contest.run("Shrinkage", "lasso", 600, method)
                limit = max(1.5 * target * own, 5)
                other, other_cell = contest.run(peer, "lasso", limit, method)
                ratio = f"{other / own:.1f}x" if other else f"over {limit / own:.0f}x" if "over" in other_cell else ""
                row(method, name, cell, f"{peer}: {other_cell}", f"**{ratio}**", f"{target}x")

    print()
    header("Workload", "Lasso", "With 100 resamples", "Times as long", "Target")
    for name, workload in WORKLOADS.items():
        dataset = DatasetInMemory(simulate(workload))
        plain, stable = (
            timed(lambda own=own, dataset=dataset: _train(dataset, own), 1) for own in ({}, {"stability": True})
        )
        row(name, seconds(plain), seconds(stable), f"**{stable / plain:.1f}x**", "5x")

    print(f"\nTrue and false positives, of {_TRUE_COLUMNS} true columns, averaged over {_TABLES} tables.\n")
    header("Tables", *METHODS)
    for name, shape in TRUTHS.items():
        datasets = [DatasetInMemory(_known_truth(seed, *shape)) for seed in range(_TABLES)]
        counts = [
            np.mean([_positives(_train(dataset, own)) for dataset in datasets], axis=0) for own in METHODS.values()
        ]
        row(name, *(f"{true:.1f}, {false:.2f}" for true, false in counts))


def _train(dataset, options):
    return train(dataset, TrainingConfig.model_validate({"target": "y", "penalty": "lasso"} | options))


def _known_truth(seed, rows, numeric, correlation, texts):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(numeric, rows))
    for place in range(1, numeric):
        x[place] = correlation * x[place - 1] + np.sqrt(1 - correlation**2) * x[place]
    codes = rng.integers(8, size=(texts, rows))
    columns = {f"x{place}": own for place, own in enumerate(x)} | {
        f"t{place}": np.array(list("abcdefgh"))[own] for place, own in enumerate(codes)
    }
    effects = {
        f"t{place}": 0.6 * rng.permutation(np.linspace(-1.5, 1.5, 8))[codes[place]] for place in range(min(texts, 2))
    }
    for place in rng.choice(numeric, _TRUE_COLUMNS - len(effects), replace=False):
        effects[f"x{place}"] = rng.choice([-0.6, 0.6]) * x[place]
    named = {f"true {name}" if name in effects else name: own for name, own in columns.items()}
    return pa.table(named | {"y": sum(effects.values()) + rng.normal(size=rows)})


def _positives(trained):
    model, stability = trained.model, trained.details.stability
    found = set(model.terms.column[model.coefficients(model.point(None)) != 0])
    if stability:
        found = np.flatnonzero(stability.frequencies >= stability.threshold)
    true = sum(model.columns[column].name.startswith("true") for column in found)
    return true, len(found) - true
