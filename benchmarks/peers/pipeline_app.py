"""The usual way to serve a model: FastAPI around a joblib pipeline."""

import os

import joblib
import numpy as np
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
housing, numeric = (joblib.load(f"{os.environ['MODELS']}/{name}/model.joblib") for name in ("housing", "numeric"))


class Table(BaseModel):
    data: list[dict[str, float | str]] | dict[str, list[float | str]]


class Matrix(BaseModel):
    data: list[list[float]]


@app.post("/housing")
async def predict_housing(table: Table) -> dict[str, list[float]]:
    return {"predictions": housing.predict(pd.DataFrame(table.data)).tolist()}


@app.post("/numeric")
async def predict_numeric(matrix: Matrix) -> dict[str, list[float]]:
    return {"predictions": numeric.predict(np.array(matrix.data)).tolist()}
