"""The report, its plots and the home page, for every kind of model and of text."""

import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from service.errors import NotFound
from service.reports import PLOT_NAMES, wording
from service.reports.page import report_page, warm_up
from service.reports.plots import draw_plot
from service.reports.subject import Subject
from tests import test_geometry
from tests.test_geometry import at, simulated

fit = test_geometry.fit
TABLE = simulated()
GAUSSIAN_PLOTS = set(PLOT_NAMES) - {"roc", "calibration", "lift", "stability"}
ALONG_A_PATH = {"path", "shrinkage", "tradeoff"}


def page_of(trained, lambda_=None):
    return report_page("m1", Subject(trained.model, trained.details, trained.summary, trained.model.point(lambda_)))


def plot_of(trained, name, x=None, y=None):
    return draw_plot(
        name, Subject(trained.model, trained.details, trained.summary, trained.model.point(None), x, y)
    ).svg


def plots_in(page):
    found = re.findall(r'<figure id="(\w+)">\s*<img src="data:image/svg\+xml;base64,([^"]+)"', page)
    return {name: b64decode(data) for name, data in found}


def texts_in(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def words_in(page):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.S).split())


def wide(rows, columns):
    values = np.random.default_rng(1).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("g").assign(y=values[:, :3].sum(axis=1))


# Each: a table, a config, the plots that do not apply (besides `fit`), and words that the page must hold.
MODELS = {
    "default": (TABLE, {"test": {}}, set(), "On the 12 test rows"),
    "no validation": (TABLE, at(0.1, 0.5), ALONG_A_PATH | {"cv"}, "Not validated"),
    "only lambda 0": (TABLE, {"penalty": {"lambdas": [0.0]}}, ALONG_A_PATH, "explains"),
    "lambda 0 and r2": (TABLE, {"penalty": {"lambdas": [0.0, 0.1]}, "cv": {"metric": "r2"}}, set(), "scored by r2"),
    "all zero": (TABLE, {"penalty": {"lambdas": [1e3, 1e4]}}, {"path", "shrinkage", "coefficients"}, "same value"),
    "constant target": (TABLE.assign(y=7), {}, {"path", "shrinkage", "coefficients"}, "target is constant"),
    "log and mae": (TABLE, {"target_transform": "log", "cv": {"metric": "mae"}}, set(), "change in log y"),
    "many paths": (TABLE, {"select_k_best": {"k": [1, 2, 3]}}, set(), "and k 3; grey is the 11 others"),
    "textbook": (TABLE, {"penalty": {"l1": [0.0, 1.0, 50.0], "l2": [0.0, 1e4]}}, set(), "path, with l2 0;"),
    "undefined scores": (
        wide(12, 20),
        {"penalty": {"type": "ridge", "l2": [0.0, 1.0, 10.0]}, "cv": {"folds": "loo"}},
        set(),
        "score is undefined",
    ),
    "blow-up": (
        wide(20, 17).assign(y=TABLE.y),
        {"penalty": {"type": "ridge", "lambdas": [0.0, 1.0, 9.0]}},
        set(),
        "off the scale",
    ),
    "leak": (TABLE.assign(c=TABLE.y * 2), {}, set(), "Suspiciously good"),
    "huge target": (TABLE.assign(y=TABLE.y * 1e60), {}, set(), "explains"),
    "tiny target": (TABLE.assign(y=TABLE.y * 1e-60), {}, set(), "explains"),
    "far target": (TABLE.assign(y=TABLE.y + 1e12), {}, set(), "explains"),
    "two levels only": (TABLE[["y"]].assign(side=np.where(TABLE.a > 5, "l", "r")), {}, set(), "are collinear"),
}


@pytest.mark.parametrize(("table", "config", "absent", "words"), MODELS.values(), ids=MODELS)
def test_every_kind_of_model_has_a_report(fit, table, config, absent, words):
    trained = fit(table, **config)
    page = page_of(trained)
    plots = plots_in(page)

    assert set(plots) == GAUSSIAN_PLOTS - absent - {"fit"}
    assert words in words_in(page)
    for content in [words_in(page), *(svg.decode() for svg in plots.values())]:
        assert not re.search(r"\b(nan|inf)\b", content)
    for name in absent:
        with pytest.raises(NotFound):
            plot_of(trained, name)


def test_a_single_feature_is_drawn_with_its_lines(fit):
    trained = fit(TABLE[["a", "y"]], penalty={"type": "ridge", "lambdas": [0.0, 0.5, 2.0]})

    assert {"λ = 0", "λ = 0.5", "λ = 2"} <= set(texts_in(plot_of(trained, "fit")))
    assert set(plots_in(page_of(trained))) == GAUSSIAN_PLOTS


def test_a_date_feature_with_gaps_has_dates_on_its_axis(fit):
    days = pd.Series(pd.date_range("2019-06-01", periods=60, freq="MS")).mask(TABLE.c > 1.5)
    trained = fit(pd.DataFrame({"day": days, "y": TABLE.y + np.arange(60)}), target_transform="log")

    assert "2022" in texts_in(plot_of(trained, "fit"))


def test_callers_text_stays_text(fit):
    names = ["<script>", "$a_b$", "x'); --", "=1+1", "_hidden", "방 개수", "bell\x07\u202e", "long" * 60]
    table = wide(60, len(names)).set_axis([*names, "y"], axis=1)
    table = table.assign(kind=["<b>", "$\\frac$"] * 30, **{"</title>$y$": table[names].sum(axis=1)})
    trained = fit(table.drop(columns="y"), target="</title>$y$", penalty={"type": "ridge"})
    page = page_of(trained)
    texts = {name: texts_in(svg) for name, svg in plots_in(page).items()}

    assert "<script" not in page and page.count("</title>") == 1 and "\x07" not in page
    assert "&lt;script&gt;" in page and "&lt;b&gt;" in page and "방 개수" in page
    for plot in ("path", "coefficients"):
        assert {*names[:6], "bell\\x07\\u202e"} <= set(texts[plot])
        assert max(map(len, texts[plot])) < 60
    assert {"$a_b$", "방 개수"} <= set(texts_in(plot_of(trained, "surface", "$a_b$", "방 개수")))


def test_a_page_stays_small_with_thousands_of_terms(fit):
    page = page_of(fit(wide(30, 2000), penalty={"type": "ridge"}, cv={"folds": 3}))

    assert "the band holds the other 1,952" in page
    assert len(page) < 600_000


def test_another_lambda_is_declared_and_kept_in_links(fit):
    warm_up()
    trained = fit(TABLE, penalty={"lambdas": [0.01, 1e20]})
    page = page_of(trained, "1e20")

    assert "This page is at lambda 1e20" in page
    assert 'href="plots/path.svg?lambda=1e%2B20"' in page
    assert not re.search(r'(src|href)="(/|http)', page)
    assert "This page is at" not in page_of(trained)


def test_an_unknown_plot_is_refused_with_the_names(fit):
    with pytest.raises(NotFound, match=r"no plot 'pie'.*contour"):
        plot_of(fit(TABLE), "pie")


def test_a_columns_effect_is_the_spread_of_its_contribution(fit):
    table = TABLE.assign(kind=np.where(TABLE.c > 1, "p", np.where(TABLE.c > 0, "q", "r"))).drop(columns="c")
    trained = fit(table, **at(0.05, 0.0))
    point = trained.model.point(None)
    coefs = dict(zip(trained.model.term_names, trained.model.coefficients(point), strict=True))
    effects = {
        effect.name: effect.size for effect in Subject(trained.model, trained.details, trained.summary, point).effects
    }

    assert effects["kind"] == pytest.approx(("kind_" + table.kind).map(coefs).std(ddof=0))
    assert effects["b"] == pytest.approx((coefs["b"] * table.b).std(ddof=0))


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (wording.number, 348412.3, "348,400"),
        (wording.number, -1.23456e-7, "−1.235e−7"),
        (wording.number, None, "–"),
        (wording.compact, 1_250_000, "1.25M"),
        (wording.ratio, 0.99998484, "0.999985"),
        (wording.score, -1e-9, "0.000"),
    ],
)
def test_numbers_are_written_for_people(write, value, text):
    assert write(value) == text


def test_options_in_warnings_are_set_as_code(fit):
    page = page_of(fit(simulated().assign(id=range(60)), **at(0.1, 0.5)))
    assert "<code>features</code>" in page and "`" not in words_in(page)
