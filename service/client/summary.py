"""A model, or a table's drift, in a few lines."""

from collections.abc import Iterable, Iterator
from typing import Any

_METRIC_ROWS = {"train": "training", "cv": "validation", "test": "test", "baseline": "the mean"}

# The metrics that say most about each family, under their headings.
_SHOWN_METRICS = {
    "gaussian": {"rmse": "RMSE", "mae": "MAE", "r2": "R2"},
    "binomial": {"log_loss": "log loss", "auc": "AUC", "accuracy": "accuracy"},
}
_DEVIANCE_METRICS = {"deviance": "deviance", "mae": "MAE", "deviance_explained": "explained"}
_SHARES = ("r2", "auc", "accuracy", "deviance_explained", "psi", "unseen", "missing")
_DRIFT_FIGURES, _DRIFTING_COLUMNS_SHOWN = ("shift", "psi", "unseen", "missing"), 10


def summary_lines(model: dict[str, Any], alias: str | None, url: str) -> Iterator[str]:
    rows = model["rows"]
    mix = f", l1_ratio {model['l1_ratio']:.6g}" if model["penalty"] == "elastic_net" else ""
    subject = f"whether {model['target']} is {model['classes'][1]}" if "classes" in model else model["target"]
    yield f"Model {model['id']}{f' ({alias})' if alias else ''} predicts {subject}"
    yield f"  {model['family']}, {model['penalty']}, lambda {model['lambda']:.4g}{mix}"
    yield f"  {model['nonzero']:,} of {model['terms']:,} terms kept"
    yield f"  rows: {rows['train']:,} training, {rows['test']:,} test, {rows['dropped']:,} dropped"
    shown = _SHOWN_METRICS.get(model["family"], _DEVIANCE_METRICS)
    yield _table_row("", shown.values())
    for key, label in _METRIC_ROWS.items():
        if metrics := model["metrics"][key]:
            yield _table_row(label, (_score(name, metrics[name]) for name in shown))
    yield f"Report: {url}/models/{model['id']}/report"


def drift_lines(drift: dict[str, Any]) -> Iterator[str]:
    yield f"Model {drift['model_id']} predicts a mean of {_score('mean', drift['mean_prediction'])}"
    yield _table_row("", _DRIFT_FIGURES)
    for column in drift["columns"][:_DRIFTING_COLUMNS_SHOWN]:
        yield _table_row("", (_score(figure, column[figure]) for figure in _DRIFT_FIGURES)) + f"  {column['name']}"


def _table_row(label: str, cells: Iterable[str]) -> str:
    return f"  {label:10}" + "".join(f" {cell:>11}" for cell in cells)


def _score(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    if metric in _SHARES:
        return f"{value:.3f}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
