"""Every metric. Each is reported in a model's `metrics` and by /evaluate, and can be a job's `cv.metric`."""

import math

import numpy as np

from service.families.metrics.errors import MAE, MSE, R2, RMSE
from service.families.metrics.metric import Metric, Totals, pooled

METRICS = {metric.name: metric for metric in (MSE, RMSE, MAE, R2)}

Scores = dict[str, float | None]  # By metric. An undefined one is None.


def mean_scores(folds: list[Totals], requested: Metric | None = None) -> list[Scores]:
    """For each predictor, from its mean loss over the folds.

    A fold's own variance may be tiny, so a relative metric is of all the rows together, unless the job chose by it.
    """
    together, by_metric = [pooled(folds)], []
    for metric in METRICS.values():
        own = together if metric.is_relative and metric is not requested else folds
        by_metric.append(metric.score(np.mean([fold.loss(metric) for fold in own], axis=0)).tolist())
    return [
        {name: score if math.isfinite(score) else None for name, score in zip(METRICS, scores, strict=True)}
        for scores in zip(*by_metric, strict=True)
    ]
