"""fit.py PEER FOLDER PENALTY FAMILY METHOD: cross-validate and fit the table in FOLDER, for benchmarks.contest.

Each peer gives a function that fits on some cores, and one that turns its result into a path, intercepts first.
"""

import json
import multiprocessing
import sys
import time
import warnings
from pathlib import Path

import numpy as np

peer, folder, penalty, family, method = sys.argv[1], Path(sys.argv[2]), *sys.argv[3:]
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
    mix |= {"relaxed": {"relax": True}, "grouped": {"groups": "columns"}}.get(method, {})
    config = TrainingConfig(target="y", family=family, penalty={"type": penalty, "lambdas": lambdas.tolist(), **mix})

    def path_of(trained):
        path = np.zeros((len(lambdas), len(trained.model.terms.column)))
        path[:, trained.model.path.terms] = trained.model.standardized
        return np.column_stack([trained.model.path.bases, path])

    return lambda cores: train(dataset, config), path_of


def encoded():
    y, fold = np.fromfile(folder / "y"), np.fromfile(folder / "folds", np.int32)
    splits = [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(10)]
    return np.fromfile(folder / "x").reshape(-1, len(y)).T, y, splits


def centred(coefs):
    return np.column_stack([np.zeros(len(coefs)), coefs])


def elastic_net_cv():
    from sklearn.linear_model import ElasticNetCV, enet_path

    x, y, splits = encoded()

    def fit(cores):
        return ElasticNetCV(l1_ratio=ratio, alphas=lambdas, cv=splits, n_jobs=cores).fit(x, y)

    # The estimator keeps one point, not the path. The path is fitted only to measure accuracy, untimed.
    return fit, lambda _: centred(enet_path(x, y, l1_ratio=ratio, alphas=lambdas)[1].T)


def lasso_lars_cv():
    from sklearn.linear_model import LassoLarsCV, lars_path

    x, y, splits = encoded()

    def path_of(_):
        knots, _, coefs = lars_path(x, y, Gram="auto", method="lasso", alpha_min=lambdas[-1], max_iter=10_000)
        return centred(np.array([np.interp(lambdas, knots[::-1], own[::-1]) for own in coefs]).T)

    # Its default of 500 steps would stop short of the smallest lambda.
    return lambda cores: LassoLarsCV(cv=splits, n_jobs=cores, max_iter=10_000).fit(x, y), path_of


def logistic_regression_cv():
    from sklearn.linear_model import LogisticRegressionCV

    x, y, splits = encoded()
    options = {"Cs": 1 / (len(y) * lambdas), "l1_ratios": [ratio], "solver": "saga", "scoring": "neg_log_loss"}

    def path_of(fitted):  # It keeps only the folds' paths, so their mean stands in for the whole table's.
        return np.roll(fitted.coefs_paths_.mean(axis=0).reshape(len(lambdas), -1), 1, axis=1)

    estimator = LogisticRegressionCV(cv=splits, use_legacy_attributes=False, **options)
    return lambda cores: estimator.set_params(n_jobs=cores).fit(x, y), path_of


def glum():
    from glum import GeneralizedLinearRegressorCV
    from scipy import sparse

    x, y, splits = encoded()
    options = {"family": "tweedie (1.5)" if family == "tweedie" else family, "alphas": lambdas, "l1_ratio": ratio}
    scales, means = 1, np.zeros(x.shape[1])
    if (folder / "values").exists():
        parts = [np.fromfile(folder / name, np.int32) for name in ("rows", "starts")]
        x, scales = sparse.csc_matrix((np.fromfile(folder / "values"), *parts)), np.fromfile(folder / "scales")
        means, options["scale_predictors"] = np.asarray(x.mean(axis=0)).ravel(), True

    def path_of(fitted):  # As for scikit-learn.
        coefs = fitted.coef_path_.mean(axis=0).reshape(len(lambdas), -1)
        return np.column_stack([fitted.intercept_path_.mean(axis=0).ravel() + coefs @ means, coefs * scales])

    return lambda cores: GeneralizedLinearRegressorCV(cv=splits, n_jobs=cores, **options).fit(x, y), path_of


def adelie():
    import adelie

    global fit_split
    x, y, splits = encoded()

    def fit_split(split):
        train, held = split
        own = np.asfortranarray(x[train])
        state = adelie.grpnet(
            own,
            getattr(adelie.glm, family)(y[train]),
            groups=np.fromfile(folder / "groups", int) if method == "grouped" else None,
            alpha=ratio,
            lmda_path=lambdas,
            early_exit=False,
            progress_bar=False,
        )
        np.mean((state.betas @ x[held].T + state.intercepts[:, None] - y[held]) ** 2, axis=1)
        return np.column_stack([state.intercepts, state.betas.toarray()]) if len(train) == len(y) else None

    def fit(cores):  # Its own cv_grpnet takes neither folds nor lambdas.
        everything = [(np.arange(len(y)), splits[0][1][:1]), *splits]
        if cores == 1:
            return list(map(fit_split, everything))
        with multiprocessing.get_context("fork").Pool(cores) as pool:
            return pool.map(fit_split, everything, 1)

    return fit, lambda fits: fits[0]


warnings.simplefilter("ignore")
peers = (shrinkage, elastic_net_cv, lasso_lars_cv, logistic_regression_cv, glum, adelie)
fit, path_of = next(own for own in peers if own.__name__.replace("_", "") == peer.lower())()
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
