"""Inputs on which other tools are known to go wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.preprocessing import StandardScaler

from tests.fitting import oracle
from tests.harness import refusal

TEN = pd.DataFrame({"x": range(1, 11), "y": [2, 4, 5, 9, 10, 11, 15, 16, 17, 21]})
LEAST_SQUARES = {"cv": None, "penalty": {"type": "ridge", "lambdas": [0]}}


def curve(api, model, field="mean"):
    return np.array([point[field] for point in api.read(f"/models/{model['id']}/cv")["points"]])


def assert_curve_is_the_oracles(api, table, **config):
    config = {"target": "y", "features": oracle.features_of(table)} | config
    points = api.read(f"/models/{api.train(table, **config)['id']}/cv")["points"]
    assert_allclose([point["mean"] for point in points], oracle.fold_scores(table, config, points).mean(axis=0), 1e-6)


def noisy_table(seed, rows=100, columns=4):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return table.assign(y=table.x0 - 2 * table.x1 + rng.normal(size=rows))


def test_scaling_is_learned_inside_each_fold(api):
    penalty = {"type": "ridge", "lambdas": [100, 10, 1, 0.1, 0.01]}
    table = TEN.assign(x=[*range(1, 10), 100])
    assert_curve_is_the_oracles(api, table, penalty=penalty, cv={"folds": 5, "shuffle": False})


@pytest.mark.parametrize(("penalty", "slope"), [({"lambdas": [1]}, 1.0), ({"l2": [1]}, 1.6)])
def test_both_scales_of_ridge(api, penalty, slope):
    model = api.train({"x": [1, 2, 3, 4], "y": [2, 4, 6, 8]}, target="y", cv=None, penalty={"type": "ridge"} | penalty)
    assert api.coefficients(model)["x"] == pytest.approx(slope)


def test_singular_one_hot_least_squares(api):
    model = api.train({"g": list("abbccc"), "y": [1, 2, 3, 4, 5, 6]}, target="y", **LEAST_SQUARES)
    assert_allclose(api.predict(model, {"g": list("abcd")})["predictions"], [1, 2.5, 5, 3.5])
    assert model["warnings"] == []


def test_r2_needs_two_rows_a_fold(api):
    assert "two rows a fold" in refusal(api.submit(TEN, target="y", cv={"folds": 10, "metric": "r2"}))
    validated = api.train(TEN, target="y")["metrics"]["cv"]
    assert validated["r2"] == pytest.approx(1 - validated["mse"] / np.var(TEN["y"]))


@pytest.mark.parametrize(("ratio", "rows"), [(1, 200), (0.5, 200), (1, 8)])
def test_nearly_identical_columns_converge(api, ratio, rows):
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(rows, 1))
    x = pd.DataFrame(shared + 0.01 * rng.normal(size=(rows, 10))).add_prefix("x")
    y = pd.Series(shared[:, 0] + 0.1 * rng.normal(size=rows))
    model = api.train(x.assign(y=y), target="y", penalty={"l1_ratios": [ratio]})
    assert oracle.worst_violation(x, y, api.read(f"/models/{model['id']}/path"), ratio) <= 1e-7


def test_each_ratio_gets_a_grid_on_the_same_folds(api):
    mixed = api.train(noisy_table(0), target="y", penalty={"l1_ratios": [0, 0.5, 1]})
    for ratio, kind in ((0, "ridge"), (1, "lasso")):
        alone = api.train(noisy_table(0), target="y", penalty={"type": kind})
        assert_allclose(curve(api, mixed)[curve(api, mixed, "l1_ratio") == ratio], curve(api, alone), 1e-10)


@pytest.mark.parametrize("kind", ["ridge", "lasso", "elastic_net"])
def test_weights_scale_remove_and_copy(api, kind):
    table = oracle.random_table(0, rare=False).drop(columns=["group", "time"]).assign(w=1)
    config = {"target": "y", "weight_column": "w", "cv": {"fold_column": "fold"}, "penalty": {"type": kind}}

    def result(rows):
        model = api.train(rows, **config)
        return [*curve(api, model), *api.coefficients(model).values(), *model["metrics"]["cv"].values()]

    assert_allclose(result(table.assign(w=100)), result(table), 1e-7, 1e-9)
    weighted = table.assign(w=[0] * 10 + [2] * 10 + [1] * 100)
    assert_allclose(result(weighted), result(pd.concat([table[10:], table[10:20]])), 1e-7, 1e-9)


@pytest.mark.parametrize("factor", [1e-9, 400_000, 1e18])
def test_rescaling_the_target_only_rescales_the_predictions(api, factor):
    table = noisy_table(1)
    plain, scaled = (api.train(table.assign(y=table.y * each), target="y") for each in (1, factor))
    expected = factor * np.array(api.predict(plain, table)["predictions"])
    assert_allclose(api.predict(scaled, table)["predictions"], expected, 1e-7)


@pytest.mark.parametrize("penalty", [{"type": "ridge"}, {"type": "lasso"}, {"l1_ratios": [0.5]}])
@pytest.mark.parametrize("standardize", [True, False])
def test_the_default_grid_reaches_a_nearly_exact_fit_of_a_large_target(api, penalty, standardize):
    table = noisy_table(2)
    table = table.assign(y=4e5 * (table.x0 + table.x1 + table.x2) + 4 * table.y, x2=table.x2 * 1000)
    model = api.train(table, target="y", penalty=penalty, standardize=standardize)
    assert model["metrics"]["cv"]["r2"] > 1 - 1e-8


def test_round_off_is_not_variance_and_small_data_is_not_constant(api):
    table = pd.DataFrame({"same": [0.1] * 6 + [0.3 - 0.2], "tiny": np.array([1, 4, 2, 8, 5, 7, 3]) * 1e-12})
    coefs = api.coefficients(api.train(table.assign(y=3 + 2e12 * table.tiny), target="y", **LEAST_SQUARES))
    assert coefs == {"(Intercept)": pytest.approx(3), "same": 0, "tiny": pytest.approx(2e12)}


@pytest.mark.parametrize("trap", ["flag", "outlier", "timestamps", "constant half", "exact"])
def test_moments_keep_their_digits(api, trap):
    table = noisy_table(3, rows=300)
    changes = {
        "flag": {"x2": np.arange(300) == 7},
        "outlier": {"x2": table.x2.mask(table.index == 7, 1e12)},
        "timestamps": {"x0": 1.7e9 + table.x0},
        "constant half": {"x2": np.where(table.index < 150, 0.7, 0.1)},
        "exact": {"y": table.x0 + 1e-7 * table.y},
    }
    config = {"penalty": {"type": "ridge", "lambdas": [1, 1e-3, 1e-9]}, "cv": {"folds": 2, "shuffle": False}}
    assert_curve_is_the_oracles(api, table.assign(**changes[trap]).astype(float), **config)


@pytest.mark.parametrize("kind", ["ridge", "lasso", "elastic_net"])
def test_equal_terms_share_their_weight(api, kind):
    table = noisy_table(4)
    table = table.assign(mirror=-3 * table.x0, side=np.where(table.x1 > 0, "left", "right"))
    terms = api.read(
        f"/models/{api.train(table.drop(columns='x1'), target='y', penalty={'type': kind})['id']}/coefficients"
    )
    weights = {term["name"]: term["standardized"] for term in terms["terms"]}
    assert weights["x0"] == pytest.approx(-weights["mirror"]) != 0
    assert weights["side_left"] == pytest.approx(-weights["side_right"]) != 0


def test_a_lasso_without_a_unique_solution_is_still_optimal(api):
    table = oracle.random_table(6).dropna()[["x0", "x1", "colour", "size", "y"]]
    model = api.train(table, target="y", penalty={"type": "lasso", "lambdas": [0.1, 0.01, 1e-4]})
    dummies = pd.get_dummies(table.drop(columns="y"), dtype=float)
    assert oracle.worst_violation(dummies, table.y, api.read(f"/models/{model['id']}/path"), 1) <= 1e-7
    fitted = oracle.Preparation(table, {"features": oracle.features_of(table)}).fit(0.01, 0)
    assert_allclose(api.predict(model, table, lambda_=0.01)["predictions"], fitted.predict(table), 1e-6)


def test_least_squares_has_minimum_norm_where_singular(api):
    table = noisy_table(5, rows=12, columns=30)
    scaled = StandardScaler().fit_transform(table.drop(columns="y"))
    terms = api.read(f"/models/{api.train(table, target='y', **LEAST_SQUARES)['id']}/coefficients")["terms"]
    assert_allclose([term["standardized"] for term in terms], LinearRegression().fit(scaled, table.y).coef_, 1e-8)


def test_term_names_are_unique(api):
    table = {
        "a": ["b_c", "d"] * 4,
        "a_b": ["c", "c", "e", "e"] * 2,
        "a_d": list(range(8)),
        "y": [3, 1, 4, 1, 5, 9, 2, 6],
    }
    assert list(api.coefficients(api.train(table, target="y")))[1:] == ["a_b_c", "a_d#2", "a_b_c#2", "a_b_e", "a_d"]


def test_levels_past_a_thousand_share_a_term(api):
    levels = [f"common{n}" for n in range(999)] * 3 + [f"rare{n}" for n in range(40)]
    table = {"level": levels, "y": [10.0 * name.startswith("rare") + n % 3 for n, name in enumerate(levels)]}
    model = api.train(table, target="y", **LEAST_SQUARES)
    assert model["terms"] == 1000
    assert_allclose(api.predict(model, {"level": ["rare1", "rare2"]})["predictions"], np.mean(table["y"][-40:]))


def test_an_unseen_level_predicts_as_the_average_row(api):
    table = {"g": ["a"] * 990 + ["b"] * 10, "y": [100] * 990 + [1000] * 10}
    for unseen, expected in (("mean", 109), ("zero", 550)):
        model = api.train(table, target="y", unseen=unseen, **LEAST_SQUARES)
        assert api.predict(model, [{"g": "c"}])["predictions"] == [pytest.approx(expected)]


@pytest.mark.parametrize(("rows", "columns", "weighted"), [(80, 5, False), (80, 5, True), (20, 60, False)])
def test_closed_form_leave_one_out_is_ridge_cv(api, rows, columns, weighted):
    table, alphas = noisy_table(6, rows, columns), [300, 10, 0.1]
    weights = np.random.default_rng(0).uniform(0.5, 2, rows) if weighted else np.ones(rows)
    weights /= weights.mean()
    scaled = StandardScaler().fit_transform(table.drop(columns="y"), sample_weight=weights)
    ridge = RidgeCV(alphas, store_cv_results=True).fit(scaled, table.y, weights)
    config = {"penalty": {"type": "ridge", "l2": alphas}, "cv": {"folds": "loo"}, "weight_column": "w"}
    model = api.train(table.assign(w=weights), target="y", **config)
    assert_allclose(curve(api, model), ridge.cv_results_.mean(axis=0), 1e-8)
    assert_allclose(curve(api, model, "se"), ridge.cv_results_.std(axis=0, ddof=1) / np.sqrt(rows), 1e-6)
    assert (model["l2"], model["metrics"]["cv"]["mse"]) == (ridge.alpha_, pytest.approx(-ridge.best_score_))


def test_one_se_is_the_largest_lambda_within_reach_on_the_best_path(api):
    model = api.train(noisy_table(7), target="y", cv={"select": "1se"})
    means, errors, lambdas, ratios = (curve(api, model, field) for field in ("mean", "se", "lambda", "l1_ratio"))
    best = means.argmin()
    within = (ratios == ratios[best]) & (means <= means[best] + errors[best])
    assert model["lambda"] == model["lambda_1se"] == lambdas[within].max() > model["lambda_min"] == lambdas[best]


def test_ties_go_to_the_larger_lambda_then_ratio_then_smaller_k(api):
    penalty = {"lambdas": [1e3, 1e4], "l1_ratios": [1, 0.5]}
    model = api.train(noisy_table(8), target="y", penalty=penalty, select_k_best={"k": [3, 2]})
    assert (model["lambda"], model["l1_ratio"], model["k"]) == (1e4, 1, 2)


def test_a_constant_target_predicts_itself(api):
    model = api.train({"x": list(range(12)), "y": [0.1] * 12}, target="y")
    assert api.predict(model, [{"x": 99}])["predictions"] == [0.1]
    assert model["metrics"]["train"] == {
        "mse": 0,
        "rmse": 0,
        "mae": 0,
        "r2": None,
        "deviance": 0,
        "deviance_explained": None,
    }


@pytest.mark.parametrize("ratio", [0, 0.3, 1])
def test_hundreds_of_terms_take_the_blocked_and_krylov_routes_to_the_same_optimum(api, ratio):
    table = noisy_table(9, rows=3000, columns=410)
    model = api.train(table.to_csv(index=False).encode(), target="y", cv={"folds": 2}, penalty={"l1_ratios": [ratio]})
    path = api.read(f"/models/{model['id']}/path")
    assert path["nonzero"][-1] > 400
    assert oracle.worst_violation(table.drop(columns="y"), table.y, path, ratio) <= 1e-9
