"""Advice leads somewhere: each test follows it, and succeeds."""

import re

import pytest

from tests.harness import HOUSES, refusal


@pytest.mark.parametrize(
    ("key", "value", "meant"),
    [
        ("lambda", 0.1, "penalty.lambdas"),
        ("lambdas", [1, 0.1], "penalty.lambdas"),
        ("l1_ratio", 0.5, "penalty.l1_ratios"),
        ("model", "lasso", "penalty.type"),
        ("type", "ridge", "penalty.type"),
        ("seed", 3, "cv.seed"),
        ("random_state", 3, "cv.seed"),
        ("folds", 5, "cv.folds"),
        ("test_size", 0.3, "test.fraction"),
        ("delimiter", ",", "read.delimiter"),
        ("encoding", "utf-8", "read.charset"),
        ("cv.k", 4, "cv.folds"),
        ("cv.lambda", 4, "penalty.lambdas"),
        ("test.random_state", 4, "test.seed"),
        ("drop", "age", "exclude"),
        ("distribution", "gamma", "family"),
        ("offset", "rooms", "offset_column"),
    ],
)
def test_a_misplaced_key_is_sent_where_it_works(api, key, value, meant):
    def nested(path):
        section, _, inner = path.rpartition(".")
        return {section: {inner: value}} if section else {inner: value}

    [advised] = re.findall(r"Did you mean '(.*?)'", refusal(api.submit(HOUSES, target="price", **nested(key))))
    assert advised == meant
    kept = api.train(HOUSES, target="price", **nested(advised))["config"]
    for part in advised.split("."):
        kept = kept[part]
    assert kept in (value, [value])


@pytest.mark.parametrize(("key", "meant"), [("pos_label", "positive"), ("exposure", "exposure_column")])
def test_other_libraries_words_for_families_lead_to_ours(api, key, meant):
    assert f"Did you mean '{meant}'" in refusal(api.submit(HOUSES, target="price", **{key: "x"}))


def test_a_query_is_advised_only_of_its_own_routes_keys(api):
    path = f"/models/{api.train(HOUSES, target='price')['id']}"
    assert "Did you mean 'delimiter'" in refusal(api.send_table(f"{path}/predict", HOUSES, sep=","))
    assert "Did you mean" not in refusal(api.get(f"{path}/coefficients", params={"intervals": 0.9}))


def test_shorthand_gives_the_same_model(api):
    job = {"dataset_id": api.upload(HOUSES)["id"], "target": "price"}
    short = api.train(**job, penalty="lasso", cv=5, test=0.25, select_k_best=3)
    sections = {"penalty": {"type": "lasso"}, "cv": {"folds": 5}, "test": {"fraction": 0.25}, "select_k_best": {"k": 3}}
    long = api.train(**job, **sections)
    assert (short["config"], short["metrics"]) == (long["config"], long["metrics"])


@pytest.mark.parametrize("config", [{"read": "csv"}, {"cv": [5]}, {"encoders": {"type": 3}}, {"penalty": None}])
def test_no_refusal_names_a_class(api, config):
    assert not re.search(
        "Config|Options|Ordinal|instance|dictionary", refusal(api.submit(HOUSES, target="price", **config))
    )


@pytest.mark.parametrize("types", [{}, {"type": "categorical"}])
@pytest.mark.parametrize("role", ["target", "weight_column"])
def test_a_column_that_must_be_numeric_is_never_advised_to_be_levels(api, role, types):
    detail = refusal(api.submit(HOUSES, types=types, **{"target": "price", role: "type"}))
    assert f"`{role}` must be numeric" in detail
    assert "to 'categorical'" not in detail


def test_a_word_in_a_numeric_target_can_be_declared_missing(api):
    table = {"x": list(range(12)), "y": [*range(11), "sold out"]}
    detail = refusal(api.submit(table, target="y"))
    assert "'sold out'" in detail and "`missing`" in detail and "categorical" not in detail
    assert api.train(table, target="y", read={"missing": ["sold out"]})["rows"]["dropped"] == 1
