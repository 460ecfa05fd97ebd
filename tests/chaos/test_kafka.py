"""Brokers that die, and an input topic that changes under the pipeline."""

import gc
import signal

import pytest
from kafka import TopicPartition

from tests.chaos.fleet import ROLES, slow
from tests.kafka_servers import kafka_cluster

# kafka-python, as the test's own client, leaves each refused socket to the collector.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")


def on_own_brokers(launch, stack, brokers):
    """Give a cluster, and a fleet with workers of both clients."""
    stack.callback(gc.collect)
    cluster = stack.enter_context(kafka_cluster(brokers))
    fleet = launch("kafka-python", ROLES, kafka=cluster.address)
    fleet.add(*ROLES, client="confluent")
    return cluster, fleet


@slow
def test_a_broker_restart(launch, stack):
    cluster, fleet = on_own_brokers(launch, stack, 1)
    with fleet.under_load():
        cluster.kill(0)
        fleet.wait_for_log("is waiting for a server")
        cluster.start(0)


@slow
def test_a_leader_is_lost_from_three_brokers(launch, stack):
    cluster, fleet = on_own_brokers(launch, stack, 3)
    with fleet.under_load():
        cluster.kill(cluster.leader(fleet.topic("rules"), 0))


@slow
@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_partitions_are_added(launch, client):
    fleet = launch(client)
    with fleet.under_load():
        fleet.admin.create_partitions({fleet.topic("transactions"): 5})
        fleet.wait_for(lambda: fleet.feed.look_for_partitions() == 5, "the partitions")


@pytest.mark.parametrize("client", ["kafka-python", pytest.param("confluent", marks=slow)])
def test_retention_passes_the_stored_offsets(launch, client):
    fleet = launch(client)
    fleet.eventually(fleet.check)
    assert [fleet.stop(each, signal.SIGINT) for each in fleet.of("ingest")] == [0, 0]
    fleet.feed.send_doomed(300)
    topic = fleet.topic("transactions")
    fleet.admin.delete_records({TopicPartition(topic, at): -1 for at in range(3)})
    with fleet.under_load(at_work=False):
        fleet.add("ingest", "ingest")
    assert_gaps_are_reported(fleet, "100 records")


@slow
@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_the_input_topic_is_created_again(launch, client):
    fleet = launch(client)
    with fleet.under_load():
        pass  # All is read before the topic goes, since nobody could say what else it had held.
    fleet.admin.delete_topics([fleet.topic("transactions")])
    fleet.wait_for_log("does not exist")
    fleet.create("transactions", partitions=3)
    fleet.feed.connect()
    with fleet.under_load():
        assert_gaps_are_reported(fleet, "created again")


def assert_gaps_are_reported(fleet, words):
    fleet.wait_for(lambda: fleet.status()["gaps"] == 3, "a gap in each partition")
    assert any("ERROR" in line and words in line for line in fleet.log().splitlines())
