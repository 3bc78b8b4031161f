"""The geometry of two coefficients, against the raw rows and the optimality conditions."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from service.errors import InvalidInput, NotFound
from service.reports.geometry import contour
from service.tables.dataset import Dataset, write_dataset
from service.tables.formats.opening import open_table
from service.tables.options import ReadOptions
from service.training.planning.config import TrainingConfig
from service.training.train import train


def simulated(rows=60):
    rng = np.random.default_rng(0)
    a, noise, c, error = rng.normal(size=(4, rows))
    b = 0.6 * a + noise
    return pd.DataFrame({"a": 5 + 2 * a, "b": b / 4, "c": c, "y": 30 + 3 * a - 2 * b + 0.5 * c + error})


@pytest.fixture
def fit(tmp_path):
    def fit(table, **config):
        folder, options = Path(tempfile.mkdtemp(dir=tmp_path)), ReadOptions()
        table.to_parquet(folder / "table", index=False)
        profile = write_dataset(open_table(folder / "table", options, 2**30), options, folder / "rows")
        return train(Dataset(profile, folder / "rows"), TrainingConfig(**{"target": "y"} | config))

    return fit


def at(strength, l1_ratio, **penalty):
    return {"cv": None, "penalty": {"lambdas": [strength], "l1_ratios": [l1_ratio], **penalty}}


def picture_of(trained, x=None, y=None, lambda_=None):
    return contour(trained.model, trained.details, trained.model.point(lambda_), x, y)


def rss_from_rows(table, trained, picture, x, y, lambda_=None):
    """With the two coefficients moved to (x, y), and the others as fitted."""
    weights = table.w / table.w.mean() if "w" in table else np.ones(len(table))
    features = table[trained.model.term_names]
    centred = features - np.average(features, 0, weights)
    scales = np.sqrt(np.average(centred**2, 0, weights))
    target = np.log(table.y) if trained.summary.config["target_transform"] else table.y
    coefs = dict(zip(features, trained.model.coefficients(trained.model.point(lambda_)) * scales, strict=True))
    coefs |= {"intercept": np.average(target, 0, weights)} | {picture.x.name: x, picture.y.name: y}
    terms = (centred / scales).assign(intercept=1.0)
    return weights @ (target - terms @ pd.Series(coefs)) ** 2


CASES = {
    "lasso": (at(0.3, 1.0), "diamond"),
    "lasso at a corner": (at(1.2, 1.0), "diamond"),
    "ridge": (at(0.5, 0.0), "circle"),
    "elastic net": (at(0.3, 0.5), "rounded_diamond"),
    "own units": (at(0.05, 0.0) | {"standardize": False}, "ellipse"),
    "factors": (at(0.1, 0.5, factors={"a": 4}), "rounded_diamond"),
    "one unpenalized": (at(0.3, 0.5, factors={"a": 0}), "band"),
    "both unpenalized": (at(0.3, 0.5, factors={"a": 0, "b": 0}), "plane"),
    "bounds": (at(0.1, 0.5, bounds={"a": (0, 0.6), "b": (-1.5, None)}), "rounded_diamond"),
    "bounded band": (at(0.1, 1.0, factors={"a": 0}, bounds={"a": (None, 0.5)}), "band"),
    "origin": (at(100.0, 1.0), "point"),
    "least squares": (at(0.0, 0.0), "circle"),
    "log target": (at(0.005, 1.0) | {"target_transform": "log"}, "diamond"),
}


@pytest.mark.parametrize(("config", "shape"), CASES.values(), ids=CASES)
def test_the_solution_is_the_lowest_point_of_the_region(fit, config, shape):
    table = simulated()
    trained = fit(table, **config)
    picture = picture_of(trained, "a", "b")
    solution, corners = picture.solution, np.array(picture.boundary)

    assert picture.region == shape
    assert picture.boundary[0] == picture.boundary[-1]
    assert solution.rss == pytest.approx(rss_from_rows(table, trained, picture, solution.x, solution.y))
    # The RSS is convex, so it is enough that it does not fall on setting out toward any corner.
    step, place = 1e-4, np.array([solution.x, solution.y])
    slope = [
        rss_from_rows(table, trained, picture, *(place + move))
        - rss_from_rows(table, trained, picture, *(place - move))
        for move in step * np.eye(2)
    ]
    assert ((corners - place) @ slope / (2 * step) >= -1e-5).all()
    assert (corners.min(axis=0) <= place + 1e-12).all() and (place - 1e-12 <= corners.max(axis=0)).all()


@pytest.mark.parametrize("lambda_", ["1", "0.4"], ids=["stored", "interpolated"])
@pytest.mark.parametrize("x", ["a", "intercept"])
def test_the_surface_is_the_weighted_rss_of_the_rows_anywhere_on_the_path(fit, x, lambda_):
    table = simulated().assign(w=np.arange(60) % 3 + 1.0)
    trained = fit(table, weight_column="w", penalty={"lambdas": [0.01, 1.0]})
    picture = picture_of(trained, x, "b", lambda_)

    for i, j in [(0, 0), (0, 60), (17, 44), (60, 3)]:
        expected = rss_from_rows(table, trained, picture, picture.x.values[j], picture.y.values[i], lambda_)
        assert picture.rss[i][j] == pytest.approx(expected)


def test_the_boundary_is_the_level_set_of_the_penalty_through_the_solution(fit):
    picture = picture_of(fit(simulated(), **at(0.1, 0.3, factors={"a": 4})), "a", "b")
    solution, corners = np.array([picture.solution.x, picture.solution.y]), np.array(picture.boundary)

    def penalty(coefs):
        return (0.3 * np.abs(coefs) + 0.7 / 2 * coefs**2) @ [4, 1]

    assert_allclose(penalty(corners), penalty(solution))
    assert np.abs(corners - solution).sum(axis=1).min() < 1e-9
    assert (np.diff(np.unwrap(np.arctan2(corners[:, 1], corners[:, 0]))) > -1e-12).all()


def test_bounds_cut_the_region(fit):
    table = simulated()
    corners = np.array(picture_of(fit(table, **CASES["bounds"][0]), "a", "b").boundary)

    assert_allclose([corners[:, 0].min(), corners[:, 0].max()], [0, 0.6 * table.a.std(ddof=0)])
    assert corners[:, 1].min() == pytest.approx(-1.5 * table.b.std(ddof=0))


def test_least_squares_refits_the_pair_with_the_others_held(fit):
    table = simulated()
    trained = fit(table, **at(0.2, 0.5))
    picture = picture_of(trained)
    rest = table.y - trained.model.coefficients(trained.model.point(None))[2] * table.c
    coefs, (rss,), *_ = np.linalg.lstsq(table[["a", "b"]].assign(one=1.0), rest)

    assert (picture.x.name, picture.y.name) == ("a", "b")
    lowest = picture.least_squares
    assert_allclose([lowest.x, lowest.y, lowest.rss], [*coefs[:2] * table[["a", "b"]].std(ddof=0), rss])


def test_a_single_term_is_drawn_against_the_intercept_in_a_band(fit):
    table = simulated()[["a", "y"]]
    picture = picture_of(fit(table, **at(1.0, 0.0)))
    corners = np.array(picture.boundary)

    assert (picture.x.is_intercept, picture.y.name, picture.region) == (True, "a", "band")
    assert picture.solution.x == pytest.approx(table.y.mean())
    assert picture.least_squares.y == pytest.approx(2 * picture.solution.y)
    assert_allclose(np.abs(corners[:, 1]), picture.solution.y)
    assert set(corners[:, 0]) == {picture.x.values[0], picture.x.values[-1]}


def test_collinear_terms_have_no_least_squares_point_and_are_not_the_default(fit):
    table = simulated().assign(side=["left", "right"] * 30)
    trained = fit(table.assign(y=table.y + 40 * (table.side == "left")), **at(0.1, 0.5))

    assert picture_of(trained, "side_left", "side_right").least_squares is None
    assert picture_of(trained).y.name == "a"


def test_a_column_named_intercept_is_reached_as_y(fit):
    trained = fit(simulated().rename(columns={"a": "intercept"}), **at(0.1, 0.5))
    picture = picture_of(trained, "intercept", "intercept")

    assert (picture.x.is_intercept, picture.y.is_intercept) == (True, False)


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ("aa", None, "not a term of this model. Send a term such as 'a'"),
        ("a", "a", "both 'a'"),
        (None, "intercept", "only `x` can be"),
        ("a", "flat", "is constant"),
        ("c", None, "left out by `select_k_best`"),
    ],
)
def test_a_bad_term_is_refused_with_its_cause(fit, x, y, cause):
    table = simulated().assign(flat=1, c=np.arange(60) % 2, b=lambda table: table.y + table.b)
    trained = fit(table, features=["a", "b", "c", "flat"], select_k_best={"k": 2}, **at(0.1, 0.5))

    with pytest.raises(InvalidInput, match=cause):
        picture_of(trained, x, y)


def test_a_model_without_a_varying_term_has_no_geometry(fit):
    with pytest.raises(NotFound, match="constant"):
        picture_of(fit(simulated().assign(a=1), features=["a"]))


def test_the_geometry_and_the_home_page_do_not_load_matplotlib():
    code = "import sys, service.reports.geometry, service.reports.templating; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_terms_resolve_by_case_and_spacing(fit):
    assert picture_of(fit(simulated(), **at(0.1, 0.5)), "a", "B").y.name == "b"
