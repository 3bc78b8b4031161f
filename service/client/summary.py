"""A model in a few lines."""

from collections.abc import Iterator
from typing import Any

_METRIC_ROWS = {"train": "training", "cv": "validation", "test": "test", "baseline": "the mean"}


def summary_lines(model: dict[str, Any], alias: str | None, url: str) -> Iterator[str]:
    rows = model["rows"]
    mix = f", l1_ratio {model['l1_ratio']:.6g}" if model["penalty"] == "elastic_net" else ""
    yield f"Model {model['id']}{f' ({alias})' if alias else ''} predicts {model['target']}"
    yield f"  {model['penalty']}, lambda {model['lambda']:.4g}{mix}"
    yield f"  {model['nonzero']:,} of {model['terms']:,} terms kept"
    yield f"  rows: {rows['train']:,} training, {rows['test']:,} test, {rows['dropped']:,} dropped"
    yield f"  {'':10}{'RMSE':>12}{'MAE':>12}{'R2':>8}"
    for key, label in _METRIC_ROWS.items():
        if metrics := model["metrics"][key]:
            r2 = "-" if metrics["r2"] is None else f"{metrics['r2']:.3f}"
            yield f"  {label:10} {_error(metrics['rmse']):>11} {_error(metrics['mae']):>11} {r2:>7}"
    yield f"Report: {url}/models/{model['id']}/report"


def _error(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e3 <= value < 1e9 else f"{value:.4g}"
