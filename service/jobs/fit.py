"""What a training process runs. Importing this module warms it up, so forked children start warm."""

import io
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pyarrow as pa

from service.jobs.job import JobRequest
from service.model.stored import to_plain
from service.processes import tell_parent
from service.settings import Settings
from service.store.files import Files
from service.store.models import ModelFiles
from service.tables.dataset import Dataset, write_dataset
from service.tables.formats.json_table import json_table
from service.tables.options import ReadOptions
from service.tables.profiling.profile import Profile
from service.training.train import train


def fit(settings: Settings, model_id: str, request_json: str, profile_json: str) -> tuple[ModelFiles, dict[str, Any]]:
    """Train and store a model's files. Returns them with its summary, for the parent to publish."""
    request, files = JobRequest.model_validate_json(request_json), Files(settings)
    with files.dataset(str(request.dataset_id), Profile.model_validate_json(profile_json)) as dataset:
        trained = train(dataset, request, settings.max_job_memory_bytes, tell_parent)
    tell_parent("storing", 0.95)
    stored = ModelFiles.write(files, model_id, trained.model, trained.details)
    pa.default_memory_pool().release_unused()
    return stored, trained.summary.model_dump()


def warm_up() -> None:
    """Run each kernel once, which compiles it or loads it from the cache on disk."""
    values = np.random.default_rng(0).normal(size=(2, 40))
    table = json_table({"x": values[0].tolist(), "level": ["a", "b"] * 20, "y": values.sum(axis=0).tolist()})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        dataset = Dataset(write_dataset(table, ReadOptions(), path), path)
        for folds in (2, 3):  # Moments, then rows.
            request = JobRequest.model_validate({"target": "y", "cv": {"folds": folds}})
            joblib.dump(to_plain(train(dataset, request).model), io.BytesIO())


with suppress(OSError):  # A full disk must not end the fork server. Each child tries again, and says what is wrong.
    warm_up()
