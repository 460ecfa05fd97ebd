"""Adapters outlive their servers. These tests start and kill servers of their own."""

import gc
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import pytest

from streamminer.adapters import connect_broker, connect_store
from streamminer.errors import UnavailableError
from streamminer.settings.model import ServerSettings
from tests.adapters.members import CLIENTS, Member, keyless
from tests.servers import SERVICES, START_TIMEOUT_S, free_port, wait_until


@contextmanager
def running(service, port, folder):
    command = [SERVICES / service / "run", str(port), folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            yield
        finally:
            server.kill()


def retry(call, timeout_s=60):
    def succeeds():
        with suppress(UnavailableError):
            call()
            return True

    wait_until(succeeds, timeout_s)


def fail_side_by_side(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        for future in [threads.submit(call) for call in calls]:
            with pytest.raises(UnavailableError, match=r"at 127\.0\.0\.1:\d+ is unavailable"):
                future.result()


def test_the_store_works_whenever_redis_is_up(tmp_path):
    port = free_port()
    with closing(connect_store(ServerSettings(redis=f"redis://127.0.0.1:{port}"))) as store:
        for partition in 0, 1:
            fail_side_by_side(store.facts, partial(store.open_log, partition, 0, 0))
            with running("redis", port, tmp_path):
                retry(partial(store.open_log, partition, 7, 7), START_TIMEOUT_S)
                assert store.head(0).next == store.head(partition).next == 7


# kafka-python leaves each socket that failed to connect to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")
def test_both_clients_work_whenever_kafka_is_up(tmp_path):
    def calls(topic):
        broker = brokers[topic]
        yield partial(broker.create, topic, partitions=1)
        yield partial(broker.publish, topic, list(keyless([b"lost"])))
        yield partial(broker.scan, topic)
        yield partial(members[topic].poll, 30)

    def send_and_receive(value, topic):
        broker, member = brokers[topic], members[topic]
        retry(partial(broker.create, topic, partitions=1), START_TIMEOUT_S)
        retry(lambda: broker.publish(topic, keyless([value])))
        retry(lambda: member.poll_until(lambda: value in member.values[0]))

    port = free_port()
    threads_before = set(threading.enumerate())
    with ExitStack() as stack:
        brokers, members = {}, {}
        for client in CLIENTS:
            settings = ServerSettings(kafka=f"127.0.0.1:{port}", client=client)
            brokers[client] = stack.enter_context(closing(connect_broker(settings)))
            members[client] = stack.enter_context(closing(Member(brokers[client], client)))
        for value in b"before", b"after":
            fail_side_by_side(*[call for client in CLIENTS for call in calls(client)])
            with running("kafka", port, tmp_path), ThreadPoolExecutor() as threads:
                list(threads.map(partial(send_and_receive, value), CLIENTS))
    for member in members.values():
        assert list(dict.fromkeys(member.values[0])) == [b"before", b"after"]
    wait_until(lambda: set(threading.enumerate()) <= threads_before)
    gc.collect()
