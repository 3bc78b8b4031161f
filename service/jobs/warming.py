"""Importing this module loads the solvers and runs them once, so that forked children start warm."""

import io
import tempfile
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np

from service.jobs.job import JobRequest
from service.model.stored import to_plain
from service.tables.dataset import Dataset, write_dataset
from service.tables.formats.json_table import json_table
from service.tables.options import ReadOptions
from service.training.train import train


def warm_up() -> None:
    """Run each kernel once, which compiles it or loads it from the cache on disk."""
    values = np.random.default_rng(0).normal(size=(2, 40))
    table = json_table({"x": values[0].tolist(), "level": ["a", "b"] * 20, "y": np.exp(values.sum(axis=0)).tolist()})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        dataset = Dataset(write_dataset(table, ReadOptions(), path), path)
        for folds, family in ((2, "gaussian"), (3, "gaussian"), (2, "poisson")):  # Moments, rows, and Newton's method.
            request = JobRequest.model_validate({"target": "y", "cv": folds, "family": family, "penalty": "lasso"})
            joblib.dump(to_plain(train(dataset, request).model), io.BytesIO())


with suppress(OSError):  # A full disk must not end the fork server. Each child tries again, and says what is wrong.
    warm_up()
