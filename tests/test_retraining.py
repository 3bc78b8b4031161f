"""Several datasets as one table, `like`, promotion on a gain, and the example script."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import train_test_split

from tests.harness import HOUSES, ok, refusal

QUICK = {"penalty": {"type": "ridge", "lambdas": [0.1, 0.001]}, "cv": 3}


def sales(seed, rows=120, slope=2.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=rows).round(3), "town": rng.choice(["a", "b", "c"], rows)})
    return table.assign(y=(slope * table.x + (table.town == "a") + rng.normal(size=rows)).round(3))


def as_csv(table, **options):
    return table.to_csv(index=False, **options).encode()


def ids_of(api, *tables):
    return [api.upload(table)["id"] for table in tables]


def job_of(api, table=None, **config):
    job = ok(api.submit(table, wait=120, **config))
    assert job["status"] == "succeeded", job
    return job


def assert_same_model(api, model, reference):
    assert (model["rows"], model["features"]) == (reference["rows"], reference["features"])
    assert api.coefficients(model) == pytest.approx(api.coefficients(reference), rel=1e-9)
    assert model["metrics"]["cv"] == pytest.approx(reference["metrics"]["cv"], rel=1e-9)


class TestSeveralDatasets:
    def test_they_give_the_model_of_their_rows_in_one_file(self, api):
        """The parts differ in format, column order, letter case, decimal mark and the order of day and month."""
        whole = sales(0, 4500)
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(4500) % 300, "D")
        whole = whole.assign(id=np.arange(4500), sold=days, rebate=np.where(whole.index < 1500, np.nan, whole.x**2))
        whole.loc[4400:, "town"] = "d"
        whole.loc[::97, "x"] = np.nan
        first, second, third = whole[:1500], whole[1500:3000], whole[3000:]
        parts = ids_of(
            api,
            as_csv(first.rename(columns=str.upper), sep=";", decimal=",", date_format="%d/%m/%Y"),
            second[second.columns[::-1]].to_parquet(index=False),
            as_csv(third, date_format="%m/%d/%Y"),
        )
        stored = api.read("/datasets", limit=1)["items"]
        model = api.train(dataset_ids=parts, target="y", test=0.2, **QUICK)
        assert api.read("/datasets", limit=1)["items"] == stored
        assert (model["dataset_ids"], api.read(f"/jobs/{model['job_id']}")["dataset_ids"]) == (parts, parts)
        assert_same_model(api, model, api.train(as_csv(whole), target="y", test=0.2, **QUICK))
        assert "id" not in [column["name"] for column in model["features"]]

    def test_what_a_column_holds_is_judged_over_all_of_them(self, api):
        table = sales(1).sort_values("y")
        table = table.assign(y=np.where(table.y > table.y.median(), "won", "lost"))
        model = api.train(dataset_ids=ids_of(api, table[:60], table[60:]), target="y", **QUICK)
        assert_same_model(api, model, api.train(table, target="y", **QUICK))

    def test_parts_that_disagree_are_refused_with_advice_that_works(self, api):
        table = sales(2).assign(zip=lambda own: np.arange(len(own)) % 3)
        usual, lettered, short = ids_of(api, table, table.assign(zip="z" + table.town), table.drop(columns="zip"))
        gapped = api.upload(table, missing="2")["id"]
        for other, named, advice in [
            (lettered, "'zip' is numeric", {"types": {"zip": "categorical"}}),
            (short, "no column 'zip'", {"exclude": "zip"}),
            (gapped, "'2' means missing", {"read": {"missing": [2]}}),
        ]:
            detail = refusal(api.submit(dataset_ids=[usual, other], target="y"))
            assert named in detail and usual in detail and other in detail and f"`{next(iter(advice))}" in detail
            assert api.train(dataset_ids=[usual, other], target="y", **QUICK, **advice)["rows"]["train"] == 240
        assert "twice" in refusal(api.submit(dataset_ids=[usual, usual], target="y"))
        assert "exactly one" in refusal(api.submit(dataset_ids=[usual], dataset_id=short, target="y"))
        assert "ds_gone" in refusal(api.submit(dataset_ids=[usual, "ds_gone"], target="y"), 404)


class TestLike:
    def test_it_starts_from_what_was_sent_and_not_from_what_was_chosen(self, api):
        sent = {"target": "y", "penalty": "lasso", "cv": {"folds": 3, "seed": 5}}
        original = api.train(sales(3), name="as-sent", **sent)
        assert api.delete(f"/jobs/{original['job_id']}").status_code == 204
        later = sales(4, slope=5).assign(added=lambda own: own.y.shift(1))
        model, reference = api.train(later, like="as-sent"), api.train(later, **sent)
        assert_same_model(api, model, reference)
        assert model["config"]["penalty"] == reference["config"]["penalty"] != original["config"]["penalty"]
        assert api.read("/aliases/as-sent")["model_id"] == model["id"]

    def test_other_fields_override_it_key_by_key(self, api):
        penalty = {"type": "lasso", "bounds": {"x": [0, 1]}, "lambdas": [0.1, 0.01]}
        sent = {"penalty": penalty, "cv": {"folds": 3, "seed": 5}, "labels": {"team": "a", "old": "b"}, "test": 0.2}
        original = api.train(as_csv(sales(3), sep="|"), target="y", name="overridden", read={"delimiter": "|"}, **sent)
        changes = {"penalty": "ridge", "cv": 4, "labels": {"old": None, "month": "2"}, "test": None, "name": None}
        model = api.train(like=original["id"], dataset_id=api.upload(as_csv(sales(4)))["id"], **changes)
        config = model["config"]
        assert (config["penalty"]["type"], config["penalty"]["bounds"]) == ("ridge", {"x": [0, 1]})
        assert (config["cv"]["folds"], config["cv"]["seed"], config["test"]) == (4, 5, None)
        assert model["labels"] == {"team": "a", "month": "2"}
        assert api.read("/aliases/overridden")["model_id"] == original["id"]
        assert_same_model(api, api.train(like="overridden"), original)
        assert "Did you mean 'cv.folds'" in refusal(api.submit(like="overridden", folds=3))
        assert "no-such" in refusal(api.submit(like="no-such"), 404)

    def test_the_positive_class_stays_when_it_is_no_longer_the_rarer(self, api):
        table = sales(5)
        few, many = (table.assign(y=np.where(table.y > cut, "left", "stayed")) for cut in (1.5, -1.5))
        original = api.train(few, target="y", **QUICK)
        assert api.train(many, target="y", **QUICK)["classes"] == ["left", "stayed"]
        assert api.train(many, like=original["id"])["classes"] == original["classes"] == ["stayed", "left"]

    def test_a_retry_gets_its_job_after_the_alias_has_gone(self, api):
        api.train(sales(3), target="y", name="retried", **QUICK)
        request = {"like": "retried", "headers": {"Idempotency-Key": "like-retried"}}
        job = job_of(api, sales(4), **request)
        assert api.delete("/aliases/retried").status_code == 204
        assert job_of(api, sales(4), **request)["id"] == job["id"]
        assert "other content" in refusal(api.submit(sales(4), cv=4, **request))


class TestIfBetter:
    @staticmethod
    def challenge(api, name, table, **config):
        config = QUICK | {"target": "y", "test": {"fraction": 0.3, "seed": 1}} | config
        return job_of(api, table, name=name, promote="if_better", **config)

    @pytest.mark.parametrize(("present_slope", "lambdas", "moves"), [(1, [0.001], True), (2, [1.0], False)])
    def test_both_are_scored_on_the_test_rows(self, api, present_slope, lambdas, moves):
        name = f"challenged-{moves}"
        present = api.train(sales(6, slope=present_slope), target="y", name=name, **QUICK)
        table = sales(7).assign(weight=lambda own: 1 + own.index % 4)
        table.loc[::9, "y"] = np.nan
        options = {"penalty": {"type": "ridge", "lambdas": lambdas}, "cv": {"metric": "mae"}, "weight_column": "weight"}
        job = self.challenge(api, name, table, **options)
        held = train_test_split(table.dropna(), test_size=0.3, random_state=1)[1]
        promotion, new = job["promotion"], api.read(f"/models/{job['model_id']}")
        for model, score in ((new, "new_score"), (present, "present_score")):
            predicted = api.predict(model, held)["predictions"]
            expected = metrics.mean_absolute_error(held.y, predicted, sample_weight=held.weight)
            assert promotion[score] == pytest.approx(expected, rel=1e-9)
        assert (promotion["moved"], promotion["metric"], promotion.get("warnings")) == (moves, "mae", None)
        assert api.read(f"/aliases/{name}")["model_id"] == (new if moves else present)["id"]

    def test_a_tie_is_no_gain_and_shared_rows_are_pointed_out(self, api):
        first = self.challenge(api, "tied", sales(6))
        assert first["promotion"] == {"moved": True, "reason": "The alias 'tied' is new."}
        promotion = job_of(api, like="tied")["promotion"]
        assert not promotion["moved"] and promotion["new_score"] == promotion["present_score"]
        assert [warning["code"] for warning in promotion["warnings"]] == ["test_rows_seen"]

    def test_a_model_of_the_other_class_is_turned_around_and_higher_auc_wins(self, api):
        table = sales(8, 200).assign(y=lambda own: np.where(own.y > 0, "yes", "no"))
        present = api.train(table[:100], target="y", name="turned", positive="no", features="town", **QUICK)
        promotion = self.challenge(api, "turned", table[100:], cv={"folds": 3, "metric": "auc"})["promotion"]
        held = train_test_split(table[100:], test_size=0.3, random_state=1, stratify=table.y[100:] == "yes")[1]
        expected = metrics.roc_auc_score(held.y == "no", api.predict(present, held)["predictions"])
        assert promotion["moved"] and promotion["new_score"] > promotion["present_score"] == pytest.approx(expected)

    def test_a_leak_does_not_win_and_neither_does_a_model_that_cannot_be_compared(self, api):
        present = api.train(sales(6), target="y", name="defended", **QUICK)
        table = sales(7)
        for challenger, config, reason in [
            (table.assign(leak=table.y * 2), {"penalty": {"lambdas": [1e-6]}}, "possible_leak"),
            (table.drop(columns="town"), {}, "needs column 'town'"),
            (table.rename(columns={"y": "z"}), {"target": "z"}, "It predicts 'y'"),
        ]:
            promotion = self.challenge(api, "defended", challenger, **config)["promotion"]
            assert not promotion["moved"] and reason in promotion["reason"]
        assert api.read("/aliases/defended")["model_id"] == present["id"]
        assert "`test`" in refusal(api.submit(table, target="y", name="defended", promote="if_better"))

    def test_of_two_at_once_the_second_is_compared_with_the_winner(self, api):
        api.train(sales(6, slope=0.5), target="y", name="contested", **QUICK)
        request = {"dataset_id": api.upload(sales(7))["id"], "like": "contested", "promote": "if_better", "test": 0.3}
        jobs = [ok(api.submit(**request), 202) for _ in range(2)]
        promotions = [api.read(f"/jobs/{job['id']}", wait=60)["promotion"] for job in jobs]
        [loser] = [promotion for promotion in promotions if not promotion["moved"]]
        assert loser["present_model_id"] == api.read("/aliases/contested")["model_id"]


def test_the_example_script_retrains_promotes_scores_and_shows_drift(service, api):
    first = api.train(HOUSES, target="price", name="scripted", penalty="ridge")
    script, month = HOUSES.with_name("retrain.py"), HOUSES.with_name("next_month.csv")
    environment = os.environ | {"SHRINKAGE_URL": service.url, "NO_PROXY": "*"}
    result = subprocess.run(
        [sys.executable, script, "scripted", month], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    live, scored = api.read("/models/scripted"), pd.read_csv(io.StringIO(result.stdout))
    assert (live["penalty"], live["dataset_ids"][0], live["rows"]["train"]) == ("ridge", first["dataset_id"], 480)
    assert scored.id.tolist() == pd.read_csv(month).id.tolist()
    assert scored.prediction.tolist() == pytest.approx(api.predict(live, month)["predictions"])
    assert result.stderr.splitlines()[1].split()[0] == "age" and "'scripted' moves" in result.stderr
