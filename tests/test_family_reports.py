"""The reports of the other families, against the model's JSON and scikit-learn."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from service.errors import NotFound
from service.reports import PLOT_NAMES
from service.reports.drawing import ranked, rows
from service.reports.drawing.canvas import Canvas
from service.reports.subject import Subject
from tests.browser import new_page
from tests.direct.training import train_on
from tests.harness import ROOT, refusal
from tests.test_geometry import at
from tests.test_plots import page_of, plot_of, plots_in, texts_in, words_in

POLICIES = pd.read_csv(ROOT / "examples/policies.csv")
FEW = POLICIES[:300]
RENEWAL = {"target": "renewed", "features": ["age", "power", "region"]}
CLAIMS = RENEWAL | {"target": "claims", "family": "poisson", "exposure_column": "years"}
OF_CLASSES = {"roc", "calibration", "lift", "cv", "path", "coefficients"}
OF_AMOUNTS = OF_CLASSES - {"roc"} | {"predicted", "residuals"}
EMPTY = {"penalty": {"type": "lasso", "lambdas": [100, 50]}}
ONE_LEAVES = FEW.assign(renewed=FEW.index > 2, fold=FEW.index % 3)


def drawn(draw, trained):
    """The plot's lines, and its caption."""
    canvas = Canvas("")
    caption = draw(canvas, Subject(trained.model, trained.details, trained.summary, trained.model.point(None)))
    return canvas.axes.lines, caption


def table_in(page, name):
    """The numbers on each line that has any."""
    table = re.search(rf'<table id="{name}".*?</table>', page, re.S)[0].replace("−", "-").replace(",", "")
    lines = [re.findall(r"<td>([-\d.e]+)%?</td>", line) for line in table.split("<tr")]
    return [list(map(float, line)) for line in lines if line]


# Each: a table, a config, its plots, and words that the page must hold.
MODELS = {
    "binomial": (FEW, RENEWAL, OF_CLASSES, "ranks “yes” above “no”"),
    "by auc": (FEW, RENEWAL | {"cv": {"metric": "auc"}, "positive": "no"}, OF_CLASSES, "log odds of renewed = “no”"),
    "rare class": (ONE_LEAVES, RENEWAL | {"positive": False, "penalty": "ridge"}, OF_CLASSES, "lower threshold"),
    "empty": (FEW, RENEWAL | EMPTY, OF_CLASSES - {"path", "coefficients"}, "gain over predicting the base rate"),
    "separable": (
        FEW.assign(renewed=FEW.region == "city"),
        RENEWAL,
        OF_CLASSES,
        "The columns separate the classes without an error",
    ),
    "unpenalized": (FEW, RENEWAL | at(0, 0), OF_CLASSES - {"cv", "path"}, "by maximum likelihood"),
    "poisson": (FEW, CLAIMS, OF_AMOUNTS, "The logarithm of years is added"),
    "only exposure": (FEW, CLAIMS | EMPTY, OF_AMOUNTS - {"path", "coefficients"}, "differ only by the exposure"),
    "gamma": (
        FEW[FEW.cost > 0],
        RENEWAL | {"target": "cost", "family": "gamma", "penalty": "ridge"},
        OF_AMOUNTS,
        "Ratio of means",
    ),
    "tweedie": (FEW, CLAIMS | {"target": "cost", "family": "tweedie", "power": 1.3}, OF_AMOUNTS, "with power 1.3"),
}


@pytest.mark.parametrize(("table", "config", "names", "words"), MODELS.values(), ids=MODELS)
def test_each_family_has_its_own_plots_and_words(table, config, names, words):
    trained = train_on(table, **config)
    page = page_of(trained)
    plots = plots_in(page)

    assert set(plots) == names
    assert words in words_in(page)
    everything = " ".join([words_in(page), *(text for svg in plots.values() for text in texts_in(svg))])
    assert not re.search(r"(?i)least.squares|RSS|R²|RMSE|squared|\b(nan|inf)\b", everything)
    for name in set(PLOT_NAMES) - names:
        with pytest.raises(NotFound):
            plot_of(trained, name)


@pytest.mark.parametrize(
    ("config", "measures", "absent"),
    [
        (RENEWAL, ["log_loss", "auc", "accuracy"], "residuals"),
        (CLAIMS, ["deviance", "mae", "deviance_explained"], "roc"),
    ],
)
def test_the_tables_hold_the_figures_of_the_json(api, config, measures, absent):
    model = api.train(POLICIES, test=0.2, penalty="ridge", **config)
    address = f"/models/{model['id']}"
    page = api.get(f"{address}/report").raise_for_status().text
    errors = table_in(page, "errors")
    for line, part in ((0, "test"), (1, "baseline"), (2, "cv"), (4, "train")):
        assert_allclose(errors[line], [model["metrics"][part][name] for name in measures], atol=5.1e-4)

    terms = api.read(f"{address}/coefficients")["terms"]
    shown = sorted(line[:2] for line in table_in(page, "terms")[1:])
    assert_allclose(shown, sorted([term["coefficient"], term["ratio"]] for term in terms), rtol=1e-3)
    assert "binomial" in refusal(api.get(f"{address}/plots/{absent}.svg"), 404)
    assert "gaussian" in refusal(api.get(f"{address}/plots/tradeoff.svg"), 404)


def test_roc_calibration_and_confusion_are_those_of_scikit_learn():
    table = POLICIES[:800].assign(age=POLICIES.age + np.random.default_rng(0).random(1500))  # Without ties.
    features, actual = table[["age", "power"]], table.renewed == "yes"
    trained = train_on(
        table, target="renewed", features=list(features), **at(1e-9, 0) | {"cv": {"folds": 4, "seed": 3}}
    )
    oracle = make_pipeline(StandardScaler(), LogisticRegression(C=np.inf, tol=1e-10))
    folds = StratifiedKFold(4, shuffle=True, random_state=3)
    predicted = cross_val_predict(oracle, features, actual, cv=folds, method="predict_proba")[:, 1]

    (curve, _), caption = drawn(ranked.draw_roc, trained)
    assert_allclose(curve.get_data(), metrics.roc_curve(actual, predicted, drop_intermediate=False)[:2], atol=1e-12)
    assert f"{metrics.roc_auc_score(actual, predicted):.3f}" in caption
    (_, dots), _ = drawn(ranked.draw_calibration, trained)
    deciles = pd.DataFrame({"expected": predicted, "observed": actual}).groupby(pd.qcut(predicted, 10)).mean()
    assert_allclose(dots.get_xydata(), deciles, rtol=1e-5)
    confusion = [line[:2] for line in table_in(page_of(trained), "confusion")]
    assert confusion == metrics.confusion_matrix(actual, predicted >= 0.5).tolist()


def test_the_confusion_table_is_by_weight():
    trained = train_on(FEW, target="renewed", features=["age"], weight_column="years", **at(0, 0))
    oracle = LogisticRegression(C=np.inf, tol=1e-10).fit(FEW[["age"]], FEW.renewed, FEW.years)
    wanted = metrics.confusion_matrix(FEW.renewed, oracle.predict(FEW[["age"]]), sample_weight=FEW.years)

    shown = [line[:2] for line in table_in(page_of(trained), "confusion")]
    assert_allclose(shown, 100 * wanted / wanted.sum(), rtol=5e-3)


def test_held_out_rows_of_one_class_have_no_roc_curve():
    table = FEW.assign(day=FEW.index, renewed=FEW.renewed.mask(FEW.index >= 270, "no"))
    page = page_of(train_on(table, cv={"time_column": "day"}, test=0.1, penalty="ridge", **RENEWAL))

    assert set(plots_in(page)) == OF_CLASSES - {"roc", "lift"}
    assert table_in(page, "confusion")[1] == [0, 0]


def test_lift_and_means_are_those_of_the_test_rows():
    trained = train_on(
        POLICIES, **CLAIMS | at(0, 0) | {"features": ["age", "power"], "test": {"fraction": 0.2, "seed": 1}}
    )
    known, test = train_test_split(POLICIES, test_size=0.2, random_state=1)
    oracle = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)
    oracle.fit(known[["age", "power"]], known.claims / known.years, known.years)
    expected = oracle.predict(test[["age", "power"]]) * test.years
    in_top = test.claims[expected.nlargest(30).index].sum() / test.claims.sum()

    (curve, _), caption = drawn(ranked.draw_lift, trained)
    assert np.interp(0.1, *curve.get_data()) == pytest.approx(in_top)
    assert f"a lift of {10 * in_top:.1f}" in caption
    _, caption = drawn(ranked.draw_calibration, trained)
    assert f"{test.claims.mean():.4g} observed, and {expected.mean():.4g} expected" in caption


@pytest.mark.parametrize(
    ("config", "oracle"),
    [
        ({"target": "renewed"}, LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)),
        ({"target": "claims", "family": "poisson"}, PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)),
    ],
)
def test_a_single_feature_is_drawn_through_the_link(config, oracle):
    lines, _ = drawn(rows.draw_fit, train_on(FEW, features=["age"], **at(0, 0), **config))
    ages, heights = next(line for line in lines if line.get_label() == "λ = 0").get_data()
    oracle.fit(FEW[["age"]].to_numpy(), FEW[config["target"]])
    wanted = oracle.predict(ages[:, None]) if "family" in config else oracle.predict_proba(ages[:, None])[:, 1]

    assert_allclose(heights, wanted, rtol=1e-5)


def test_a_gaussian_model_names_its_offset():
    table = FEW.assign(y=FEW.age + 10 * FEW.years + FEW.claims)
    words = words_in(page_of(train_on(table, features=["years"], offset_column="age", penalty="ridge")))

    assert "counting the offset" in words and "The offset alone" in words and "age is added" in words


def test_long_and_hostile_classes_stay_text_and_fit_a_phone(service):
    classes = {"yes": "<script>alert(1)</script> of a long kind", "no": "<script>alert(2)</script> of a long kind"}
    trained = train_on(FEW.assign(renewed=FEW.renewed.map(classes), power=FEW.power * 1e4), penalty="lasso", **RENEWAL)
    with new_page(service.url) as page:
        page.set_viewport_size({"width": 320, "height": 700})
        page.set_content(page_of(trained))
        assert len(set(page.locator("#confusion thead th").all_inner_texts())) == 3
        assert "“<" in page.inner_text(".verdict")
        overflowing = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText)"
        assert page.eval_on_selector_all("html, .scroll, td, th, dd", overflowing) == []
