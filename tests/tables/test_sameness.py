"""Neither the format nor the batch changes a model or a prediction."""

import random
from datetime import date, datetime, timedelta

import pytest

from tests.harness import refusal
from tests.tables.files import FORMATS, ONE_FIT, as_read, beside_target, codes, european

WRITERS = FORMATS | {"European": european}


def random_table(seed, rows):
    rng = random.Random(seed)
    makers = {
        "amount": lambda: round(rng.gauss(0, 10 ** rng.randint(0, 5)), rng.randint(0, 6)),
        "count": lambda: rng.randint(-5, 2000),
        "flag": lambda: rng.random() < 0.5,
        "day": lambda: date(2020, 1, 1) + timedelta(rng.randint(0, 1500)),
        "code": lambda: rng.choice(["06236", "6236", "00100"]),
        "city": lambda: rng.choice(["Zürich", "São Paulo", "NA", "None", 'the "Hub"', "a, b; c|d"]),
    }
    table = {name: [None if rng.random() < 0.1 else make() for _ in range(rows)] for name, make in makers.items()}
    return table | {"größe": [round(rng.gauss(100, 30), 2) for _ in range(rows)]}


@pytest.mark.parametrize("seed", range(2))
def test_the_same_table_in_every_format_gives_the_same_model(api, seed):
    table, fits = random_table(seed, 80), {}
    for name, write in WRITERS.items():
        model = api.train(write(table), target="größe", penalty={"type": "ridge"}, cv={"folds": 3})
        fits[name] = model["features"], model["lambda"], model["metrics"], api.coefficients(model)
    assert [feature["type"] for feature in fits["csv"][0]] == ["numeric"] * 3 + ["date"] + ["categorical"] * 2
    assert fits == dict.fromkeys(WRITERS, fits["csv"])


@pytest.mark.parametrize("seed", range(3))
def test_a_prediction_is_the_same_alone_in_any_batch_and_in_any_format(api, seed):
    model = api.train(european(random_table(seed, 80)), target="größe", **ONE_FIT)
    rng, table = random.Random(seed), random_table(seed + 100, 60)
    table["city"][0] = "Unseen"

    def predict(rows, write):
        columns = rng.sample(list(table), len(table))
        return api.predict(model, write({name: [table[name][row] for row in rows] for name in columns}))["predictions"]

    alone = [predict([row], FORMATS["JSON rows"])[0] for row in range(60)]
    assert len(set(alone)) == 60
    # Text with decimal points is another spelling than this model's, so it gets a model of its own.
    for name in ("European", "JSON rows", "JSON columns", "JSON file", "JSON Lines", "Parquet", "xlsx"):
        for size in (1, 2, 7, 150):
            rows = rng.choices(range(60), k=size)
            assert predict(rows, WRITERS[name]) == [alone[row] for row in rows], (name, rows)

    model = api.train(FORMATS["csv"](random_table(seed, 80)), target="größe", **ONE_FIT)
    for name, write in FORMATS.items():
        for size in (1, 1, 150):
            rows = rng.choices(range(60), k=size)
            assert predict(rows, write) == [alone[row] for row in rows], (name, rows)


def _swap_marks(text):
    return text.translate(str.maketrans(".,", ",."))


NUMBER_SPELLINGS = {
    "dollars": lambda value: f"${value:,.2f}" if value >= 0 else f"(${-value:,.2f})",
    "euros": lambda value: _swap_marks(f"{value:,.2f} €"),
    "percent": lambda value: f" {value:.2f}%",
    "area": lambda value: f"{value:.2f} m2",
    "scientific": lambda value: f"{value:.12e} kg",
    "long": lambda value: f"{value:,.14f}",
}
TIME_SPELLINGS = [
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%y %I:%M:%S %p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%Y년 %m월 %d일 %H:%M:%S.%f",
]


def _check_read_as(api, cells, values):
    """In the dataset and, one by one or together, in predictions."""
    assert as_read(api, beside_target(cells))[1]["x"] == values
    model = api.train(beside_target(cells), target="y", **ONE_FIT)
    expected = api.predict(model, {"x": values})["predictions"]
    assert api.predict(model, beside_target(cells))["predictions"] == expected
    assert [api.predict(model, [{"x": cell}])["predictions"][0] for cell in cells[:10]] == expected[:10]


@pytest.mark.parametrize("spelling", NUMBER_SPELLINGS)
def test_spelled_numbers_are_read_exactly(api, spelling):
    rng = random.Random(spelling)
    values = [round(rng.gauss(0, 10 ** rng.randint(-1, 7)), 2) for _ in range(400)]
    cells = list(map(NUMBER_SPELLINGS[spelling], values))
    if spelling == "percent":
        values = [float(f"{value:.2f}e-2") for value in values]
    if spelling == "long":
        values = [float(cell.replace(",", "")) for cell in cells]
    _check_read_as(api, [*cells, "n/a"], [*values, None])


@pytest.mark.parametrize("spelling", TIME_SPELLINGS)
def test_spelled_times_are_read_exactly(api, spelling):
    rng = random.Random(spelling)
    times = [datetime(1990, 1, 1) + timedelta(seconds=rng.randrange(10**9)) for _ in range(400)]
    _check_read_as(api, [time.strftime(spelling) for time in times], [time.isoformat() for time in times])


def test_another_spelling_is_read_only_where_it_is_certain(api):
    model = api.train(b"x;d;y\n1.000,5;13/01/2024;1\n2,5;14/02/2024;2\n7;20/02/2024;4\n", target="y", **ONE_FIT)
    path = f"/models/{model['id']}/predict"
    assert api.predict(model, b"x,d\n2.5,01/13/2024\n") == api.predict(model, [{"x": 2.5, "d": "2024-01-13"}])
    assert "`decimal`" in refusal(api.send_table(path, b"x,d\n1.234,2024-01-13\n2.5,2024-01-13\n"))
    dates = b"x,d\n1,01/02/2024\n1,01/13/2024\n"
    assert "`day_first`" in refusal(api.send_table(path, dates))
    iso = {"x": [1, 1], "d": ["2024-01-02", "2024-01-13"]}
    assert api.predict(model, dates, day_first=False) == api.predict(model, iso)


def test_dates_that_change_order_after_the_first_batch_are_refused(api):
    model = api.train(beside_target(["13/01/2024", "14/02/2024"]), target="y", **ONE_FIT)
    days = ["01/02/2024"] + ["01/01/2024"] * 25_000 + ["01/13/2024"]
    table = FORMATS["csv"]({"x": days, "padding": ["p" * 200] * len(days)})
    assert "`day_first`" in refusal(api.send_table(f"/models/{model['id']}/predict", table))


def test_a_gap_in_a_single_column_keeps_its_row(api):
    model = api.train({"x": [1, 2, 6], "y": [1, 2, 3]}, target="y", **ONE_FIT)
    assert api.predict(model, b"x\n1\n\n6\n") == api.predict(model, {"x": [1, None, 6]})
    assert api.predict(model, b"X\n\nx,z\n1,2\n") == api.predict(model, {"x": [1]})


def test_a_prediction_can_declare_its_own_gaps(api):
    model = api.train({"x": [1, 2, 6], "y": [1, 2, 3]}, target="y", **ONE_FIT)
    reply = api.predict(model, {"x": [-9, "oops"]}, missing=["-9", " oops"])
    assert (reply["predictions"], codes(reply)) == (pytest.approx([2, 2]), ["imputed"])


def test_one_level_has_several_spellings(api):
    model = api.train({"x": [2, 3, 3], "y": [1, 5, 5]}, target="y", types={"x": "categorical"}, **ONE_FIT)
    [three] = api.predict(model, {"x": [3]})["predictions"]
    for cells in (["3"], [3.0], ["3.0"], [3, None]):
        assert api.predict(model, {"x": cells})["predictions"][0] == three
