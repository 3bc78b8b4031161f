import os

import pytest

from tests.operations.backends import S3, Deployment, Postgres, postgres_programs
from tests.operations.receiver import Receiver

BACKENDS = ["sqlite", "postgres"]


@pytest.fixture(scope="session")
def postgres():
    if not postgres_programs():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    """Its address and keys are in the environment, so that no client looks for them anywhere else."""
    with S3() as server, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


def _deploy(request, tmp_path_factory):
    servers = map(request.getfixturevalue, ("postgres", "s3") if request.param == "postgres" else ())
    return Deployment(tmp_path_factory.mktemp(request.param), *servers)


@pytest.fixture(params=BACKENDS)
def deployment(request, tmp_path_factory):
    with _deploy(request, tmp_path_factory) as fresh:
        yield fresh


@pytest.fixture(scope="module", params=BACKENDS)
def shared(request, tmp_path_factory):
    """One deployment for all of a file's tests."""
    with _deploy(request, tmp_path_factory) as fresh:
        yield fresh


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
