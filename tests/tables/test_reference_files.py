"""Public tables, as they were found."""

import json

import pytest

from tests.harness import REFERENCE_DATA, needs_reference_data
from tests.tables.files import as_read, codes, columns_of

pytestmark = needs_reference_data

# File: target, rows, columns, rows without a target, and some columns' type and first value.
FILES = {
    "wild/AirQualityUCI.csv": (
        ("C6H6(GT)", 9357, 15, 366),
        {"Date": ("date", "2004-03-10"), "Time": ("categorical", "18.00.00"), "CO(GT)": ("numeric", 2.6)},
    ),
    "wild/SeoulBikeData.csv": (
        ("Rented Bike Count", 8760, 14, 0),
        {"Date": ("date", "2017-12-01"), "Temperature(°C)": ("numeric", -5.2), "Functioning Day": ("numeric", 1)},
    ),
    "wild/winequality-red.csv": (("quality", 1599, 12, 0), {"density": ("numeric", 0.9978)}),
    "wild/imports-85.data": (
        ("column_26", 205, 26, 4),
        {"column_2": ("numeric", None), "column_6": ("categorical", "two"), "column_26": ("numeric", 13495)},
    ),
    "wild/bike-sharing-day.csv": (("cnt", 731, 16, 0), {"dteday": ("date", "2011-01-01")}),
    "wild/penguins_raw.csv": (
        ("Body Mass (g)", 344, 17, 2),
        {"Stage": ("categorical", "Adult, 1 Egg Stage"), "Delta 15 N (o/oo)": ("numeric", None)},
    ),
    "wild/auto-mpg.csv": (("mpg", 398, 9, 0), {"horsepower": ("numeric", 130)}),
    "melbourne.csv.gz": (
        ("Price", 63023, 13, 14590),
        {"Suburb": ("categorical", "Abbotsford"), "Date": ("date", "2017-04-01")},
    ),
    "ames.csv": (
        ("SalePrice", 2930, 82, 0),
        {"Alley": ("categorical", "NA"), "MS SubClass": ("categorical", "020"), "Sale Type": ("categorical", "WD")},
    ),
}
GAPS = {"ames.csv": 719, "wild/imports-85.data": 57, "wild/auto-mpg.csv": 6}  # Two ? of imports-85 are among text.
IDENTIFIERS = {"ames.csv": {"Order", "PID"}, "wild/bike-sharing-day.csv": {"instant"}, "wild/auto-mpg.csv": {"name"}}


@pytest.mark.parametrize("file", FILES)
def test_it_trains_and_predicts_as_it_is(api, file):
    (target, rows, width, unlabelled), samples = FILES[file]
    options = {"missing": -200} if "AirQuality" in file else {}
    dataset, values = as_read(api, REFERENCE_DATA / file, **options)
    columns = columns_of(dataset)
    assert (dataset["rows"], len(columns), columns[target]["missing"]) == (rows, width, unlabelled)
    assert {name: (columns[name]["type"], values[name][0]) for name in samples} == samples
    if file in GAPS:
        assert sum(column["missing"] for column in columns.values()) == GAPS[file]

    model = api.train(dataset_id=dataset["id"], target=target)
    assert model["rows"]["train"] == rows - unlabelled
    assert model["metrics"]["cv"]["r2"] > 0.3
    assert IDENTIFIERS.get(file, set()).isdisjoint(feature["name"] for feature in model["features"])
    scored = api.send_table(f"/models/{model['id']}/evaluate", REFERENCE_DATA / file).json()
    assert scored["mse"] == pytest.approx(model["metrics"]["train"]["mse"], rel=1e-6, abs=1e-6)
    reply = api.predict(model, REFERENCE_DATA / file)
    assert len(reply["predictions"]) == rows
    assert unlabelled or "unseen_level" not in codes(reply)  # Rows without a target may bring new levels.


def test_every_wild_table_is_listed():
    assert {f"wild/{path.name}" for path in (REFERENCE_DATA / "wild").iterdir()} <= FILES.keys()


@pytest.mark.parametrize("path", sorted(REFERENCE_DATA.glob("csv-spectrum/csvs/*.csv")), ids=lambda path: path.stem)
def test_csv_spectrum_parses_to_its_expected_cells(api, path):
    expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_text("utf-8"))
    values = as_read(api, path)[1]
    assert values == as_read(api, expected)[1]
    for name, cells in values.items():
        spelled = [f"{cell:g}" if isinstance(cell, float) else cell or "" for cell in cells]
        assert spelled == [row[name] for row in expected]
