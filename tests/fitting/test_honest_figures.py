"""Figures and warnings that a user takes at their word."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit, cross_val_predict, cross_val_score

from tests.fitting.test_hard_cases import noisy_table
from tests.harness import REFERENCE_DATA, needs_reference_data

UNPENALIZED = {"target": "y", "penalty": {"type": "ridge", "lambdas": [0]}}


def by_code(reply):
    return {warning["code"]: warning for warning in reply["warnings"]}


def page_of(api, model):
    return api.get(f"/models/{model['id']}/report").text


def prices(seed, rows=300):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"rooms": rng.integers(1, 7, rows), "age": rng.uniform(0, 80, rows)})
    return table.assign(y=np.exp(12 + 0.3 * table.rooms - 0.005 * table.age + 0.2 * rng.normal(size=rows)).round())


@pytest.mark.parametrize(("folds", "splitter"), [(10, KFold(10, shuffle=True, random_state=0)), ("loo", LeaveOneOut())])
def test_r2_is_pooled_over_the_held_out_rows(api, folds, splitter):
    table = noisy_table(5, 20, 3)
    x = table.drop(columns="y")
    metrics = api.train(table, cv=folds, **UNPENALIZED)["metrics"]
    predicted = cross_val_predict(LinearRegression(), x, table.y, cv=splitter)
    assert metrics["cv"]["r2"] == pytest.approx(r2_score(table.y, predicted))
    means = cross_val_predict(LinearRegression(), 0 * x, table.y, cv=splitter)
    assert metrics["baseline"]["r2"] == pytest.approx(r2_score(table.y, means))


def test_r2_stays_a_mean_over_folds_where_it_is_the_metric(api):
    table, folds = noisy_table(5, 40, 3), KFold(5, shuffle=True, random_state=0)
    model = api.train(table, cv={"folds": 5, "metric": "r2"}, **UNPENALIZED)
    scores = cross_val_score(LinearRegression(), table.drop(columns="y"), table.y, cv=folds)
    assert model["metrics"]["cv"]["r2"] == pytest.approx(scores.mean())


def test_a_trend_validated_forward_is_judged_on_all_its_held_out_rows(api):
    days = np.arange(110.0)
    table = pd.DataFrame({"day": days, "x": days, "y": days + 1.5 * np.random.default_rng(0).normal(size=110)})
    model = api.train(table, cv={"time_column": "day"}, **UNPENALIZED)
    predicted = [
        LinearRegression().fit(table[["x"]].iloc[past], table.y[past]).predict(table[["x"]].iloc[held])
        for past, held in TimeSeriesSplit(10).split(days)
    ]
    assert model["metrics"]["cv"]["r2"] == pytest.approx(r2_score(table.y[10:], np.concatenate(predicted)))
    assert model["warnings"] == []
    assert "explains over 99%" in page_of(api, model)


@pytest.mark.parametrize(
    "derive",
    [
        lambda y: (y / 50_000).round() * 50_000,
        lambda y: np.interp(y, [0, 250e3, 600e3, 5e6], [0, 3e3, 20e3, 300e3]).round(),
        lambda y: -np.log(y).round(2),
        lambda y: y * np.random.default_rng(0).uniform(0.98, 1.02, len(y)),
        lambda y: (0.05 * y).round().mask(np.arange(len(y)) % 7 == 0),
        lambda y: pd.qcut(y, 4, ["cheap", "fair", "dear", "luxury"]).astype(str),
    ],
    ids=["rounded", "tax brackets", "logarithm", "a near copy", "with gaps", "bands"],
)
@pytest.mark.parametrize("transform", [None, "log"])
def test_a_column_computed_from_the_target_is_a_leak(api, derive, transform):
    table = prices(0)
    model = api.train(table.assign(derived=derive(table.y)), target="y", target_transform=transform)
    assert by_code(model)["possible_leak"]["column"] == "derived"


def test_a_strong_cause_is_no_leak(api):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.integers(12, size=200), "other": rng.normal(size=200)})
    table["y"] = 10 * table.dose + rng.normal(size=200)
    assert api.train(table, target="y")["warnings"] == []
    assert api.train(table, target="y", types={"dose": "categorical"})["warnings"] == []


def lucky_noise(seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 201))).add_prefix("x")


def test_the_luckiest_of_many_noise_columns_is_not_taken_for_a_gain(api):
    models = [api.train(lucky_noise(seed), target="x0", penalty="lasso") for seed in (8, 148, 233, 280)]
    assert all("luck" in by_code(model)["no_better_than_mean"]["message"] for model in models)
    assert all(model["metrics"]["cv"]["r2"] > 0.05 for model in models)


def test_a_real_signal_among_many_noise_columns_is_a_gain(api):
    table = lucky_noise(0)
    assert api.train(table.assign(x0=table.x0 + table.x1 - table.x2), target="x0")["warnings"] == []


@pytest.mark.parametrize("test", [None, {"fraction": 0.5, "seed": 0}, {"fraction": 0.5, "seed": 2}])
def test_one_wild_row_is_named_and_gives_the_page_and_the_json_one_verdict(api, test):
    table = prices(1, rows=3000)
    table.loc[[3, 40], "y"] = None  # Rows are counted in the table as it was sent.
    table.loc[1234, "rooms"] = 31
    model = api.train(table, target="y", target_transform="log", test=test)
    assert list(by_code(model)) == ["few_rows_dominate"]
    assert by_code(model)["few_rows_dominate"]["rows"] == [1234]
    page = page_of(api, model)
    assert "A few rows make most of the error" in page and "No clear gain" not in page


def test_the_score_without_the_named_rows_is_right(api):
    table = noisy_table(0, 200, 3)
    table.loc[[7, 90], "y"] += [40, -55]
    warning = by_code(api.train(table, **UNPENALIZED))["few_rows_dominate"]
    folds = KFold(10, shuffle=True, random_state=0)
    predicted = pd.Series(cross_val_predict(LinearRegression(), table.drop(columns="y"), table.y, cv=folds))
    assert warning["rows"] == [90, 7]
    assert f"R² is {r2_score(table.y.drop([7, 90]), predicted.drop([7, 90])):.2f}." in warning["message"]


def test_a_model_that_loses_on_its_test_rows_says_so_in_both_places(api):
    table = noisy_table(0, 200, 3).assign(day=range(200))
    table.loc[160:, "y"] = 2 * table.y.mean() - table.y
    model = api.train(table, target="y", cv={"time_column": "day"}, test=0.2)
    assert "no_better_than_mean" in by_code(model)
    assert "No clear gain" in page_of(api, model)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_grid_starts_where_a_bounded_model_does(api, sign):
    table = pd.DataFrame({"a": [-1, -1, 1, 1] * 10, "b": [-1, 1] * 20})
    table["y"] = sign * (3 * table.a - 1e6 * table.b)
    bounds = dict.fromkeys("ab", [0, None][::sign])
    model = api.train(table, target="y", penalty={"type": "lasso", "bounds": bounds})
    path = api.read(f"/models/{model['id']}/path")
    assert path["lambdas"][0] == pytest.approx(3)
    assert path["nonzero"] == [0] + [1] * 99


def basket(seed, rows=300):
    """Amounts that are mostly 0, a flag, and an age that is truly unknown at times."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(3, 9, (rows, 2)) * (rng.random((rows, 2)) < 0.3), columns=["tea", "jam"])
    table = table.assign(member=rng.integers(2, size=rows), age=rng.normal(40, 5, rows))
    table["y"] = table @ [2, 3, -4, 0.5] + rng.normal(size=rows)
    return table.assign(age=table.age.mask(rng.random(rows) < 0.1))


def test_gaps_that_stand_for_zeros_are_pointed_out_and_fill_mends_them(api):
    table = basket(0)
    sparse = table.mask(table == 0)
    message = by_code(api.train(sparse, target="y"))["gaps_may_be_zeros"]["message"]
    assert "of 'tea', 'jam', 'member' fit" in message and "`fill`" in message
    filled, whole = api.train(sparse, target="y", fill={"tea": 0, "jam": 0, "member": 0}), api.train(table, target="y")
    assert filled["warnings"] == whole["warnings"] == []
    assert filled["metrics"]["cv"] == pytest.approx(whole["metrics"]["cv"])


def test_intervals_cover_by_weight(api):
    rng = np.random.default_rng(0)
    is_heavy = np.arange(900) % 3 == 0
    table = pd.DataFrame({"x": rng.normal(size=900), "w": np.where(is_heavy, 50.0, 1.0)})
    table["y"] = table.x + rng.normal(size=900) * np.where(is_heavy, 0.1, 5)
    model = api.train(table, weight_column="w", **UNPENALIZED)
    reply = api.predict(model, [{"x": 0}], interval=0.8)
    folds, fit = KFold(10, shuffle=True, random_state=0), {"sample_weight": table.w}
    residuals = table.y - cross_val_predict(LinearRegression(), table[["x"]], table.y, cv=folds, params=fit)
    expected = np.quantile(residuals, [0.1, 0.9], weights=table.w, method="inverted_cdf")
    assert_allclose(np.concatenate([reply["lower"], reply["upper"]]) - reply["predictions"], expected, atol=0.005)


@needs_reference_data
def test_melbournes_house_of_31_rooms_and_its_negative_prices(api):
    file = REFERENCE_DATA / "melbourne.csv.gz"
    table, dataset = pd.read_csv(file), api.upload(file)["id"]
    logged = api.train(dataset_id=dataset, target="Price", target_transform="log", penalty="ridge")
    assert table.Rooms[by_code(logged)["few_rows_dominate"]["rows"][0]] == 31
    assert "no_better_than_mean" not in by_code(logged)
    plain = api.train(dataset_id=dataset, target="Price", penalty="ridge")
    assert "few_rows_dominate" not in by_code(plain)
    reply = api.predict(plain, file)
    assert by_code(reply)["implausible"]["rows"] == np.flatnonzero(np.array(reply["predictions"]) < 0).tolist() != []


@needs_reference_data
def test_a_rounded_salary_is_a_leak(api):
    table = pd.read_csv(REFERENCE_DATA / "hitters.csv")
    for step in (50, 200):
        model = api.train(table.assign(Band=(table.Salary / step).round() * step), target="Salary")
        assert by_code(model)["possible_leak"]["column"] == "Band"


@needs_reference_data
@pytest.mark.parametrize(("file", "target"), [("riboflavin.csv.gz", "y"), ("gasoline.csv", "octane")])
def test_wide_tables_with_a_real_signal_are_unwarned(api, file, target):
    assert api.train(REFERENCE_DATA / file, target=target)["warnings"] == []
