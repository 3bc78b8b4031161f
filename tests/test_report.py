"""What the report says, against the model's JSON and the table that it was trained on."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from service.reports import wording
from service.reports.drawing.canvas import Canvas
from service.reports.drawing.rows import draw_predicted, draw_residuals
from service.reports.subject import Subject
from tests import test_geometry
from tests.browser import new_page
from tests.harness import ok
from tests.test_geometry import at, simulated
from tests.test_plots import GAUSSIAN_PLOTS, TABLE, page_of, plot_of, plots_in, texts_in, wide, words_in

fit = test_geometry.fit
LONG = "average_monthly_household_{}_consumption_in_kilowatt_hours"


@pytest.fixture(scope="module")
def page(service):
    with new_page(service.url) as page:
        yield page


@pytest.fixture(scope="module")
def lasso(api):
    """It keeps dozens of columns, and fewer at 1se."""
    table, rng = wide(120, 80), np.random.default_rng(2)
    table["y"] = table.iloc[:, :25].sum(axis=1) + 2 * rng.normal(size=120)
    return api.train(table, target="y", penalty="lasso")


@pytest.mark.parametrize("lambda_", ["min", "1se", "0.2345"])
def test_the_page_lists_and_exports_the_model_at_its_own_lambda(page, api, lasso, lambda_):
    address, query = f"/models/{lasso['id']}", {"lambda": lambda_}
    every = api.read(f"{address}/coefficients", **query)["terms"]
    kept = [term for term in every if term["coefficient"]]
    assert 15 < len(kept) < len(every)
    assert api.read(f"{address}/coefficients", nonzero="true", **query)["terms"] == kept

    page.goto(f"{address}/report?lambda={lambda_}")
    text = page.inner_text("main")
    assert set(re.findall(r"\bg\d+\b", text)) == {term["name"] for term in kept}
    assert set(re.findall(r"uses (\d+) of", text)) == {str(len(kept))}
    assert ("interpolated" in text) == (lambda_ == "0.2345")
    links = page.eval_on_selector_all("a[href^=export]", "links => links.map(link => link.href)")
    assert ok(api.get(links[0])) == api.read(f"{address}/export", **query)
    assert links[1] == links[0].replace("json", "sklearn")


def test_a_page_opened_by_an_alias_keeps_to_its_model(page, api, lasso):
    ok(api.put("/aliases/reported", json={"model_id": lasso["id"]}))
    page.goto("/models/reported/report")
    page.get_by_role("link", name="Coefficients").click()

    assert page.url.endswith(f"/models/{lasso['id']}/coefficients")


def test_large_numbers_and_long_names_fit_a_phone(page, fit):
    table = TABLE.assign(y=TABLE.y * -2.3e7, **{LONG.format("gas"): TABLE.c}).drop(columns="c")
    page.set_viewport_size({"width": 320, "height": 700})
    page.set_content(page_of(fit(table, penalty="lasso", test=0.2)))

    assert re.search(r"−\d{3},\d{3},\d{3}", page.inner_text("main"))
    overflowing = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText)"
    assert page.eval_on_selector_all("html, .scroll, td, th, dd", overflowing) == []


@pytest.mark.parametrize("penalty", [{"lambdas": [0.0, 1.0]}, {"l2": [0.0, 60.0]}])
def test_an_interpolated_lambda_has_every_plot_and_its_own_line(fit, penalty):
    plots = plots_in(page_of(fit(TABLE[["a", "y"]], penalty=penalty), "0.25"))

    assert set(plots) == GAUSSIAN_PLOTS
    assert {"λ = 0.25", "l2 = 15"} & set(texts_in(plots["fit"]))


@pytest.mark.parametrize("draw", [draw_predicted, draw_residuals])
@pytest.mark.parametrize("count", [1, 20])
def test_dominant_rows_are_named_and_do_not_squash_the_others(fit, draw, count):
    table = simulated(400)
    wrong = np.arange(count) * 7 + 3
    table.loc[wrong, "y"] += 1e4 * (-1) ** np.arange(count)
    # Bounds keep the wrong rows from bending the fit.
    trained = fit(table, penalty={"lambdas": 0, "l1_ratios": 1, "bounds": dict.fromkeys("abc", (-2, 2))})
    canvas = Canvas("")
    draw(canvas, Subject(trained.model, trained.details, trained.summary, trained.model.point(None)))
    labels = canvas.axes.texts

    assert {label.get_text() for label in labels} == {f"row {row}" for row in wrong}
    assert max(np.ptp(canvas.axes.get_xlim()), np.ptp(canvas.axes.get_ylim())) < 500
    assert (np.diff(sorted(label.get_position()[1] for label in labels)) * (canvas.height - 70) > 11).all()


def test_the_verdict_follows_the_warnings_alone(fit):
    trained = fit(TABLE.assign(y=TABLE.y.mask(TABLE.index == 9, 1e3)), penalty="ridge")
    summary = trained.summary
    assert summary.metrics.cv.r2 < 0

    summary.warnings = [warning for warning in summary.warnings if warning.code == "few_rows_dominate"]
    page = page_of(trained)
    assert "A few rows make most of the error" in page and "row 9 is 1,000" in page and "No clear gain" not in page
    summary.warnings = []
    assert 'class="verdict doubtful"' not in page_of(trained)


def test_r2_is_called_a_mean_over_folds_only_where_it_is_one(fit):
    pooled, requested = fit(TABLE, penalty="ridge"), fit(TABLE, penalty="ridge", cv={"metric": "r2"})
    format_1 = replace(pooled, model=replace(pooled.model, target_range=None))

    assert "of y in held-out rows" in page_of(pooled)
    for trained in (requested, format_1):
        assert "of y within a validation fold, on average" in page_of(trained)


def test_each_coefficient_says_what_it_is_per(fit):
    rng = np.random.default_rng(0)
    table = TABLE[["a", "y"]].assign(
        **{name: rng.choice(["p", "q", "r"], 60) for name in ("grade", "town", "agent")},
        sold=pd.date_range("2020-01-01", periods=60),
        pool=TABLE.b > 0,
    )
    encoders = {"grade": {"ordinal": ["p", "q", "r"]}, "town": "target", "agent": "count"}
    words = words_in(page_of(fit(table, encoders=encoders, fill=0, **at(0.1, 0.0))))

    for line in ("a per unit", "grade ordinal", "town target-encoded", "agent count-encoded", "sold per day"):
        assert line in words
    assert "pool if true" in words and "A missing number counts as 0" in words
    assert words.lower().count("per unit") == 1


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({}, "3 dropped because y is missing Features"),
        ({"weight_column": "w"}, "5 dropped because y is missing, or the weight is 0 Features"),
        ({"drop_duplicates": True}, "4 dropped because y is missing, or the row is a duplicate Features"),
    ],
)
def test_dropped_rows_have_their_reasons(fit, config, words):
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index < 3), w=np.where(TABLE.index < 58, 1.0, 0.0))

    assert words in words_in(page_of(fit(pd.concat([table, table[9:10]]), **config, **at(0.1, 0.5))))


@pytest.mark.parametrize(
    ("penalty", "name"),
    [
        ({"l2": [1, 10]}, "ridge"),
        ({"l1": [1, 10], "l2": 0}, "lasso"),
        ({"l1": 1, "l2": [0, 1]}, "elastic net"),
        ({"l1_ratios": 1}, "lasso"),
        ({"l1_ratios": [0, 1]}, "elastic net"),
        ({"type": "ridge", "lambdas": 0}, "least squares"),
        ({"type": "ridge"}, "ridge"),
    ],
)
def test_the_penalty_is_named_by_its_strengths(fit, penalty, name):
    assert wording.penalty_name(fit(TABLE, penalty=penalty).summary.config["penalty"]) == name


def test_names_that_differ_only_in_the_middle_stay_apart(fit):
    kinds = ("gas", "oil", "water")
    names = [LONG.format(kind) for kind in kinds]
    page = page_of(fit(TABLE.set_axis([*names, "y"], axis=1), penalty={"l2": [1, 10]}))
    plots = plots_in(page)

    assert "y, by ridge" in page and all(name in words_in(page) for name in names)
    for plot, shown in (("path", 3), ("coefficients", 3), ("contour", 2), ("surface", 2)):
        assert sum(any(kind in text for text in texts_in(plots[plot])) for kind in kinds) == shown


def test_any_different_names_get_different_short_labels():
    rng = np.random.default_rng(0)
    for _ in range(50):
        letters = np.where(rng.random((8, rng.integers(1, 90))) < 0.05, rng.choice(list("b방\n…")), "a")
        names = list(set(map("".join, letters)))
        labels = wording.distinct_labels(names, names, 24)

        assert len(set(labels)) == len(names)
        assert max(map(wording.text_width, labels)) <= 24 + len(" (8)")


@pytest.mark.parametrize("penalty", ["ridge", {"type": "ridge", "lambdas": [0, 0.1, 1.0001, 1.0002, 10, 100]}])
def test_no_two_fitted_lines_look_alike(fit, penalty):
    svg = plot_of(fit(TABLE[["a", "y"]], penalty=penalty), "fit")
    labels = [text for text in texts_in(svg) if text.startswith("λ")]
    legend = ElementTree.fromstring(svg).find(".//*[@id='legend_1']")
    styles = [path.get("style") for path in legend.iter("{http://www.w3.org/2000/svg}path")]

    assert len(set(labels)) == len(styles) >= 5
    for feature in ("stroke: #\\w+", "dasharray: [^;]+"):
        assert len({str(re.findall(feature, style)) for style in styles}) == len(styles)
