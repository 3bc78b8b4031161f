"""Each export predicts what the service does, and needs nothing of ours."""

import io
import json
import re
import subprocess
import sys
from datetime import date, datetime

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)

from service.exports import document
from service.exports.document import ENTRIES, ExportedModel
from service.exports.estimators import ESTIMATORS
from service.exports.links import LINKS
from service.exports.sql import grids
from service.exports.sql.terms import ADDENDS
from service.exports.terms import BRANCHES, PARTS
from service.families import FAMILIES, FAMILY_NAMES
from service.features.calendar import CALENDAR
from service.features.effect import Effect
from tests.harness import ROOT, ok

MANUAL = (ROOT / "docs/exports.md").read_text()
RIDGE = {"penalty": {"type": "ridge", "lambdas": [0.01]}, "cv": None}
SIZES = ["S", "M", "L"]


def simulate(rows=200, **extra):
    """Every kind of column, with gaps, and a positive target that depends on them all."""
    rng = np.random.default_rng(0)
    choices = {
        "area": [*rng.uniform(20, 200, 30).round(2).tolist(), None, -200],
        "town": ["Oslo", "New York", "서울", "Café", None, "-200"],
        "code": [3, 4, 2.5, 0.00001, 0, None],
        "size": [*SIZES, None],
        "lift": ["Yes", "No"],
        "new": [True, False],
        "sold": ["2023-01-31", "2023-06-15", "2024-02-29T12:30:00", None],
    } | extra
    table, price = {}, 100 + rng.normal(size=rows)
    for name, cells in choices.items():
        picks = rng.integers(len(cells), size=rows)
        table[name] = [cells[pick] for pick in picks]
        price += np.linspace(0, 10, len(cells))[picks]
    return table | {"price": price.tolist()}


NEW_ROWS = {
    "area": [50, None, -200, "-200.0", " 75.5 ", 1e4, 0, 60],
    "town": ["Oslo", " New\u00a0York\t", "Atlantis", None, "", -200, "Cafe\u0301", "서울"],
    "code": [3, 3.0, "3", "2.50", "0.00001", "03", None, "-0.0"],
    "size": ["S", " L", "XL", None, "M", "M", "-200", "S"],
    "lift": ["Yes", "no", True, False, None, " Y", 1, "off"],
    "new": [True, False, "TRUE", "false", None, 0, True, True],
    "sold": [
        *("2023-03-01", "2025-01-01T06:00:00+09:00", "2023-03-01 10:15:30.25", "2022-12-31T23:59:59Z"),
        *(None, "-200", 20230301, " 1969-07-20 "),
    ],
}
READ = {"types": {"code": "categorical"}, "read": {"missing": [-200]}}
OFFSETS = {"exposure_column": "years", "offset_column": "shift"}
NEW_OFFSETS = {"years": [1, 0.25, 3, 1e6, 1e-6, 2, 2, 2], "shift": [0, -1, 0.5, 2, -2, 0, 0, 0]}


def for_family(family, classes=("stays", "leaves"), **extra):
    """The simulated table, with a target that suits the family."""
    table = simulate(**extra)
    price = np.array(table["price"]) + np.random.default_rng(1).normal(0, 8, len(table["price"]))
    if family == "binomial":
        return table | {"price": [classes[is_high] for is_high in (price > np.quantile(price, 0.6)).tolist()]}
    amounts = np.exp((price - price.mean()) / 15)
    return table | {"price": (amounts.round() if family in ("poisson", "tweedie") else amounts).tolist()}


def with_offsets(family):
    return for_family(family, years=[0.5, 1, 2], shift=[-0.2, 0, 0.3])


class Fitted:
    """A model in the service, beside the exports it gives once its dataset is gone."""

    def __init__(self, api, table, query=None, **config):
        self._api, self._query = api, query or {}
        job = ok(api.submit(table, wait=60, target="price", **RIDGE | config))
        assert job["status"] == "succeeded", job
        api.delete(f"/datasets/{job['dataset_id']}").raise_for_status()
        self.model, route = {"id": job["model_id"]}, f"/models/{job['model_id']}/export"
        self.pickle = api.get(route, params={"format": "sklearn"} | self._query).raise_for_status().content
        self.pipeline = joblib.load(io.BytesIO(self.pickle))
        self.document = api.read(route, format="json", **self._query)

    def served(self, table):
        return self._api.predict(self.model, table, **self._query)["predictions"]

    def check_pipeline(self, table, frame=None):
        frame = pd.DataFrame(table) if frame is None else frame
        served, predictions = self._api.predict(self.model, table, **self._query), self.pipeline.predict(frame)
        if "labels" in served:
            assert predictions.tolist() == served["labels"]
            predictions = self.pipeline.predict_proba(frame)[:, 1]
        assert_allclose(predictions, served["predictions"], rtol=1e-9)

    def check_both(self, table):
        self.check_pipeline(table)
        reference = {}
        exec(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[-1], reference)
        rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
        predictions = [reference["predict"](self.document, row) for row in rows]
        assert_allclose(predictions, self.served(table), rtol=1e-9)


@pytest.mark.parametrize("unseen", ["mean", "zero"])
@pytest.mark.parametrize("encoder", ["onehot", "target", "count", "ordinal"])
def test_each_encoder_with_gaps_and_unseen_levels(api, encoder, unseen):
    encoders = dict.fromkeys(["town", "code", "size"], encoder)
    if encoder == "ordinal":
        encoders = {"size": {"ordinal": SIZES}, "code": {"ordinal": [0, 0.00001, 2.5, 3, 4]}}
    fitted = Fitted(api, simulate(), encoders=encoders, unseen=unseen, **READ)
    assert len(fitted.document["columns"]) == len(NEW_ROWS)
    fitted.check_both(NEW_ROWS)


@pytest.mark.parametrize(
    "config",
    [
        {"select_k_best": {"k": 5}},
        {"standardize": False},
        {"penalty": {"type": "lasso", "lambdas": [0.1], "factors": {"town": 0}, "bounds": {"size": [0, 1]}}},
        {"target_transform": "log"},
        {"types": {"new": "categorical", "code": "categorical"}},
        {"penalty": {"type": "lasso", "lambdas": [1e6]}},
        {"penalty": {"type": "lasso", "lambdas": [1e6]}, "target_transform": "log"},
        {"penalty": {}, "cv": {"folds": 3}, "target_transform": "log", "query": {"lambda": "1se"}},
    ],
    ids=[
        "k best",
        "own units",
        "factors and bounds",
        "log",
        "boolean levels",
        "no columns",
        "no columns, log",
        "another lambda",
    ],
)
def test_each_kind_of_fit(api, config):
    Fitted(api, simulate(), **READ | config).check_both(NEW_ROWS)


@pytest.mark.parametrize("unseen", ["mean", "zero"])
def test_a_gap_is_unseen_if_training_had_none(api, unseen):
    fitted = Fitted(api, simulate(town=["Oslo", "Rome"]), features=["town"], unseen=unseen)
    fitted.check_both({"town": [None, "", "Oslo", "Bern"]})


LEVELS = {
    "place": (
        ["Harbour", "HARBOUR", "Old Town", "mA", "MA", "mPa", "Straße"],
        ["ＨＡＲＢＯＵＲ", "old  town", "Ma", "MPa"],
    ),
    "diagnosis": (["250.1", "250.10", "V58.6", "E11", "V10"], ["250.100", 401.9, "v58.6", "STRASSE"]),
    "size": (["2.50", "3", "low", "high", "top"], [2.5, "3.0", "LOW", "２.５"]),
    "count": (["1e+05", ".5", "7", "-0", "1e-05", "-03"], [100000, "0.50", "07", 1e-5]),
}


@pytest.mark.parametrize("read", [{}, {"exact_levels": True}, {"missing": ["old town", "TOP"]}])
def test_spellings_are_one_level_or_apart_as_in_the_service(api, read):
    table = simulate(**{name: trained for name, (trained, _) in LEVELS.items()})
    fitted = Fitted(api, table, features=list(LEVELS), types={"count": "categorical"}, read=read)
    fitted.check_both({name: table[name] + others for name, (_, others) in LEVELS.items()})


def test_filled_columns_may_have_gaps_or_be_absent(api):
    fitted = Fitted(api, simulate(), fill={"area": 5, "lift": 0}, **READ)
    fitted.check_both(NEW_ROWS)
    rows = [{name: cells[0] for name, cells in NEW_ROWS.items() if name != "area"}]
    fitted.check_pipeline(rows)


@pytest.mark.parametrize(
    ("cells", "config", "version"),
    [
        (["Oslo", "2.50", "2024"], {}, 1),
        (["31/01/1950", "31/01/2023", "05/06/23"], {}, 1),
        (["Oslo", "OSLO", "Rome"], {"read": {"exact_levels": True}}, 1),
        (["Oslo", "OSLO", "Rome"], {}, 2),
        (["250.1", "250.10", "V58", "E11", "V10"], {}, 2),
        (["31/01/50", "31/01/74"], {}, 2),
        ([1, 2, None], {"fill": {"cell": 0}}, 2),
    ],
)
def test_a_document_keeps_format_1_while_its_readers_get_the_training_cells_right(api, cells, config, version):
    fitted = Fitted(api, simulate(cell=cells), features=["cell", "code"], types={"code": "categorical"}, **config)
    assert fitted.document["format_version"] == version


class TestFamilies:
    @pytest.mark.parametrize("family", FAMILY_NAMES)
    @pytest.mark.parametrize("strength", [0.01, 1e6], ids=["some columns", "no columns"])
    @pytest.mark.parametrize("has_offsets", [False, True])
    def test_predict_as_the_service_does(self, api, family, strength, has_offsets):
        config = {"family": family, "penalty": {"lambdas": [strength], "l1_ratios": [0.5]}}
        if has_offsets:
            config |= {"offset_column": "shift"} if family == "gaussian" else OFFSETS
        else:
            config["exclude"] = list(NEW_OFFSETS)
        fitted = Fitted(api, with_offsets(family), **READ | config)
        fitted.check_both(NEW_ROWS | NEW_OFFSETS)
        assert bool(fitted.document["columns"]) == (strength < 1)
        assert fitted.document["format_version"] == (2 if has_offsets or family != "gaussian" else 1)
        assert (fitted.document["family"], fitted.document["power"]) == (family, 1.5 if family == "tweedie" else None)
        assert b"service" not in fitted.pickle

    @pytest.mark.filterwarnings("ignore:.*encountered in log")
    def test_offsets_under_a_log_target_need_their_values(self, api):
        fitted = Fitted(api, with_offsets("gamma"), target_transform="log", standardize=False, **READ | OFFSETS)
        fitted.check_both(NEW_ROWS | NEW_OFFSETS)
        for name, cell in (("years", None), ("years", 0), ("years", -1), ("shift", None)):
            with pytest.raises(ValueError, match="infs or NaNs"):
                fitted.pipeline.predict(pd.DataFrame(NEW_ROWS | NEW_OFFSETS | {name: cell}))

    @pytest.mark.parametrize("classes", [("No", "Yes"), ("stays", "leaves"), (False, True), (0, 1), (7, 2)])
    def test_classes_keep_their_spelling_and_the_positive_one_is_second(self, api, classes):
        fitted = Fitted(api, for_family("binomial", classes), positive=classes[1], **READ)
        assert repr(fitted.pipeline.classes_.tolist()) == repr(fitted.document["classes"]) == repr(list(classes))
        fitted.check_both(NEW_ROWS)

    def test_even_odds_get_the_same_label(self, api):
        table = simulate() | {"price": ["no", "yes"] * 100}
        Fitted(api, table, penalty={"type": "lasso", "lambdas": [1e6]}, **READ).check_pipeline(NEW_ROWS)

    @pytest.mark.parametrize(
        ("family", "estimator", "strength", "l1_ratio", "config"),
        [
            ("binomial", LogisticRegression, 0.02, 0, {}),
            ("binomial", LogisticRegression, 0.02, 0.5, {}),
            ("binomial", LogisticRegression, 0.02, 1, {}),
            ("binomial", LogisticRegression, 0, 0, {"features": ["area", "lift", "size"]}),
            ("poisson", PoissonRegressor, 0.1, 0, {"standardize": False}),
            ("gamma", GammaRegressor, 0.1, 0, {}),
            ("tweedie", TweedieRegressor, 0.1, 0, {"power": 1.3}),
        ],
    )
    def test_fit_gives_the_same_model(self, api, family, estimator, strength, l1_ratio, config):
        table, penalty = for_family(family, ("no", "yes")), {"lambdas": [strength], "l1_ratios": [l1_ratio]}
        fitted = Fitted(api, table, family=family, penalty=penalty, **READ | config)
        frame = pd.DataFrame(table)
        again = clone(fitted.pipeline).fit(frame, table["price"])
        assert type(again[-1]) is estimator
        predictions = again.predict_proba(frame)[:, 1] if family == "binomial" else again.predict(frame)
        assert_allclose(predictions, fitted.served(table), rtol=1e-5)


class TestFit:
    @pytest.mark.parametrize(
        ("estimator", "config"),
        [
            (Ridge, {}),
            (Ridge, {"penalty": {"type": "ridge", "lambdas": [0]}, "unseen": "zero"}),
            (Ridge, {"select_k_best": 7, "fill": {"area": 5}, "encoders": {"size": {"ordinal": SIZES}}}),
            (Ridge, {"features": ["area", "sold"], "target_transform": "log"}),
            (Lasso, {"penalty": {"type": "lasso", "lambdas": [1]}, "encoders": {"town": "count"}}),
            (ElasticNet, {"penalty": {}, "cv": 3, "query": {"lambda": "1se"}, "target_transform": "log"}),
            (ElasticNet, {"penalty": {"l1": [50], "l2": [20]}, "standardize": False}),
        ],
    )
    def test_on_the_training_table_gives_the_same_model(self, api, estimator, config):
        table = simulate()
        fitted = Fitted(api, table, **READ | config)
        last = fitted.pipeline[-1]
        assert type(getattr(last, "regressor", last)) is estimator
        for pipeline in (clone(fitted.pipeline), fitted.pipeline):
            pipeline.fit(pd.DataFrame(table), table["price"])
            assert_allclose(pipeline.predict(pd.DataFrame(NEW_ROWS)), fitted.served(NEW_ROWS), rtol=1e-6)

    def test_takes_the_weights_of_rows(self, api):
        frame = pd.DataFrame(simulate(weight=[1, 2, 7]))
        fitted = Fitted(api, frame.to_csv().encode(), features=["town", "lift"], weight_column="weight")
        weights = frame["weight"] / frame["weight"].mean()
        fitted.pipeline.fit(frame, frame["price"], scale__sample_weight=weights, regression__sample_weight=weights)
        fitted.check_pipeline(simulate(rows=40))

    def test_learns_from_other_rows(self, api):
        fitted, table = Fitted(api, simulate(), **READ), simulate(rows=400)
        fitted.pipeline.fit(pd.DataFrame(table), table["price"])
        other = Fitted(api, table, penalty={"type": "ridge", "l2": [0.01 * 200]}, **READ)
        assert_allclose(fitted.pipeline.predict(pd.DataFrame(NEW_ROWS)), other.served(NEW_ROWS), rtol=1e-6)


def test_pooled_levels(api):
    shops = [f"shop {number}" for number in range(1100)]
    price = np.random.default_rng(0).uniform(50, 150, 3300).tolist()
    fitted = Fitted(api, {"shop": shops * 3, "price": price}, features=["shop"])
    effects = fitted.document["columns"][0]["effects"]
    assert len(set(effects.values())) < len(effects) == 1100
    fitted.check_both({"shop": [*shops, "new shop", None]})


def test_hostile_names_and_levels(api):
    words = ["<script>", "$a_b$", "x'); --", "=1+1", "a__b", "remainder", " padded ", "\\1", "(other)", "0"]
    table = simulate(**dict.fromkeys(words[:5], words), **{word: [1, 2.5, None] for word in words[5:]})
    Fitted(api, table).check_both(table)


def test_thousands_of_columns_share_one_branch(api):
    values = np.random.default_rng(0).normal(size=(4000, 12)).round(3)
    table = {f"gene {place}": column for place, column in enumerate(values.tolist())}
    fitted = Fitted(api, table | {"price": (100 + values[0]).tolist()})
    assert len(fitted.pipeline["features"].transformers) == 1
    fitted.check_both(table)


class TestDataFrames:
    @pytest.mark.parametrize("options", [{}, {"dtype": str, "keep_default_na": False}])
    def test_from_read_csv(self, api, options):
        fitted = Fitted(api, simulate(), **READ)
        text = pd.DataFrame(simulate(rows=40)).rename(columns={"area": " area"}).to_csv()
        fitted.check_pipeline(text.encode(), pd.read_csv(io.StringIO(text), **options))

    def test_of_any_dtype_order_and_index(self, api):
        fitted, table = Fitted(api, simulate(), **READ), simulate(rows=40)
        frame = pd.DataFrame(table, index=[7] * 40)
        for variant in (frame.astype(object), frame.astype("category"), frame.convert_dtypes()):
            fitted.check_pipeline(table, variant)
        frame[0] = "extra"
        fitted.check_pipeline(table, frame.iloc[:, ::-1])
        fitted.check_pipeline({name: [None] for name in table})

    def test_with_datetimes(self, api):
        fitted = Fitted(api, simulate(), features=["sold"])
        table = {"sold": ["2023-03-01T00:00:00Z", "2024-01-01T05:30:00Z", None]}
        moments = pd.to_datetime(pd.Series(table["sold"]))
        objects = [date(2023, 3, 1), datetime(2024, 1, 1, 5, 30), None]
        for column in (moments, moments.dt.tz_localize(None), moments.dt.tz_convert("Asia/Seoul"), objects):
            fitted.check_pipeline(table, pd.DataFrame({"sold": column}))

    def test_need_every_column_with_weight(self, api):
        with pytest.raises(KeyError, match="town"):
            Fitted(api, simulate()).pipeline.predict(pd.DataFrame(NEW_ROWS).drop(columns="town"))


class TestSpellings:
    @pytest.mark.parametrize("shows_order", ["31/01/2023", "01/31/2023"])
    def test_dates_keep_the_training_order(self, api, shows_order):
        fitted = Fitted(api, simulate(sold=[shows_order, "05/06/2023"]), features=["sold"])
        cells = ["01/02/2024", "1/2/2024 9:05", "03.04.68", "03-04-69", "2024-01-02", "2024/1/2", "NA"]
        fitted.check_pipeline({"sold": cells})
        fitted.check_pipeline({"sold": [20240102, None]})

    def test_two_digit_years_keep_the_training_century(self, api):
        fitted = Fitted(api, simulate(sold=["6/15/50", "6/15/74", "6/15/98"]), features=["sold"])
        fitted.check_pipeline({"sold": [f"6/15/{year:02}" for year in range(100)] + ["19620615T120000"]})

    def test_decimal_commas_and_gap_words(self, api):
        fitted = Fitted(api, simulate(area=["1,5", "22,75", "1.300,5"]), features=["area"])
        fitted.check_pipeline({"area": ["3,25", "1,234", 1.234, "7", "N/A", "?", "-"]})

    def test_units_and_separators_are_read_as_in_training(self, api):
        columns = {
            "share": ["5%", "12.25 %", "-0.07%", "1,200.5%"],
            "cost": ["$1,200.50", "($3.25)", " $-   ", "-$1,234,567", "7"],
            "rent": ["1.300,5 €", "2.107 €", "900\u00a0€"],
            "floor": ["50 m2", "1 061.5 m2"],
            "plain": ["1.5", "2.107"],
        }
        table = simulate(**columns)
        Fitted(api, table, features=list(columns)).check_pipeline({name: table[name] for name in columns})

    @pytest.mark.parametrize(
        ("trained_on", "refused"),
        [
            (["$1,200.50", "$3.25"], ["€5", "1,20", "0,200", "12%", "5 kg", "inf", "many"]),
            (["1,5", "300,5"], ["1.300", "1.300,5"]),
            (["2023-01-31", "2023-06-15"], ["01/02/2024", "01/02/03", "3 May 2024", "2024-01-31 3:04 PM"]),
            (["2023-01-31", "2023-06-15"], [1704153600000, 1704120100, 170412010000]),
            (["31/01/2023", "05/06/2023"], ["12/31/2024", "01/02/2024 3:04 pm"]),
        ],
    )
    def test_others_are_refused(self, api, trained_on, refused):
        pipeline = Fitted(api, simulate(cell=trained_on), features=["cell"]).pipeline
        for cell in refused:
            with pytest.raises(ValueError):
                pipeline.predict(pd.DataFrame({"cell": [cell]}))

    @pytest.mark.parametrize("level", ["NA", "007"])
    def test_levels_that_read_csv_loses_are_refused(self, api, level):
        fitted = Fitted(api, simulate(town=[level, "Oslo", None]), features=["town"])
        with pytest.raises(ValueError, match=r"'town'.*keep_default_na"):
            fitted.pipeline.predict(pd.read_csv(io.StringIO(f"town\n{level}\n")))
        fitted.check_both({"town": [level, "Oslo", "", "7"]})


def test_pipeline_loads_where_this_package_cannot_be_imported(api, tmp_path):
    fitted = Fitted(api, simulate(), target_transform="log", encoders={"town": "target"}, **READ)
    (tmp_path / "model.joblib").write_bytes(fitted.pickle)
    script = (
        "import json, sys; sys.modules['service'] = None; import joblib, pandas;"
        "print(joblib.load('model.joblib').predict(pandas.DataFrame(json.load(sys.stdin))).tolist())"
    )
    command = [sys.executable, "-W", "error", "-c", script]
    printed = subprocess.check_output(command, input=json.dumps(NEW_ROWS), text=True, cwd=tmp_path)
    assert_allclose(json.loads(printed), fitted.served(NEW_ROWS), rtol=1e-9)
    assert b"service" not in fitted.pickle


def test_every_family_and_kind_of_effect_is_in_every_export():
    assert ESTIMATORS.keys() == FAMILIES.keys() and LINKS.keys() == set(FAMILY_NAMES)
    assert BRANCHES.keys() == ENTRIES.keys() == ADDENDS.keys() == set(Effect.__subclasses__())
    assert PARTS.keys() == grids.PARTS.keys() == CALENDAR.keys()


def test_manual_describes_every_field():
    ExportedModel.model_validate_json(re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1])
    for schema in (own for name, own in vars(document).items() if name.startswith("Exported")):
        for name, field in schema.model_json_schema()["properties"].items():
            assert field["description"] and f"`{name}`" in MANUAL
