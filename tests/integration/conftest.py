from contextlib import ExitStack

import pytest

from tests.integration.deployment import Deployment


@pytest.fixture
def pipeline(kafka_address, redis_url, name, tmp_path):
    """A pipeline of this test's own on the real servers, with no process started yet."""
    with ExitStack() as stack:
        yield Deployment(kafka_address, redis_url, name, tmp_path, stack)
