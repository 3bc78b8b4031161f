"""Training without a server. Every registered metric and encoder is tried here, so a new one is too."""

import category_encoders
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from structlog.testing import capture_logs

from service.families import Gaussian
from service.families.metrics import metrics_of
from service.features.encoders import ENCODERS
from service.training.design import rows
from tests.direct.training import predict, train_on
from tests.fitting import oracle
from tests.fitting.test_against_oracle import NET, OPTIONS

TABLE = oracle.random_table(1)
CONFIG = {"features": oracle.features_of(TABLE), "penalty": NET, "cv": {"folds": 4}}


def curve_points(curve):
    values = zip(curve.lambdas, curve.l1_ratios, curve.l1, curve.l2, curve.axes["k"], strict=True)
    return [dict(zip(("lambda", "l1_ratio", "l1", "l2", "k"), point, strict=True)) for point in values]


@pytest.mark.parametrize("name", OPTIONS)
def test_validation_scores_equal_the_oracles(name):
    config = CONFIG | OPTIONS[name]
    curve = train_on(TABLE, **config).model.curve
    expected = oracle.fold_scores(oracle.split_test(TABLE, config)[0], config, curve_points(curve))
    assert_allclose(curve.mean, expected.mean(axis=0), 1e-6, 1e-9)


GAUSSIAN_METRICS = metrics_of(Gaussian())


@pytest.mark.parametrize("metric", GAUSSIAN_METRICS.values(), ids=GAUSSIAN_METRICS)
def test_any_metric_is_reported_and_chooses_its_best_point(metric):
    trained = train_on(TABLE, **CONFIG | {"cv": {"folds": 4, "metric": metric.name}})
    scores, actual = trained.summary.metrics.model_dump(), TABLE.y.to_numpy()
    loss = metric.row_loss(actual, predict(trained.model, TABLE)).mean() / (actual.var() if metric.is_relative else 1)
    assert scores["train"][metric.name] == pytest.approx(metric.score(loss))
    assert scores["cv"][metric.name] == pytest.approx(
        (max if metric.higher_is_better else min)(trained.model.curve.mean)
    )


@pytest.mark.parametrize("encoder", [name for name, own in ENCODERS.items() if not own.needs_classes])
def test_any_encoder_predicts_finds_a_signal_and_leaks_none(encoder):
    rng = np.random.default_rng(0)
    level = rng.choice(4, 400, p=[0.1, 0.2, 0.3, 0.4])
    table = pd.DataFrame({"level": level, "id": rng.integers(150, size=400), "y": level + 0.5 * rng.normal(size=400)})

    def validated_r2(column):
        trained = train_on(table, features=[column], encoders={column: encoder}, cv=3, penalty="ridge", unseen="zero")
        assert (abs(predict(trained.model, pd.DataFrame({column: [0, None, "new"]}))) < 100).all()
        return trained.summary.metrics.cv.r2

    assert validated_r2("level") > 0.5
    assert validated_r2("id") < 0.02


@pytest.mark.parametrize(
    ("encoder", "library"),
    [
        ("count", category_encoders.CountEncoder),
        ("target", category_encoders.TargetEncoder),
        ("m_estimate", category_encoders.MEstimateEncoder),
        ("james_stein", category_encoders.JamesSteinEncoder),
        ("quantile", category_encoders.QuantileEncoder),
        ("woe", category_encoders.WOEEncoder),
    ],
)
def test_encodings_are_category_encoders(encoder, library):
    table = TABLE[["colour", "y"]].dropna()
    table = table.assign(y=1 * (table.y > 20)) if ENCODERS[encoder].needs_classes else table
    [lookup] = train_on(table, encoders={"colour": encoder}, unseen="zero", cv=2).model.lookups.values()
    expected = library().fit(table[["colour"]], table.y).transform(pd.DataFrame({"colour": [*lookup.levels, "new"]}))
    assert_allclose(lookup.values, expected.colour)


def test_rows_that_wait_on_disk_give_the_same_model(monkeypatch):
    config = CONFIG | {"encoders": {"colour": "target"}, "weight_column": "w", "test": 0.2}
    in_memory = train_on(TABLE, **config).summary
    monkeypatch.setattr(rows, "IN_MEMORY_BYTES", 0)
    assert train_on(TABLE, **config).summary == in_memory


def test_going_back_to_the_rows_is_logged():
    x = np.linspace(1, 2, 400)
    table = pd.DataFrame({f"x{power}": x**power for power in range(1, 7)})
    with capture_logs() as logs:
        trained = train_on(table.assign(y=table.sum(axis=1)), cv=None, penalty={"type": "ridge", "lambdas": [0]})
    assert [(line["moments"], line["cause"]) for line in logs] == [("CrossProducts", "LostDigits")]
    assert_allclose(trained.model.path.coefs, 1, 1e-5)
