"""Settings, and the files that name them."""

import re
import socket
import subprocess

import pytest

from service.settings import Settings
from tests.harness import ROOT, SHRINKAGE, Service

NAMES = {f"SHRINKAGE_{name.upper()}" for name in Settings.model_fields}


def test_every_setting_is_in_the_table():
    page = (ROOT / "docs" / "operating.md").read_text()
    assert set(re.findall(r"^\| `(SHRINKAGE_\w+)`", page, re.MULTILINE)) == NAMES


@pytest.mark.parametrize("name", ["Dockerfile", "docker-compose.yml", "docs/operating.md", "docs/jobs.md"])
def test_only_real_settings_are_named(name):
    assert set(re.findall(r"SHRINKAGE_[A-Z_]+", (ROOT / name).read_text())) <= NAMES


@pytest.mark.parametrize("name", ["SHRINKAGE_DATABASE_URL", "SHRINKAGE_WEBHOOK_SECRET", "SHRINKAGE_WORKERS"])
def test_a_wrong_setting_is_named_but_not_shown(tmp_path, name):
    environment = {name: "hunter2!", "SHRINKAGE_DATA_DIR": str(tmp_path)}
    result = subprocess.run([SHRINKAGE, "worker"], env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert name in result.stderr
    assert "hunter2" not in result.stderr


def test_a_port_in_use_ends_the_process(tmp_path):
    service = Service(tmp_path / "data", workers=0)
    with socket.create_server(("127.0.0.1", service.port)), service.api:
        assert service.start(wait=False).process.wait(60) != 0
    assert "address already in use" in service.log().lower()
