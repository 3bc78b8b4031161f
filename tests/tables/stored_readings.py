"""Write what version 0.1.0 made of cells that later versions read in another way. Only that version may run this.

python -m tests.tables.stored_readings
"""

import base64
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import time, timedelta
from pathlib import Path

from tests.harness import Service, ok
from tests.tables.files import ONE_FIT, workbook

STORED = Path(__file__).with_name("stored")


def answers(api, name, dataset_id, requests):
    replies = [api.predict({"id": name}, base64.b64decode(request)) for request in requests]
    return {
        "rows": api.read(f"/datasets/{dataset_id}/rows")["data"],
        "predictions": [reply["predictions"] for reply in replies],
        "unseen": [[w["rows"] for w in reply["warnings"] if w["code"] == "unseen_level"] for reply in replies],
    }


def write():
    cells = (
        b"code,place,k,born,y\n250.1,Harbour,1e+05,6/15/50,1\n250.10,HARBOUR,2e+05,6/15/70,5\n"
        b"V58.6,harbour,150000,6/15/98,2\nE11.9,Hill,1e+05,6/15/62,9\nV10,Hill,2e+05,6/15/66,4\n"
    )
    others = b'[{"code": "250.100", "place": "HILL", "k": 100000, "born": "1962-06-15"}]'
    times = workbook(data=[["at", "for", "y"], [time(6), timedelta(1.5), 1], [time(9), timedelta(2), 4]])
    files = {
        "cells": ([cells, others], {"types": {"k": "categorical"}}),
        "charset": (["city,y\nМосква,1\nКазань,5\nОмск,3\n".encode("cp1251")], {}),
        "times": ([times], {}),
    }
    expected = {}
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        with Service(data) as service:
            for name, (tables, config) in files.items():
                job = ok(service.api.submit(tables[0], wait=60, target="y", name=name, **ONE_FIT, **config))
                asked = {"dataset_id": job["dataset_id"], "requests": [base64.b64encode(t).decode() for t in tables]}
                expected[name] = {"asked": asked, "answers": answers(service.api, name, **asked)}
            service.stop()
        shutil.copytree(data, STORED / "data", ignore=shutil.ignore_patterns("scratch", "shrinkage.sqlite*"))
        with closing(sqlite3.connect(data / "shrinkage.sqlite")) as database:
            database.execute("VACUUM INTO ?", [str(STORED / "data" / "shrinkage.sqlite")])
    (STORED / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    write()
