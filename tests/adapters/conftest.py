"""Each port on each of its adapters."""

import re
from contextlib import ExitStack, closing

import pytest

from streamminer.adapters import connect_broker, connect_store
from streamminer.adapters.memory import MemoryBroker, MemoryStore
from streamminer.settings.model import ServerSettings
from tests.adapters.members import CLIENTS, Member
from tests.redis_servers import redis_cluster, redis_node, sentinel_group


@pytest.fixture(params=["memory", *CLIENTS])
def broker(request):
    if request.param == "memory":
        yield MemoryBroker()
        return
    settings = ServerSettings(kafka=request.getfixturevalue("kafka_address"), client=request.param)
    with closing(connect_broker(settings)) as real:
        yield real


@pytest.fixture(scope="session")
def sentinel_url():
    with sentinel_group(down_after_ms=60_000) as group:
        yield group.url


@pytest.fixture(scope="session")
def cluster_url():
    with redis_cluster() as cluster:
        yield cluster.url


@pytest.fixture(scope="session")
def valkey_url():
    with ExitStack() as stack:
        try:
            node = stack.enter_context(redis_node(program="valkey"))
        except RuntimeError as error:
            if not re.search("Valkey is missing|could not install Valkey", str(error)):
                raise
            pytest.skip(str(error).splitlines()[-1])
        yield node.url


@pytest.fixture(params=["memory", "redis", "sentinel", "cluster", "valkey"])
def store(request, name):
    if request.param == "memory":
        yield MemoryStore()
        return
    settings = ServerSettings(redis=request.getfixturevalue(f"{request.param}_url"), name=name)
    with closing(connect_store(settings)) as real:
        yield real


@pytest.fixture
def join(broker, name):
    """Add a member to the group that reads the topic `name`."""
    with ExitStack() as members:
        yield lambda resume=lambda _: 0: members.enter_context(
            closing(Member(broker, name, resume))
        )
