"""A Redis that goes away, goes back in time, fills up or fails to answer."""

import signal

from redis import RedisCluster, Sentinel

from tests.chaos.fleet import SEGMENTS, slow
from tests.chaos.proxy import proxy_to
from tests.redis_servers import HOST, SERVICE, redis_cluster, redis_node, sentinel_group


def test_a_restart(launch, stack):
    node = stack.enter_context(redis_node())
    fleet = launch("kafka-python", redis=node.url)
    with fleet.under_load():
        node.kill()
        for role in "ingest", "miner":
            fleet.wait_for_log(f"The {role} is waiting for a server")
        node.start()


@slow
def test_a_sentinel_failover_that_loses_the_last_writes(launch, stack):
    group = stack.enter_context(sentinel_group())
    sentinel = Sentinel([(HOST, group.sentinel.port)])
    stack.callback(sentinel.sentinels[0].close)
    client = sentinel.master_for(SERVICE, decode_responses=True)
    fleet = launch("confluent", redis=group.url, redis_client=client)
    with fleet.under_load():
        group.cut_replication()
        fleet.wait_for_alerts()  # Redis then forgets that it had these, and they must not reopen.
        group.kill_primary()
        group.wait_for_failover()


@slow
def test_each_primary_of_a_cluster_is_lost_with_its_last_writes(launch, stack):
    """Some logs then go back in time while segments do not, and the other way round."""
    flags = "--cluster-replica-validity-factor", 0, "--cluster-require-full-coverage", "no"
    cluster = stack.enter_context(redis_cluster(*flags, replicas=True))
    client = RedisCluster(HOST, cluster.replicas[0].port, decode_responses=True)
    fleet = launch("kafka-python", redis=cluster.url, redis_client=client)
    for primary, replica in zip(cluster.primaries, cluster.replicas, strict=True):
        with fleet.under_load():
            replica.process.send_signal(signal.SIGSTOP)
            primary.client.client_kill_filter(_type="replica")
            fleet.wait_for_progress()
            primary.kill()
            replica.process.send_signal(signal.SIGCONT)
            fleet.wait_for(replica.is_primary, "the failover")


@slow
def test_a_flushed_database(launch, stack):
    node = stack.enter_context(redis_node())
    fleet = launch("confluent", redis=node.url)
    with fleet.under_load():
        node.client.flushall()


@slow
def test_a_full_database_that_is_then_given_room(launch, stack):
    node = stack.enter_context(redis_node())
    fleet = launch("kafka-python", redis=node.url)
    with fleet.under_load():
        node.client.config_set("maxmemory", node.client.info("memory")["used_memory"] // 2)
        fleet.wait_for_log("It is full")
        fleet.wait_for(
            lambda: fleet.get("/v1/rules", fleet.of("api")[0].port).get("total"), "rules"
        )
        node.client.config_set("maxmemory", 0)


@slow
def test_replies_are_lost_after_their_writes_were_applied(launch, stack):
    proxy = stack.enter_context(proxy_to(stack.enter_context(redis_node()).port))
    fleet = launch("confluent", redis=proxy.url)
    logs = [f"/{partition}}}:log" for partition in range(3)]
    with fleet.under_load():
        for key in logs + [f":{segment}}}:counts" for segment in SEGMENTS]:
            proxy.doomed = key
            fleet.wait_for(lambda: not proxy.doomed, f"a write to {key}")
