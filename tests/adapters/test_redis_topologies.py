"""Sentinel and Cluster: finding the primary, following it, and never sending a write twice."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import redis
from redis.crc import key_slot

from streamminer.adapters.checks import ServerProbe
from streamminer.adapters.redis import RedisStore, topologies
from streamminer.adapters.redis.connection import Connection
from streamminer.client import Client
from streamminer.errors import StateError, UnavailableError
from streamminer.ports import Chunk
from streamminer.settings import ServerSettings
from tests.redis_servers import HOST, QUICK, SERVICE, redis_cluster, redis_node, sentinel_group
from tests.servers import free_port, wait_until
from tests.web.shop import Shop

FIRST, SECOND = Chunk(0, 5, b"first"), Chunk(5, 9, b"second")
HEAD = "sm:{pos/0}:head"


@pytest.fixture(params=["redis", "sentinel", "cluster", "valkey"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


def once_available(call):
    def answered():
        with suppress(UnavailableError):
            return [call()]

    return wait_until(answered, what="Redis to be available")[0]


def test_a_pipeline_its_client_and_doctor_work_from_the_url(url, name):
    with closing(RedisStore(url, name)) as store, closing(Shop(store, name=name)) as shop:
        shop.sell(*["tea milk"] * 9, *["soap"] * 9)
        with Client(url, name) as client:
            assert client.recommend(["tea"])["recommendations"][0]["item"] == "milk"
    assert ServerProbe(ServerSettings(redis=url)).redis()["maxmemory_policy"] == "noeviction"


def test_a_write_that_times_out_is_not_sent_again(url, name, monkeypatch):
    sent, read = [], redis.Connection.read_response
    script = "redis.call('INCR', KEYS[1]) return 'late'"

    def lose_the_reply(self, *arguments, **options):
        if (reply := read(self, *arguments, **options)) == b"late":
            sent.append(reply)
            raise redis.TimeoutError
        return reply

    monkeypatch.setattr(redis.Connection, "read_response", lose_the_reply)
    with closing(Connection(f"{url}?retry_on_timeout=yes")) as connection:
        with pytest.raises(UnavailableError), connection.calling() as client:
            client.register_script(script)([name])
        with connection.calling() as client:
            assert (client.get(name), len(sent)) == (b"1", 1)


def test_over_a_hundred_threads_can_hold_a_connection_each(redis_url, name):
    def wait_for_an_item(_):
        with connection.calling() as client:
            return client.blpop([name], 60)[1]

    with closing(Connection(f"{redis_url}?socket_timeout=60")) as connection:
        with ThreadPoolExecutor(101) as threads, redis.from_url(redis_url) as user:
            items = threads.map(wait_for_an_item, range(101))
            wait_until(lambda: user.info()["blocked_clients"] == 101)
            user.rpush(name, *range(101))
        assert len(set(items)) == 101


def test_a_plain_url_of_one_node_reaches_the_whole_cluster(cluster_url, name):
    node = cluster_url.rpartition(",")[2]
    with closing(Connection(f"redis://{node}")) as connection, connection.calling() as client:
        keys = {f"{name}:{number}".encode() for number in range(50)}
        for key in keys:
            client.set(key, 1)
        assert set(client.scan_iter(f"{name}:*")) == keys


def test_the_wrong_kind_of_url_says_what_to_write(redis_url, sentinel_url):
    sentinel, server = sentinel_url.split("/")[2], redis_url.split("/")[2]
    for url, advice in {
        f"redis://{sentinel}": f"redis+sentinel://{sentinel}/SERVICE",
        f"redis+cluster://{server}": "take +cluster out",
        f"redis+sentinel://{server}/{SERVICE}": "list the sentinels",
    }.items():
        with closing(RedisStore(url, "pos")) as store, pytest.raises(StateError) as error:
            store.facts()
        assert advice in str(error.value)


def test_a_first_address_that_is_down_is_passed_over(sentinel_url, cluster_url, name):
    for url in sentinel_url, cluster_url:
        with closing(RedisStore(url.replace("//", f"//{HOST}:{free_port()},"), name)) as store:
            assert store.open_log(0, 3, 3).next == 3


def test_the_database_is_the_primarys_not_the_sentinels(sentinel_url, name):
    with closing(RedisStore(f"{sentinel_url}/2", name)) as two:
        two.record_facts({"a": "1"})
        with closing(RedisStore(sentinel_url, name)) as zero:
            assert (two.facts(), zero.facts()) == ({"a": "1"}, {})


def test_no_primary_is_waited_for(sentinel_url):
    nowhere = f"{HOST}:{free_port()}"
    with redis_node("--cluster-enabled", "yes", "--cluster-port", free_port()) as unformed:
        for url, cause in {
            f"{sentinel_url}x": f"no primary found.*no service named {SERVICE}x",
            f"redis+sentinel://{nowhere}/{SERVICE}": "no primary found.*refused.*sentinels run",
            f"redis+cluster://{nowhere}": "Connection refused",
            f"redis+cluster://{unformed.address}": "not covered.*--cluster check",
        }.items():
            with closing(RedisStore(url, "pos")) as store, pytest.raises(UnavailableError) as error:
                store.facts()
            assert error.match(cause)


def test_a_failover_that_loses_a_write_shows_the_state_before_it():
    with sentinel_group() as group, closing(RedisStore(group.url, "pos")) as store:
        store.open_log(0, 0, 0)
        store.append(0, 0, FIRST, 5, {})
        group.cut_replication()
        assert store.append(0, 5, SECOND, 9, {})
        group.kill_primary()
        assert once_available(lambda: store.head(0)).next == 5
        assert store.append(0, 5, SECOND, 9, {})
        assert store.chunks(0, 0, 9) == [FIRST, SECOND]


def test_a_deposed_primary_that_lives_on_is_left():
    with (
        sentinel_group(down_after_ms=60_000) as group,
        closing(RedisStore(group.url, "pos")) as store,
    ):
        store.record_facts({"on": "old"})
        group.primary.replicate()
        # As if it were cut off from the sentinel, which can then neither demote it nor its clients.
        group.primary.client.execute_command("ACL", "SETUSER", "default", "-slaveof", "-client")
        group.sentinel.client.execute_command("SENTINEL", "FAILOVER", SERVICE)
        group.wait_for_failover()
        group.replica.client.hset("sm:{pos}:facts", "on", "new")
        wait_until(lambda: store.facts() == {"on": "new"}, 10)
        store.record_facts({"on": "newer"})
        assert group.primary.is_primary()
        assert group.primary.client.hget("sm:{pos}:facts", "on") == "old"


def test_a_cluster_is_followed_through_a_failover_and_a_lost_shard():
    with redis_cluster(replicas=True) as cluster:
        shard = cluster.shard_of(HEAD)
        primary, replica = cluster.primaries[shard], cluster.replicas[shard]
        with closing(RedisStore(f"redis+cluster://{primary.address}", "pos")) as store:
            store.open_log(0, 0, 0)
            store.append(0, 0, FIRST, 5, {})
            primary.replicate()
            primary.kill()
            assert once_available(lambda: store.append(0, 5, SECOND, 9, {}))
            assert store.chunks(0, 0, 9) == [FIRST, SECOND]

            replica.kill()
            other = cluster.primaries[shard - 1].client
            wait_until(lambda: other.cluster("INFO")["cluster_state"] == "fail")
            # The slot of the facts is on a node that lives.
            assert cluster.shard_of("sm:{pos}:facts") != shard
            with pytest.raises(UnavailableError, match=r"CLUSTERDOWN.*no primary"):
                store.facts()


def test_a_cluster_is_followed_when_every_node_is_replaced(monkeypatch):
    def member(port):
        return redis_node(*flags, "--cluster-port", port + 1, port=port)

    flags = (*QUICK, "--cluster-enabled", "yes", "--cluster-node-timeout", 1_000)
    monkeypatch.setattr(topologies, "_NODES_TRUSTED_S", 0.1)
    with member(free_port()) as old, member(free_port()) as new:
        old.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16_383)
        with closing(RedisStore(f"redis+cluster://{old.address}", "pos")) as store:
            once_available(store.facts)
            new.client.cluster("MEET", HOST, old.port, old.port + 1)
            old_id = old.client.cluster("MYID")
            wait_until(lambda: old_id in str(new.client.cluster("NODES")))
            new.client.cluster("REPLICATE", old_id)
            wait_until(new.is_in_sync)
            store.record_facts({"on": "old"})
            old.replicate()
            # Nothing fails, and yet the client comes to know the replica.
            with store._connection.calling() as client:
                wait_until(lambda: store.facts() and client.get_replicas(), 20)
            old.kill()
            new.client.cluster("FAILOVER", "TAKEOVER")
            assert once_available(store.facts) == {"on": "old"}


def test_a_slot_is_followed_as_it_moves_to_a_new_node():
    port, slot = free_port(), key_slot(HEAD.encode())
    flags = ("--cluster-enabled", "yes", "--cluster-node-timeout", 2_000)
    with (
        redis_node(*flags, "--cluster-port", port + 1, port=port) as target,
        redis_cluster() as cluster,
        closing(RedisStore(cluster.url, "pos")) as store,
    ):
        store.open_log(0, 0, 0)
        store.append(0, 0, FIRST, 5, {})
        source = cluster.primaries[cluster.shard_of(HEAD)]
        for node in cluster.primaries:
            target.client.cluster("MEET", HOST, node.port, node.port + 1)
        wait_until(lambda: target.client.cluster("INFO")["cluster_state"] == "ok")
        source_id, target_id = source.client.cluster("MYID"), target.client.cluster("MYID")
        wait_until(lambda: target_id in str(source.client.cluster("NODES")))
        target.client.cluster("SETSLOT", slot, "IMPORTING", source_id)
        source.client.cluster("SETSLOT", slot, "MIGRATING", target_id)

        source.client.migrate(HOST, port, HEAD, 0, 5_000)
        assert store.head(0).next == 5
        with pytest.raises(UnavailableError, match="slot is moving"):
            store.append(0, 5, SECOND, 9, {})
        source.client.migrate(HOST, port, "sm:{pos/0}:log", 0, 5_000)
        assert store.append(0, 5, SECOND, 9, {"sales": 1})
        for node in target, source:
            node.client.cluster("SETSLOT", slot, "NODE", target_id)
        assert store.chunks(0, 0, 9) == [FIRST, SECOND]
        assert store.head(0).tally == {"sales": 1}
