"""The report of a model with curves and pairs, against its predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from service.errors import NotFound
from service.reports.drawing import effects, rows
from service.reports.wording import number
from tests.direct.test_terms import BY_HAND, houses
from tests.direct.training import predict, train_on
from tests.harness import as_columns, refusal
from tests.test_family_reports import drawn
from tests.test_plots import page_of, plot_of, plots_in, texts_in, words_in

TABLE = houses(0)


def test_auto_says_what_it_gained_and_draws_its_effects():
    trained = train_on(TABLE, terms="auto", cv=3)
    page, curve = page_of(trained), trained.model.curve
    straight = min(mean for mean, flexible in zip(curve.mean, curve.axes["flexible"], strict=True) if not flexible)

    assert f"from {number(straight**0.5)} for straight lines to {number(curve.mean.min() ** 0.5)}" in words_in(page)
    assert "Least squares on straight lines" in words_in(page) and "It uses 5 of 5 columns" in words_in(page)
    assert {"effect_1", "effect_12"} <= set(plots_in(page)) and "shrinkage" not in plots_in(page)
    assert "Straight lines" in texts_in(plot_of(trained, "cv"))
    assert "area × district" in texts_in(plot_of(trained, "coefficients"))
    assert "× district_b" not in words_in(page)


def test_where_straight_lines_win_the_page_says_so():
    table = TABLE[["area", "land"]].assign(y=TABLE.area + np.random.default_rng(0).normal(size=len(TABLE)))
    page = page_of(train_on(table.dropna()[:60], terms="auto", cv=3))
    assert "Curves and pairs were tried" in words_in(page) and "effect_1" not in plots_in(page)


def test_one_features_curve_is_drawn_as_it_predicts():
    terms = {"curves": {"age": [40]}, "gaps": ["age"], "clip": 0.1}
    trained = train_on(TABLE[["age", "y"]], terms=terms, penalty={"lambdas": [0.01]}, cv=None)
    x, y = drawn(rows.draw_fit, trained)[0][-1].get_data()
    assert_allclose(y, predict(trained.model, pd.DataFrame({"age": x})))

    def draw_curve(canvas, subject):
        return effects.draw_effect(canvas, subject, next(own for own in subject.effects if own.name == "age"))

    x, y = drawn(draw_curve, trained)[0][-1].get_data()
    assert_allclose(np.diff(y), np.diff(predict(trained.model, pd.DataFrame({"age": x}))), atol=1e-12)
    assert "per unit between these knots" in words_in(page_of(trained))
    with pytest.raises(NotFound, match="has 2 effects"):
        plot_of(trained, "effect_3")


def test_each_kind_of_effect_is_served_with_names_as_text(api):
    name = "<b>$x$"
    pairs = [["area", name], [name, "sold.hour"], ["sold.season", "sold"]]
    table = houses(0, family="binomial").rename(columns={"district": name})
    terms, penalty = BY_HAND | {"interactions": pairs}, {"type": "ridge", "lambdas": [0.1, 0.01]}
    route = f"/models/{api.train(as_columns(table), target='y', terms=terms, penalty=penalty, cv=2)['id']}"
    listed = api.read(f"{route}/effects", **{"lambda": 0.05})["effects"]

    assert {effect["kind"] for effect in listed} == {"line", "curve", "levels", "calendar", "gap", "pair"}
    for rank, effect in enumerate(listed, 1):
        svg = api.get(f"{route}/plots/effect_{rank}.svg?lambda=0.05").raise_for_status().content
        assert all(column in " ".join(texts_in(svg)) for column in effect["columns"])
    refusal(api.get(f"{route}/plots/effect_12.svg"), 404)
    assert name not in api.get(f"{route}/report").raise_for_status().text


def test_the_page_names_the_stable_columns_and_the_relaxed_group_penalty(api):
    table = TABLE.assign(y=TABLE.y + TABLE.area / 10, **{f"noise{at}": houses(at + 1).area for at in range(6)})
    penalty = {"type": "lasso", "groups": "columns", "relax": [0.5], "adaptive": True}
    model = api.train(as_columns(table), target="y", penalty=penalty, stability={"resamples": 20}, cv=3)
    route = f"/models/{model['id']}"
    page, found = api.get(f"{route}/report").raise_for_status().text, api.read(f"{route}/stability")
    words = words_in(page)

    assert "by relaxed adaptive group lasso" in words and "gamma 0.5" in words
    assert "area (100%)" in words and f"at most {number(found['false_positives'], 2)}" in words
    assert all((f"{own['name']} ({own['frequency']:.0%})" in words) == own["selected"] for own in found["columns"])
    assert "area" in texts_in(plots_in(page)["stability"])
    assert "relaxed" in api.get(f"{route}/contour").json()["detail"]
