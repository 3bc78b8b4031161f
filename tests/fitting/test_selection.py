"""Which columns matter, through HTTP."""

import pytest

from tests.harness import HOUSES, REFERENCE_DATA, needs_reference_data, refusal


def test_stability_names_columns_and_a_relaxed_group_lasso_predicts(api):
    penalty = {"type": "lasso", "groups": {"size": ["rooms", "area"]}, "relax": True, "factors": {"age": 0}}
    model = api.train(HOUSES, target="price", penalty=penalty, stability={"false_positives": 2}, cv={"select": "1se"})
    reply = api.read(f"/models/{model['id']}/stability")
    by_name = {column["name"]: column for column in reply["columns"]}
    assert [by_name[name]["selected"] for name in ("area", "age", "door_number")] == [True, True, False]
    assert all(own["selected"] == (own["frequency"] >= reply["threshold"]) for own in reply["columns"])
    assert reply["false_positives"] <= 2
    points = api.read(f"/models/{model['id']}/cv")["points"]
    assert model["gamma"] in {point["gamma"] for point in points} == {0, 0.25, 0.5, 0.75, 1}
    assert api.train(**model["config"])["metrics"] == model["metrics"]
    for view in ("report", "path", "effects", "export", "export?format=sklearn", "export?format=sql"):
        assert api.get(f"/models/{model['id']}/{view}").status_code == 200


def test_a_model_without_stability_says_how_to_get_it(api):
    model = api.train(HOUSES, target="price", penalty="ridge")
    assert '"stability": true' in refusal(api.get(f"/models/{model['id']}/stability"), 404)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"penalty": {"type": "ridge", "relax": True}}, "ridge keeps all"),
        ({"penalty": {"relax": [1.5]}}, "less than or equal to 1"),
        ({"penalty": {"relax": True, "lambdas": [1], "type": "lasso"}, "cv": None}, "gamma"),
        ({"penalty": {"groups": "columns", "bounds": {"area": [0, None]}}}, "cannot have `bounds`"),
        ({"penalty": {"groups": {"a": ["area", "room"]}}}, "`penalty.groups` names 'room'"),
        ({"penalty": {"groups": {"a": ["area", "age"], "b": ["age"]}}}, "in two groups"),
        ({"penalty": {"groups": {"a": ["area", "age"]}, "factors": {"age": 2}}}, "same `penalty.factors`"),
        ({"encoders": {"district": "woe"}}, "two classes"),
        ({"stability": True, "features": ["area"]}, "two penalized columns"),
        ({"stability": {"false_positives": 0}}, "greater than 0"),
    ],
)
def test_what_cannot_be_combined_is_refused(api, config, cause):
    assert cause in refusal(api.submit(HOUSES, target="price", **config))


@needs_reference_data
def test_riboflavin_has_a_few_stable_genes(api):
    """Bühlmann, Kalisch and Meier (2014) find LYSC_at, YOAB_at and YXLD_at."""
    model = api.train(REFERENCE_DATA / "riboflavin.csv.gz", target="y", penalty="lasso", stability=True)
    columns = api.read(f"/models/{model['id']}/stability")["columns"]
    assert 1 <= sum(own["selected"] for own in columns) <= 5
    assert len({"LYSC_at", "YOAB_at", "YXLD_at"} & {own["name"] for own in columns[:4]}) >= 2
