"""The relaxed, adaptive and group lasso, and stability selection, against scikit-learn and their own conditions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler, scale

from tests.direct.test_terms import houses
from tests.direct.training import predict, train_on
from tests.fitting import oracle
from tests.fitting.family_oracle import random_table
from tests.fitting.targets import draw

MEANS = {"gaussian": np.asarray, "binomial": expit, "poisson": np.exp}
PRECISE = {"solver": "newton-cholesky", "tol": 1e-12}
UNPENALIZED = {
    "gaussian": LinearRegression(),
    "binomial": LogisticRegression(C=np.inf, **PRECISE),
    "poisson": PoissonRegressor(alpha=0, **PRECISE),
}


def sparse_truth(seed, rows, columns, family="gaussian", strength=1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.6 * rng.normal(size=(rows, 1))
    return pd.DataFrame(x).add_prefix("x").assign(y=draw(rng, family, strength * x[:, :3] @ [0.7, -0.6, 0.5]))


def all_coefs(model):
    coefs = np.zeros((len(model.path.lambdas), len(model.terms.column)))
    coefs[:, model.path.terms] = model.standardized
    return coefs


@pytest.mark.parametrize("family", MEANS)
def test_a_relaxed_path_blends_the_lasso_with_the_fit_on_its_terms(family):
    table = sparse_truth(0, 200, 12, family)
    x, penalty = scale(table.drop(columns="y")), {"type": "lasso", "lambdas": np.geomspace(2, 0.005, 25).tolist()}
    lasso = train_on(table, family=family, penalty=penalty, cv=2).model
    trained = train_on(table, family=family, penalty=penalty | {"relax": [0.25]}, cv=2)
    for point, coefs in enumerate(all_coefs(lasso)):
        expected, intercept = 0.25 * coefs, lasso.path.bases[point]
        if coefs.any():
            refitted = UNPENALIZED[family].fit(x[:, coefs != 0], table.y)
            expected[coefs != 0] += 0.75 * refitted.coef_.ravel()
            intercept = 0.25 * intercept + 0.75 * np.ravel(refitted.intercept_)[0]
        assert_allclose(
            [*all_coefs(trained.model)[point], trained.model.path.bases[point]], [*expected, intercept], atol=2e-6
        )
    assert trained.summary.gamma == 0.25


def lasso_pipeline(train, alpha, gamma=1, adaptive=False):
    scaler = StandardScaler()
    x, y = scaler.fit_transform(train.drop(columns="y")), train.y
    sizes = abs(Ridge(x.shape[1]).fit(x, y).coef_) if adaptive else 1
    coefs = Lasso(alpha, tol=1e-13, max_iter=10**6).fit(x * sizes, y).coef_ * sizes
    if coefs.any():
        coefs[coefs != 0] = gamma * coefs[coefs != 0] + (1 - gamma) * LinearRegression().fit(x[:, coefs != 0], y).coef_
    return lambda rows: y.mean() + scaler.transform(rows.drop(columns="y")) @ coefs


@pytest.mark.parametrize("shape", [(120, 8), (40, 300)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "options", [{"relax": True}, {"adaptive": True}, {"relax": [0, 0.5], "adaptive": True}], ids=str
)
def test_relaxing_and_adapting_are_learned_in_each_fold(shape, options):
    table, adaptive = sparse_truth(1, *shape, strength=2), "adaptive" in options
    lambdas = [0.02, 0.008] if adaptive else [0.6, 0.3]
    trained = train_on(table, penalty={"type": "lasso", "lambdas": lambdas} | options, cv=3)
    curve, folds = trained.model.curve, list(KFold(3, shuffle=True, random_state=0).split(table))
    for score, alpha, gamma in zip(curve.mean, curve.lambdas, curve.axes["gamma"], strict=True):
        fits = [lasso_pipeline(table.iloc[rest], alpha, 1 if gamma is None else gamma, adaptive) for rest, _ in folds]
        errors = [
            np.mean((fit(table.iloc[held]) - table.y.iloc[held]) ** 2)
            for fit, (_, held) in zip(fits, folds, strict=True)
        ]
        assert score == pytest.approx(np.mean(errors), 1e-6)
    summary = trained.summary
    expected = lasso_pipeline(table, summary.lambda_, 1 if summary.gamma is None else summary.gamma, adaptive)(table)
    assert_allclose(predict(trained.model, table), expected, atol=1e-6)


def group_violation(table, model, groups, ratio, factors):
    """Along the path, as a share of the lasso's lambda_max. `groups` has each column's."""
    terms = pd.concat([pd.get_dummies(table[[name]]) for name in groups], axis=1).astype(float)
    x, y, owners = (
        scale(terms[model.term_names]),
        table.y.to_numpy(),
        np.array(list(groups.values()))[model.terms.column],
    )
    worst = 0
    for coefs, base, strength in zip(all_coefs(model), model.path.bases, model.path.lambdas, strict=True):
        gradient = (y - MEANS[model.family.name](base + x @ coefs)) @ x / len(y)
        for group in set(owners):
            own, factor = coefs[owners == group], factors.get(group, 1)
            pull, threshold = (
                gradient[owners == group] - strength * factor * (1 - ratio) * own,
                strength * factor * ratio * len(own) ** 0.5,
            )
            gap = (
                np.linalg.norm(pull - threshold * own / np.linalg.norm(own))
                if own.any()
                else np.linalg.norm(pull) - threshold
            )
            worst = max(worst, gap)
            assert own.all() or not own.any()
    return worst / abs((y - y.mean()) @ x / len(y)).max()


@pytest.mark.parametrize("ratio", [1, 0.5])
@pytest.mark.parametrize("shape", [(300, 9), (40, 150)], ids=["tall", "wide"])
@pytest.mark.parametrize("family", MEANS)
def test_every_point_of_a_group_lasso_is_optimal(family, shape, ratio):
    table, rng = sparse_truth(2, *shape, family), np.random.default_rng(0)
    table = table.assign(
        x4=table.x3 + 0.01 * table.x4,
        town=rng.choice(list("abcdef"), len(table)),
        side=np.where(table.x0 > 0, "l", "r"),
    )
    named = {"first": ["x0", "x1", "x5"], "mixed": ["x3", "town"]}
    penalty = {"l1_ratios": [ratio], "groups": named, "factors": {"x2": 0, "side": 2}}
    model = train_on(table, family=family, penalty=penalty, cv=2).model
    groups = {name: next((key for key, own in named.items() if name in own), name) for name in table if name != "y"}
    assert group_violation(table, model, groups, ratio, penalty["factors"]) < 1e-7
    assert np.count_nonzero(all_coefs(model)[0]) == 1 < np.count_nonzero(all_coefs(model)[1])


def test_a_group_lassos_folds_equal_proximal_gradient_descent():
    table = oracle.random_table(3)
    config = {"features": oracle.features_of(table), "weight_column": "w", "cv": {"folds": 3}}
    config["penalty"] = {"type": "lasso", "groups": "columns", "lambdas": [0.1]}
    errors = []
    for rest, held in oracle.split_folds(table, config["cv"]):
        own = oracle.Preparation(table.iloc[rest], config)
        groups, coefs = own.columns[own.kept] == np.unique(own.columns)[:, None], np.zeros(own.x.shape[1])
        mean = np.average(own.y, weights=own.weights)
        for _ in range(1500):
            moved = coefs + 0.2 * (own.weights * (own.y - mean - own.x @ coefs)) @ own.x / len(rest)
            coefs = moved * (np.maximum(1 - 0.02 * np.sqrt(groups.sum(axis=1) / (groups @ moved**2)), 0) @ groups)
        errors.append(
            oracle.score("mse", table.iloc[held], oracle.Fitted(own, coefs, mean).predict(table.iloc[held]), config)
        )
    assert train_on(table, **config).model.curve.mean[0] == pytest.approx(np.mean(errors), 1e-6)


@pytest.mark.parametrize("terms", [{"curves": ["age", "area", "land"]}, "auto"], ids=["by hand", "auto"])
def test_with_groups_a_curve_enters_whole(terms):
    model = train_on(
        houses(0).drop(columns="sold"), terms=terms, penalty={"type": "lasso", "groups": "columns"}, cv=3
    ).model
    is_age = np.array([name.startswith("age") and "×" not in name for name in model.term_names])
    assert set(np.count_nonzero(all_coefs(model)[:, is_age], axis=1)) == {0, is_age.sum()}


@pytest.mark.parametrize("family", ["gaussian", "binomial", "gamma"])
def test_all_of_them_combine_with_the_other_options(family):
    table = random_table(family, 1, 200)
    config = {"family": family, "features": oracle.features_of(table), "weight_column": "w", "offset_column": "offset"}
    config |= {
        "terms": {"curves": {"x1": 3}, "interactions": [["x1", "size"]]},
        "select_k_best": 12,
        "stability": {"resamples": 10},
    }
    config |= {
        "penalty": {"type": "lasso", "relax": [0, 1], "adaptive": True, "groups": "columns", "lambdas": [0.1, 0.003]}
    }
    trained = train_on(table, **config, cv={"folds": 3, "group_column": "group"}, encoders={"colour": "count"})
    assert trained.summary.metrics.train.mse == pytest.approx(
        oracle.score("mse", table, predict(trained.model, table), config)
    )
    assert trained.summary.nonzero > 0 < trained.details.stability.frequencies.max()


def selected(trained):
    stability = trained.details.stability
    return set(np.flatnonzero(stability.frequencies >= stability.threshold).tolist())


@pytest.mark.parametrize(
    ("family", "shape"), [("gaussian", (200, 40)), ("gaussian", (100, 600)), ("binomial", (400, 40))]
)
def test_stability_selection_finds_the_truth_and_keeps_its_bound(family, shape):
    config = {"stability": {"resamples": 30}, "cv": None, "penalty": {"lambdas": [1]}}
    found = [selected(train_on(sparse_truth(seed, *shape, family, strength=2), **config)) for seed in range(6)]
    assert np.mean([len(own & {0, 1, 2}) for own in found]) > 2.5
    assert np.mean([len(own - {0, 1, 2}) for own in found]) <= 1


def test_halves_keep_groups_whole_so_that_repeated_rows_prove_nothing():
    table = sparse_truth(0, 30, 60, strength=0).assign(person=range(30))
    table = pd.concat([table] * 8, ignore_index=True)
    config = {"stability": True, "penalty": {"lambdas": [1], "l1_ratios": [1]}}
    assert len(selected(train_on(table, exclude="person", **config))) >= 3
    assert len(selected(train_on(table, cv={"group_column": "person"}, **config))) <= 1
