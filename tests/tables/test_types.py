"""Cells become the right numbers, dates and levels, or the job is refused."""

import numpy as np
import pytest

from tests.harness import refusal
from tests.tables.files import ONE_FIT, as_read, beside_target, codes, columns_of, delimited, page, parquet


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1,5", "1.234,5", "-2"], "numeric", [1.5, 1234.5, -2]),
        (["1,234", "1,234,567.5"], "numeric", [1234, 1234567.5]),
        (["1 234,5", "1\u00a0000", "12'000"], "numeric", [1234.5, 1000, 12000]),
        (["1.234", "2.500"], "numeric", [1.234, 2.5]),
        (["$1,200", "($5.50)", "-$3", "7"], "numeric", [1200, -5.5, -3, 7]),
        (["1.200,50 €", "3 €"], "numeric", [1200.5, 3]),
        (["12%", "0", "7.5 %"], "numeric", [0.12, 0, 0.075]),
        (["50 m2", "61 m2"], "numeric", [50, 61]),
        (["−2", "1E+3", "+4", ".5"], "numeric", [-2, 1000, 4, 0.5]),
        (["Yes", "no", "NA"], "numeric", [1, 0, None]),
        (["T", "F"], "numeric", [1, 0]),
        (["TRUE", "0"], "numeric", [1, 0]),
        (["1", "NA", "?", "#N/A", "nan", "-"], "numeric", [1, None, None, None, None, None]),
        (["f", "t", "n", "y"], "categorical", ["f", "t", "n", "y"]),
        (["F", "F"], "categorical", ["F", "F"]),
        (["06236", "6236"], "categorical", ["06236", "6236"]),
        (["007", "1.0"], "categorical", ["007", "1"]),
        (["NA", "None", "DE", ""], "categorical", ["NA", "None", "DE", None]),
        (["2 door", "4 wheel"], "categorical", ["2 door", "4 wheel"]),
        (["1.2.10", "1.3.11"], "categorical", ["1.2.10", "1.3.11"]),
        (["13/01/2024", "1/2/24", "NA"], "date", ["2024-01-13", "2024-02-01", None]),
        (["01/13/2024 1:30 PM", "1/2/2024"], "date", ["2024-01-13T13:30:00", "2024-01-02"]),
        (["5 Jan 2024", "March 3rd, 2024", "2024년 1월 2일"], "date", ["2024-01-05", "2024-03-03", "2024-01-02"]),
        (["2024-01-01T09:00:00+09:00", "2024-01-02"], "date", ["2024-01-01", "2024-01-02"]),
        (["2024-01-01T09Z", "31Oct2024"], "date", ["2024-01-01T09:00:00", "2024-10-31"]),
        (["yes", "4,5"], "categorical", ["yes", "4,5"]),
        (["0001-01-01T00:00:00+09:00"], "date", ["0000-12-31T15:00:00"]),
    ],
)
def test_spellings(api, cells, kind, expected):
    dataset, values = as_read(api, beside_target(cells))
    assert (columns_of(dataset)["x"]["type"], values["x"]) == (kind, expected)
    assert columns_of(dataset)["x"]["missing"] == expected.count(None)
    assert columns_of(dataset)["x"]["distinct"] == len(set(expected) - {None})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1.234, "2,5"], [1.234, 2.5]),
        ([True, 0, "yes", None], [1, 0, 1, None]),
        ([3, 3.0, "3", "a", "b"], ["3", "3", "3", "a", "b"]),
        ([10**20 + 1, "a", "b"], ["100000000000000000001", "a", "b"]),
    ],
)
def test_mixed_json_columns(api, cells, expected):
    assert as_read(api, {"x": cells})[1]["x"] == expected


COUNTS = list(range(2, 30))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([*range(1000, 1999), "1,2OO"], "Row 999 of column 'x' holds '1,2OO'"),
        ([*COUNTS, True], "Row 28 of column 'x' holds 'true'"),
        ([*COUNTS, "2024-01-01"], "Row 28 of column 'x' holds '2024-01-01'"),
        ([*(f"2024-01-{day:02}" for day in COUNTS), 45000], "Row 28 of column 'x' holds '45000'"),
        ([*(f"{day:02}/01/2023" for day in COUNTS), "31/02/2023"], "Row 28 of column 'x' holds '31/02/2023'"),
        ([1, "1e999", 2], "not a finite number"),
        ([1, 1e200], "not a finite number"),
        (["1,234", "2,500", "7"], "`decimal`"),
        (["01/02/2024", "03/04/2024"], "`day_first`"),
        (["13/01/2024", "01/13/2024"], "is not written like '13/01/2024'"),
        (["1.5", "2,5"], "is not written like '1.5'"),
        (["$5", "€6"], "not in the unit of '$5'"),
        (["900000", "1.5 M", "800000"], "'1.5 M', which is not in the unit of '900000'"),
        (["12%", "0.12"], "not in the unit of '12%'"),
    ],
)
def test_a_doubtful_column_holds_up_only_the_jobs_that_use_it(api, cells, cause):
    dataset = api.upload({"x": cells, "z": [row % 2 for row in range(len(cells))], "y": list(range(len(cells)))})
    assert codes(dataset) == ["unreadable_column"]
    assert cause in refusal(api.submit(dataset_id=dataset["id"], target="y", **ONE_FIT))
    api.train(dataset_id=dataset["id"], target="y", exclude=["x"], **ONE_FIT)


@pytest.mark.parametrize(
    ("cells", "config", "slope"),
    [
        (["1,000", "2,000", "3,000"], {"read": {"decimal": "."}}, 0.001),
        (["1,000", "2,000", "3,000"], {"read": {"decimal": ","}}, 1),
        (["01/01/2023", "02/01/2023", "03/01/2023"], {"read": {"day_first": True}}, 1),
        (["07/01/2023", "08/01/2023", "09/01/2023"], {"read": {"day_first": False}}, 1 / 31),
        (["002", "004", "006"], {"types": {"x": "numeric"}}, 0.5),
        (["20240131", "20240201", "20240202"], {"types": {"x": "date"}}, 1),
        (["0", "-200,0", "4"], {"read": {"missing": [-200]}}, 0.5),
        (["0", "oops", "4"], {"read": {"missing": ["oops"]}}, 0.5),
        (["2024-01-01", "9999-12-31 00:00:00", "2024-01-05"], {"read": {"missing": ["9999-12-31"]}}, 0.5),
    ],
)
def test_a_job_settles_how_a_stored_column_is_read_and_its_model_remembers(api, cells, config, slope):
    dataset = api.upload(beside_target(cells))
    model = api.train(dataset_id=dataset["id"], target="y", cv=None, penalty={"lambdas": [0]}, **config)
    assert api.coefficients(model)["x"] == pytest.approx(slope)
    for row, cell in enumerate(cells):
        for table in ([{"x": cell}], beside_target([cell])):
            assert api.predict(model, table)["predictions"] == pytest.approx([row], abs=1e-6)


@pytest.mark.parametrize("cells", [["1", "2", "NA"], ["1,5", "2,5", "3"], ["+44", "+49", "+1"], ["1.50", "2", "3"]])
def test_numbers_made_levels_are_recognised_in_predictions(api, cells):
    table = beside_target(cells)
    model = api.train(table, target="y", types={"x": "categorical"}, cv=None, penalty={"lambdas": [0]})
    reply = api.predict(model, table)
    assert (reply["predictions"], reply["warnings"]) == (pytest.approx([0, 1, 2], abs=1e-9), [])


def test_other_columns_settle_an_ambiguous_one(api):
    values = as_read(api, "a;b;c;d\n1,234;0,5;01/02/2024;13/02/2024\n")[1]
    assert (values["a"], values["c"]) == ([1.234], ["2024-02-01"])


def test_a_type_is_decided_on_the_whole_column(api):
    rows = 45_000  # With the padding, more than one batch.
    late = {"code": ("12", "012"), "stray": ("1", "x"), "gap": ("1", "NA"), "mark": ("1.234", "1.234,5")}
    late |= {"order": ("01/02/2024", "13/02/2024"), "filled": ("", "a"), "padding": ("p" * 90, "q")}
    table = {name: [usual] * rows + [last] for name, (usual, last) in late.items()}
    table["words_first"] = [f"w{row}" if row < 1_500 else row for row in range(rows + 1)]
    dataset, values = as_read(api, delimited(page(table)))
    columns = columns_of(dataset)
    assert [cells[0] for cells in values.values()][:6] == ["12", "1", 1, 1234, "2024-02-01", None]
    assert f"Row {rows} of column 'stray'" in columns["stray"]["problem"]
    assert (columns["code"]["distinct"], columns["gap"]["missing"], columns["filled"]["missing"]) == (2, 1, rows)
    assert "Row 0 of column 'words_first'" in columns["words_first"]["problem"]


def test_distinct_values_are_counted_exactly_or_closely(api):
    [column] = api.upload(parquet({"x": np.arange(200_000)}))["columns"]
    assert column["distinct"] == pytest.approx(200_000, rel=0.01)
    wide = {f"x{place}": np.arange(6_000) % 3_000 + 0.5 for place in range(200)} | {"id": np.arange(6_000)}
    columns = columns_of(api.upload(parquet(wide)))
    assert (columns["id"]["distinct"], columns["x0"]["distinct"]) == (6_000, pytest.approx(3_000, rel=0.05))


def test_levels_that_look_alike_are_pointed_out(api):
    assert codes(api.upload({"x": ["St Paul", "StPaul"] * 3})) == ["similar_levels"]


def test_names_resolve_by_case_and_spacing_when_only_one_fits(api):
    table = {"Floor Area": [1, 2, 4], "ab": [1, 0, 1], "AB": [3, 1, 2], "Sale Price": [1, 2, 3]}
    model = api.train(table, target="sale_price", features=["floorarea"], **ONE_FIT)
    assert (model["target"], model["features"][0]["name"]) == ("Sale Price", "Floor Area")
    assert api.predict(model, [{"FLOOR AREA": 2}]) == api.predict(model, [{"Floor Area": 2}])
    assert "Did you mean 'Sale Price'" in refusal(api.submit(table, target="Sale Prize"))
    assert "'ab' or 'AB'" in refusal(api.submit(table, target="Ab"))


def test_terms_from_different_columns_have_different_names(api):
    model = api.train({"a": ["b_c", "d", "d"], "a_b": ["c", "c", "e"], "y": [1, 2, 4]}, target="y", **ONE_FIT)
    assert len(api.coefficients(model)) == 5
