import pytest

from tests.harness import Service


def pytest_collection_modifyitems(items):
    """Tests that mostly wait go first, so that no worker is left alone with them at the end."""
    items.sort(key=lambda item: item.path.parent.name != "operations" and item.path.name != "test_browser.py")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One embedded service, shared by the tests that do it no harm."""
    with Service(tmp_path_factory.mktemp("service") / "data", workers=2) as running:
        yield running


@pytest.fixture(scope="session")
def api(service):
    return service.api
