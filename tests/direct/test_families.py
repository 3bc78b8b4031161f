"""Every family's fits and scores, without a server: against glum, scikit-learn and the optimality conditions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from service.families import FAMILIES
from service.families.metrics.ranking import Ranking
from service.training.design import rows
from tests.direct.test_training import curve_points
from tests.direct.training import predict, train_on
from tests.fitting import family_oracle, oracle
from tests.fitting.family_oracle import random_table, worst_violation
from tests.fitting.targets import draw
from tests.fitting.test_against_oracle import ORDINAL

NAMES = ["binomial", "poisson", "gamma", "tweedie"]
POWERS = {"binomial": None, "poisson": 1, "gamma": 2, "tweedie": 1.5}
NET = {"lambdas": [0.1, 0.01], "l1_ratios": [0.6]}
OPTIONS = {
    "ridge": {"penalty": {"type": "ridge", "lambdas": [1, 0.01]}},
    "textbook": {"penalty": {"l1": [10, 2], "l2": [3]}},
    "weights": {"weight_column": "w"},
    "offset": {"offset_column": "offset", "weight_column": "w"},
    "exposure": {"exposure_column": "years", "offset_column": "offset", "test": {"fraction": 0.2, "seed": 0}},
    "test split": {"test": {"fraction": 0.25, "seed": 3}, "unseen": "zero"},
    "own units": {"standardize": False, "cv": {"folds": 3, "shuffle": False, "metric": "mae"}},
    "groups": {"cv": {"folds": 3, "group_column": "group"}, "test": {"fraction": 0.2, "seed": 1}},
    "time": {"cv": {"folds": 2, "time_column": "time"}},
    "own folds": {"cv": {"fold_column": "fold", "metric": "deviance_explained"}},
    "select": {"select_k_best": {"k": [2, 6]}},
    "encoders": {"encoders": {"colour": "target", "size": ORDINAL}},
    "factors": {"penalty": NET | {"factors": {"x0": 0, "x1": 4, "colour": 0.3}}},
    "bounds": {"penalty": NET | {"bounds": {"x0": [0, 0.05], "x1": [0, None], "colour": [-0.2, 0.3]}}},
}
# Binomial has every option, and the others take turns.
CASES = [(family, name) for place, name in enumerate(OPTIONS) for family in ("binomial", NAMES[1 + place % 3])]


def check(family, options, table=None, tolerance=1e-6):
    table = random_table(family, 1) if table is None else table
    config = {"family": family, "features": oracle.features_of(table), "penalty": NET, "cv": {"folds": 3}} | options
    trained, (train, test) = train_on(table, **config), oracle.split_test(table, config)
    curve, summary = trained.model.curve, trained.summary.model_dump()
    shown = slice(None, None, len(curve.mean) // 5 + 1)
    expected = family_oracle.fold_scores(train, config, curve_points(curve)[shown])
    assert_allclose(curve.mean[shown], expected.mean(axis=0), tolerance, 1e-8)
    fitted, new = family_oracle.fit_point(train, config, summary), random_table(family, 9, 30)
    new = new.assign(colour=["never seen", None, "red"] * 10)
    assert_allclose(predict(trained.model, new), fitted(new), 10 * tolerance)
    for metric, value in (summary["metrics"]["test"] or {}).items():
        if metric == "deviance_explained" and trained.model.offsets:
            null = family_oracle.fit_point(train, config, {"lambda": 1e9, "l1_ratio": 1, "k": None})
            left, whole = (family_oracle.score("deviance", test, fit(test), config) for fit in (fitted, null))
            assert value == pytest.approx(1 - left / whole, tolerance, 1e-6)
        elif metric != "rmse":
            assert value == pytest.approx(family_oracle.score(metric, test, fitted(test), config), tolerance, 1e-6)


@pytest.mark.parametrize(("family", "option"), CASES)
def test_each_option_equals_glum_refitted_in_each_fold(family, option):
    check(family, OPTIONS[option])


@pytest.mark.parametrize("metric", ["auc", "accuracy", "log_loss"])
def test_a_classifier_is_chosen_by_any_of_its_metrics(metric):
    check("binomial", {"cv": {"folds": 3, "metric": metric}, "weight_column": "w"})


@pytest.mark.parametrize("family", NAMES)
def test_a_default_grid_scores_its_folds_closely(family):
    check(family, {"penalty": {"l1_ratios": [0.5]}}, random_table(family, 2, 400), tolerance=1e-4)


@pytest.mark.parametrize("metric", ["deviance", "r2"])
def test_least_squares_takes_an_offset(metric):
    check(
        "gaussian",
        {"offset_column": "offset", "cv": {"folds": 3, "metric": metric}, "test": {"fraction": 0.2, "seed": 0}},
    )


def test_leave_one_out_refits():
    ridge = {"type": "ridge", "lambdas": [0.1]}
    check("binomial", {"penalty": ridge, "cv": {"folds": "loo"}}, random_table("binomial", 3, 30))


def simulate(family, seed, count, columns):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(count, columns)) + 0.7 * rng.normal(size=(count, 1))) * rng.uniform(0.1, 9, columns) + 5
    y = draw(rng, family, scale(x[:, :3]) @ [0.8, -0.6, 0.3])
    return x, y, pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize("shape", [(3000, 5), (300, 200), (40, 400)], ids=["tall", "square", "wide"])
@pytest.mark.parametrize("family", NAMES)
def test_every_stored_point_is_optimal(family, shape, penalty):
    x, y, table = simulate(family, 0, *shape)
    model = train_on(table, family=family, penalty=penalty, cv=2).model
    assert worst_violation(x, y, model, POWERS[family]) < 1e-7
    if penalty == "lasso":
        assert np.count_nonzero(model.path.coefs[:2], axis=1).astype(bool).tolist() == [False, True]


@pytest.mark.parametrize("family", NAMES)
def test_ridge_is_scikit_learns(family):
    x, y, table = simulate(family, 1, 200, 6)
    model = train_on(table, family=family, penalty={"type": "ridge", "lambdas": [0.05]}, cv=None).model
    precise = {"solver": "newton-cholesky", "tol": 1e-12}
    if family == "binomial":
        expected = LogisticRegression(C=1 / (200 * 0.05), **precise)
    else:
        expected = TweedieRegressor(power=POWERS[family], alpha=0.05, link="log", **precise)
    assert_allclose(model.standardized[0], expected.fit(scale(x), y).coef_.ravel(), 1e-7)


@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables_are_solved(seed):
    """Outliers, strong effects, wild exposures, huge and tiny targets, and coarse grids down to no penalty."""
    rng, family = np.random.default_rng(seed), NAMES[seed % 4]
    x = rng.standard_t(rng.choice([1, 3, 30]), size=(rng.choice([25, 300]), 4))
    offset = rng.choice([0, 1, 5]) * rng.normal(size=len(x))
    y = draw(rng, family, np.clip(rng.choice([1, 20]) * x[:, 0] + offset, -8, 8))
    y = y * (1 if family == "binomial" else rng.choice([1e-6, 1, 1e9]))
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, years=np.exp(offset))
    penalty = {"type": "lasso"} | ({"lambdas": [1.0, 1e-5, 0.0]} if rng.random() < 0.5 else {})
    model = train_on(table, family=family, exposure_column="years", penalty=penalty, cv=3).model
    assert worst_violation(x, y, model, POWERS[family], offset) < 1e-7


def test_equal_terms_share_their_weight():
    _, _, table = simulate("binomial", 2, 200, 3)
    table = table.assign(twin=-2 * table.x0, side=np.where(table.x1 > 5, "left", "right"))
    model = train_on(table, penalty={"type": "lasso", "lambdas": [1e-3]}, cv=None).model
    found = dict(zip(np.array(model.term_names)[model.path.terms], model.standardized[0], strict=True))
    assert found["x0"] == pytest.approx(-found["twin"])
    assert found["side_left"] == pytest.approx(-found["side_right"])


def test_rows_that_wait_on_disk_give_the_same_model(monkeypatch):
    table = random_table("poisson", 1)
    config = {"family": "poisson", "features": oracle.features_of(table), "exposure_column": "years", "penalty": NET}
    in_memory = train_on(table, **config).summary
    monkeypatch.setattr(rows, "IN_MEMORY_BYTES", 0)
    assert train_on(table, **config).summary == in_memory


@pytest.mark.parametrize("family", [kind() for kind in FAMILIES.values()], ids=FAMILIES)
def test_any_family_has_the_derivatives_of_its_deviance(family):
    linear, step = np.linspace(-2, 2, 8), 1e-5
    response = np.tile([0.0, 1.0] if family.labels else [0.5, 3.0], 4)
    below, above = (family.deviance(response, family.mean(linear + move)) / 2 for move in (-step, step))
    assert_allclose(family.pull(response, linear.copy()), (below - above) / (2 * step), 1e-6)
    below, above = (family.pull(response, linear + move) for move in (-step, step))
    assert_allclose(family.curvature(response, linear), (below - above) / (2 * step), 1e-6)
    assert_allclose(family.link(family.mean(linear)), linear)


@pytest.mark.parametrize(("count", "digits", "tolerance"), [(500, 1, 1e-12), (700_000, 2, 2e-5), (700_000, 12, 1e-6)])
def test_the_area_under_the_curve_is_scikit_learns(count, digits, tolerance):
    rng = np.random.default_rng(0)
    predicted, weights = rng.random(count).round(digits), rng.uniform(0.5, 2, count)
    actual = (rng.random(count) < predicted**3) * 1.0
    parts = [Ranking.of(actual[own], predicted[None, own], weights[own]) for own in np.array_split(range(count), 7)]
    expected = roc_auc_score(actual, predicted, sample_weight=weights)
    assert sum(parts[1:], parts[0]).auc()[0] == pytest.approx(expected, abs=tolerance)
