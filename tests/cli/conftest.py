"""Each test runs in an empty folder, with no settings but servers that it cannot reach."""

import logging
import os

import pytest

from tests.servers import free_port


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for variable in [each for each in os.environ if each.startswith("STREAMMINER_")]:
        if variable != "STREAMMINER_DATASETS":
            monkeypatch.delenv(variable)
    monkeypatch.setenv("STREAMMINER_KAFKA", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("STREAMMINER_REDIS", f"redis://127.0.0.1:{free_port()}")
    monkeypatch.setenv("STREAMMINER_PORT", "0")
    caplog.set_level(logging.INFO, "streamminer")


@pytest.fixture
def servers(kafka_address, redis_url, name, monkeypatch):
    """Point every command at real servers, and at a pipeline of this test's own."""
    monkeypatch.setenv("STREAMMINER_KAFKA", kafka_address)
    monkeypatch.setenv("STREAMMINER_REDIS", redis_url)
    monkeypatch.setenv("STREAMMINER_NAME", name)
