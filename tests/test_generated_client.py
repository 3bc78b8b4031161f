"""A client that openapi-python-client generates from the OpenAPI document can do a user's work."""

import importlib
import json
import os
import shutil
import subprocess
from xml.etree import ElementTree

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.harness import HOUSES, SHRINKAGE, as_columns
from tests.programs import required

NEW_HOUSES = pd.read_csv(HOUSES.with_name("new_houses.csv"))
JOB = {
    "target": "price",
    "penalty": {"type": "lasso", "bounds": {"area": [0, None]}},
    "cv": {"folds": 5},
    "test": {"fraction": 0.2},
    "select_k_best": {"k": [3, 5]},
    "encoders": {"type": "target"},
}


class Generated:
    def __init__(self, url):
        self.models = importlib.import_module("generated.models")
        self.client = importlib.import_module("generated").Client(url, httpx_args={"trust_env": False})

    def call(self, operation, *path, **options):
        reply = importlib.import_module(f"generated.api.{operation}").sync_detailed(
            *path, client=self.client, **options
        )
        assert reply.status_code == 200, reply.content
        return reply.parsed

    def train(self, body):
        job = self.call("jobs.create_job", body=body, wait=120)
        assert job.status == "succeeded", job.error
        return self.call("models.get_model", job.model_id)


@pytest.fixture(scope="module")
def generated(service, tmp_path_factory):
    generator = required(shutil.which("openapi-python-client"), "openapi-python-client")
    folder = tmp_path_factory.mktemp("client")
    (folder / "openapi.json").write_bytes(service.api.get("/openapi.json").content)
    options = "--path openapi.json --meta none --output-path generated --fail-on-warning"
    with_ruff = os.environ | {"PATH": str(SHRINKAGE.parent)}
    subprocess.run([generator, "generate", *options.split()], cwd=folder, env=with_ruff, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        generated = Generated(service.url)
        with generated.client:
            yield generated


@pytest.fixture(scope="module")
def model(generated):
    models = generated.models
    config = models.JobRequest.from_dict(JOB)
    with HOUSES.open("rb") as table:
        file = importlib.import_module("generated.types").File(table, "houses.csv")
        return generated.train(models.CreateJobFilesBody(file=file, config=config))


def test_it_trains_from_json_as_from_a_file(generated, model):
    job = JOB | {"data": as_columns(pd.read_csv(HOUSES))}
    again = generated.train(generated.models.JobRequest.from_dict(job))
    assert (model.penalty, model.rows.train) == ("lasso", 240)
    assert again.metrics.cv.rmse == pytest.approx(model.metrics.cv.rmse)


def test_a_models_config_sent_back_gives_that_model(generated, model):
    model.config.dataset_id = model.dataset_id
    again = generated.train(model.config)
    assert (again.penalty, again.lambda_, again.metrics) == (model.penalty, model.lambda_, model.metrics)


def test_it_predicts_and_reads_both_exports(generated, model):
    table = generated.models.TableBody.from_dict({"data": as_columns(NEW_HOUSES)})
    predictions = generated.call("predictions.predict", model.id, body=table).predictions
    formats = generated.models.ExportModelFormat
    pipeline = joblib.load(generated.call("models.export_model", model.id, format_=formats.SKLEARN).payload)
    assert_allclose(pipeline.predict(NEW_HOUSES), predictions)
    document = json.load(generated.call("models.export_model", model.id, format_=formats.JSON).payload)
    assert generated.models.ExportedModel.from_dict(document).lambda_ == model.lambda_


def test_it_reads_a_plot(generated, model):
    plot = generated.call("reports.get_plot", model.id, generated.models.GetPlotName.PATH)
    assert ElementTree.parse(plot.payload).getroot().tag == "{http://www.w3.org/2000/svg}svg"
