"""Whatever file trains predicts back its own training fit, by every route."""

import json
import random
from datetime import date, timedelta

import numpy as np
import pytest

from service.api.tasks.upload import SMALL_BYTES
from tests.harness import ok, refusal
from tests.tables.files import FORMATS, LEAST_SQUARES, ONE_FIT, codes, delimited, page, records, workbook

ROWS = 60
DAYS = [date(1931, 3, 14) + timedelta(1_513 * step) for step in range(16)]
# The cells to draw from, and the type that a job may give them.
KINDS = {
    "exponents": (["1e+05", "2E5", "150000", ".5", "7.", "-0", "-03", "1e-05"], "categorical"),
    "decimals": ([2.5, 3, 3.0, 1e-7, 1e22, 0.1 + 0.2], "categorical"),
    "long ids": ([1500000000000000000 + step for step in range(3)] + [2**64 + 1, 2.5], "categorical"),
    "diagnoses": (["250.1", "250.10", "250", "250.0", "V58.6", "E11.9", "V10", "E8"], None),
    "sizes": (["1.50", "2.0", 3, 4.25, "large", "small", "tiny", "huge"], None),
    "places": (["Harbour", "HARBOUR ", "Ｈarbour", "old  town", "Old Town", "mA", "MA", "Straße", "NA"], None),
    "postcodes": (["06236", "6236", "00100", "+44"], None),
    "flags": ([True, False, "TRUE", "no"], None),
    "flag levels": ([True, False, "TRUE", "False"], "categorical"),
    "money": (["$1,200.50", "($3.25)", "7", "n/a"], None),
    "amounts": ([1.234, 20.5, -3, 1e-9, "?"], None),
    "padded": (["002", "010", "7"], "numeric"),
    "births": ([day.strftime("%m/%d/%y") for day in DAYS], None),
    "stamps": ([day.strftime("%Y%m%dT%H%M%SZ") for day in DAYS], None),
    "compact days": ([day.strftime("%Y%m%d.0") for day in DAYS], "date"),
    "milliseconds": ([1704153600000 + 86_400_000 * step for step in range(9)], "date"),
    "days as levels": (DAYS[:4], "categorical"),
}


def training_table(rng, kinds):
    """A target that depends on each kind's cells, so that any cell read in another way shows."""
    table, target = {}, np.array([rng.gauss(0, 0.1) for _ in range(ROWS)])
    for kind in kinds:
        cells = [*KINDS[kind][0], None]
        picks = [row % len(cells) for row in rng.sample(range(ROWS), ROWS)]
        table[kind] = [cells[pick] for pick in picks]
        target += picks
    return table | {"y": target.round(6).tolist()}


def replies_by_every_route(api, model, content, as_json):
    path = f"/models/{model['id']}/predict"
    yield api.post(path, content=content)
    yield api.post(path, files={"file": ("table", content)})
    if as_json:
        headers = {"content-type": "application/json"}
        yield api.post(path, content=content, headers=headers)  # The model is cached, so this takes the short cut.
        yield api.post(path, content=content, headers=headers, params={"format": "json"})
    if as_json or content.endswith(b"\n"):
        yield api.post(path, content=content + b"\n" * SMALL_BYTES)  # In a helper process.


def check_predicts_back(api, model, content, target, as_json=False):
    trained = model["metrics"]["train"]["mse"]
    for reply in map(ok, replies_by_every_route(api, model, content, as_json)):
        assert not {"unseen_level", "out_of_range"} & set(codes(reply)), reply["warnings"]
        assert np.mean((np.array(reply["predictions"]) - target) ** 2) == pytest.approx(trained, rel=1e-6)
    assert ok(api.send_table(f"/models/{model['id']}/evaluate", content))["mse"] == pytest.approx(trained, rel=1e-6)


@pytest.mark.parametrize("on_stored_dataset", [False, True])
@pytest.mark.parametrize("file_format", FORMATS)
def test_a_file_that_trains_predicts_back_its_fit(api, file_format, on_stored_dataset):
    rng = random.Random(f"{file_format} {on_stored_dataset}")
    table = training_table(rng, KINDS)
    if file_format == "Parquet":  # A column has one type.
        table = {name: [None if cell is None else str(cell) for cell in cells] for name, cells in table.items()}
    content = FORMATS[file_format](table)
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    config = ONE_FIT | {"target": "y", "types": {name: kind for name, (_, kind) in KINDS.items() if kind}}
    config["encoders"] = {name: rng.choice(["onehot", "count"]) for name in ("exponents", "places", "diagnoses")}
    config["read"] = rng.choice([{}, {"missing": ["old town", 3]}, {"exact_levels": True}])
    config["fill"] = rng.choice([None, 0, {"money": -1}])
    source = {"dataset_id": api.upload(content)["id"]} if on_stored_dataset else {"table": content}
    model = api.train(**source, **config)
    assert len(model["features"]) == len(KINDS)
    as_json = file_format.startswith("JSON") and file_format != "JSON Lines"
    check_predicts_back(api, model, content, [float(value) for value in table["y"]], as_json)


CITIES = {"city": ["Москва", "Казань", "Омск"] * 4, "area": list(range(40, 52))}
CITIES["y"] = [3 * area + 50 * (row % 3) + row % 2 for row, area in enumerate(CITIES["area"])]
PAGE = page(CITIES)
NEEDING_OPTIONS = {
    "cp1251": (delimited(PAGE).encode("cp1251"), {"charset": "cp1251"}),
    "a rare charset": (delimited(PAGE).encode("iso8859_5"), {"charset": "iso8859-5"}),
    "escape sequences": (delimited(PAGE, ";").encode("iso2022_jp"), {"charset": "iso2022_jp", "delimiter": ";"}),
    "UTF-16 without a mark": (delimited(PAGE).encode("utf-16-le"), {"charset": "utf-16-le"}),
    "UTF-8 taken for Latin-1": (delimited(PAGE).encode(), {"charset": "latin-1"}),
    "colons": (delimited(PAGE, ":").encode(), {"delimiter": ":"}),
    "spaces": (delimited(PAGE, " ").encode(), {"delimiter": "space"}),
    "a long preamble": (("note\n" * 70 + delimited(PAGE)).encode(), {"skip_rows": 70}),
    "a second sheet": (workbook(old=PAGE[:3], new=PAGE), {"sheet": "new"}),
}


@pytest.mark.parametrize("file", NEEDING_OPTIONS)
def test_a_model_remembers_its_file_options_and_still_reads_ordinary_files(api, file):
    content, read = NEEDING_OPTIONS[file]
    model = api.train(content, target="y", read=read, **ONE_FIT)
    expected = api.predict(model, content)
    assert np.mean((np.array(expected["predictions"]) - CITIES["y"]) ** 2) < 1
    assert expected["warnings"] == []
    for ordinary in [delimited(PAGE).encode(), records(CITIES), workbook(data=PAGE)] * ("Latin" not in file):
        assert api.predict(model, ordinary) == expected


@pytest.mark.parametrize(
    ("content", "read"),
    [(delimited(PAGE[1:], ":"), {"delimiter": ":"}), (delimited(PAGE), {"skip_rows": 1, "header": False})],
)
def test_a_file_without_names_is_remembered_and_no_ordinary_row_is_skipped(api, content, read):
    dataset = api.upload(content.encode(), **read)
    model = api.train(dataset_id=dataset["id"], target="column_3", **ONE_FIT)
    check_predicts_back(api, model, content.encode(), CITIES["y"])
    for ordinary in (PAGE[1:], [["column_1", "column_2", "column_3"], *PAGE[1:]]):
        assert api.predict(model, delimited(ordinary).encode())["predictions"] == pytest.approx(CITIES["y"], abs=1)


def test_one_row_is_read_in_the_charset_that_spells_the_model_s_levels(api):
    model = api.train({"k": ["Ёж", "Яр", "Уж"], "y": [1, 2, 3]}, target="y", **LEAST_SQUARES)
    for charset in ("cp1251", "koi8-r", "cp866"):
        reply = api.predict(model, "k\nЯр\n".encode(charset))
        assert (reply["predictions"], reply["warnings"]) == (pytest.approx([2]), [])


def test_a_job_s_decimal_comma_leaves_a_column_that_showed_points(api):
    content = b'a,b,y\n1.5,"1,000",1\n1.234,"2,000",2\n7.25,"4,000",3\n2.5,"3,000",7\n'
    model = api.train(dataset_id=api.upload(content)["id"], target="y", read={"decimal": ","}, **ONE_FIT)
    check_predicts_back(api, model, content, [1, 2, 3, 7])


def test_both_json_routes_give_one_answer(api):
    levels = [2**64, 2**64 + 1, -(2**63) - 1]
    model = api.train({"k": levels, "y": [1, 2, 3]}, target="y", types={"k": "categorical"}, **LEAST_SQUARES)
    path, headers = f"/models/{model['id']}/predict", {"content-type": "application/json"}
    for query in ({"format": "json"}, {}):
        reply = api.predict(model, {"k": levels}, **query)
        assert (reply["predictions"], reply["warnings"]) == (pytest.approx([1, 2, 3]), [])
        for body in (b'[{"k": 1, "k": 2}]', b'{"k": [1], "\\u006b": [2]}'):
            assert "key 'k' twice" in refusal(api.post(path, content=body, headers=headers, params=query))


def test_a_repeated_key_is_refused_wherever_json_is_read(api):
    assert "Line 2 has the key 'x' twice" in refusal(api.post("/datasets", content=b'{"x": 1}\n{"x": 1, "x": 2}\n'))
    assert "twice" in refusal(api.post("/datasets", content=b'{"x": 1, "x": 2}\n{"x": 1}\n'))
    config = '{"target": "x", "target": "y"}'
    assert "'target' twice" in refusal(api.post("/jobs", content=config))
    assert "'target' twice" in refusal(api.post("/jobs", files={"file": b"x,y\n1,2\n"}, data={"config": config}))
