"""Every export of curves, pairs, calendar terms, gap terms and limits predicts what the service does."""

import subprocess
import sys
from datetime import datetime

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from service.families import FAMILY_NAMES
from tests import test_sql_export
from tests.direct.test_terms import houses
from tests.harness import as_columns
from tests.test_exports import NEW_OFFSETS, NEW_ROWS, OFFSETS, READ, Fitted, simulate, with_offsets
from tests.test_sql_export import ROWS, as_json

postgres, databases = test_sql_export.postgres, test_sql_export.databases

TERMS = {
    "curves": {"area": [50, 100], "sold": 3},
    "interactions": [["area", "town"], ["size", "code"], ["lift", "sold.season"], ["sold.hour", "sold.weekday"]],
    "calendar": ["sold"],
    "gaps": ["area", "sold"],
    "clip": 0.1,
}
HOUSES = {
    "age": [40.0, None, -50.0, 1e6, 20.0, 89.0],
    "area": [100.0, 1e5, None, 0.0, 55.5, 300.0],
    "land": [0.1, None, 50.0, -50.0, None, 1.0],
    "district": ["b", "b", "z", None, "a", "d"],
    "sold": [
        *(datetime(2021, 5, 1, 14), datetime(1965, 12, 31, 23, 59, 59), None),
        *(datetime(2050, 1, 1), datetime(2022, 1, 1, 6), datetime(2020, 2, 29, 13, 59, 59)),
    ],
}


def check_all(databases, fitted, rows, **query):
    fitted.check_both({name: list(map(as_json, cells)) for name, cells in rows.items()})
    databases.check(fitted.model, rows, **query)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_terms_by_hand_in_each_family(api, databases, family):
    offsets = {"offset_column": "shift"} if family == "gaussian" else OFFSETS
    fitted = Fitted(api, with_offsets(family), family=family, terms=TERMS, **READ | offsets)
    assert fitted.document["format_version"] == 2 and len(fitted.document["grids"]) == 9
    fitted.check_both(NEW_ROWS | NEW_OFFSETS)
    databases.check(fitted.model, ROWS)


@pytest.mark.parametrize(
    "config",
    [
        {"penalty": {"type": "lasso", "lambdas": [1.5]}},
        {"target_transform": "log", "fill": {"area": 5}, "terms": TERMS | {"gaps": ["sold"], "hold": "range"}},
        {"encoders": {"town": "target"}, "unseen": "zero", "standardize": False},
        {"terms": {"clip": 0.2}},
        {"terms": {"hold": "zero"}},
    ],
    ids=lambda config: ", ".join(config),
)
def test_each_kind_of_fit(api, databases, config):
    fitted = Fitted(api, simulate(), **READ | {"terms": TERMS} | config)
    assert fitted.document["format_version"] == 2
    check_all(databases, fitted, ROWS)


def test_auto_between_two_lambdas_and_without_our_code(api, databases, tmp_path):
    table = houses(0).rename(columns={"y": "price"})
    penalty, query = {"lambdas": [0.1, 0.01], "type": "ridge"}, {"lambda": 0.03}
    fitted = Fitted(api, as_columns(table), query, terms="auto", penalty=penalty, cv=3)
    assert max(len(grid["axes"]) for grid in fitted.document["grids"]) == 2
    check_all(databases, fitted, HOUSES, **query)
    assert clone(fitted.pipeline).fit(table, table.price).score(table, table.price) > 0.8

    (tmp_path / "model").write_bytes(fitted.pickle)
    script = "import sys, joblib; sys.modules['service'] = None; joblib.load('model')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("hold", "limits"), [("range", [1, 9]), ("zero", [0, 100])])
def test_predictions_are_held(api, databases, hold, limits):
    table = {"x": [1, 3, 5, 9], "price": [1, 3, 5, 9]}
    fitted = Fitted(api, table, terms={"hold": hold}, penalty={"lambdas": [0]})
    assert_allclose(fitted.served({"x": [-100, 100]}), limits)
    check_all(databases, fitted, {"x": [-100.0, 100.0, 4.0]})


def test_names_stay_names(api, databases):
    names = {"area": "a\"b'); --", "district": "grid_axis_0", "age": "linear_predictor"}
    table = houses(0, 100).rename(columns=names | {"y": "price"}).replace({"b": "it's \\ {b}"})
    terms = {"curves": [names["age"]], "interactions": [[names["area"], names["district"]]]}
    rows = pd.DataFrame(HOUSES, dtype=object).rename(columns=names).replace({"b": "it's \\ {b}"}).to_dict("list")
    check_all(databases, Fitted(api, as_columns(table), terms=terms), rows)


def test_in_sqlite_a_word_on_a_curve_is_not_a_gap(api, databases):
    fitted = Fitted(api, simulate(), features=["area"], terms={"curves": ["area"]}, read=READ["read"])
    number, word = databases.select("sqlite", fitted.model, {"area": ["50", "fifty"]})
    assert number == pytest.approx(fitted.served({"area": [50]})[0]) and word is None
