"""fit.py PEER FOLDER PENALTY: cross-validate and fit the table in FOLDER, as benchmarks.fitting describes."""

import json
import multiprocessing
import sys
import time
import warnings
from pathlib import Path

import numpy as np

peer, folder, penalty = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
ratio = {"lasso": 1.0, "elastic_net": 0.5, "ridge": 0.0}[penalty]
lambdas = np.fromfile(folder / "lambdas")


def shrinkage():
    import pyarrow as pa

    from benchmarks.workloads import DatasetInMemory
    from service.jobs.warming import train
    from service.training.planning.config import TrainingConfig

    with pa.OSFile(str(folder / "table.arrow")) as file:
        dataset = DatasetInMemory(pa.ipc.open_file(file).read_all())
    mix = {"l1_ratios": [ratio]} if penalty == "elastic_net" else {}
    config = TrainingConfig(target="y", penalty={"type": penalty, "lambdas": lambdas.tolist(), **mix})

    def path_of(trained):
        path = np.zeros((len(lambdas), len(trained.model.terms.column)))
        path[:, trained.model.path.terms] = trained.model.standardized
        return path

    return lambda cores: train(dataset, config), path_of


def encoded():
    y, fold = np.fromfile(folder / "y"), np.fromfile(folder / "folds", np.int32)
    splits = [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(10)]
    return np.fromfile(folder / "x").reshape(-1, len(y)).T, y, splits


def elastic_net_cv():
    from sklearn.linear_model import ElasticNetCV, enet_path

    x, y, splits = encoded()

    def fit(cores):
        return ElasticNetCV(l1_ratio=ratio, alphas=lambdas, cv=splits, n_jobs=cores).fit(x, y)

    # The estimator keeps one point, not the path. The path is fitted only to measure accuracy, untimed.
    return fit, lambda _: enet_path(x, y, l1_ratio=ratio, alphas=lambdas)[1].T


def lasso_lars_cv():
    from sklearn.linear_model import LassoLarsCV, lars_path

    x, y, splits = encoded()

    def path_of(_):
        knots, _, coefs = lars_path(x, y, Gram="auto", method="lasso", alpha_min=lambdas[-1], max_iter=10_000)
        return np.array([np.interp(lambdas, knots[::-1], own[::-1]) for own in coefs]).T

    # Its default of 500 steps would stop short of the smallest lambda.
    return lambda cores: LassoLarsCV(cv=splits, n_jobs=cores, max_iter=10_000).fit(x, y), path_of


def adelie():
    import adelie

    global fit_split
    x, y, splits = encoded()

    def fit_split(split):
        train, held = split
        own = np.asfortranarray(x[train])
        state = adelie.grpnet(
            own, adelie.glm.gaussian(y[train]), alpha=ratio, lmda_path=lambdas, early_exit=False, progress_bar=False
        )
        np.mean((state.betas @ x[held].T + state.intercepts[:, None] - y[held]) ** 2, axis=1)
        return state.betas

    def fit(cores):  # Its own cv_grpnet takes neither folds nor lambdas.
        everything = [(np.arange(len(y)), splits[0][1][:1]), *splits]
        if cores == 1:
            return list(map(fit_split, everything))
        with multiprocessing.get_context("fork").Pool(cores) as pool:
            return pool.map(fit_split, everything, 1)

    return fit, lambda fits: fits[0].toarray()


warnings.simplefilter("ignore")
fit, path_of = globals()[peer]()
print("loaded", flush=True)
times = []
# Two cores and one take turns. The second turn is skipped only where the fit is long enough to gain from two.
while sum(times) < (5 if len(times) == 1 else 2) and len(times) < 50:
    started = time.perf_counter()
    result = fit(1 if len(times) % 2 else 2)
    times.append(time.perf_counter() - started)
print(json.dumps(min(times)), flush=True)
input()
np.ascontiguousarray(path_of(result), float).tofile(folder / "path")
