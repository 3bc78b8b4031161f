"""Train and predict in this process, with no server."""

import tempfile
from pathlib import Path

import numpy as np

from service.model.predictions import Prediction
from service.model.predictor import Predictor
from service.tables.dataset import Dataset, write_dataset
from service.tables.formats.json_table import json_table
from service.tables.options import ReadOptions
from service.training.planning.config import TrainingConfig
from service.training.train import train
from tests.harness import as_columns


def train_on(frame, **config):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        dataset = Dataset(write_dataset(json_table(as_columns(frame)), ReadOptions(), path), path)
        return train(dataset, TrainingConfig.model_validate({"target": "y"} | config))


def predict(model, frame, at=None):
    prediction = Prediction(Predictor(model, model.point(at)), json_table(as_columns(frame)))
    return np.concatenate([outputs.values["predictions"] for _, outputs in prediction.batches()])
