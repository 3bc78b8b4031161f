"""What a calling app needs: its ids back, stored tables, the signature, drift and counters."""

import csv
import io

import jsonschema
import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scipy.special import expit

from tests.harness import HOUSES, ok, refusal

AS_CSV = {"Accept": "text/csv"}
QUICK = {"penalty": {"type": "ridge", "lambdas": [0.01]}, "cv": None}


def customers(seed, rows=1000, towns=("a", "b", "c")):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"x": rng.normal(size=rows), "member": rng.random(rows) < 0.95, "town": rng.choice(towns, rows)}
    )
    table["joined"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D")).astype(str)
    return table.assign(y=2 * table.x + table.member + (table.town == "a") + rng.normal(size=rows))


TRAINING = customers(0)
ROW = {"x": 0.5, "member": True, "town": "a", "joined": "2024-02-01"}


@pytest.fixture(scope="module")
def model(api):
    return api.train(TRAINING, target="y", name="called", **QUICK)


def drift_of(api, model, table, **query):
    reply = ok(api.send_table(f"/models/{model['id']}/drift", table, **query))
    return reply | {"columns": pd.DataFrame(reply["columns"]).set_index("name")}


def psi(expected, actual):
    shares = pd.concat([own.value_counts(normalize=True, dropna=False) for own in (expected, actual)], axis=1)
    before, after = shares.fillna(0).clip(lower=1e-4).to_numpy().T
    return np.sum((after - before) * np.log(after / before))


class TestKeep:
    def test_json_cells_come_back_as_they_were_sent(self, api, model):
        ids = [7, "007", 2**70, 1.5, None, True, "=1+1"]
        rows = [ROW | {"id": own} for own in ids]
        for options in ({}, {"decimal": "."}):  # The quick route, and the ordinary one.
            kept = api.predict(model, rows, keep="ID,town", **options)["kept"]
            assert repr(kept) == repr({"ID": ids, "town": ["a"] * 7})
        assert "kept" not in api.predict(model, rows)

    def test_a_files_cells_stay_in_line_over_many_batches(self, api, model):
        table = pd.DataFrame([ROW] * 250_000).assign(x=lambda own: own.index % 7, id=lambda own: own.index)
        reply = api.predict(model, table.to_parquet(), keep=["id", "x"])
        assert repr(reply["kept"]["id"]) == repr(list(range(250_000)))
        assert pd.Series(reply["predictions"]).groupby(reply["kept"]["x"]).nunique().tolist() == [1] * 7

    @pytest.mark.parametrize("as_file", [True, False])
    def test_text_stays_text_in_a_spreadsheet(self, api, model, as_file):
        cells = [
            "=HYPERLINK(1)",
            "@x" if as_file else " \t@x",
            "-2+3",
            "+44",
            "-5",
            "007",
            'a,"b"\nc',
            "12345678901234567890",
        ]
        table = pd.DataFrame([ROW] * 8).assign(**{"=a,b": cells, "prediction": 1})
        sent = table.to_csv(index=False).encode() if as_file else table
        reply = api.send_table("/models/called/predict", sent, AS_CSV, keep=["=a,b", "prediction"])
        header, *rows = csv.reader(io.StringIO(reply.text))
        assert header == ["'=a,b", "kept_prediction", "prediction"]
        assert [row[:2] for row in rows] == [["'" * (place < 4) + cell, "1"] for place, cell in enumerate(cells)]

    def test_an_earlier_reply_can_be_scored_again_without_two_columns_of_one_name(self, api, model):
        earlier = {"kept_prediction": 1, "prediction": 2}
        reply = api.send_table("/models/called/predict", [ROW | earlier], AS_CSV, keep=list(earlier))
        header, row = csv.reader(io.StringIO(reply.text))
        assert (header, row[:2]) == (["kept_prediction", "kept_kept_prediction", "prediction"], ["1", "2"])

    def test_what_cannot_be_echoed_is_refused(self, api, model):
        assert "Did you mean 'town'" in refusal(api.send_table("/models/called/predict", [ROW], keep="towns"))
        assert "'id' holds a list" in refusal(api.send_table("/models/called/predict", [ROW | {"id": [1]}], keep="id"))


class TestStoredTables:
    @pytest.mark.parametrize(("route", "query"), [("predict", {"explain": True}), ("evaluate", {}), ("drift", {})])
    def test_one_gives_what_its_file_does_under_its_own_read_options(self, api, model, route, query):
        table = customers(1, 250).assign(joined="01/02/2024", x=lambda own: own.x.mask(own.index < 9, -200))
        file, options = table.to_csv(index=False, sep=";", decimal=",").encode(), {"missing": -200, "day_first": True}
        stored = api.upload(file, **options)["id"]
        by_id = ok(api.post(f"/models/called/{route}", params={"dataset_id": stored} | query))
        assert by_id == ok(api.send_table(f"/models/called/{route}", file, **options, **query))

    def test_mistakes_are_named(self, api, model):
        stored = api.upload(customers(1, 20).rename(columns={"town": "towns"}))["id"]
        assert "Did you mean 'towns'" in refusal(api.post("/models/called/predict", params={"dataset_id": stored}))
        assert "not both" in refusal(api.send_table("/models/called/predict", [ROW], dataset_id=stored))
        assert "`sheet`" in refusal(api.post("/models/called/drift", params={"dataset_id": stored, "sheet": "a"}))
        assert "ds_gone" in refusal(api.post("/models/called/evaluate", params={"dataset_id": "ds_gone"}), 404)


class TestSignature:
    def test_it_describes_training_and_its_example_predicts_without_a_warning(self, api, model):
        schema = api.read("/models/called/signature")
        jsonschema.Draft202012Validator.check_schema(schema)
        columns = schema["properties"]
        assert (columns["x"]["x-minimum"], columns["x"]["x-maximum"]) == (TRAINING.x.min(), TRAINING.x.max())
        assert (columns["joined"]["x-minimum"], columns["town"]["x-levels"]) == (TRAINING.joined.min(), ["a", "b", "c"])
        assert (schema["required"], schema["x-model-id"]) == (list(ROW), model["id"])
        jsonschema.validate(schema["examples"][0], schema)
        assert api.predict(model, schema["examples"])["warnings"] == []

    @pytest.mark.parametrize("change", [{}, {"x": 99}, {"town": "new"}, {"x": "many"}, {"extra": 1}, {"town": None}])
    def test_it_admits_what_predicts_and_if_strict_what_gets_no_warning(self, api, model, change):
        reply = api.send_table("/models/called/predict", [ROW | change])
        for strict, works in ((False, reply.is_success), (True, reply.json().get("warnings") == [])):
            schema = api.read("/models/called/signature", strict=strict)
            assert jsonschema.Draft202012Validator(schema).is_valid(ROW | change) == works

    def test_it_requires_just_the_columns_that_predicting_does(self, api):
        config = {"penalty": {"type": "lasso", "lambdas": [0.01], "factors": {"age": 1e6}}, "cv": None}
        config |= {
            "family": "poisson",
            "exposure_column": "years",
            "fill": {"power": 0},
            "exclude": ["cost", "renewed"],
        }
        model = api.train(HOUSES.with_name("policies.csv"), target="claims", **config)
        schema = api.read(f"/models/{model['id']}/signature")
        [example] = schema["examples"]
        without = {name: [{key: own for key, own in example.items() if key != name}] for name in example}
        needed = [
            name for name, row in without.items() if api.send_table(f"/models/{model['id']}/predict", row).is_error
        ]
        assert schema["required"] == needed == ["region", "years"]


class TestDrift:
    def test_the_training_rows_have_not_drifted(self, api, model):
        reply = drift_of(api, model, TRAINING)
        np.testing.assert_allclose(reply["columns"], 0, atol=1e-9)
        assert (reply["rows"], reply["warnings"]) == (1000, [])

    def test_each_figure_is_as_defined(self, api, model):
        table = customers(2, 600, towns=["a", "a", "b", "new", None])
        table = table.assign(x=(table.x + 1).mask(table.index < 30), member=table.index % 2 == 0)
        reply, coefs = drift_of(api, model, table), api.coefficients(model)
        columns = reply["columns"]
        edges = [-np.inf, *np.quantile(TRAINING.x, np.arange(1, 10) / 10, method="inverted_cdf"), np.inf]
        expected = {
            "x": [
                psi(*(pd.cut(own.x, edges, labels=False) for own in (TRAINING, table))),
                (table.x > TRAINING.x.max()).mean(),
                0.05,
                coefs["x"] * (table.x - TRAINING.x.mean()).fillna(0).mean(),
            ],
            "member": [psi(TRAINING.member, table.member), 0, 0, coefs["member"] * (0.5 - TRAINING.member.mean())],
        }
        for name, figures in expected.items():
            assert columns.loc[name].tolist() == pytest.approx(figures), name
        towns = [psi(TRAINING.town, table.town.fillna("new")), (table.town == "new").mean(), table.town.isna().mean()]
        assert columns.loc["town"].tolist()[:3] == pytest.approx(towns)
        assert columns.index[0] == "x"
        assert reply["mean_prediction"] == pytest.approx(np.mean(api.predict(model, table)["predictions"]))
        assert columns["shift"].sum() == pytest.approx(reply["mean_prediction"] - TRAINING.y.mean())

    def test_under_a_link_and_weights_a_shift_is_the_change_in_the_mean_prediction(self, api):
        table = TRAINING.assign(y=TRAINING.y > 1, weight=np.exp(TRAINING.x))
        model = api.train(table, target="y", weight_column="weight", **QUICK)
        linear = np.array(api.predict(model, table, scale="link")["predictions"])
        change = np.average(expit(linear - api.coefficients(model)["x"]) - expit(linear), weights=table.weight)
        shifts = drift_of(api, model, table.assign(x=table.x - 1))["columns"]["shift"]
        assert shifts.to_dict() == pytest.approx({"x": change, "member": 0, "town": 0, "joined": 0}, abs=1e-9)

    def test_filled_gaps_count_as_missing_and_an_unneeded_column_may_be_absent(self, api):
        table = TRAINING.assign(x=TRAINING.x.mask(TRAINING.index % 4 == 0))
        penalty = {"type": "lasso", "lambdas": [0.01], "factors": {"town": 1e6}}
        model = api.train(table, target="y", fill={"x": 0}, penalty=penalty, cv=None)
        columns = drift_of(api, model, table.drop(columns="town"))["columns"]
        assert columns.loc["x"].tolist() == pytest.approx([0, 0, 0.25, 0], abs=1e-9)
        assert columns.loc["town"].tolist() == pytest.approx([np.nan, 0, 1, 0], nan_ok=True)
        assert [warning["code"] for warning in drift_of(api, model, table[:5])["warnings"]] == ["few_rows"]


def test_metrics_count_rows_by_alias_and_a_row_once_for_each_code(api, model):
    ok(api.put("/aliases/counted", json={"model_id": model["id"]}))
    rows = [ROW, ROW | {"x": None, "member": None}, ROW | {"town": "new", "x": None}]
    for table in (rows, rows, pd.DataFrame(rows).to_csv(index=False).encode()):
        api.predict({"id": "counted"}, table)
    refusal(api.send_table("/models/counted/predict", [ROW | {"x": "many"}]))
    api.predict(model, rows)
    text = api.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    counted = [own for own in samples if own.name.endswith("_total") and own.labels.get("alias") == "counted"]
    assert {own.labels.get("code"): own.value for own in counted} == {None: 9, "imputed": 6, "unseen_level": 3}
    assert model["id"] not in text
