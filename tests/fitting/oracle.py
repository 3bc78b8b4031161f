"""An independent account of what a job should give: scikit-learn and category_encoders, refitted in each fold.

It shares no code with the service. Penalty factors and bounds, which scikit-learn lacks, go to SciPy.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from category_encoders import CountEncoder, OrdinalEncoder, TargetEncoder
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear
from sklearn import feature_selection, metrics
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedKFold,
    TimeSeriesSplit,
    train_test_split,
)
from sklearn.preprocessing import OneHotEncoder, StandardScaler

METRICS = {"mse": metrics.mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
GAP = "~gap"  # Sorts after the tests' levels, as the service's gap does.


def random_table(seed, rows=120, numeric=4, rare=True):
    """Correlated numbers with gaps, levels with gaps and rare levels, and columns for every role."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, numeric)) + 0.7 * rng.normal(size=(rows, 1))
    colour = rng.choice(["blue", "green", "red", "white"], rows, p=[0.4, 0.3, 0.2, 0.1]).astype(object)
    size = rng.choice(["small", "medium", "large"], rows).astype(object)
    signal = x[:, :3] @ [1.5, -1, 0.5] + 1.2 * (colour == "red") - 0.8 * (size == "small")
    table = pd.DataFrame(x * rng.uniform(0.2, 5, numeric) + 30, columns=[f"x{place}" for place in range(numeric)])
    table = table.mask((rng.random(table.shape) < 0.1) & (np.arange(numeric) % 2 == 0))
    colour[rng.random(rows) < 0.08] = None
    if rare:
        colour[rng.choice(rows, 3, replace=False)] = ["mauve", "teal", "teal"]
    roles = {
        "y": 20 + signal + rng.normal(size=rows),
        "w": rng.uniform(0.3, 3, rows),
        "group": rng.choice([f"g{number}" for number in range(15)], rows),
        "time": rng.integers(0, rows // 3, rows),
        "fold": rng.integers(1, 4, rows),
    }
    return table.assign(colour=colour, size=size, **roles)


def features_of(table):
    return [name for name in table if name not in ("y", "w", "group", "time", "fold", "offset", "years")]


def split_test(table, config):
    cv, test = config.get("cv") or {}, config.get("test")
    if not test:
        return table, None
    if "time_column" in cv:
        cutoff = np.sort(table.time)[-int(np.ceil(test["fraction"] * len(table)))]
        return table[table.time < cutoff], table[table.time >= cutoff]
    if "group_column" in cv:
        splitter = GroupShuffleSplit(1, test_size=test["fraction"], random_state=test["seed"])
        return [table.iloc[rows] for rows in next(splitter.split(table, groups=table.group))]
    strata = table.y if config.get("family") == "binomial" else None
    return train_test_split(table, test_size=test["fraction"], random_state=test["seed"], stratify=strata)


def split_folds(table, cv, stratified=False):
    shuffle = cv.get("shuffle", True)
    order = {"shuffle": shuffle, "random_state": cv.get("seed", 0) if shuffle else None}
    if "time_column" in cv:
        times = np.unique(table.time)
        splits = TimeSeriesSplit(cv["folds"]).split(times)
        return [[np.flatnonzero(table.time.isin(times[side])) for side in split] for split in splits]
    if "group_column" in cv:
        return list(GroupKFold(cv["folds"], **order).split(table, groups=table.group))
    if "fold_column" in cv:
        return list(LeaveOneGroupOut().split(table, groups=table.fold))
    if cv["folds"] == "loo":
        return list(LeaveOneOut().split(table))
    return list((StratifiedKFold if stratified else KFold)(cv["folds"], **order).split(table, table.y))


class Preparation:
    """Everything that is learned from the training rows before the regression."""

    def __init__(self, train, config, k=None):
        self.config, self.rows = config, len(train)
        self.weights = train.w.to_numpy() / train.w.mean() if config.get("weight_column") else np.ones(len(train))
        self.y = np.log(train.y.to_numpy()) if config.get("target_transform") else train.y.to_numpy()
        self.steps, blocks, columns = {}, [], []
        for name in config["features"]:
            self.steps[name], block = self._learn(train, name)
            blocks.append(block)
            columns += [name] * block.shape[1]
        self.columns, raw = np.array(columns), np.hstack(blocks)
        self.means = np.ma.average(np.ma.masked_invalid(raw), axis=0, weights=self.weights).filled(0)
        raw = np.where(np.isnan(raw), self.means, raw)
        self.kept = np.ptp(raw, axis=0) > 1e-12
        if k:
            self.scores = self._score(raw[:, self.kept])
            best = np.argsort(np.log(self.scores).round(8), kind="stable")[-k:]
            self.kept[self.kept] = np.isin(np.arange(len(self.scores)), best)
        self.scaler = StandardScaler(with_std=config.get("standardize", True))
        self.x = self.scaler.fit_transform(raw[:, self.kept], sample_weight=self.weights)

    def _learn(self, train, name):
        """A function from rows to terms, NaN meaning the term's mean, and the training rows' terms."""
        if pd.api.types.is_numeric_dtype(train[name]):
            return (lambda rows: rows[[name]].to_numpy(float)), train[[name]].to_numpy(float)
        kind = self.config.get("encoders", {}).get(name, "onehot")
        if isinstance(kind, dict):
            ranks = {level: rank for rank, level in enumerate(kind["ordinal"], 1)}
            encoder = OrdinalEncoder(mapping=[{"col": name, "mapping": ranks}], handle_unknown="return_nan")
        else:
            onehot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            encoder = {"onehot": onehot, "target": TargetEncoder(), "count": CountEncoder()}[kind]
        levels = _levels(train, name)
        encoder.fit(levels, self.y)

        def encode(rows):
            terms = np.array(encoder.transform(_levels(rows, name)), float)
            if self.config.get("unseen", "mean") == "mean":
                terms[~_levels(rows, name)[name].isin(levels[name])] = np.nan
            return terms

        return encode, self._out_of_fold(train, levels) if kind == "target" else encode(train)

    def _out_of_fold(self, train, levels):
        cv = self.config.get("cv") or {}
        order = np.argsort(train.index)  # Inner folds are dealt in the table's order.
        inner = {"folds": 4 if "time_column" in cv else 5, "seed": cv.get("seed", 0)}
        inner |= {key: cv[key] for key in cv if key.endswith("_column")}
        if "time_column" in cv or "group_column" in cv:
            inner["folds"] = min(
                inner["folds"], train.time.nunique() - 1 if "time_column" in cv else train.group.nunique()
            )
        encoded = np.full((len(train), 1), self.y.mean())
        for rest, held in split_folds(train.iloc[order], inner):
            encoder = TargetEncoder().fit(levels.iloc[order[rest]], self.y[order[rest]])
            encoded[order[held]] = encoder.transform(levels.iloc[order[held]])
        return encoded

    def _score(self, raw):
        name = self.config["select_k_best"].get("score", "f_regression")
        if not self.config.get("weight_column"):
            return getattr(feature_selection, name)(raw, self.y)[0]
        assert name == "f_regression"
        fits = [LinearRegression().fit(term[:, None], self.y, self.weights) for term in raw.T]
        r2 = np.array([fit.score(term[:, None], self.y, self.weights) for fit, term in zip(fits, raw.T, strict=True)])
        return r2 / (1 - r2) * (self.rows - 2)

    def transform(self, rows):
        raw = np.hstack([self.steps[name](rows) for name in self.config["features"]])
        return self.scaler.transform(np.where(np.isnan(raw), self.means, raw)[:, self.kept])

    def fit(self, l1, l2):
        """Minimize RSS / 2n + l1 * sum|b| + l2 * sum b^2 / 2."""
        penalty = self.config.get("penalty", {})
        if penalty.get("factors") or penalty.get("bounds"):
            coefs = self._fit_with_scipy(l1, l2, penalty.get("factors", {}), penalty.get("bounds", {}))
        elif l1:
            net = ElasticNet(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-13, max_iter=10**6)
            coefs = net.fit(self.x, self.y, self.weights).coef_
        else:
            ridge = Ridge(alpha=l2 * self.rows, solver="svd") if l2 else LinearRegression(tol=1e-10)
            coefs = ridge.fit(self.x, self.y, self.weights).coef_
        return Fitted(self, coefs, np.average(self.y, weights=self.weights))

    def _fit_with_scipy(self, l1, l2, factors, bounds):
        """With b = up - down, both not negative, the problem is least squares within bounds. Needs l2 > 0."""
        columns = self.columns[self.kept]
        factor = np.array([factors.get(name, 1.0) for name in columns])
        scale = 1 if self.scaler.scale_ is None else self.scaler.scale_
        limits = np.array([bounds.get(name, (None, None)) for name in columns], float).T * scale
        most = np.nan_to_num(np.concatenate([limits[1], -limits[0]]), nan=np.inf)
        both = np.hstack([self.x, -self.x])[:, most > 0]
        weights, factor = self.weights / self.rows, np.tile(factor, 2)[most > 0]
        root = np.linalg.cholesky((both.T * weights) @ both + np.diag(np.maximum(l2 * factor, 1e-11)))
        target = solve_triangular(root, (both.T * weights) @ self.y - l1 * factor, lower=True)
        halves = np.zeros(len(most))
        halves[most > 0] = lsq_linear(root.T, target, (0, most[most > 0]), "bvls", tol=1e-15, max_iter=10**4).x
        return halves[: len(columns)] - halves[len(columns) :]


def _levels(rows, name):
    return rows[[name]].fillna(GAP).astype(object).reset_index(drop=True)


@dataclass
class Fitted:
    preparation: Preparation
    coefs: np.ndarray
    mean: float

    def as_fitted(self, rows):
        return self.mean + self.preparation.transform(rows) @ self.coefs

    def predict(self, rows):
        prepared = self.preparation
        if not prepared.config.get("target_transform"):
            return self.as_fitted(rows)
        residuals = prepared.y - self.mean - prepared.x @ self.coefs
        return np.exp(self.as_fitted(rows)) * np.average(np.exp(residuals), weights=prepared.weights)


def fit_point(preparation, point):
    """`point` is from the validation curve, or a model."""
    penalty = preparation.config.get("penalty", {})
    if "l1" in penalty or "l2" in penalty:
        return preparation.fit(point["l1"] / 2 / preparation.rows, point["l2"] / preparation.rows)
    return preparation.fit(point["lambda"] * point["l1_ratio"], point["lambda"] * (1 - point["l1_ratio"]))


def score(metric, rows, predicted, config, actual=None):
    weights = rows.w if config.get("weight_column") else None
    return METRICS[metric](rows.y if actual is None else actual, predicted, sample_weight=weights)


def fold_scores(train, config, points):
    """(folds, points), on the scale that is fitted."""
    scores = []
    for rest, held in split_folds(train, config["cv"]):
        prepared = {k: Preparation(train.iloc[rest], config, k) for k in {point["k"] for point in points}}
        rows, metric = train.iloc[held], config["cv"].get("metric", "mse")
        actual = np.log(rows.y) if config.get("target_transform") else rows.y
        fits = [fit_point(prepared[point["k"]], point) for point in points]
        scores.append([score(metric, rows, fit.as_fitted(rows), config, actual) for fit in fits])
    return np.array(scores)


def worst_violation(x, y, path, l1_ratio):
    """Of the optimality conditions along a served path, as a share of the lasso's lambda_max."""
    z = StandardScaler().fit_transform(x)
    coefs = np.zeros((x.shape[1], len(path["lambdas"])))
    for term in path["terms"]:
        coefs[x.columns.get_loc(term["name"])] = term["standardized"]
    lambdas, centred = np.array(path["lambdas"]), (y - y.mean()).to_numpy()
    pull = z.T @ (centred[:, None] - z @ coefs) / len(y) - lambdas * (1 - l1_ratio) * coefs
    l1 = lambdas * l1_ratio
    gaps = np.where(coefs != 0, np.abs(pull - l1 * np.sign(coefs)), np.abs(pull) - l1)
    return gaps.max() / np.abs(z.T @ centred / len(y)).max()
