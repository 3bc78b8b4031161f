"""Past a limit: a clear refusal, and nothing left on disk."""

import gzip
import http.client
import json
import threading

import pytest

from service import limits
from tests.harness import ROOT, Service, ok, refusal, wait_until
from tests.tables.files import ONE_FIT, parquet, workbook, zipped
from tests.tables.test_expansion import BY_PREFIX, repeated_in_parquet, repeated_in_xlsx

UPLOAD_BYTES = 2**20
TOO_LONG = b"x,y\n" + b"1,2\n" * (UPLOAD_BYTES // 4)
TABLE = {"x": [1, 2, 3], "y": [1, 2, 4]}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits") / "data"
    with Service(folder, max_upload_bytes=UPLOAD_BYTES, max_job_memory_bytes=50 * 2**20) as service:
        service.model = service.api.train(TABLE, target="y", **ONE_FIT)
        yield service


def files_of(service):
    return {path for path in service.data_dir.rglob("*") if path.parent != service.data_dir}


@pytest.fixture
def strict(small):
    """The small service, which must hold no more files afterwards than before."""
    before = files_of(small)
    yield small
    wait_until(lambda: files_of(small) <= before, 5)


def in_pieces(content):
    return (content[start : start + 2**16] for start in range(0, len(content), 2**16))


@pytest.mark.parametrize("framed", [bytes, in_pieces], ids=["with Content-Length", "chunked"])
@pytest.mark.parametrize("route", ["/datasets", "/jobs", "/models/{id}/predict", "/models/{id}/evaluate"])
@pytest.mark.parametrize("as_form", [False, True])
def test_a_body_over_the_limit(strict, route, framed, as_form):
    form = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n%s\r\n--b--\r\n' % TOO_LONG
    headers = {"content-type": "multipart/form-data; boundary=b"} if as_form else {}
    reply = strict.api.post(
        route.format(**strict.model), content=framed(form if as_form else TOO_LONG), headers=headers
    )
    assert "SHRINKAGE_MAX_UPLOAD_BYTES" in refusal(reply, 413)


def begin_upload(service, size, media_type="text/csv"):
    connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=10)
    connection.request("POST", "/datasets", headers={"content-length": str(size), "content-type": media_type})
    return connection


def test_json_that_is_declared_too_large_is_refused_before_it_is_sent(service):
    connection = begin_upload(service, limits.JSON_BYTES + 1, "application/json")
    with connection.getresponse() as reply:
        assert (reply.status, "JSON is limited" in json.load(reply)["detail"]) == (413, True)
    connection.close()


def test_an_abandoned_upload_blocks_nobody_and_leaves_nothing(strict):
    connection = begin_upload(strict, 1000)
    connection.send(b"x,y\n")
    wait_until(lambda: list(strict.data_dir.rglob("upload")))
    strict.api.predict(strict.model, TABLE)
    connection.close()


def test_requests_are_answered_while_a_large_file_is_read(service):
    upload = threading.Thread(target=service.api.upload, args=[b'{"x": 1, "y": "a"}\n' * 200_000])
    answered_meanwhile = 0
    upload.start()
    while upload.is_alive():
        is_arrived = any(path.exists() for path in service.data_dir.glob("scratch/*/*/upload"))
        ok(service.api.get("/health/live"))
        answered_meanwhile += is_arrived
    assert answered_meanwhile >= 5


PAST_A_LIMIT = {
    "unzipped gzip": (lambda: gzip.compress(TOO_LONG), 413, "Unzipped"),
    "unzipped Parquet": (lambda: parquet({"x": [0] * UPLOAD_BYTES}), 413, "Unzipped"),
    "unzipped workbook": (lambda: workbook(data=[[f"{row}" + "a" * 30_000] for row in range(40)]), 413, "Unzipped"),
    "unzipped zip": (lambda: zipped({"a.csv": TOO_LONG}), 413, "Unzipped"),
    "Parquet's dictionary": (lambda: repeated_in_parquet(500, 10_000), 413, "text is over"),
    "Parquet's prefixes": (lambda: repeated_in_parquet(500, 10_000, **BY_PREFIX), 413, "text is over"),
    "shared text": (lambda: repeated_in_xlsx(100), 413, "cells are over"),
    "sparse sheet": (lambda: workbook(data={"A1": "x", "A2": 1, "XFD1048576": 1}), 413, "XFD1048576"),
    "nesting": (lambda: b'{"data": ' + b"[" * 5_000, 422, "nests deeper"),
    "columns": (lambda: b"x," * limits.COLUMNS + b"y\n", 422, "100,001 columns"),
    "own keys": (lambda: json.dumps([{f"k{row}": 1} for row in range(2_000)]).encode(), 422, "same keys"),
}


@pytest.mark.parametrize("framed", [bytes, in_pieces], ids=["with Content-Length", "chunked"])
@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_table_past_a_limit(strict, limit, framed):
    content, status, cause = PAST_A_LIMIT[limit]
    assert cause in refusal(strict.api.post("/datasets", content=framed(content())), status)


def test_a_line_past_the_limit(api):
    assert "Line 2 is longer" in refusal(api.send_table("/datasets", b"x\n" + b"a" * limits.LINE_BYTES))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"cv": {"folds": limits.FOLDS + 1}}, "folds"),
        ({"penalty": {"lambdas": list(range(1, limits.LAMBDAS + 2))}}, "lambdas"),
    ],
)
def test_a_search_past_a_limit(strict, config, cause):
    assert cause in refusal(strict.api.submit(TABLE, target="y", **config))


def many_levels(columns):
    levels = [f"k{row % 1000}" for row in range(2_000)]
    return parquet({f"c{column}": levels for column in range(columns)} | {"y": list(range(2_000))})


def test_too_many_terms(api):
    assert "101,000 terms" in refusal(api.submit(many_levels(101), target="y"))


def test_a_job_that_cannot_fit_in_memory(strict):
    assert "SHRINKAGE_MAX_JOB_MEMORY_BYTES" in refusal(strict.api.submit(many_levels(10), target="y"))


def test_every_limit_is_documented():
    page = (ROOT / "docs" / "limits.md").read_text("utf-8")
    for name, value in vars(limits).items():
        if name.isupper():
            assert (f"{value // 2**20:,} MiB" if name.endswith("BYTES") else f"{value:,}") in page, name
