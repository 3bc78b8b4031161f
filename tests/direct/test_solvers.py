"""The solvers alone, against scikit-learn, SciPy and the optimality conditions written out again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from sklearn.linear_model import enet_path

from service.solvers import cholesky
from service.solvers.path import check_path, solve_path
from service.solvers.problem import Gram, LostDigits, NotOptimal, Penalty, Rows

SHAPES = {"tall": (80, 12), "square": (40, 38), "wide": (15, 300)}
STRENGTHS = np.geomspace(0.8, 0.01, 12)


def regression(seed, rows, terms):
    """Correlated terms of norm 1, as (terms, rows), and a response."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(terms, rows)) + rng.normal(size=rows)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return x, np.array([1, -1, 0.5]) @ x[:3] + 0.05 * rng.normal(size=rows)


def plain_penalty(terms):
    return Penalty(np.ones(terms), np.ones(terms), np.full(terms, -np.inf), np.full(terms, np.inf))


@pytest.mark.parametrize("as_gram", [True, False], ids=["gram", "rows"])
@pytest.mark.parametrize("ratio", [1, 0.5, 0.25])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_path_is_scikit_learns(shape, ratio, as_gram):
    x, y = regression(0, *SHAPES[shape])
    data = Gram(x @ x.T, x @ y) if as_gram else Rows(x, y)
    coefs = solve_path(data, ratio * STRENGTHS, (1 - ratio) * STRENGTHS, plain_penalty(len(x)))
    expected = enet_path(x.T, y, l1_ratio=ratio, alphas=STRENGTHS / len(y), tol=1e-13, max_iter=10**6)[1]
    assert_allclose(coefs, expected.T, atol=1e-8)


@pytest.mark.parametrize("shape", [*SHAPES.values(), (900, 700)], ids=[*SHAPES, "for Lanczos"])
def test_ridge_with_weights_solves_its_normal_equations(shape):
    x, y = regression(1, *shape)
    for weights in (np.ones(len(x)), np.arange(len(x)) % 7 / 2 + (np.arange(len(x)) > 3)):
        penalty = plain_penalty(len(x))._replace(l1_weights=weights, l2_weights=weights)
        coefs = solve_path(Rows(x, y), 0 * STRENGTHS[::5], STRENGTHS[::5], penalty)
        expected = [np.linalg.solve(x @ x.T + np.diag(l2 * weights), x @ y) for l2 in STRENGTHS[::5]]
        assert_allclose(coefs, expected, atol=1e-8)


def test_bounded_least_squares_is_scipys():
    x, y = regression(2, 60, 10)
    lower, upper = np.full(10, -0.02), np.full(10, 0.3)
    coefs = solve_path(Rows(x, y), np.zeros(1), np.zeros(1), plain_penalty(10)._replace(lower=lower, upper=upper))
    assert_allclose(coefs[0], lsq_linear(x.T, y, (lower, upper), "bvls", tol=1e-14).x, atol=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_any_weights_and_bounds_give_a_fixed_point_of_the_proximal_step(seed):
    rng = np.random.default_rng(seed)
    x, y = regression(seed, *list(SHAPES.values())[seed % 3])
    weights = rng.choice([0.3, 1, 4], len(x)) * (np.arange(len(x)) != seed % 5)
    lower, upper = rng.choice([-np.inf, -0.1, 0], len(x)), rng.choice([np.inf, 0.1, 0], len(x))
    ratio = rng.choice([0, 0.3, 1])
    l1, l2 = ratio * STRENGTHS[:, None], (1 - ratio) * STRENGTHS[:, None]
    coefs = solve_path(Rows(x, y), l1[:, 0], l2[:, 0], Penalty(weights, weights, lower, upper))
    moved = coefs + (y - coefs @ x) @ x.T
    shrunk = np.sign(moved) * np.maximum(np.abs(moved) - l1 * weights, 0) / (1 + l2 * weights)
    assert_allclose(np.clip(shrunk, lower, upper), coefs, atol=1e-8)


def test_terms_equal_up_to_sign_share_their_weight():
    x, y = regression(3, 50, 5)
    alone = solve_path(Rows(x, y), STRENGTHS, 0 * STRENGTHS, plain_penalty(5))
    twins = solve_path(Rows(np.vstack([x, -x[0]]), y), STRENGTHS, 0 * STRENGTHS, plain_penalty(6))
    assert_allclose(twins[:, [0, 5]], alone[:, :1] * [0.5, -0.5], atol=1e-10)


def test_the_check_refuses_a_path_that_is_slightly_off():
    x, y = regression(4, 50, 5)
    arguments = (STRENGTHS, 0 * STRENGTHS, plain_penalty(5))
    coefs = solve_path(Rows(x, y), *arguments)
    check_path(Rows(x, y), coefs, *arguments)
    coefs[-1, 0] += 1e-6
    with pytest.raises(NotOptimal):
        check_path(Rows(x, y), coefs, *arguments)


def test_moments_that_lost_their_digits_say_so_and_rows_do_not():
    x = np.vander(np.linspace(1, 2, 30), 7).T.copy()
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    y, unpenalized = x.sum(axis=0), (np.zeros(1), np.zeros(1), plain_penalty(7))
    with pytest.raises(LostDigits):
        solve_path(Gram(x @ x.T, x @ y), *unpenalized)
    assert_allclose(solve_path(Rows(x, y), *unpenalized), 1, 1e-7)


@pytest.mark.parametrize("size", [5, 150])
def test_a_cholesky_factor_grows_and_shrinks(size):
    x, y = regression(5, 3 * size, size)
    factor, kept = x @ x.T, np.arange(size) != 2
    cholesky.extend(factor, 0, size, np.empty(size))
    cholesky.remove(factor, size, 2)
    solution = x[kept] @ y
    cholesky.solve(factor, size - 1, solution)
    assert_allclose(solution, np.linalg.lstsq(x[kept].T, y)[0], atol=1e-9)
