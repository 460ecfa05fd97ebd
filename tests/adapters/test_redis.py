"""What only Redis can do: be read by users, lose keys, fill up, and refuse."""

import traceback
from contextlib import closing

import pytest
import redis

from streamminer.adapters.redis import RedisStore
from streamminer.errors import InputError, StateError, UnavailableError
from streamminer.ports import Chunk, SegmentWrite
from tests.servers import free_port

WRITE = SegmentWrite({"baskets": "9"}, {b'["tea"]': 4}, [], b"checkpoint")
WHOLE = WRITE._replace(whole=True)


@pytest.fixture
def store(redis_url, name):
    with closing(RedisStore(redis_url, name)) as opened:
        opened.claim("all", "t0")
        opened.write_segment("all", WHOLE, "t0", "t1")
        opened.open_log(0, 0, 0)
        opened.append(0, 0, Chunk(0, 5, b"data"), 5, {})
        yield opened


@pytest.fixture
def user(redis_url):
    with redis.from_url(redis_url, decode_responses=True) as client:
        yield client


def printed(error):
    return "".join(traceback.format_exception(error.value, limit=0))


def test_the_public_keys_hold_plain_fields(store, user, name):
    assert user.hgetall(f"sm:{{{name}:all}}:counts") == {'["tea"]': "4"}
    assert user.hgetall(f"sm:{{{name}:all}}:window") == {"baskets": "9"}


def test_pipelines_do_not_see_each_other(store, redis_url, name):
    store.record_facts({"a": "1"})
    with closing(RedisStore(redis_url, f"{name}2")) as other:
        assert not other.facts()
        assert not other.head(0)
        assert not other.read_segment("all", counts=False)


@pytest.mark.parametrize("lost", ["counts", "window"])
def test_a_deleted_public_hash_must_be_written_whole(store, user, name, lost):
    user.delete(f"sm:{{{name}:all}}:{lost}")
    assert not store.write_segment("all", WRITE, "t1", "t2")
    assert store.read_segment("all", counts=True) is None
    assert store.write_segment("all", WHOLE, "t1", "t2")
    assert store.read_segment("all", counts=True).counts == WRITE.counts


def test_a_log_that_lost_its_head_starts_empty(store, user, name):
    user.delete(f"sm:{{{name}/0}}:head")
    assert store.open_log(0, 0, 5).next == 0
    assert store.chunks(0, 0, 9) == []


def test_a_key_of_the_wrong_type_stops_a_write_before_it_begins(store, user, name):
    user.set(f"sm:{{{name}:all}}:window", "text")
    with pytest.raises(StateError, match="WRONGTYPE"):
        store.write_segment("all", WHOLE._replace(counts={}), "t1", "t2")
    assert user.hgetall(f"sm:{{{name}:all}}:counts") == {'["tea"]': "4"}


def test_a_full_server_refuses_chunks_but_can_be_mined_and_trimmed(store, user):
    user.config_set("maxmemory", 1)
    try:
        assert store.write_segment("all", WHOLE, "t1", "t2")
        with pytest.raises(UnavailableError, match=r"OOM.*raise its maxmemory"):
            store.append(0, 5, Chunk(0, 9, b"more"), 9, {})
        assert store.read_segment("all", counts=True).counts == WRITE.counts
        assert store.chunks(0, 0, 9) == [Chunk(0, 5, b"data")]
        store.trim(0, 5)
        assert store.head(0).first == 5
    finally:
        user.config_set("maxmemory", 0)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "localhost:6379",
        "http://:hunter2@localhost",
        "redis://:hunter2@localhost:port",
        "redis://:hunter2@localhost/zero",
        "redis://:hunter2@localhost?colour=red",
        "redis://user:hunter2/x@localhost",
        "redis://user:1#hunter2@localhost",
        "redis://:hunter2@localhost:1,localhost:2",
        "redis+ring://:hunter2@localhost",
        "redis+sentinel://:hunter2@localhost",
        "redis+sentinel://:hunter2@/baskets",
        "redis+sentinel://:hunter2@localhost/baskets/zero",
        "redis+sentinel://user:1/hunter2@localhost",
        "redis+cluster://:hunter2@localhost/1",
        "redis+cluster://:hunter2@localhost?db=1",
        "redis+cluster://:hunter2@localhost:1,",
    ],
)
def test_a_wrong_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="redis://localhost:6379") as error:
        RedisStore(url, "pos")
    assert "hunter2" not in printed(error)


def test_failures_name_the_server_but_not_the_password(redis_url):
    address = redis_url.removeprefix("redis://")
    for server, failure in (address, StateError), (f"127.0.0.1:{free_port()}", UnavailableError):
        store = RedisStore(f"redis://nobody:hunter2@{server}", "pos")
        with closing(store), pytest.raises(failure, match=server) as error:
            store.facts()
        assert "hunter2" not in printed(error)
