"""Curves, pairs, calendar terms, gaps and clipping, without a server, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from service.model.stored import model_from_plain, to_plain
from tests.direct.training import predict, train_on
from tests.fitting import oracle
from tests.fitting.targets import draw

KNOTS = [20, 40, 65]
BY_HAND = {"curves": {"age": KNOTS}, "calendar": ["sold.weekday"], "gaps": ["land"], "clip": 0.02}


def houses(seed, rows=400, family="gaussian", noise=0.3):
    rng = np.random.default_rng(seed)
    sold = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 24 * 1200, rows), "h")
    table = pd.DataFrame(
        {"age": rng.uniform(0, 90, rows), "area": rng.gamma(5, 20, rows), "land": rng.normal(size=rows)}
    )
    table = table.assign(district=rng.choice(list("abcd"), rows), sold=sold.strftime("%Y-%m-%dT%H:%M:%S"))
    lacks_land = rng.random(rows) < 0.15
    signal = (
        abs(table.age - 40) / 20
        + (table.area - 100) / 50 * (table.district == "b")
        + 0.8 * (sold.day_of_week > 4)
        + lacks_land
    )
    table = table.assign(land=table.land.mask(lacks_land), age=table.age.mask(rng.random(rows) < 0.05))
    linear = signal.to_numpy() - 1.5
    return table.assign(y=linear + noise * rng.normal(size=rows) if family == "gaussian" else draw(rng, family, linear))


def rmse(model, table):
    return np.sqrt(np.mean((predict(model, table) - table.y) ** 2))


def blocks_by_hand(rows, training):
    """BY_HAND's terms, with a pair of `area` and `district`. Limits and knots come from all of `training`."""

    def clipped(table, name):
        values, limits = (days(own) if name == "sold" else own[name] for own in (table, training))
        return values.clip(*limits.quantile([0.02, 0.98])).to_numpy()

    def days(table):
        return (pd.to_datetime(table.sold) - pd.Timestamp(0)) / pd.Timedelta(days=1)

    ends = [np.nanmin(clipped(training, "age")), *KNOTS, np.nanmax(clipped(training, "age"))]
    ramps = np.clip((clipped(rows, "age")[:, None] - ends[:-1]) / np.diff(ends), 0, 1)
    weekdays = pd.to_datetime(rows.sold).dt.day_of_week.to_numpy()[:, None] == np.arange(7)
    singles = [
        *(clipped(rows, name) for name in ("area", "land", "sold")),
        rows.land.isna(),
        *(rows.district == own for own in "abcd"),
    ]
    return [ramps, weekdays * 1.0, *(np.array(own, float)[:, None] for own in singles)]


def oracle_fit(estimator, rows, training):
    """Each block is filled with its means on `rows`, and scaled as a whole."""
    blocks = blocks_by_hand(rows, training)
    means = [np.nanmean(own, axis=0) for own in blocks]
    scales = [np.sqrt(np.nan_to_num(own - mean).var(axis=0).sum()) for own, mean in zip(blocks, means, strict=True)]

    def terms(table):
        parts = zip(blocks_by_hand(table, training), means, scales, strict=True)
        return np.hstack([np.nan_to_num(own - mean) / scale for own, mean, scale in parts])

    estimator.fit(terms(rows), rows.y)
    return lambda table: (
        estimator.predict_proba(terms(table))[:, 1] if hasattr(estimator, "C") else estimator.predict(terms(table))
    )


ESTIMATORS = {
    "ridge": lambda rows: Ridge(0.02 * rows),
    "lasso": lambda rows: Lasso(0.02, tol=1e-13, max_iter=10**6),
    "binomial": lambda rows: LogisticRegression(C=1 / (0.02 * rows), solver="newton-cholesky", tol=1e-12),
}


@pytest.mark.parametrize("rows", [50, 400])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_terms_by_hand_equal_a_pipeline_refitted_in_each_fold(kind, rows):
    family = "binomial" if kind == "binomial" else "gaussian"
    table, new = houses(0, rows, family), houses(1, 50, family).assign(area=np.linspace(-1e3, 1e3, 50))
    penalty = {"type": "lasso" if kind == "lasso" else "ridge", "lambdas": [0.02]}
    model = train_on(table, terms=BY_HAND, penalty=penalty, cv={"folds": 3, "metric": "mse"}).model
    assert_allclose(predict(model, new), oracle_fit(ESTIMATORS[kind](rows), table, table)(new), 1e-6, 1e-8)
    errors = []
    for rest, held in (StratifiedKFold if kind == "binomial" else KFold)(3, shuffle=True, random_state=0).split(
        table, table.y
    ):
        fitted = oracle_fit(ESTIMATORS[kind](len(rest)), table.iloc[rest], table)
        errors.append(np.mean((fitted(table.iloc[held]) - table.y.iloc[held]) ** 2))
    assert model.curve.mean[0] == pytest.approx(np.mean(errors), 1e-6)
    assert {"age 20 to 40", "land is missing", "sold weekday Sunday"} < set(model.term_names)


@pytest.mark.parametrize("rows", [60, 3000])
def test_a_pair_spans_the_products_of_its_columns_pieces(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"a": rng.integers(3, size=rows) ** 2, "b": rng.uniform(size=rows), "c": rng.choice(list("xyz"), rows)}
    )
    table["y"] = table.a * table.b + (table.c == "x") * table.a**2 + rng.normal(size=rows)
    terms = {"curves": {"a": 3, "b": 7}, "interactions": [["a", "b"], ["c", "a"]]}
    trained = train_on(table, terms=terms, penalty={"type": "ridge", "lambdas": [0]}, cv=None)
    knots = trained.summary.config["terms"]["curves"]["b"]
    hats = np.column_stack([np.interp(table.b, knots, own) for own in np.eye(len(knots))])
    a, c = pd.get_dummies(table.a).to_numpy(), pd.get_dummies(table.c).to_numpy()
    products = np.hstack([(a[:, :, None] * other[:, None]).reshape(rows, -1) for other in (hats, c)])
    expected = LinearRegression(fit_intercept=False, tol=1e-11).fit(products, table.y).predict(products)
    assert_allclose(predict(trained.model, table), expected, atol=1e-6)
    assert {"a × b", "c_x × a 1 to 4"} < set(trained.model.term_names)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_auto_finds_what_is_there_and_its_config_gives_the_same_model(family):
    table, new = houses(2, 2500, family), houses(3, 500, family)
    trained = train_on(table, terms="auto", family=family)
    config = trained.summary.config
    assert ["area", "district"] in config["terms"]["interactions"]
    assert ("age" in config["terms"]["curves"], config["terms"]["gaps"]) == (True, ["age", "land"])
    assert "sold.weekday" in config["terms"]["calendar"]
    assert trained.summary.metrics.cv.deviance < 0.97 * train_on(table, family=family, cv=5).summary.metrics.cv.deviance
    assert_allclose(predict(train_on(table, **config).model, new), predict(trained.model, new), 1e-5, 1e-6)
    assert (predict(model_from_plain(to_plain(trained.model)), new) == predict(trained.model, new)).all()


def test_auto_beats_boosting_and_its_validated_error_is_that_of_new_rows():
    def friedman(seed, rows):
        x = np.random.default_rng(seed).uniform(size=(rows, 11))
        signal = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
        return pd.DataFrame(x[:, :10]).add_prefix("x").assign(y=signal + 6 * x[:, 10])

    new, ratios = friedman(99, 4000), []
    for seed in range(4):
        table = friedman(seed, 1000)
        trained = train_on(table, terms="auto")
        ratios.append(trained.summary.metrics.cv.rmse / rmse(trained.model, new))
    with threadpool_limits(1):  # Its threads spin while other tests have the cores.
        boosted = HistGradientBoostingRegressor().fit(table.drop(columns="y"), table.y).predict(new.drop(columns="y"))
    assert rmse(trained.model, new) < 0.9 * np.sqrt(np.mean((boosted - new.y) ** 2))
    assert np.mean(ratios) == pytest.approx(1, abs=0.03)


def test_a_column_that_the_table_is_sorted_by_gets_its_curve():
    x = np.repeat(np.arange(10.0), 1000)
    table = pd.DataFrame({"x": x, "y": (x - 4.5) ** 2 + np.random.default_rng(0).normal(size=len(x))})
    assert train_on(table, terms="auto").summary.metrics.cv.rmse < 1.05


@pytest.mark.parametrize(("rows", "noise"), [(500, 0.01), (500, 3), (60, 0.3)])
def test_auto_loses_nothing_on_straight_lines(rows, noise):
    def straight(seed, rows):
        x = np.random.default_rng(seed).normal(size=(rows, 13))
        return pd.DataFrame(x[:, :12]).add_prefix("x").assign(y=x[:, :4] @ [3, -2, 1, 1] + noise * x[:, 12])

    table, new = straight(0, rows), straight(1, 3000)
    assert rmse(train_on(table, terms="auto").model, new) < 1.03 * rmse(train_on(table).model, new)


@pytest.mark.parametrize("seed", range(6))
def test_auto_finds_nothing_in_noise(seed):
    table = houses(seed, 200).assign(
        y=draw(np.random.default_rng(seed), ["gamma", "binomial"][seed % 2], np.zeros(200))
    )
    summary = train_on(table, terms="auto", cv=5).summary
    assert "no_better_than_mean" in [warning.code for warning in summary.warnings]


def test_auto_takes_a_logarithm_where_effects_multiply_and_never_predicts_below_zero():
    table = houses(4, 600)
    assert train_on(table.assign(y=np.exp(2 * table.y)), terms="auto").summary.config["target_transform"] == "log"
    assert train_on(table.assign(y=table.y + 4), terms="auto").summary.config["target_transform"] is None
    x = np.random.default_rng(0).uniform(size=(300, 3))
    line = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x[:, 0] + x[:, 1] + x[:, 2] / 10})
    line.loc[line.y.idxmin(), "y"] = 0
    wild = predict(train_on(line, terms="auto").model, pd.DataFrame({"a": [-1e9, 1e9], "b": [0, 0.5]}))
    assert (wild[0] >= 0, wild[1] < 2) == (True, True)


@pytest.mark.parametrize("terms", ["auto", {"curves": {"age": 12}, "gaps": ["age"]}])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_bounds_hold_a_curves_slope_everywhere(terms, family):
    model = train_on(houses(5, 600, family), terms=terms, penalty={"bounds": {"age": [0, 0.03]}}, cv=3).model
    for row in range(3):
        rows = houses(6).iloc[[row] * 241].assign(age=np.linspace(-10, 110, 241))
        predictions = predict(model, rows)
        slopes = np.diff(model.family.link(predictions)) / 0.5
        assert (slopes.min(), slopes.max()) == pytest.approx((0, 0.03), abs=1e-9)


def test_a_factor_covers_all_of_a_columns_terms():
    terms = BY_HAND | {"interactions": [["district", "age"]], "gaps": ["age"]}
    model = train_on(
        houses(0), terms=terms, penalty={"type": "lasso", "factors": {"age": 1e9}, "lambdas": [1e-3]}
    ).model
    assert [name for name in np.array(model.term_names)[model.path.terms] if "age" in name] == []


def test_under_time_folds_a_trend_extends_and_the_week_repeats():
    days = pd.date_range("2021-01-01", periods=700)
    truth = 50 + 0.2 * np.arange(700) + 8 * (days.day_of_week == 5)
    table = pd.DataFrame(
        {"step": range(700), "day": days.strftime("%Y-%m-%d"), "y": truth + np.random.default_rng(0).normal(size=700)}
    )
    model = train_on(table[:400], terms="auto", cv={"time_column": "step"}).model
    assert_allclose(predict(model, table[400:]), truth[400:], atol=1.5)


@pytest.mark.parametrize("columns", [400, 2500])
def test_a_very_wide_table_gets_fewer_flexible_terms(columns):
    x = np.random.default_rng(0).normal(size=(80, columns))
    summary = train_on(
        pd.DataFrame(x).add_prefix("x").assign(y=3 * x[:, 0] - 2 * x[:, 1] + x[:, 2] / 3), terms="auto", cv=3
    ).summary
    assert (summary.config["terms"]["curves"], summary.metrics.cv.r2 > 0.9) == ({}, True)


OTHER_OPTIONS = [
    {"weight_column": "w", "test": 0.2},
    {"penalty": "lasso", "select_k_best": [5, 40]},
    {"penalty": {"l1_ratios": [0.5]}, "encoders": {"colour": "target", "size": "count"}, "unseen": "zero"},
    {"penalty": {"factors": {"x0": 0, "colour": 2}, "bounds": {"x1": [None, 0]}}, "target_transform": "log"},
    {"penalty": {"l1": [5], "l2": [1, 10]}, "cv": {"group_column": "group", "metric": "mae"}},
    {"cv": {"fold_column": "fold"}, "fill": 30, "family": "gamma", "exposure_column": "w"},
    {"cv": "loo", "penalty": "ridge"},
    {"cv": None, "offset_column": "w"},
]


@pytest.mark.parametrize("options", OTHER_OPTIONS, ids=lambda options: " ".join(options))
def test_auto_works_with_other_options_and_predicts_its_training_fit(options):
    table = oracle.random_table(1, 70 if options.get("cv") == "loo" else 300)
    table = table.assign(y=table.y + (table.x1 - 30) ** 2 / table.x1.var())
    trained = train_on(table, terms="auto", features=oracle.features_of(table), **options)
    rows, _ = oracle.split_test(table, {"test": {"fraction": 0.2, "seed": 0}} if "test" in options else {})
    is_cross_fitted = "encoders" in options  # Then training rows had other encodings than predictions do.
    error = oracle.score("mse", rows, predict(trained.model, rows), options)
    assert trained.summary.metrics.train.mse == pytest.approx(error, 0.05 if is_cross_fitted else 1e-9)
    assert_allclose(predict(train_on(table, **trained.summary.config).model, rows), predict(trained.model, rows), 1e-6)
