"""What is decided for a column, and remembered: its levels, its century, its fill, and whether it is an identifier."""

import io
import json
import random
from datetime import date, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from tests.harness import refusal
from tests.tables.files import FORMATS, LEAST_SQUARES, ONE_FIT, as_read, beside_target, codes, columns_of, parquet


def fitted(api, cells, values, **config):
    return api.train(FORMATS["csv"]({"x": cells * 3, "y": values * 3}), target="y", **LEAST_SQUARES | config)


def predicted(api, model, cells, **query):
    reply = api.predict(model, {"x": cells}, **query)
    unseen = [row for warning in reply["warnings"] if warning["code"] == "unseen_level" for row in warning["rows"]]
    return [None if row in unseen else round(value, 6) for row, value in enumerate(reply["predictions"])]


class TestLevels:
    def test_numbers_are_levels_by_value(self, api):
        model = fitted(api, ["1e+05", "2e+05", "150000"], [10, 20, 60], types={"x": "categorical"})
        assert predicted(api, model, ["1e+05", "2e+05", "150000", 100000, "1.5E5"]) == [10, 20, 60, 10, 60]

    def test_trailing_zeros_tell_codes_apart(self, api):
        cells = ["250.1", "250.10", "V58.6", "E11.9", "V10.3"]
        model = fitted(api, cells, [10, 20, 30, 40, 50])
        assert predicted(api, model, [*cells, 250.1, "250.100"]) == [10, 20, 30, 40, 50, 10, None]

    def test_trailing_zeros_that_tell_nothing_apart_do_not_count(self, api):
        model = fitted(api, ["2.50", "3", "low", "high"], [1, 2, 3, 4])
        assert predicted(api, model, [2.5, "2.5", "3.0", 3]) == [1, 1, 2, 2]

    def test_case_spacing_and_width_make_one_level_under_its_commonest_spelling(self, api):
        cells = ["HARBOUR ", "Harbour", "Harbour", "harbour", "Ｈａｒｂｏｕｒ", "Old Town", "Old Town", "old  town"]
        model = fitted(api, cells, [1] * 5 + [2] * 3)
        assert list(api.coefficients(model)) == ["(Intercept)", "x_Harbour", "x_Old Town"]
        assert predicted(api, model, ["hArBoUr", "ＯＬＤ　ＴＯＷＮ", "Harbor"]) == [1, 2, None]
        assert predicted(api, model, ["harbour", "Harbour"], exact_levels=True) == [None, 1]
        dataset, values = as_read(api, beside_target(cells))
        assert (columns_of(dataset)["x"]["distinct"], set(values["x"])) == (2, {"Harbour", "Old Town"})
        assert codes(dataset) == ["levels_merged"]

    def test_short_codes_stay_apart(self, api):
        cells = ["mA", "MA", "ma", "mPa", "MPa", "a0Bcd7", "a0bCd7"]
        assert predicted(api, fitted(api, cells, list(range(7))), [*cells, "Ma", "ＭＡ"]) == [*range(7), None, 1]

    @pytest.mark.parametrize("on_upload", [True, False])
    def test_an_option_keeps_every_spelling_apart(self, api, on_upload):
        cells, option = ["Harbour", "harbour", "Ｈarbour"], {"exact_levels": True}
        dataset = api.upload(beside_target(cells), **option if on_upload else {})
        model = api.train(dataset_id=dataset["id"], target="y", read={} if on_upload else option, **LEAST_SQUARES)
        assert predicted(api, model, [*cells, "HARBOUR"]) == [0, 1, 2, None]
        assert "levels_merged" not in codes(model)

    def test_ordinal_levels_and_missing_values_are_folded_too(self, api):
        config = {"encoders": {"x": {"ordinal": ["Low", "High"]}}, "read": {"missing": ["unknown"]}}
        model = fitted(api, ["low", "LOW", "high", "HIGH", "Unknown"], [1, 1, 3, 3, 2], **config)
        assert predicted(api, model, ["Low", "high", "UNKNOWN"]) == [1, 3, 2]
        twice = {"x": {"ordinal": ["Low", "low"]}}
        assert "must all differ" in refusal(api.submit(beside_target(["low"] * 3), target="y", encoders=twice))


class TestDates:
    @pytest.mark.parametrize(
        ("cell", "expected"),
        [
            ("20140511T000000", "2014-05-11"),
            ("20140511T123045Z", "2014-05-11T12:30:45"),
            ("20140511T1230", "2014-05-11T12:30:00"),
            ("20140511T093000.5+0900", "2014-05-11T00:30:00.500"),
            ("20140511 123045", "2014-05-11T12:30:45"),
            ("20140511_123045", "2014-05-11T12:30:45"),
            ("2014-05-11T123045", "2014-05-11T12:30:45"),
        ],
    )
    def test_compact_iso(self, api, cell, expected):
        assert as_read(api, beside_target([cell]))[1]["x"] == [expected]

    def test_a_number_sent_for_a_date_is_a_time_since_1970(self, api):
        model = fitted(api, ["2024-01-01", "2024-01-05"], [0, 4])
        seconds = 1704153600
        cells = [seconds, seconds * 10**3, seconds * 10**6, seconds * 10**9, str(seconds), 20240102, 20240102000000]
        assert [predicted(api, model, [cell]) for cell in cells] == [[1]] * len(cells)
        assert predicted(api, model, [seconds + 43200.0, 1728000000]) == [1.5, 277]
        for cell in (45325, 0, 2024010200, 253402214400000):
            assert "Send the date as text" in refusal(api.send_table(f"/models/{model['id']}/predict", {"x": [cell]}))

    def test_the_milliseconds_of_pandas_are_read_around_1970(self, api):
        days = [-9_000, -1_000, -20, -1, 0, 1, 20, 47, 300, 9_000]
        model = fitted(api, [date(1970, 1, 1) + timedelta(day) for day in days], days)
        assert predicted(api, model, [day * 86_400_000 for day in days]) == days

    @pytest.mark.parametrize(
        ("first", "last"), [(1950, 1998), (1925, 2005), (1935, 1965), (1995, 2024), (2020, 2045), (1930, 2020)]
    )
    def test_a_column_of_two_digit_years_keeps_one_century(self, api, first, last):
        days = [date(year, 6, 15) for year in range(first, last + 1)]
        dataset, values = as_read(api, beside_target([day.strftime("%m/%d/%y") for day in days]))
        assert values["x"] == list(map(str, days))
        assert columns_of(dataset)["x"]["min"] == (days[0] - date(1970, 1, 1)).days

    def test_the_century_is_told_remembered_and_can_be_set(self, api):
        years = range(50, 99, 4)
        dataset = api.upload(FORMATS["csv"]({"x": [f"6/15/{year}" for year in years], "y": [125 - y for y in years]}))
        model = api.train(dataset_id=dataset["id"], target="y", **LEAST_SQUARES)
        assert "1950 to 1998" in next(w["message"] for w in model["warnings"] if w["code"] == "century_guessed")
        cells = ["1962-06-15", "6/15/62", "6/15/45", "6/15/05"]
        assert predicted(api, model, cells) == pytest.approx([63, 63, 80, 20], abs=0.01)
        assert predicted(api, model, ["6/15/45"], latest_year=2068) == pytest.approx([-20], abs=0.01)
        later = api.train(dataset_id=dataset["id"], target="y", read={"latest_year": 2099}, **LEAST_SQUARES)
        assert predicted(api, later, ["2062-06-15", "6/15/62"]) == pytest.approx([63, 63], abs=0.01)
        assert "century_guessed" not in codes(later)


class TestFill:
    @pytest.fixture
    def sparse(self):
        rng = random.Random(0)
        rows = [{name: rng.randint(5, 9) for name in "ab" if rng.random() < 0.5} for _ in range(40)]
        rows = [row | {"k": "pq"[at % 2], "y": 2 * row.get("a", 0) + row.get("b", 0)} for at, row in enumerate(rows)]
        return "\n".join(map(json.dumps, [*rows, {"a": 1}])).encode()

    @pytest.mark.parametrize("fill", [0, {"A": 0, "b": 0}])
    def test_gaps_count_as_it_in_training_and_prediction(self, api, sparse, fill):
        model = api.train(sparse, target="y", fill=fill, **LEAST_SQUARES)
        assert (model["rows"]["train"], model["metrics"]["train"]["r2"]) == (40, pytest.approx(1))
        for table in ([{"k": "p", "a": 5}], [{"k": "p", "a": 5, "b": None}], b'{"k": "p", "a": 5}', b"k,a,b\np,5,NA\n"):
            reply = api.predict(model, table)
            assert (reply["predictions"], reply["warnings"]) == (pytest.approx([10]), [])
        assert "needs column 'b'" in refusal(api.send_table(f"/models/{model['id']}/predict", b"k,a\np,5\n"))

    def test_a_row_may_leave_out_everything(self, api, sparse):
        model = api.train(sparse, target="y", fill=0, exclude=["k"], **LEAST_SQUARES)
        assert api.predict(model, [{}])["predictions"] == pytest.approx([0], abs=1e-9)

    @pytest.mark.parametrize("name", ["k", "y"])
    def test_it_names_only_numeric_features(self, api, sparse, name):
        assert f"'{name}', which is not a numeric feature" in refusal(api.submit(sparse, target="y", fill={name: 0}))


class TestIdentifiers:
    def kept(self, api, table):
        return [feature["name"] for feature in api.train(table, target="y", **ONE_FIT)["features"]]

    def table(self, **columns):
        return columns | {"size": [row * 7 % 11 for row in range(40)], "y": list(range(40))}

    def test_they_stay_out_though_a_row_is_repeated(self, api):
        names = ["X", "id", "Row No.", "S.No", "patient_id", "Unnamed: 0", "__index_level_0__", "...1", "level_0", "№"]
        table = self.table(**{name: [*range(1, 40), 39] for name in [*names, "day"]})
        table["order_id"] = [1500000000000000000 + row for row in range(40)]
        assert self.kept(api, FORMATS["csv"](table)) == ["day", "size"]

    def test_the_index_of_stacked_frames_stays_out(self, api):
        frame, file = pd.DataFrame(self.table(), index=[*range(20)] * 2), io.BytesIO()
        frame.to_parquet(file)
        assert self.kept(api, file.getvalue()) == self.kept(api, frame.to_csv().encode()) == ["size"]

    def test_ids_that_mostly_repeat_and_coordinates_stay_in(self, api):
        table = self.table(X=list(range(40)), Y=[row % 3 for row in range(40)], store_id=[*range(8)] * 5)
        assert self.kept(api, table) == ["X", "Y", "store_id", "size"]

    @pytest.mark.parametrize("role", ["group_column", "fold_column"])
    @pytest.mark.parametrize("file_format", ["csv", "JSON rows", "Parquet", "decimal", "xlsx"])
    def test_long_ones_keep_their_groups_apart(self, api, role, file_format):
        ids = [1500000000000000000 + 100 * (row % 20) for row in range(40)]
        if file_format == "decimal":
            content = parquet(self.table(g=pa.array(map(Decimal, ids), pa.decimal128(38, 0))))
        else:
            content = FORMATS[file_format](self.table(g=list(map(str, ids)) if file_format == "xlsx" else ids))
        cv = {role: "g", "folds": 20} if role == "group_column" else {role: "g"}
        model = api.train(content, target="y", penalty={"lambdas": [1]}, cv=cv)
        assert api.read(f"/models/{model['id']}/cv")["folds"] == 20
