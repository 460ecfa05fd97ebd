"""Brokers that die, and an input topic that changes under the pipeline."""

import signal

import pytest
from kafka import TopicPartition

from tests.chaos.fleet import ROLES, slow
from tests.kafka_servers import kafka_cluster


@slow
def test_a_broker_restart(launch, stack):
    cluster = stack.enter_context(kafka_cluster(1))
    fleet = launch("kafka-python", ROLES, kafka=cluster.address)
    fleet.add(*ROLES, client="confluent")
    with fleet.under_load():
        cluster.kill(0)
        fleet.wait_for_log("is waiting for a server")
        cluster.start(0)


@slow
def test_a_leader_is_lost_from_three_brokers(launch, stack):
    cluster = stack.enter_context(kafka_cluster(3))
    fleet = launch("confluent", ROLES, kafka=cluster.address)
    fleet.add(*ROLES, client="kafka-python")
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
    assert "ERROR Up to 100 records" in fleet.log()
