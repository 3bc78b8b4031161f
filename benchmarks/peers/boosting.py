"""boosting.py FOLDER ROWS PEER...: fit each that is installed on the table's first ROWS, and predict the others."""

import pickle
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

import pandas as pd

folder, rows = Path(sys.argv[1]), int(sys.argv[2])
x = pd.read_csv(folder / "table.csv")
y = x.pop("target")
kind = "Classifier" if y.nunique() == 2 else "Regressor"
texts = [name for name in x if not pd.api.types.is_numeric_dtype(x[name])]
x[texts] = x[texts].fillna("(gap)").astype(str).astype("category")


def hist_gradient_boosting():
    from sklearn import ensemble

    return getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)


def cat_boost():
    import catboost

    return getattr(catboost, f"CatBoost{kind}")(cat_features=texts, verbose=False, allow_writing_files=False)


def explainable():
    from interpret import glassbox

    return getattr(glassbox, f"ExplainableBoosting{kind}")(outer_bags=2)


warnings.simplefilter("ignore")
results = {}
for name, make in {
    "HistGradientBoosting": hist_gradient_boosting,
    "CatBoost": cat_boost,
    "Explainable": explainable,
}.items():
    if name not in sys.argv:
        continue
    with suppress(ImportError):
        model, started = make(), time.perf_counter()
        model.fit(x[:rows], y[:rows])
        seconds = time.perf_counter() - started
        predictions = model.predict_proba(x[rows:])[:, 1] if kind == "Classifier" else model.predict(x[rows:])
        results[name] = predictions.tolist(), seconds
(folder / "results").write_bytes(pickle.dumps(results))
