import pytest

from tests.harness import Service


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One embedded service, shared by the tests that do it no harm."""
    with Service(tmp_path_factory.mktemp("service") / "data", workers=2) as running:
        yield running


@pytest.fixture(scope="session")
def api(service):
    return service.api
