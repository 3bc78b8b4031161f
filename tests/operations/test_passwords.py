"""A database password with characters that mean something in a URL."""

import re
from urllib.parse import quote

import pytest
import yaml

from service.errors import InvalidInput
from service.settings import Settings
from service.store.database import Database
from tests.harness import ROOT, ok, wait_until
from tests.operations.backends import Deployment, start_together
from tests.operations.jobs import TABLE

PASSWORD = "p@ss 100%41/#?:"


@pytest.fixture(scope="module")
def user(postgres):
    """One whose password is checked."""
    postgres.administer(f"CREATE ROLE guarded SUPERUSER LOGIN PASSWORD '{PASSWORD}'")
    rules = postgres.folder / "data" / "pg_hba.conf"
    rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    postgres.administer("SELECT pg_reload_conf()")
    return "guarded"


def compose_environment(**given):
    variables = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["api"]["environment"]
    return {
        name: re.sub(r"\$\{(\w+):-(.*?)\}", lambda match: given.get(match[1], match[2]), value)
        for name, value in variables.items()
    }


def test_it_works_from_compose_and_escaped_in_a_url(tmp_path, postgres, user):
    with Deployment(tmp_path) as deployment:
        place = postgres.new_database().partition("@")[2]
        storage = tmp_path / "storage"
        environment = compose_environment(POSTGRES_PASSWORD=PASSWORD)
        url = (
            environment["SHRINKAGE_DATABASE_URL"]
            .replace("//shrinkage", f"//{user}")
            .replace("postgres/shrinkage", place)
        )
        server = deployment.add(environment=environment, database_url=url, storage_url=storage, workers=0)
        escaped = f"postgresql://{user}:{quote(PASSWORD, safe='')}@{place}"
        worker = deployment.add("worker", database_url=escaped, storage_url=storage)
        start_together(server, worker)
        assert ok(server.api.submit(TABLE, target="y", wait=60))["status"] == "succeeded"
        listening = f"SELECT pid FROM pg_stat_activity WHERE usename = '{user}' AND query = 'LISTEN shrinkage_jobs'"
        wait_until(lambda: len(postgres.administer(listening)) == 2)


def test_unescaped_in_a_url_it_is_refused_but_not_shown(tmp_path):
    with pytest.raises(InvalidInput, match="PGPASSWORD") as refused:
        Database(Settings(data_dir=tmp_path, database_url="postgresql://user:p@hunter2@127.0.0.1/shrinkage"))
    assert "hunter2" not in str(refused.value)
