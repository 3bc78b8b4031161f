"""Reading a model and predicting from it."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from tests.harness import HOUSES, as_columns, ok, refusal
from tests.tables.files import codes

HOUSE = {"rooms": 3, "area": 100, "age": 20, "distance": 8, "door_number": 9, "district": "Harbour", "type": "flat"}


@pytest.fixture(scope="module")
def houses():
    return pd.read_csv(HOUSES)


@pytest.fixture(scope="module")
def model(api):
    return api.train(HOUSES, target="price", penalty={"type": "lasso"})


def flagged(reply):
    return {(warning["code"], warning["column"]): warning["rows"] for warning in reply["warnings"]}


@pytest.mark.parametrize("choice", ["min", "1se"])
def test_predictions_are_the_coefficients_applied(api, model, houses, choice):
    coefs = api.coefficients(model, choice)
    terms = pd.get_dummies(houses.fillna(houses.mean(numeric_only=True))).assign(**{"(Intercept)": 1})
    reply = api.predict(model, houses, lambda_=choice)
    assert reply["lambda"] == model[f"lambda_{choice}"]
    assert_allclose(reply["predictions"], terms[list(coefs)].astype(float) @ list(coefs.values()), 1e-12)


def test_the_path_holds_every_lambdas_coefficients(api, model):
    path = api.read(f"/models/{model['id']}/path")
    assert path["lambdas"] == sorted(path["lambdas"], reverse=True)
    assert path["nonzero"][0] == 0
    at_forty = {term["name"]: term["coefficients"][40] for term in path["terms"] if term["coefficients"][40]}
    served = {
        name: value for name, value in api.coefficients(model, path["lambdas"][40] * (1 + 1e-10)).items() if value
    }
    assert served == {"(Intercept)": path["intercepts"][40], **at_forty}
    assert path["nonzero"][40] == len(at_forty)
    assert [term["name"] for term in api.read(f"/models/{model['id']}/path", top=1)["terms"]] == ["area"]


def test_a_lambda_is_read_as_it_is_printed(api, model):
    exact = api.predict(model, [HOUSE], lambda_=model["lambda"])
    for printed in (f"{model['lambda']:.4g}", f"{model['lambda']:.3e}".replace("+", " "), model["lambda"] * 0.9991):
        assert api.predict(model, [HOUSE], lambda_=printed) == exact
    top = api.read(f"/models/{model['id']}/path")["lambdas"][0]
    assert api.predict(model, [HOUSE], lambda_=f"{top:,.0f}")["lambda"] == top > 1000


@pytest.mark.parametrize("transform", [None, "log"])
def test_a_lambda_between_two_points_is_interpolated(api, transform):
    unit = 0.001 if transform else 1000
    penalty = {"type": "lasso", "lambdas": [40 * unit, 8 * unit, 0]}
    model = api.train(HOUSES, target="price", penalty=penalty, target_transform=transform)
    strong, weak, between = (pd.Series(api.coefficients(model, at * unit)) for at in (40, 8, 16))
    assert_allclose(between, 0.25 * strong + 0.75 * weak, 1e-12)
    for view in ("coefficients", "contour", "export"):
        reply = api.read(f"/models/{model['id']}/{view}", **{"lambda": 16 * unit})
        assert (reply["lambda"], codes(reply)) == (16 * unit, ["lambda_interpolated"])
    reply = api.predict(model, [HOUSE], lambda_=16 * unit, interval=0.8)
    assert codes(reply) == ["lambda_interpolated"]
    assert reply["lower"] < reply["predictions"] < reply["upper"]
    ends = [api.predict(model, [HOUSE], lambda_=at * unit)["predictions"][0] for at in (40, 8)]
    assert reply["predictions"][0] == pytest.approx(0.25 * ends[0] + 0.75 * ends[1], 1e-3 if transform else 1e-12)
    assert api.get(f"/models/{model['id']}/report", params={"lambda": 16 * unit}).status_code == 200


def test_predictions_unlike_any_training_target_are_flagged_and_kept(api):
    line = {"cv": None, "penalty": {"type": "ridge", "lambdas": [0]}, "target": "y"}
    asked = {"x": [-25, -0.5, 0, 5, 19, 21]}
    positive = api.predict(api.train({"x": [0, 4, 10], "y": [0, 4, 10]}, **line), asked)
    signed = api.predict(api.train({"x": [-10, 4, 5], "y": [-10, 4, 5]}, **line), asked | {"x": [-26, -24, 19, 21]})
    assert_allclose(positive["predictions"], asked["x"], atol=1e-12)
    for reply, rows in ((positive, [0, 1, 5]), (signed, [0, 3])):
        assert [warning["rows"] for warning in reply["warnings"] if warning["code"] == "implausible"] == [rows]


def test_a_lambda_outside_the_path_is_answered_with_the_nearest(api, model):
    path = f"/models/{model['id']}/predict"
    lambdas = api.read(f"/models/{model['id']}/path")["lambdas"]
    for outside, nearest in ((1.002 * lambdas[0], lambdas[0]), (0.998 * lambdas[-1], lambdas[-1]), (-1, lambdas[-1])):
        assert repr(nearest) in refusal(api.send_table(path, [HOUSE], lambda_=outside))
    assert "min, 1se" in refusal(api.send_table(path, [HOUSE], lambda_="nan"))
    assert "Did you mean 'lambda'" in refusal(api.send_table(path, [HOUSE], lamda="min"))


def test_each_odd_row_is_flagged_and_the_others_are_unmoved(api, model):
    rows = [
        HOUSE,
        HOUSE | {"district": "Moon"},
        HOUSE | {"area": None},
        HOUSE | {"area": 9000},
        dict(reversed(HOUSE.items())),
    ]
    reply = api.predict(model, rows)
    assert flagged(reply) == {
        ("unseen_level", "district"): [1],
        ("imputed", "area"): [2],
        ("out_of_range", "area"): [3],
        ("implausible", "price"): [3],
    }
    assert reply["predictions"] == [api.predict(model, [row])["predictions"][0] for row in rows]
    assert reply["predictions"][0] == reply["predictions"][4]


def test_no_training_row_is_out_of_range(api, model, houses):
    assert set(flagged(api.predict(model, houses))) == {("imputed", "age")}


def test_only_columns_with_weight_are_required(api, model):
    without = {name: value for name, value in HOUSE.items() if name != "area"}
    assert "needs column 'area'" in refusal(api.send_table(f"/models/{model['id']}/predict", [without]))
    lambdas = api.read(f"/models/{model['id']}/path")["lambdas"]
    assert api.predict(model, [{"area": 90}], lambda_=lambdas[1])["predictions"][0] > 0


@pytest.mark.parametrize("cell", ["1e999", "1e200", '"many"', "[1]", "true", "1" + "0" * 400])
def test_a_cell_that_is_no_number_is_named(api, model, cell):
    body = json.dumps({"data": [HOUSE, HOUSE | {"area": "@"}]}).replace('"@"', cell)
    reply = api.post(f"/models/{model['id']}/predict", content=body, headers={"content-type": "application/json"})
    assert "Row 1 of column 'area'" in refusal(reply)


def test_the_short_cut_answers_exactly_as_the_ordinary_route(api, model, houses):
    path = f"/models/{model['id']}/predict?interval=0.8&explain=true"
    body = json.dumps({"data": as_columns(houses[:40])})
    ordinary = api.post(path, content=body, headers={"content-type": "application/octet-stream"})
    assert ok(api.post(path, content=body, headers={"content-type": "application/json"})) == ok(ordinary)


@pytest.mark.parametrize("transform", [None, "log"])
def test_contributions_sum_to_the_prediction(api, houses, transform):
    model = api.train(HOUSES, target="price", target_transform=transform, encoders={"district": "target"})
    reply = api.predict(model, houses, explain=True)
    assert list(reply["contributions"]) == [feature["name"] for feature in model["features"]]
    assert_allclose(reply["base"] + np.sum(list(reply["contributions"].values()), axis=0), reply["predictions"], 1e-12)
    assert np.corrcoef(reply["contributions"]["area"], houses.area)[0, 1] > 0.98


@pytest.mark.parametrize(
    "config", [{}, {"target_transform": "log"}, {"penalty": {"type": "ridge"}, "cv": {"folds": "loo"}}]
)
@pytest.mark.parametrize("rows", [3_000, 30_000])
def test_intervals_cover_their_share_of_new_rows(api, rows, config):
    rng = np.random.default_rng(rows)
    table = pd.DataFrame(rng.normal(size=(rows + 20_000, 5))).add_prefix("x")
    table["y"] = 30 + 2 * table.x0 - table.x1 + rng.exponential(2, len(table))
    new = table[rows:]
    model = api.train(table[:rows].to_csv(index=False).encode(), target="y", **config)
    for choice in ("min", "1se"):
        reply = api.predict(model, new.to_csv(index=False).encode(), interval=0.9, lambda_=choice)
        assert 0.88 <= new.y.between(reply["lower"], reply["upper"]).mean() <= 0.92


def test_intervals_that_the_data_cannot_give_are_refused(api, model):
    assert "at most 0.9966" in refusal(api.send_table(f"/models/{model['id']}/predict", [HOUSE], interval=0.9999))
    unvalidated = api.train(HOUSES, target="price", cv=None, penalty={"lambdas": [1]})
    assert "`cv`" in refusal(api.send_table(f"/models/{unvalidated['id']}/predict", [HOUSE], interval=0.9))
    assert api.read(f"/models/{unvalidated['id']}/cv")["points"] == []


def test_csv_holds_the_same_numbers_and_no_formula(api, houses):
    table = houses.rename(columns={"area": "=1+1", "age": "a;=2+2\r\nb"})
    model = api.train(table, target="price")
    path, query = f"/models/{model['id']}/predict", {"interval": 0.9, "explain": True}
    reply = api.send_table(path, table, {"accept": "text/csv"}, **query)
    written, expected = pd.read_csv(io.BytesIO(reply.content)), api.predict(model, table, **query)
    assert written.prediction.tolist() == expected["predictions"]
    assert written["contribution_=1+1"].tolist() == expected["contributions"]["=1+1"]
    assert list(written) == [
        "prediction",
        "lower",
        "upper",
        "base",
        *(f"contribution_{n}" for n in expected["contributions"]),
    ]
    assert reply.headers["shrinkage-warnings"] == "imputed"


def test_evaluate_scores_the_labelled_rows_with_their_weights(api, houses):
    table = houses.assign(w=np.arange(300) % 4)
    model = api.train(table[:200], target="price", weight_column="w")
    new = table[200:].assign(price=table.price.mask(table.index == 201))
    scored = new.dropna(subset="price").query("w > 0")
    arguments = {"y_true": scored.price, "y_pred": api.predict(model, scored)["predictions"], "sample_weight": scored.w}
    reply = ok(api.send_table(f"/models/{model['id']}/evaluate", new))
    assert reply["rows"] == len(scored)
    functions = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    assert {name: reply[name] for name in functions} == pytest.approx({n: f(**arguments) for n, f in functions.items()})
    assert "needs the target" in refusal(api.send_table(f"/models/{model['id']}/evaluate", new.drop(columns="price")))


def test_a_model_outlives_its_dataset_until_it_is_deleted(api):
    model = api.train(HOUSES, target="price")
    assert api.delete(f"/datasets/{model['dataset_id']}").status_code == 204
    assert api.predict(model, [HOUSE], interval=0.9)["upper"][0] > 0
    for page in ("contour", "report"):
        assert api.get(f"/models/{model['id']}/{page}").status_code == 200
    assert api.delete(f"/models/{model['id']}").status_code == 204
    refusal(api.send_table(f"/models/{model['id']}/predict", [HOUSE]), 404)
