"""A stored model or dataset keeps the reading that it was made with."""

import io
import json
import shutil

import joblib
import pandas as pd
import pytest

from tests.harness import Service
from tests.tables.stored_readings import STORED, answers


def test_cells_are_read_as_the_version_that_stored_them_did(tmp_path):
    with Service(shutil.copytree(STORED / "data", tmp_path / "data"), workers=0) as service:
        for name, case in json.loads((STORED / "expected.json").read_text()).items():
            expected = case["answers"]
            expected["predictions"] = [pytest.approx(values, rel=1e-12) for values in expected["predictions"]]
            assert answers(service.api, name, **case["asked"]) == expected
            assert service.api.read(f"/models/{name}/export")["format_version"] == 1
            rows = service.api.read(f"/datasets/{case['asked']['dataset_id']}/rows")["data"]
            pipeline = joblib.load(io.BytesIO(service.api.get(f"/models/{name}/export?format=sklearn").content))
            assert pipeline.predict(pd.DataFrame(rows)) == pytest.approx(
                service.api.predict({"id": name}, rows)["predictions"]
            )
