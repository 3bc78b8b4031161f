"""Charsets, aligned columns, preambles, archives and workbooks that need more than a delimiter to be read."""

import bz2
import gzip
import io
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from tests.harness import refusal
from tests.tables.files import (
    LEAST_SQUARES,
    ONE_FIT,
    as_read,
    codes,
    formatted,
    ods,
    workbook,
    xls,
    zipped,
)

XY = {"x": [1, 3, 5], "y": [2, 4, 6]}
CSV = b"x,y\n1,2\n3,4\n5,6\n"


@pytest.mark.parametrize(
    ("charset", "levels"),
    [
        ("cp1251", "Тверь Самара Пермь"),
        ("koi8-r", "Тверь Самара Пермь"),
        ("shift_jis", "札幌 名古屋 福岡"),
        ("gbk", "天津 重庆 南京"),
        ("big5", "台北 高雄 新竹"),
        ("cp1250", "Białystok Poznań Częstochowa"),
        ("cp1250", "Plzeň Havířov Děčín"),
        ("iso8859_2", "Łódź Gdańsk Świnoujście Elbląg"),
        ("iso8859_2", "Žilina Košice Prešov"),
        ("euc_jp", "札幌 名古屋 福岡"),
        ("cp1253", "Αθήνα Πάτρα Βόλος"),
        ("cp1254", "İzmir Muğla Eskişehir"),
        ("cp1255", "חיפה אילת נתניה"),
        ("cp1256", "القاهرة الرياض دبي"),
        ("cp949", "인천 광주 대전"),
        ("cp1252", "Genève"),
        ("cp1252", "Tromsø Bodø Ålesund"),
        ("cp1252", "µg"),
    ],
)
def test_a_charset_is_guessed_and_the_guess_is_shown(api, charset, levels):
    levels = levels.split()
    dataset, values = as_read(api, ("city,y\n" + "".join(f"{level},1\n" for level in levels)).encode(charset))
    assert (values["city"], codes(dataset)) == (levels, ["charset_guessed"])
    assert levels[0] in dataset["warnings"][0]["message"]


def test_unicode_and_a_given_charset_are_no_guess(api):
    for charset, options in (
        ("utf-8", {}),
        ("utf-8-sig", {}),
        ("utf-16", {}),
        ("utf-32", {}),
        ("cp1251", {"charset": "cp1251"}),
    ):
        assert codes(api.upload("город,y\nТверь,1\n".encode(charset), **options)) == []


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("  0.00   0    0.5\n  0.25   1   14.0\n", [[0, 0, 0.5], [0.25, 1, 14]]),
        ('18.0   4\t"car one"\n19.0   5\t"the other car"\n', [[18, 4, "car one"], [19, 5, "the other car"]]),
        ("0 0 0  \r\n1 1 2  \r\n2 4 7\r\n", [[0, 0, 0], [1, 1, 2], [2, 4, 7]]),
        ("a b\n1,5 2,5\n3,5 4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("name score\nann 1\nbob 2\n", [["ann", 1], ["bob", 2]]),
        ("x y\n1 100\n2 200\n", [[1, 100], [2, 200]]),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', [[1, 5, 6], [2, 7, 8]]),
        ("# made by a script\n1 2\n3 4\n", [[1, 2], [3, 4]]),
        ("Readings\n\nx y z\n1 2 3\n4 5 6\n", [[1, 2, 3], [4, 5, 6]]),
        ("day y\n2024-01-01 5\n2024-01-02 16\n", [["2024-01-01", 5], ["2024-01-02", 16]]),
        ('1 2 "a, b"\n3 4 "c, d"\n', [[1, 2, "a, b"], [3, 4, "c, d"]]),
        ("1\t2\n3\t\t4\n5\t6\n", [[1, 2], [3, 4], [5, 6]]),
        ("address\n12 Main\n13 Oak\n", [["12 Main"], ["13 Oak"]]),
        ("price\n1 234,5\n2 000\n", [[1234.5], [2000]]),
        ("sold on\n31 Jan 2024\n1 Feb 2024\n", [["2024-01-31"], ["2024-02-01"]]),
        ("room\ty\nRoom 12\t5\nRoom 13\t6\n", [["Room 12", 5], ["Room 13", 6]]),
        ("phone,y\n020 7946 0958,5\n020 7946 0959,6\n", [["020 7946 0958", 5], ["020 7946 0959", 6]]),
    ],
)
def test_spaces_separate_aligned_columns_and_not_words(api, text, rows):
    assert list(map(list, zip(*as_read(api, text)[1].values(), strict=True))) == rows


def test_the_header_that_numpy_writes_is_read(api):
    assert as_read(api, "# run 7\n# x y\n1 2\n3 4\n5 6\n")[1] == XY


def test_a_lone_column_whose_name_has_a_space_is_predicted_whole(api):
    model = api.train({"the road": ["12 Main", "13 Oak"], "y": [1, 2]}, target="y", **LEAST_SQUARES)
    assert api.predict(model, b"the road\n12 Main\n13 Oak\n")["predictions"] == pytest.approx([1, 2])


@pytest.mark.parametrize(
    "preamble",
    [
        '"Data Source","Example",\n\n"Last Updated Date","2020-01-01",\n\n',
        "Data Source,Example,,,,\nLast Updated Date,2020-01-01,,,,\n,,,,,\n",
        "Extracted,2020-01-01\nVersion,3\n",
        "# a note, with, some, commas, in, it\n" * 80 + "#\n",
    ],
)
def test_a_header_of_years_is_found_below_notes(api, preamble):
    rows = "".join(f'"C{row}","K{row}","{row}","1","{3 * row}",\n' for row in range(12))
    dataset = api.upload((preamble + '"Country","Code","2018","2019","2020",\n' + rows).encode())
    names = [column["name"] for column in dataset["columns"]]
    assert (dataset["rows"], names) == (12, ["Country", "Code", "2018", "2019", "2020"])


@pytest.mark.parametrize("years", [["2020"], ["2019", "2020"]])
def test_few_years_make_a_header_below_narrower_notes(api, years):
    rows = "".join(f"C{row},K,{'2001,' * (len(years) - 1)}{row}\n" for row in range(12))
    values = as_read(api, f"Source,E\n\nUpdated,2020-01-01\n\nCountry,Code,{','.join(years)}\n{rows}")[1]
    assert (list(values), values["2020"]) == (["Country", "Code", *years], list(range(12)))


def test_dates_above_numbers_are_names(api):
    assert as_read(api, "land,2020-01-22,2020-01-23\nFR,1,2\nDE,3,4\n")[1]["2020-01-23"] == [2, 4]


@pytest.mark.parametrize(
    "files",
    [
        {"data/": "", "data/a.csv": CSV, "__MACOSX/data/._a.csv": "\0", "data/.DS_Store": "\0", "README.txt": "Hi"},
        {"a.csv.gz": gzip.compress(CSV)},
        {"a.xlsx": workbook(data=[["x", "y"], [1, 2], [3, 4], [5, 6]])},
    ],
)
def test_a_zip_of_one_table_is_read(api, files):
    assert as_read(api, zipped(files))[1] == XY


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (zipped({"a.csv": CSV, "b.csv": CSV}), 422, "'a.csv', 'b.csv'. Unzip it"),
        (zipped({"a.csv": CSV})[:-9], 422, "cannot be opened"),
        (gzip.compress(gzip.compress(gzip.compress(CSV))), 415, "packed more than"),
        (xls([["x"], [1]])[:700], 422, "cannot be opened as a workbook"),
        (bz2.compress(CSV), 415, "bzip2"),
        (b"% a note, with a comma\n\n@RELATION t\n@attribute x numeric\n@data\n1\n", 415, "ARFF"),
        (b"1.5 1:0.5 3:2\n-1 2:1e-3\n", 415, "svmlight"),
        (b"1 3:12\n0 1:0.5 2:1\n", 415, "svmlight"),
        (b"# Generated\n+1 qid:3 1:1 7:0.2 # a\r\n", 415, "svmlight"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_what_cannot_be_read_is_named(api, content, status, cause):
    assert cause in refusal(api.send_table("/datasets", content), status)


def test_times_of_day_beside_a_number_are_not_svmlight(api):
    assert api.upload(b"1 10:30\n2 11:45\n3 09:05\n")["rows"] == 3


def test_the_timestamps_of_spark_keep_their_year(api):
    file, moments = io.BytesIO(), [datetime(9999, 12, 31), datetime(1500, 1, 1, 12)]
    pq.write_table(pa.table({"x": moments}), file, use_deprecated_int96_timestamps=True, store_schema=False)
    assert as_read(api, file.getvalue())[1] == {"x": ["9999-12-31", "1500-01-01T12:00:00"]}


DAYS = [0, 0.25, 0.75, 1, 1.5, 70.25]
TIMED = [["x", "y"], *([days, 24 * days] for days in DAYS)]


@pytest.mark.parametrize(
    "content",
    [
        *(formatted(TIMED, number_format) for number_format in ("[h]:mm", "mm:ss", "h:mm")),
        xls(TIMED, "h:mm"),
        ods([TIMED[0], *([timedelta(days), hours] for days, hours in TIMED[1:])]),
    ],
    ids=["[h]:mm", "mm:ss", "h:mm", "xls", "ods"],
)
def test_a_workbook_s_times_are_numbers_of_days(api, content):
    assert as_read(api, content)[1]["x"] == DAYS
    model = api.train(content, target="y", **LEAST_SQUARES)
    assert api.predict(model, content)["predictions"] == pytest.approx([24 * days for days in DAYS], abs=1e-9)


def test_times_stay_text_on_request_and_for_a_model_that_knew_them_as_text(api):
    content = formatted(TIMED[:4], "h:mm")
    levels = as_read(api, content, times_as_text=True)[1]
    assert levels["x"] == ["00:00:00", "06:00:00", "18:00:00"]
    model = api.train(levels, target="y", **LEAST_SQUARES)
    assert api.predict(model, content)["predictions"] == pytest.approx([0, 6, 18], abs=1e-9)


def with_formulas(values):
    """XlsxWriter stores 0 unless it is given a formula's value."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Cover")
        sheet = book.add_worksheet("R&D")
        sheet.write_row("B1", ["x", "twice", "y"])
        for row, value in enumerate(values, 2):
            sheet.write_row(f"B{row}", [row - 2, None, row % 2])
            sheet.write_formula(f"C{row}", f"=2*B{row}", None, value)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [with_formulas([0, 0, 0]), workbook(data=[[None, "x", "twice", "y"], *([None, x, "=2*B2", x] for x in range(3))])],
    ids=["XlsxWriter", "openpyxl"],
)
def test_formulas_without_values_hold_up_the_work_that_needs_them(api, content):
    assert "formulas_without_values" in codes(api.upload(content))
    assert "'twice' has formulas without stored values, such as cell C2" in refusal(api.submit(content, target="y"))
    api.predict(api.train(content, target="y", exclude=["twice"], **ONE_FIT), content)
    model = api.train(with_formulas([0, 2, 4, 6]), target="y", **ONE_FIT)
    assert "formulas" in refusal(api.send_table(f"/models/{model['id']}/predict", content))
