"""Every option, alone and in random company, equals the oracle refitted in each fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.fitting import oracle

TOLERANCE = 1e-6
NET = {"type": "elastic_net", "lambdas": [0.5, 0.05], "l1_ratios": [0.3, 0.9]}
RIDGE = {"type": "ridge", "lambdas": [3, 0.1, 0.001]}
# Large enough that no column has all its levels active, which would leave the lasso without a unique solution.
LASSO = {"type": "lasso", "lambdas": [0.8, 0.3]}
ORDINAL = {"ordinal": ["small", "medium", "large"]}

OPTIONS = {
    "plain": {},
    "least squares": {"penalty": {"type": "ridge", "lambdas": [0]}},
    "mae": {"cv": {"folds": 4, "metric": "mae", "seed": 5}},
    "r2 unshuffled": {"cv": {"folds": 3, "metric": "r2", "shuffle": False}},
    "many folds": {"cv": {"folds": 12}},
    "unseen zero": {"unseen": "zero"},
    "own units": {"standardize": False},
    "test split": {"test": {"fraction": 0.25, "seed": 3}},
    "weights": {"weight_column": "w"},
    "log": {"target_transform": "log", "penalty": {"type": "ridge", "lambdas": [1, 0.01]}},
    "groups": {"cv": {"folds": 4, "group_column": "group"}, "test": {"fraction": 0.2, "seed": 1}},
    "groups unshuffled": {"cv": {"folds": 4, "group_column": "group", "shuffle": False}},
    "time": {"cv": {"folds": 3, "time_column": "time"}, "test": {"fraction": 0.2, "seed": 0}},
    "own folds": {"cv": {"fold_column": "fold"}},
    "textbook": {"penalty": {"l1": [60, 8, 0], "l2": [30, 2]}},
    "textbook ridge": {"penalty": {"type": "ridge", "l2": [100, 1]}},
    "textbook ridge beside l1 of 0": {"penalty": {"l1": [0], "l2": [100, 1]}},
    "select": {"select_k_best": {"k": [2, 6]}},
    "target encoder": {"encoders": {"colour": "target"}},
    "count encoder": {"encoders": {"colour": "count"}},
    "encoders unseen zero": {"encoders": {"colour": "count", "size": "target"}, "unseen": "zero"},
    "ordinal encoder": {"encoders": {"size": ORDINAL}},
    "factors": {"penalty": NET | {"factors": {"x0": 0, "x1": 4, "colour": 0.3}}},
    "ridge factors": {"penalty": RIDGE | {"factors": {"x0": 0, "x1": 4, "colour": 0.3}}},
    "bounds": {"penalty": NET | {"bounds": {"x0": [0, 0.1], "x1": [0, None], "colour": [-0.2, 0.3]}}},
    "ridge bounds": {"penalty": RIDGE | {"bounds": {"x0": [None, 0.1], "x1": [0, None]}}},
}


def check_job(api, table, options):
    config = {"target": "y", "features": oracle.features_of(table), "penalty": NET, "cv": {"folds": 4}} | options
    model = api.train(table, **config)
    train, test = oracle.split_test(table, config)
    curve = api.read(f"/models/{model['id']}/cv")
    scores = oracle.fold_scores(train, config, curve["points"])
    assert curve["folds"] == len(scores)
    assert_allclose([point["mean"] for point in curve["points"]], scores.mean(axis=0), TOLERANCE, 1e-9)
    errors = scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
    assert_allclose([point["se"] for point in curve["points"]], errors, 10 * TOLERANCE)
    sign = -1 if curve["metric"] == "r2" else 1
    chosen = next(p for p in curve["points"] if all(p[key] == model[key] for key in ("lambda", "l1_ratio", "k")))
    assert sign * chosen["mean"] == pytest.approx(min(sign * scores.mean(axis=0)), TOLERANCE)

    fitted = oracle.fit_point(oracle.Preparation(train, config, model["k"]), model)
    new = oracle.random_table(99, 30, len(config["features"]) - 2).assign(colour=["never seen", None, "red"] * 10)
    assert_allclose(api.predict(model, new)["predictions"], fitted.predict(new), TOLERANCE)
    assert model["rows"]["train"] == len(train)
    for metric in oracle.METRICS if test is not None else []:
        expected = oracle.score(metric, test, fitted.predict(test), config)
        assert model["metrics"]["test"][metric] == pytest.approx(expected, TOLERANCE, 1e-7)
    return model, train, config


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option(api, name):
    check_job(api, oracle.random_table(1), OPTIONS[name])


@pytest.mark.parametrize("penalty", [RIDGE, LASSO, NET], ids=lambda penalty: penalty["type"])
@pytest.mark.parametrize("seed", range(3))
def test_random_tables_with_gaps_and_rare_levels(api, penalty, seed):
    check_job(api, oracle.random_table(10 + seed, rows=(40, 150, 600)[seed]), {"penalty": penalty})


def random_options(rng):
    def maybe(share=0.4):
        return rng.random() < share

    penalty = dict([NET, RIDGE, {"l1": [40, 5], "l2": [20, 3]}][rng.integers(3)])
    penalty |= {"factors": {"x1": float(rng.choice([0, 0.5, 3])), "size": 2}} if maybe() else {}
    penalty |= {"bounds": {"x0": [-1, 0.15], "x2": [None, 0]}} if maybe() else {}
    scheme = [{}, {"group_column": "group"}, {"time_column": "time"}, {"fold_column": "fold"}][rng.integers(4)]
    cv = {"folds": 3, "seed": int(rng.integers(99)), "metric": str(rng.choice(list(oracle.METRICS)))} | scheme
    encoders = {"colour": str(rng.choice(["onehot", "target", "count"]))} | ({"size": ORDINAL} if maybe() else {})
    optional = {
        "weight_column": "w",
        "unseen": "zero",
        "standardize": False,
        "target_transform": "log",
        "test": {"fraction": 0.2, "seed": 4},
        "select_k_best": {"k": [3, 5]},
    }
    return {"penalty": penalty, "cv": cv, "encoders": encoders} | {k: v for k, v in optional.items() if maybe()}


@pytest.mark.parametrize("seed", range(40))
def test_random_combinations(api, seed):
    rng = np.random.default_rng(seed)
    shape = {"rows": 60, "numeric": 70} if seed % 4 == 0 else {"rows": 200}
    options = random_options(rng)
    if "select_k_best" in options:  # In a small fold, rare levels would tie, and the choice not be unique.
        shape["rare"] = False
    check_job(api, oracle.random_table(seed, **shape), options)


@pytest.mark.parametrize(
    "penalty",
    [
        {"type": "lasso", "lambdas": [0.8, 0.4]},
        {"lambdas": [20, 2, 0.3], "l1_ratios": [0.002, 0.5]},
        {"type": "ridge", "lambdas": [30, 1], "factors": {"x1": 0}},
        {"type": "ridge", "lambdas": [3], "factors": {"x1": 0}, "bounds": {"x0": [None, 0], "x1": [-0.01, None]}},
    ],
    ids=["lasso", "net", "ridge", "bounded ridge"],
)
def test_tables_wide_enough_for_working_sets(api, penalty):
    check_job(api, oracle.random_table(2, rows=30, numeric=280, rare=False), {"penalty": penalty, "cv": {"folds": 2}})


def test_leave_one_out_refits(api):
    check_job(api, oracle.random_table(3, rows=25), {"cv": {"folds": "loo"}, "encoders": {"colour": "count"}})


@pytest.mark.parametrize("score", ["f_regression", "f_classif", "chi2"])
def test_selection_scores_are_scikit_learns(api, score):
    table = oracle.random_table(4, rare=False)
    table["y"] = (table.y / 2).round()
    model, train, config = check_job(api, table, {"select_k_best": {"k": 4, "score": score}})
    terms = api.read(f"/models/{model['id']}/coefficients")["terms"]
    prepared = oracle.Preparation(train, config, 4)
    assert_allclose([term["score"] for term in terms], prepared.scores, 1e-8)
    assert [term["selected"] for term in terms] == prepared.kept.tolist()


@pytest.mark.parametrize("options", [{}, {"weight_column": "w", "target_transform": "log", "penalty": RIDGE}])
def test_metrics_and_stability_of_the_chosen_point(api, options):
    model, train, config = check_job(api, oracle.random_table(5, rare=False), options)
    folds = [(train.iloc[rest], train.iloc[held]) for rest, held in oracle.split_folds(train, config["cv"])]
    fits = [oracle.fit_point(oracle.Preparation(rest, config), model) for rest, _ in folds]
    whole = oracle.fit_point(oracle.Preparation(train, config), model)
    means = [np.average(rest.y, weights=rest.w if options else None) for rest, _ in folds]
    for metric in oracle.METRICS:
        held = [rows for _, rows in folds]
        expected = {
            "train": oracle.score(metric, train, whole.predict(train), config),
            "cv": np.mean([oracle.score(metric, h, fit.predict(h), config) for h, fit in zip(held, fits, strict=True)]),
            "baseline": np.mean(
                [oracle.score(metric, h, [m] * len(h), config) for h, m in zip(held, means, strict=True)]
            ),
        }
        if metric == "r2":
            pooled = pd.concat(held)
            predicted = np.concatenate([fit.predict(h) for h, fit in zip(held, fits, strict=True)])
            expected["cv"] = oracle.score(metric, pooled, predicted, config)
            expected["baseline"] = oracle.score(metric, pooled, np.repeat(means, list(map(len, held))), config)
        assert {rows: model["metrics"][rows][metric] for rows in expected} == pytest.approx(expected, TOLERANCE)
    terms = api.read(f"/models/{model['id']}/coefficients")["terms"]
    assert_allclose([term["stability"] for term in terms], np.mean([fit.coefs != 0 for fit in fits], axis=0))
