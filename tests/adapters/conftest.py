"""Each port on each of its adapters."""

from contextlib import ExitStack, closing

import pytest

from streamminer.adapters import connect_broker, connect_store
from streamminer.adapters.memory import MemoryBroker, MemoryStore
from streamminer.settings.model import ServerSettings
from tests.adapters.members import CLIENTS, Member


@pytest.fixture(params=["memory", *CLIENTS])
def broker(request):
    if request.param == "memory":
        yield MemoryBroker()
        return
    settings = ServerSettings(kafka=request.getfixturevalue("kafka_address"), client=request.param)
    with closing(connect_broker(settings)) as real:
        yield real


@pytest.fixture(params=["memory", "redis"])
def store(request, name):
    if request.param == "memory":
        yield MemoryStore()
        return
    settings = ServerSettings(redis=request.getfixturevalue("redis_url"), name=name)
    with closing(connect_store(settings)) as real:
        yield real


@pytest.fixture
def join(broker, name):
    """Add a member to the group that reads the topic `name`."""
    with ExitStack() as members:
        yield lambda resume=lambda _: 0: members.enter_context(
            closing(Member(broker, name, resume))
        )
