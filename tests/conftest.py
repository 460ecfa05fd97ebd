"""Fixtures that the whole suite shares."""

import logging
import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import kafka_server, redis_server

# No limit on time: whichever example comes first also compiles the kernels.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _usual_log_level():
    """Undo what a command that an earlier test ran has set."""
    logging.getLogger("streamminer").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def kafka_address():
    """A real Kafka broker, as `127.0.0.1:PORT`."""
    with kafka_server() as address:
        yield address


@pytest.fixture(scope="session")
def redis_url():
    """The URL of a real Redis server."""
    with redis_server() as url:
        yield url


@pytest.fixture
def name():
    """A pipeline name of this test's own, which keeps its topics and keys apart from all others."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def datasets():
    """The folder of public datasets with known answers."""
    if not (folder := os.environ.get("STREAMMINER_DATASETS")):
        pytest.skip("set STREAMMINER_DATASETS to the folder of public datasets")
    return Path(folder)
