"""Files become the right rows of cells, however they were saved."""

import gzip
import json
from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest

from tests.harness import ok, refusal
from tests.tables.files import as_read, codes, columns_of, parquet, workbook

XY = {"x": [1, 3, 5], "y": [2, 4, 6]}
ROWS = "1,2\n3,4\n5,6\n"


@pytest.mark.parametrize(
    "text",
    [
        "x,y\r1,2\r3,4\r5,6",
        "x,y\r\r\n1,2\r\r\n3,4\r\r\n5,6\r\r\n",
        "\ufeffx,y\n" + ROWS,
        "sep=;\nx;y\n1;2\n3;4\n5;6\n",
        ' x , "y"\n 1 , "2"\n3,4 \n5,6\n',
        "x,y\n1,2,\n3,4,\n5,6,\n",
        "x,y,,\n1,2,,\n3,4\n5,6,,\n",
        "\n\nx,y\n\n1,2\n,\n3,4\n , \n\n5,6\n\n",
        "# made by a script\n# v2\nx,y\n" + ROWS,
        "Report\nx,y\n" + ROWS,
        "Report,\n,\nx,y\n" + ROWS,
        '"Two\nlines"\nx,y\n' + ROWS,
        "Sales, by region\n\nx,y\n" + ROWS,
        "Exported,2024-01-05\nx,y\n" + ROWS,
        "Report,Sales\nYear,2024\n\nx,y\n" + ROWS,
        "A, b\nC, d\nx;y\n1,0;2\n3,0;4\n5,0;6\n",
        "note\n" * 20 + "x;y\n1;2\n3;4\n5;6\n",
    ],
)
def test_the_table_is_found_on_the_page(api, text):
    assert as_read(api, text)[1] == XY


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("1,,\n4,5,6\n7,8,9\n", {"column_1": [1, 4, 7], "column_2": [None, 5, 8], "column_3": [None, 6, 9]}),
        ("a,?,2\nb,3,4\n", {"column_1": ["a", "b"], "column_2": [None, 3], "column_3": [2, 4]}),
        ("land,2019,2020\nFR,1,2\n", {"land": ["FR"], "2019": [1], "2020": [2]}),
        ("a,2019,2020\nb,2001,2005\n", {"column_1": ["a", "b"], "column_2": [2019, 2001], "column_3": [2020, 2005]}),
        ("0,1,2\n5,6,7\n", {"0": [5], "1": [6], "2": [7]}),
        (",x\n0,5\n1,6\n", {"column_1": [0, 1], "x": [5, 6]}),
        ("PAR1,PAR2\n1,2\n", {"PAR1": [1], "PAR2": [2]}),
        ('x,y\n5" pipe,1\n"a\nb",2\n', {"x": ['5" pipe', "a\nb"], "y": [1, 2]}),
        ("x,y\na|b,1\nc|d,2\n", {"x": ["a|b", "c|d"], "y": [1, 2]}),
        ("x\n1\n\n3\n\n\n", {"x": [1, None, 3]}),
        ('x\n1\n""\n', {"x": [1, None]}),
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3]}),
        ("x\na\nb;c\nd\ne\n", {"x": ["a", "b;c", "d", "e"]}),
        ("Title\n\nx\n1\n2\n", {"x": [1, 2]}),
        ("n,y\na,1\nb,2\nTotal,3\n", {"n": ["a", "b"], "y": [1, 2]}),
        ("n,y\nBP,1\nEsso,2\nTotal,9\n", {"n": ["BP", "Esso", "Total"], "y": [1, 2, 9]}),
    ],
)
def test_headers_single_columns_and_totals(api, text, expected):
    assert as_read(api, text)[1] == expected


@pytest.mark.parametrize(
    ("text", "code"),
    [(ROWS, "no_header"), ("Year,2024\n\nx,y\n" + ROWS, "rows_skipped"), ("x,y\n1,2\n,\n3,4\n", "empty_rows")],
)
def test_a_guess_that_moves_rows_is_reported(api, text, code):
    assert codes(api.upload(text.encode())) == [code]


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b"a,a\n1,2\n", 422, "named 'a'"),
        (b"x,y\nr1,1,2\nr2,3,4\n", 422, "Line 2 has 3 cells where the table has 2"),
        (b"x,y,z\n1,2,3\n4,5\n", 422, "Line 3 has 2 cells"),
        (b'x,y\n1,"a\n2,b\n3,c\n', 422, "quote that is not closed"),
        (b'x,y\n"a,1\nb,2\n"c,3\nd,4\n', 422, "quote that is not closed"),
        (b"", 422, "empty"),
        (b"x,y\n", 422, "no rows"),
        (b'{"x": 1}\n{"x": \n', 422, "Line 2"),
        (b'[{"x": [1]}]', 422, "Row 0 of column 'x'"),
        (b'{"x": [1, 2], "y": [1]}', 422, "Column 'y' has 1 values"),
        (b"[{}]", 422, "no rows"),
        (gzip.compress(b"x,y\n" + ROWS.encode(), mtime=0)[:-9], 422, "cut short"),
        (parquet(XY)[:-20], 422, "Parquet"),
        (parquet({"x": [[1]]}), 422, "no column of plain values"),
        (workbook(data=[["x"], [1]])[:-30], 422, "workbook"),
        (b"%PDF-1.7", 415, "PDF"),
        (b"<html><table>", 415, "HTML"),
        (bytes(range(256)), 415, "not a table"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_a_broken_file_is_refused_with_the_cause(api, content, status, cause):
    assert cause in refusal(api.send_table("/datasets", content), status)


@pytest.mark.parametrize(
    ("charset", "name", "level"),
    [
        ("utf-8", "größe", "東京"),
        ("utf-8-sig", "면적", "서울"),
        ("utf-16", "größe", "東京"),
        ("cp1252", "Temp (°C)", "Zürich"),
        ("cp1252", "price €", "São Paulo"),
        ("cp949", "지역", "서울특별시"),
    ],
)
def test_charsets_are_recognised(api, charset, name, level):
    assert as_read(api, f"{name},y\n{level},1\n".encode(charset))[1] == {name: [level], "y": [1]}


@pytest.mark.parametrize("charset", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(api, charset):
    text = "x,y\n" + "Bern,1\n" * 160_000 + "Zürich,2\n" * 10_000
    dataset = api.upload(text.encode(charset))
    assert (dataset["rows"], dataset["read"]["charset"]) == (170_000, charset)


def test_a_declared_charset_is_honoured(api):
    content = "город,y\nМосква,1\n".encode("cp1251")
    assert as_read(api, content, charset="cp1251")[1]["город"] == ["Москва"]
    reply = api.send_table("/datasets", content, {"content-type": "text/csv; charset=windows-1251"})
    assert "город" in columns_of(ok(reply, 201))
    assert "not valid utf-8" in refusal(api.send_table("/datasets", content, charset="utf-8"))
    assert "unknown" in refusal(api.send_table("/datasets", content, charset="hex"))


@pytest.mark.parametrize("media_type", ["application/x-www-form-urlencoded", "application/octet-stream", "text/plain"])
def test_a_generic_content_type_is_looked_through(api, media_type):
    files = {"csv": b"x\n1\n", "json": b'[{"x": 1}]', "jsonl": b'{"x": 1}\n', "parquet": parquet(XY)}
    for kind, content in (files | {"xlsx": workbook(data=[["x"], [1]])}).items():
        assert ok(api.send_table("/datasets", content, {"content-type": media_type}), 201)["read"]["format"] == kind


def test_options_override_each_guess(api):
    assert as_read(api, "1,2\n3,4\n", header=True)[1] == {"1": [3], "2": [4]}
    assert as_read(api, "a,b\nc,d\n", header=False)[1] == {"column_1": ["a", "c"], "column_2": ["b", "d"]}
    assert as_read(api, "a,b\nx,y\n" + ROWS, skip_rows=1)[1] == XY
    assert as_read(api, "x y\n1  2\n3 4\n5 6\n", delimiter="space")[1] == XY
    assert as_read(api, '{"a"},b\n1,2\n', format="csv")[1] == {'{"a"}': [1], "b": [2]}


def test_what_was_decided_is_reported_and_can_be_sent_back(api):
    content = "Größen\n\nd;x\n13/01/2024;1,5\n01/02/2024;2\n".encode("cp1252")
    dataset, values = as_read(api, content)
    decided = {name: value for name, value in dataset["read"].items() if value}
    assert decided == {
        "format": "csv",
        "charset": "cp1252",
        "delimiter": ";",
        "header": True,
        "skip_rows": 2,
        "decimal": ",",
        "day_first": True,
    }
    assert as_read(api, content, **decided)[1] == values == {"d": ["2024-01-13", "2024-02-01"], "x": [1.5, 2]}


@pytest.mark.parametrize("as_lines", [False, True])
def test_keys_respelled_between_rows_are_one_column(api, as_lines):
    rows = [{"x": 1, "y": 2}, {"X": 3, "y": 4}, {"y": 6, " x": 5}]
    dataset, values = as_read(api, "\n".join(map(json.dumps, rows)) if as_lines else rows)
    assert (values, codes(dataset)) == (XY, ["keys_merged"])


def test_keys_that_meet_in_a_row_stay_apart(api):
    assert as_read(api, [{"x": 1, "X": 2}, {"X": 3}])[1] == {"x": [1, None], "X": [2, 3]}


def test_the_default_json_of_pandas_is_read(api):
    assert as_read(api, '{"x":{"0":1,"1":3,"2":5},"y":{"2":6,"0":2,"1":4}}')[1] == XY


def test_a_sheet_is_chosen_or_named(api):
    content = workbook(Cover=[["Notes"]], Data=[["Title"], [], ["x", "y"], [1, 2]], More=[["z", "y"], [3, 4]])
    dataset, values = as_read(api, content)
    assert (values, dataset["read"]["sheet"], codes(dataset)) == ({"x": [1], "y": [2]}, "Data", ["other_sheets"])
    assert as_read(api, content, sheet="more")[1] == {"z": [3], "y": [4]}
    assert "Did you mean 'More'" in refusal(api.send_table("/datasets", content, sheet="Mor"))


def test_a_table_may_start_anywhere_on_its_sheet(api):
    cells = {"C4": "x", "E4": "when", "C5": 1.234, "E5": datetime(2024, 1, 2, 12), "C7": "2.5", "E7": date(2024, 3, 4)}
    assert as_read(api, workbook(data=cells))[1] == {"x": [1.234, 2.5], "when": ["2024-01-02T12:00:00", "2024-03-04"]}


def test_parquet_types(api):
    columns = {
        "zoned": pa.array([3_600 * 10**9], pa.timestamp("ns", "Asia/Seoul")),
        "lasted": [timedelta(milliseconds=1500)],
        "level": pa.array(["a"]).dictionary_encode(),
        "cents": pa.array(["1.25"]).cast(pa.decimal128(5, 2)),
        "nothing": [None],
        "view": pa.array(["a"], pa.string_view()),
        "json": pa.array(["{}"], pa.json_()),
        "tags": [[1]],
    }
    dataset, values = as_read(api, parquet(columns))
    expected = {"zoned": ["1970-01-01T01:00:00"], "lasted": [1.5], "level": ["a"], "cents": [1.25], "nothing": [None]}
    expected |= {"view": ["a"], "json": ["{}"]}
    assert (values, codes(dataset)) == (expected, ["column_dropped"])


def test_an_irregular_row_deep_in_a_file_loses_and_repeats_nothing(api):
    lines = [f"{row},{'text ' * 20}" for row in range(60_000)]
    lines[10], lines[55_000] = "\n" + lines[10], lines[55_000] + ","
    x = columns_of(api.upload(("Title\n\nx,t\n" + "\n".join(lines)).encode()))["x"]
    assert (x["distinct"], x["missing"], x["max"]) == (60_000, 0, 59_999)
