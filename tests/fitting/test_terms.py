"""Curves and pairs through HTTP: reading them, explaining with them, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

from tests.direct.test_terms import houses
from tests.harness import REFERENCE_DATA, needs_reference_data, refusal

TABLE = houses(2, 1500)


@pytest.fixture(scope="module")
def model(api):
    return api.train(TABLE, target="y", terms="auto", cv=3)


def read_off(effect, rows):
    """An effect's value for each row, as a person would read it from the picture."""
    places, grid = [], []
    for column, part, axis in zip(
        effect["columns"], effect.get("parts", [None, None]), (effect["x"], effect.get("y")), strict=False
    ):
        cells = pd.to_datetime(rows.sold) if column == "sold" else rows[column]
        days = (cells - pd.Timestamp(0)) / pd.Timedelta(days=1) if column == "sold" else cells
        if effect["kind"] == "gap":
            cells = cells.isna().map({False: "present", True: "missing"})
        if part == "season":
            places.append((days - 0.25) % 365.2425 / 365.2425 * (len(axis) - 1))
        elif isinstance(axis[0], str):
            labels = {"hour": lambda own: own.dt.hour.astype(str), "weekday": lambda own: own.dt.day_name()}.get(
                part, lambda own: own
            )(cells)
            places.append(labels.map(axis.index))
        else:
            places.append(np.interp(days, axis, range(len(axis))))
        grid.append(range(len(axis)))
    return RegularGridInterpolator(grid, np.array(effect["values"]))(np.column_stack(places))


@pytest.mark.parametrize("at", ["min", "1se"])
def test_effects_add_up_to_the_prediction_strongest_first(api, model, at):
    reply, rows = api.read(f"/models/{model['id']}/effects", **{"lambda": at}), TABLE.dropna()
    values = [read_off(effect, rows) for effect in reply["effects"]]
    predictions = api.predict(model, rows, lambda_=at, scale="link")["predictions"]
    assert_allclose(reply["base"] + np.sum(values, axis=0), predictions, atol=1e-9)
    sizes = [effect["importance"] for effect in reply["effects"]]
    assert sizes == sorted(sizes, reverse=True)
    strongest = {
        (own["kind"], *own["columns"]): (own, value) for own, value in zip(reply["effects"][:5], values, strict=False)
    }
    assert {("curve", "age"), ("pair", "area", "district"), ("calendar", "sold"), ("gap", "land")} < strongest.keys()
    for key in (("curve", "age"), ("pair", "area", "district")):
        assert strongest[key][0]["importance"] == pytest.approx(strongest[key][1].std(), 0.05)
    assert sum(strongest["curve", "age"][0]["density"]) == pytest.approx(TABLE.age.notna().mean())


def test_a_model_of_straight_lines_has_effects_too(api):
    model, rows = api.train(TABLE, target="y", penalty="ridge"), TABLE.dropna()
    reply = api.read(f"/models/{model['id']}/effects")
    added = np.sum([read_off(effect, rows) for effect in reply["effects"]], axis=0)
    assert_allclose(reply["base"] + added, api.predict(model, rows)["predictions"], atol=1e-9)


def test_contributions_are_one_for_each_column_and_a_row_does_not_depend_on_the_others(api, model):
    rows = houses(7, 300).drop(columns="y").assign(district=["a", "b", "new"] * 100, area=np.linspace(-50, 900, 300))
    reply = api.predict(model, rows, explain=True, interval=0.9)
    assert list(reply["contributions"]) == list(rows)
    assert_allclose(reply["base"] + np.sum(list(reply["contributions"].values()), axis=0), reply["predictions"])
    assert [api.predict(model, rows[row : row + 1])["predictions"][0] for row in range(0, 300, 23)] == reply[
        "predictions"
    ][::23]
    assert api.predict(model, rows.to_csv(index=False).encode())["predictions"] == reply["predictions"]


def test_intervals_cover(api, model):
    new = houses(8, 3000)
    reply = api.predict(model, new, interval=0.9)
    assert ((reply["lower"] <= new.y) & (new.y <= reply["upper"])).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"terms": "cubic"}, "'linear' or 'auto'"),
        ({"terms": {"curve": ["age"]}}, "terms.curves"),
        ({"terms": {"curves": ["agee"]}}, "`terms.curves` names 'agee'"),
        ({"terms": {"curves": ["district"]}}, "is categorical"),
        ({"terms": {"curves": ["y"]}}, "not among the features"),
        ({"terms": {"curves": {"age": 1}}}, "2"),
        ({"terms": {"curves": {"sold": ["soon"]}}}, "A knot of 'sold'"),
        ({"terms": {"calendar": ["age"]}}, "is numeric"),
        ({"terms": {"interactions": [["age", "age"]]}}, "with itself"),
        ({"terms": {"interactions": [["age", "area"]]}, "penalty": {"bounds": {"age": [0, None]}}}, "would escape"),
        ({"terms": {"gaps": ["land"]}, "fill": 0}, "leaves no gaps"),
        ({"terms": {"clip": 0.7}}, "0.5"),
        ({"terms": "auto", "standardize": False}, "leave out `standardize`"),
    ],
)
def test_terms_that_cannot_be_made_are_refused(api, config, cause):
    assert cause in refusal(api.submit(TABLE[:50], target="y", **config))


@needs_reference_data
def test_melbournes_house_of_31_rooms_gets_a_houses_price(api):
    table = pd.read_csv(REFERENCE_DATA / "melbourne.csv.gz").drop(columns=["Address", "SellerG", "Date", "Suburb"])
    is_wild = table.Rooms == 31
    model = api.train(table[~is_wild], target="Price", terms="auto")
    assert api.predict(model, table[is_wild])["predictions"] == pytest.approx(table.Price[is_wild].tolist(), 0.5)
    for column, edge, wild in (("Rooms", 7, 31), ("Distance", 0, -1e9), ("Propertycount", 21_000, 1e12)):
        at_edge, beyond = (
            np.array(api.predict(model, table[:200].assign(**{column: own}))["predictions"]) for own in (edge, wild)
        )
        assert_allclose(beyond, at_edge, 0.6)
    assert model["metrics"]["cv"]["r2"] > 0.7
