"""Each passing condition of a real server is named, changes nothing, and is outlived."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
import redis

from streamminer.adapters.redis import RedisStore
from streamminer.errors import UnavailableError
from streamminer.ports import Chunk
from tests.redis_servers import HOST, redis_node
from tests.servers import free_port, wait_until


@contextmanager
def configured(node, setting, value):
    before = node.client.config_get(setting)[setting]
    node.client.config_set(setting, value)
    yield
    node.client.config_set(setting, before)


def full(node):
    return configured(node, "maxmemory", 1)


def short_of_replicas(node):
    return configured(node, "min-replicas-to-write", 1)


@contextmanager
def demoted(node):
    node.client.replicaof(HOST, free_port())
    yield
    node.client.replicaof("NO", "ONE")


@contextmanager
def unable_to_save(node):
    (node.folder / "dump.rdb").mkdir()
    with configured(node, "save", "3600 1"):
        node.client.bgsave()
        wait_until(lambda: node.client.info()["rdb_last_bgsave_status"] == "err")
        yield


@contextmanager
def busy(node):
    def is_busy():
        try:
            node.client.ping()
        except redis.ResponseError:
            return True

    node.client.config_set("busy-reply-threshold", 10)
    with ThreadPoolExecutor() as threads:
        threads.submit(node.client.eval, "while true do end", 0)
        wait_until(is_busy)
        try:
            yield
        finally:
            node.client.script_kill()


@contextmanager
def loading(node):
    def has_loaded():
        with suppress(redis.BusyLoadingError):
            return node.client.ping()

    node.client.mset({number: os.urandom(1_000) for number in range(600)})
    node.client.save()
    node.kill()
    slowly = ("--key-load-delay", 100_000, "--loading-process-events-interval-bytes", 1_024)
    node.start("--appendonly", "no", *slowly)
    yield
    node.client.config_set("key-load-delay", 0)
    wait_until(has_loaded)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (full, "OOM.*raise its maxmemory"),
        (short_of_replicas, "NOREPLICAS.*min-replicas-to-write"),
        (demoted, "READONLY.*use the primary"),
        (unable_to_save, "MISCONF.*free some space"),
        (busy, "BUSY.*Another client's script"),
        (loading, "LOADING.*once it has read"),
    ],
)
def test_a_passing_condition_is_named_and_outlived(condition, cause):
    with redis_node() as node, closing(RedisStore(node.url, "pos")) as store:
        store.open_log(0, 0, 0)
        with condition(node), pytest.raises(UnavailableError, match=cause):
            store.append(0, 0, Chunk(0, 5, b"data"), 5, {})
        assert store.append(0, 0, Chunk(0, 5, b"data"), 5, {})


def test_a_replica_that_has_lost_its_primary_is_waited_for():
    fussy = redis_node("--replica-serve-stale-data", "no")
    with fussy as node, closing(RedisStore(node.url, "pos")) as store:
        with demoted(node), pytest.raises(UnavailableError, match=r"MASTERDOWN.*lost its primary"):
            store.facts()
        assert store.facts() == {}
