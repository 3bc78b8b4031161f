"""Warnings about a fit, and validation that does not leak."""

import numpy as np
import pandas as pd
import pytest

from tests.fitting import oracle
from tests.fitting.test_hard_cases import LEAST_SQUARES, noisy_table


def warnings_of(model):
    return {warning["code"]: warning["message"] for warning in model["warnings"]}


@pytest.mark.parametrize("cv", [{}, {"metric": "mae"}, {"metric": "r2"}, {"folds": "loo"}])
@pytest.mark.parametrize("kind", ["ridge", "lasso", "elastic_net"])
def test_a_healthy_fit_has_no_warning_and_noise_has_one(api, kind, cv):
    table, config = noisy_table(0), {"target": "y", "penalty": {"type": kind}, "cv": cv}
    assert warnings_of(api.train(table, **config)) == {}
    assert list(warnings_of(api.train(table.drop(columns=["x0", "x1"]), **config))) == ["no_better_than_mean"]


@pytest.mark.parametrize(("lambdas", "advice"), [([100, 10], "Add smaller"), ([1e-2, 1e-4], "Add larger")])
def test_a_grid_that_stops_short_is_pointed_out(api, lambdas, advice):
    model = api.train(noisy_table(1, 60, 50), target="y", penalty={"type": "ridge", "lambdas": lambdas})
    assert advice in warnings_of(model)["lambda_at_edge"]


@pytest.mark.parametrize(
    ("penalty", "advice"),
    [
        ({"type": "ridge", "lambdas": [1e3, 1e4, 1e5]}, "smallest lambda tried, 1000"),
        ({"l1": [1, 2, 4], "l2": [100, 1000]}, "smallest l2 tried, 100"),
        ({"l1": [100, 200], "l2": [1]}, "smallest l1 tried, 100"),
        ({"type": "ridge", "lambdas": [1e-6, 1]}, None),
    ],
)
def test_an_edge_counts_only_where_more_could_be_gained(api, penalty, advice):
    message = warnings_of(api.train(noisy_table(0), target="y", penalty=penalty)).get("lambda_at_edge")
    assert advice in message if advice else message is None


def test_a_relabelled_target_and_its_logarithm_are_leaks(api):
    table = noisy_table(4).assign(y=np.arange(100) % 10 + 1)
    relabelled = api.train(table.assign(grade="r" + table.y.astype(str)), target="y")
    assert "by 'grade'." in warnings_of(relabelled)["possible_leak"]
    logged = api.train(table.assign(ln=np.log(table.y)), target="y", target_transform="log")
    assert "by 'ln'." in warnings_of(logged)["possible_leak"]


@pytest.mark.parametrize("transform", [None, "log"])
def test_a_leak_names_only_the_columns_needed(api, transform):
    table = noisy_table(2, columns=6).abs()
    table = table.assign(
        y=table.x2 + table.x3, proxy=table.x2 + table.x3 + 0.3 * table.x4.sample(frac=1, random_state=0).values
    )
    message = warnings_of(api.train(table, target="y", target_transform=transform))["possible_leak"]
    assert "by 'x2' and 'x3'." in message


def test_rank_deficiency_is_reported_beyond_one_hots_own(api):
    table = oracle.random_table(0)[["x1", "x3", "colour", "size", "y"]]
    assert warnings_of(api.train(table, target="y", **LEAST_SQUARES)) == {}
    dependent = api.train(table.assign(total=table.x1 + table.x3), target="y", **LEAST_SQUARES)
    assert warnings_of(dependent)["rank_deficient"].startswith("1 of the terms")


def test_selecting_among_noise_finds_nothing(api):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 5001))).add_prefix("x")
    config = {"target": "x0", "penalty": {"type": "ridge"}, "cv": {"folds": 5, "metric": "r2"}}
    assert api.train(table, select_k_best={"k": 20}, **config)["metrics"]["cv"]["r2"] < 0.02
    picked_beforehand = table.corrwith(table.x0).abs().nlargest(21).index
    assert api.train(table[picked_beforehand], **config)["metrics"]["cv"]["r2"] > 0.4


@pytest.mark.parametrize("ids", [40, 400, 10**9])
@pytest.mark.parametrize("scheme", [{}, {"group_column": "group"}, {"time_column": "time"}])
def test_target_encoded_random_ids_change_nothing(api, ids, scheme):
    table = oracle.random_table(1, rows=600)
    features = oracle.features_of(table)
    table["code"] = [f"c{code}" for code in np.random.default_rng(ids).integers(ids, size=600)]

    def best_point(**config):
        model = api.train(table, target="y", cv={"folds": 5} | scheme, **config)
        return min(api.read(f"/models/{model['id']}/cv")["points"], key=lambda point: point["mean"])

    without = best_point(features=features)
    encoded = best_point(features=[*features, "code"], encoders={"code": "target"})
    assert abs(encoded["mean"] - without["mean"]) < without["se"]


@pytest.mark.parametrize(
    ("column", "is_dropped"),
    [
        ({"address": [f"{n} High St" for n in range(30)]}, True),
        ({"street": [f"street {n % 15}" for n in range(30)]}, False),
        ({"id": range(30)}, True),
        ({"row_id": [None, *range(29)]}, True),
        ({"customerId": range(0, 90, 3)}, True),
        ({"Unnamed: 0": range(30)}, True),
        ({"store_id": [1, 2, 3] * 10}, False),
        ({"year": range(1990, 2020)}, False),
        ({"x": range(30)}, False),
        ({"humid": range(30)}, False),
        ({"nothing": [None] * 30}, True),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else None,
)
def test_identifiers_are_left_out_unless_named(api, column, is_dropped):
    table, [name] = noisy_table(3, 30).assign(**column), column
    model = api.train(table, target="y")
    assert [w["column"] for w in model["warnings"] if w["code"] == "column_dropped"] == [name] * is_dropped
    assert (name in model["config"]["features"]) != is_dropped
    assert api.train(table, target="y", features=["x0", name])["features"][1]["name"] == name
