"""Files as spreadsheets, R and pandas write them are read rightly, or refused."""

import io
import json
import uuid

import pandas as pd
import pyarrow as pa
import pytest

from tests.harness import refusal
from tests.tables.files import ONE_FIT, as_read, beside_target, codes, columns_of, parquet, workbook

BODY = "n,x,y\n" + "".join(f"r{row},{row},{2 * row}\n" for row in range(30))
XY = {"x": [1, 3, 5], "y": [2, 4, 6]}


def test_a_percentage_is_a_fraction_in_every_format(api):
    model = api.train(beside_target(["5%", "7%", "20%"]), target="y", **ONE_FIT)
    for table in (b"x\n5%\n", workbook(data=[["x"], [0.05]])):
        assert api.predict(model, table) == api.predict(model, {"x": [0.05]})


def test_predictions_line_up_with_the_rows_sent(api):
    model = api.train({"n": ["a", "Total", "b"], "x": [1, 2, 6], "y": [1, 2, 3]}, target="y", **ONE_FIT)
    expected = api.predict(model, {"n": ["a", None, "b", "Total"], "x": [1, None, 2, 3]})["predictions"]
    sheet = workbook(data=[["n", "x"], ["a", 1], [], ["b", 2], ["Total", 3]])
    for table in (b"n,x\na,1\n,\n\nb,2\nTotal,3\n,\n", b"n,x\na,1\n,,\nb,2\nTotal,3\n(4 rows)\n", sheet):
        assert api.predict(model, table)["predictions"] == expected


@pytest.mark.parametrize(
    ("footer", "rows", "warnings"),
    [
        ("Total,435,870\n,,\nSource: ONS,,\n", 30, {"empty_rows", "notes_skipped", "total_row"}),
        ("Total,435,870\nAverage,14.5,29\nProvisional figures,,\n", 30, {"total_row"}),
        ("Average,14.5,29\nTotal,435,870\n", 30, {"total_row"}),
        ("Max,5,10\nTotal,440,880\n", 31, {"total_row"}),
        ("(30 rows)\n\nSource: ONS\n", 30, {"notes_skipped"}),
        (",435,870\n", 31, {"possible_total_row"}),
        (",4350,8700\n", 31, set()),
        ("r30,,\n", 31, set()),
    ],
)
def test_totals_and_notes_below_a_table(api, footer, rows, warnings):
    dataset = api.upload((BODY + footer).encode())
    assert (dataset["rows"], set(codes(dataset))) == (rows, warnings)


@pytest.mark.parametrize("end", ["r30", "r30,3", "Source: ONS\nr30,1,2\n"])
def test_a_short_line_that_is_no_closing_note_is_refused(api, end):
    assert "Line 32" in refusal(api.send_table("/datasets", (BODY + end).encode()))


@pytest.mark.parametrize(("total", "rows"), [(7, 50_001), (50_000, 50_000)])
def test_a_total_is_checked_across_batches(api, total, rows):
    assert api.upload(("n,x\n" + f"{'a' * 100},1\n" * 50_000 + f"Total,{total}\n").encode())["rows"] == rows


@pytest.mark.parametrize("offset", [0, 2])
def test_cells_merged_downwards_fill_their_rows(api, offset):
    table, file = {"k": ["a", "a", "a", "b", "b"], "d": [1, 2, 3, 1, 2], "y": [5, 6, 7, 8, 9]}, io.BytesIO()
    pd.DataFrame(table).set_index(["k", "d"]).to_excel(file, startrow=offset, startcol=offset)
    assert as_read(api, file.getvalue())[1] == table


@pytest.mark.parametrize(
    ("text", "cause", "read"),
    [
        ("d\tx\ty\n13.01.2024\t900\t1\n14.01.2024\t2.107\t2\n15.01.2024\t3.114\t4\n", "`decimal`", {"decimal": ","}),
        ("x,y\n900 €,1\n2.107 €,2\n800 €,3\n", "`decimal`", {"decimal": ","}),
        ("x,y\n24-01-01,1\n24-01-10,2\n24-01-19,4\n", "four-digit years", {"day_first": True}),
    ],
)
def test_a_doubtful_convention_is_refused_until_an_option_settles_it(api, text, cause, read):
    dataset, settled = api.upload(text.encode()), api.upload(text.encode(), **read)
    for other in ({}, {"missing": ["-1"]}):
        assert cause in refusal(api.submit(dataset_id=dataset["id"], target="y", read=other, **ONE_FIT))
        api.train(dataset_id=settled["id"], target="y", read=other, **ONE_FIT)
    api.train(dataset_id=dataset["id"], target="y", read=read, **ONE_FIT)


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["2.107 €", "1.5 €"], "numeric", [2.107, 1.5]),
        ([" $1,200.00 ", " $-   ", " -   "], "numeric", [1200, 0, None]),
        (["5 km/h", "7 km/h"], "numeric", [5, 7]),
        (["1 Main", "2 Main"], "categorical", ["1 Main", "2 Main"]),
        (["3 AM", "4 AM"], "categorical", ["3 AM", "4 AM"]),
        (["Jan-24", "Feb-24"], "date", ["2024-01-01", "2024-02-01"]),
        (["13-01-24", "25-02-24"], "date", ["2024-01-13", "2024-02-25"]),
    ],
)
def test_spellings(api, cells, kind, expected):
    dataset, values = as_read(api, beside_target(cells))
    assert (columns_of(dataset)["x"]["type"], values["x"]) == (kind, expected)


def test_the_row_names_of_r_are_an_unnamed_column(api):
    assert as_read(api, '"x"\t"y"\n"1"\t1\t2\n"2"\t3\t4\n"3"\t5\t6\n')[1] == {"column_1": [1, 2, 3], **XY}


def test_columns_without_plain_values_are_left_out(api):
    ids = pa.array([uuid.UUID(int=row).bytes for row in range(3)], pa.uuid())
    lines = "\n".join(json.dumps({"_id": {"$oid": "a"}, "x": x, "y": x + 1}) for x in XY["x"])
    for table in (parquet({"id": ids, "blob": [b"\xff"] * 3, **XY}), lines):
        dataset, values = as_read(api, table)
        assert (values, codes(dataset)) == (XY, ["column_dropped"])
    assert as_read(api, parquet({"text": [b"a"]}))[1] == {"text": ["a"]}


@pytest.mark.parametrize("orient", ["split", "table"])
def test_the_other_json_of_pandas_is_read(api, orient):
    assert as_read(api, pd.DataFrame(XY).to_json(orient=orient, index=orient == "split"))[1] == XY


def test_refusals_name_what_was_sent(api):
    assert "control character" in refusal(api.send_table("/datasets", b"x\a,y\n1,2\n"), 415)
    model = api.train(beside_target(["2024-01-01", "2024-02-01"]), target="y", **ONE_FIT)
    assert "'45325'" in refusal(api.send_table(f"/models/{model['id']}/predict", b'{"x": [45325]}'))


@pytest.mark.parametrize(
    ("word", "charset"),
    [("Größe", "cp1252"), ("informações", "cp1252"), ("°C", "cp1252"), ("서울", "cp949"), ("남", "cp949")],
)
def test_one_foreign_word_is_enough_as_a_name_or_a_level(api, word, charset):
    as_name = f"{word},y\n" + "".join(f"{row},{row * 3.5}\n" for row in range(40))
    assert api.upload(as_name.encode(charset))["columns"][0]["name"] == word
    as_level = api.upload(("x,level\n" + "".join(f"{row},{word}\n" for row in range(40))).encode(charset))
    assert api.read(f"/datasets/{as_level['id']}/rows")["data"][0]["level"] == word
