"""Every metric. Each is reported in a model's `metrics` and by /evaluate, and can be a job's `cv.metric`."""

import math
from dataclasses import replace

import numpy as np

from service.families.family import Family
from service.families.metrics.classes import ACCURACY, AUC, LOG_LOSS
from service.families.metrics.errors import DEVIANCE, DEVIANCE_EXPLAINED, MAE, MSE, R2, RMSE
from service.families.metrics.metric import Metric, Totals, pooled
from service.schema import Floats

_ALL = (MSE, RMSE, MAE, R2, DEVIANCE, DEVIANCE_EXPLAINED, LOG_LOSS, AUC, ACCURACY)
METRICS = {metric.name: metric for metric in _ALL}

Scores = dict[str, float | None]  # By metric. An undefined one is None.


def metrics_of(family: Family) -> dict[str, Metric]:
    return {
        name: replace(metric, row_loss=family.deviance) if metric.is_deviance else metric
        for name, metric in METRICS.items()
        if family.labels or not metric.needs_classes
    }


def _mean_loss(metric: Metric, folds: list[Totals]) -> Floats:
    losses = np.array([metric.loss(fold) for fold in folds])
    is_defined = ~np.isnan(losses).all(axis=1)
    return losses[is_defined].sum(axis=0) / is_defined.sum()


def mean_scores(
    metrics: dict[str, Metric], folds: list[Totals], requested: str | None = None, null: int | None = None
) -> list[Scores]:
    """For each predictor, from its mean loss over the folds in which that is defined.

    A fold's own variance may be tiny, so a relative metric is of all the rows together, unless the job chose by it.
    Where rows have offsets, deviance is explained beyond the predictor `null`, which has those and nothing else.
    """
    together, by_metric = pooled(folds), []
    mean_losses: dict[object, Floats] = {}  # Several metrics show the same loss.
    for name, metric in metrics.items():
        if metric.is_relative and metric.is_deviance and null is not None:
            loss = together.losses[metric.row_loss] / together.losses[metric.row_loss][null]
        elif metric.is_relative and name != requested:
            loss = metric.loss(together)
        else:
            if (key := (metric.row_loss, metric.is_relative, metric.needs_ranking)) not in mean_losses:
                mean_losses[key] = _mean_loss(metric, folds)
            loss = mean_losses[key]
        by_metric.append(metric.score(loss).tolist())
    return [
        {name: score if math.isfinite(score) else None for name, score in zip(metrics, scores, strict=True)}
        for scores in zip(*by_metric, strict=True)
    ]
