"""Published results on public data, through HTTP."""

import gzip
import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import train_test_split

from tests.fitting.oracle import worst_violation
from tests.harness import REFERENCE_DATA, needs_reference_data, ok

pytestmark = needs_reference_data
LEFT_OUT = ["Suburb", "Address", "SellerG", "Date"]


@pytest.fixture(scope="module")
def published():
    return json.loads((REFERENCE_DATA / "published.json").read_text())


@pytest.fixture(scope="module")
def melbourne_split():
    table = pd.read_csv(REFERENCE_DATA / "melbourne.csv.gz").dropna(subset="Price")
    table = table.drop_duplicates([name for name in table if name not in LEFT_OUT])
    return train_test_split(table, test_size=0.2, random_state=2)


@pytest.fixture(scope="module")
def melbourne_ridge(api):
    return api.train(
        gzip.decompress((REFERENCE_DATA / "melbourne.csv.gz").read_bytes()),
        target="Price",
        exclude=LEFT_OUT,
        drop_duplicates=True,
        test={"fraction": 0.2, "seed": 2},
        penalty={"type": "ridge", "lambdas": [0, 0.001, 0.01, 0.1, 1]},
        cv={"folds": 5, "shuffle": False, "metric": "r2"},
        unseen="zero",
    )


def as_csv(table):
    return table.to_csv(index=False).encode()


def fit_once(api, table, target, kind, strength, **config):
    model = api.train(table, target=target, cv=None, penalty={"type": kind, "lambdas": [strength]}, **config)
    return list(api.coefficients(model).values())


def codes(model):
    return [warning["code"] for warning in model["warnings"]]


def test_melbourne_recipe(api, published, melbourne_ridge, melbourne_split):
    model, expected = melbourne_ridge, published["melbourne"]
    assert (model["rows"]["train"], model["lambda"]) == (34_012, 0.001)
    assert model["metrics"]["cv"]["r2"] == pytest.approx(0.5705823371670962, abs=1e-9)
    assert (round(model["metrics"]["test"]["mae"]), round(model["metrics"]["test"]["r2"], 4)) == (255_264, 0.5878)
    assert api.coefficients(model) == pytest.approx(expected["computed_coefficients_alpha_0_001"], rel=1e-8)
    curve = {point["lambda"]: point["mean"] for point in api.read(f"/models/{model['id']}/cv")["points"]}
    for row in expected["ridge"]:
        assert curve[row["lambda"]] == pytest.approx(row["numpy_svd"]["cv5_mean_r2"], abs=1e-9)
        path = f"/models/{model['id']}/evaluate"
        mae = ok(api.send_table(path, as_csv(melbourne_split[1]), lambda_=row["lambda"]))["mae"]
        assert round(mae) == (row["printed"]["mae"] if row["lambda"] else round(row["numpy_svd"]["mae"]))


def test_melbourne_under_defaults_beats_the_recipe_and_its_intervals_cover(api, melbourne_ridge, melbourne_split):
    train, test = melbourne_split
    model = api.train(as_csv(train), target="Price")
    assert [warning["column"] for warning in model["warnings"] if warning["code"] == "column_dropped"] == ["Address"]
    reply = api.predict(model, as_csv(test), interval=0.9)
    assert np.mean((reply["predictions"] - test.Price) ** 2) < melbourne_ridge["metrics"]["test"]["mse"]
    assert 0.88 <= test.Price.between(reply["lower"], reply["upper"]).mean() <= 0.92


def test_anscombe(api, published):
    table = pd.read_csv(REFERENCE_DATA / "anscombe.csv").query("dataset == 'III'")[["x", "y"]]
    for row in published["anscombe_III"]["computed"]:
        assert_allclose(fit_once(api, table, "y", "ridge", row["lambda"]), [row["intercept"], row["slope"]], 1e-12)


def test_hitters(api, published):
    table = pd.read_csv(REFERENCE_DATA / "hitters.csv")
    table = table.assign(League=table.League == "N", Division=table.Division == "W", NewLeague=table.NewLeague == "N")
    table, expected = table.astype(float), published["hitters_islr"]
    for kind, row in [*(("ridge", row) for row in expected["ridge"]), ("lasso", expected["lasso"])]:
        assert_allclose(fit_once(api, table, "Salary", kind, row["lambda"]), row["exact"], 1e-7)
    grid = 10 ** np.linspace(8, -2, 100) / expected["sd_n_y"]
    model = api.train(table, target="Salary", cv={"folds": 5}, penalty={"type": "ridge", "lambdas": grid.tolist()})
    best = published["hitters_islp"]["ridge_cv_scaled_per_fold"]["exact"]
    assert_allclose([model["lambda"], model["metrics"]["cv"]["mse"]], [best["alpha"], best["cv_mse"]], 1e-9)


@pytest.mark.parametrize("column", ["ls", "lasso"])
def test_prostate(api, published, column):
    table, expected = pd.read_csv(REFERENCE_DATA / "prostate.csv"), published["prostate_esl_table_3_3"]
    names = expected["terms"][1:]
    table[names] = (table[names] - table[names].mean()) / table[names].std()
    strength = expected[column].get("lambda", 0)
    coefs = fit_once(api, table[table.train == "T"], "lpsa", "lasso", strength, features=names)
    assert_allclose(coefs, expected[column]["computed"]["coef"], 1e-6)
    assert_allclose(coefs, expected[column]["printed"]["coef"], atol=5e-4)


def test_diabetes_entry_order(api, published):
    expected = published["diabetes_lasso_order"]
    knots = expected["computed"]["knots_lambda"]
    lambdas = [1.1 * knots[0], *(np.mean(pair) for pair in pairwise(knots))]
    model = api.train(REFERENCE_DATA / "diabetes.csv", target="y", penalty={"type": "lasso", "lambdas": lambdas})
    terms = api.read(f"/models/{model['id']}/path")["terms"]
    changes = np.diff(np.array([term["coefficients"] for term in terms]).T.astype(bool).astype(int), axis=0)
    assert (np.abs(changes).sum(axis=1) == 1).all()
    assert (changes @ np.arange(1, 11)).tolist() == expected["printed"]["moves"]


@pytest.mark.parametrize("name", ["norris", "pontius", "longley", "filip", *(f"wampler{n}" for n in range(1, 6))])
def test_nist(api, published, name):
    expected = published["nist_strd"]["sets"][name]
    coefs = fit_once(api, REFERENCE_DATA / expected["file"], "y", "ridge", 0)
    assert_allclose(coefs, expected["printed"]["coef"], 1e-10 if name == "longley" else 1e-6)


@pytest.mark.parametrize(("file", "target"), [("riboflavin.csv.gz", "y"), ("gasoline.csv", "octane")])
def test_wide_paths_are_optimal(api, file, target):
    table, dataset = pd.read_csv(REFERENCE_DATA / file), api.upload(REFERENCE_DATA / file)
    for penalty in ({"type": "ridge"}, {"type": "lasso"}, {"l1_ratios": [0.5]}, {}):
        model = api.train(dataset_id=dataset["id"], target=target, penalty=penalty)
        path = api.read(f"/models/{model['id']}/path")
        assert worst_violation(table.drop(columns=target), table[target], path, model["l1_ratio"]) <= 1e-7
        assert "lambda_at_edge" not in codes(model)


def test_the_leak_in_bike_sharing_is_named(api):
    model = api.train(REFERENCE_DATA / "wild" / "bike-sharing-day.csv", target="cnt")
    [leak] = [warning for warning in model["warnings"] if warning["code"] == "possible_leak"]
    assert "by 'casual' and 'registered'." in leak["message"]


@pytest.mark.parametrize(("file", "target"), [("hitters.csv", "Salary"), ("ames.csv", "SalePrice")])
def test_healthy_fits_get_no_verdict(api, file, target):
    assert set(codes(api.train(REFERENCE_DATA / file, target=target))) <= {"column_dropped"}
