"""What a job of any family should give: glum refitted in each fold, and scored by scikit-learn."""

import warnings

import numpy as np
from glum import GeneralizedLinearRegressor, TweedieDistribution
from scipy.special import expit
from sklearn import metrics

from tests.fitting import oracle
from tests.fitting.targets import draw

POWERS = {"gaussian": 0, "poisson": 1, "gamma": 2}


def random_table(family, seed, rows=150, numeric=4):
    table, rng = oracle.random_table(seed, rows, numeric), np.random.default_rng(seed)
    table = table.assign(offset=0.3 * rng.normal(size=rows), years=rng.uniform(0.3, 2, rows))
    return table.assign(y=draw(rng, family, 0.4 * (table.y.to_numpy() - 20)))


def power_of(config):
    return POWERS.get(config["family"], config.get("power", 1.5))


def offset_of(rows, config):
    exposure = np.log(rows.years.to_numpy()) if "exposure_column" in config else np.zeros(len(rows))
    return exposure + (rows.offset.to_numpy() if "offset_column" in config else 0)


def fit_point(train, config, point, prepared=None):
    """A function from rows to their means."""
    prepared = prepared or oracle.Preparation(train, config, point["k"])
    penalty, columns = config.get("penalty", {}), prepared.columns[prepared.kept]
    l1, l2 = point["lambda"] * point["l1_ratio"], point["lambda"] * (1 - point["l1_ratio"])
    if "l1" in penalty or "l2" in penalty:
        l1, l2 = point["l1"] / 2 / len(train), point["l2"] / len(train)
    factors = np.array([penalty.get("factors", {}).get(name, 1.0) for name in columns], float)
    scale = 1 if prepared.scaler.scale_ is None else prepared.scaler.scale_
    lower, upper = np.array([penalty.get("bounds", {}).get(name, (None, None)) for name in columns], float).T * scale
    bounds = {"lower_bounds": np.nan_to_num(lower, nan=-np.inf), "upper_bounds": np.nan_to_num(upper, nan=np.inf)}
    names = {"binomial": ("binomial", "logit"), "gaussian": ("normal", "identity")}
    family, link = names.get(config["family"]) or (TweedieDistribution(power_of(config)), "log")
    glm = GeneralizedLinearRegressor(
        family=family,
        link=link,
        alpha=l1 + l2,
        l1_ratio=l1 / (l1 + l2),
        P1=factors,
        P2=factors,
        gradient_tol=1e-9,
        max_iter=300,
        **bounds if "bounds" in penalty else {},
    )
    with warnings.catch_warnings(action="ignore"):  # Its line search stops at round-off. A poor fit fails the test.
        glm.fit(prepared.x, prepared.y, prepared.weights, offset_of(train, config))
    return lambda rows: glm.predict(prepared.transform(rows), offset=offset_of(rows, config))


def score(metric, rows, predicted, config):
    weights = {"sample_weight": rows.w if config.get("weight_column") else None}
    if metric in oracle.METRICS:
        return oracle.METRICS[metric](rows.y, predicted, **weights)
    if config["family"] != "binomial":
        measure = metrics.mean_tweedie_deviance if metric == "deviance" else metrics.d2_tweedie_score
        return measure(rows.y, predicted, power=power_of(config), **weights)
    if metric == "accuracy":
        return metrics.accuracy_score(rows.y, predicted >= 0.5, **weights)
    if metric in ("deviance", "log_loss"):
        return (1 + (metric == "deviance")) * metrics.log_loss(rows.y, predicted, labels=[0, 1], **weights)
    return (metrics.roc_auc_score if metric == "auc" else metrics.d2_log_loss_score)(rows.y, predicted, **weights)


def fold_scores(train, config, points):
    """(folds, points)"""
    scores, metric = [], config["cv"].get("metric", "deviance")
    for rest, held in oracle.split_folds(train, config["cv"], stratified=config["family"] == "binomial"):
        own, rows = train.iloc[rest], train.iloc[held]
        prepared = {k: oracle.Preparation(own, config, k) for k in {point["k"] for point in points}}
        fits = [fit_point(own, config, point, prepared[point["k"]]) for point in points]
        scores.append([score(metric, rows, fit(rows), config) for fit in fits])
    return np.array(scores)


def worst_violation(x, y, model, power=None, offset=0.0):
    """Of the optimality conditions along a stored path, as a share of the lasso's lambda_max. No power is binomial."""
    z = (x - x.mean(axis=0)) / x.std(axis=0)

    def gradient(linear):
        mean = expit(linear) if power is None else np.exp(linear)
        pull = y - mean if power is None else (y - mean) * mean ** (1 - power)
        return pull @ np.column_stack([z, np.ones(len(y))]) / len(y)

    coefs = np.zeros((len(model.path.lambdas), x.shape[1]))
    coefs[:, model.path.terms] = model.path.coefs
    found = gradient(coefs @ x.T + model.intercepts[:, None] + offset)
    l1 = (model.path.lambdas * model.path.l1_ratios)[:, None]
    pull = found[:, :-1] - (model.path.lambdas[:, None] - l1) * coefs * x.std(axis=0)
    gaps = np.where(coefs != 0, np.abs(pull - l1 * np.sign(coefs)), np.abs(pull) - l1)
    return (
        max(gaps.max(), np.abs(found[:, -1]).max()) / np.abs(gradient(np.full(len(y), model.baseline) + offset)).max()
    )
