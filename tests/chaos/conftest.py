"""Faults on real servers and processes, under load. Most run only when `CHAOS` is set."""

from contextlib import ExitStack

import pytest

from tests.chaos.fleet import ROLES, Fleet


@pytest.fixture
def stack():
    """What is entered here outlives the processes that are started after it."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def launch(request, stack, name, tmp_path, caplog):
    """Start a `Fleet`: two of each role on the shared servers, unless told otherwise."""
    caplog.set_level("ERROR", "kafka")  # The test's own consumers would bury the processes' log.

    def launch(client, roles=2 * ROLES, *, kafka=None, redis=None, redis_client=None, **settings):
        kafka = kafka or request.getfixturevalue("kafka_address")
        redis = redis or request.getfixturevalue("redis_url")
        fleet = Fleet(kafka, redis, name, tmp_path, stack, redis_client)
        fleet.open(client, **settings)
        fleet.add(*roles)
        return fleet

    return launch
