"""What only Kafka can do: codecs, transactions, compaction, and topics that change."""

import gzip
import logging
import subprocess
import sys
import uuid
from contextlib import closing, suppress

import confluent_kafka
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.record import default_records

from streamminer.adapters import connect_broker
from streamminer.adapters.kafka import config, consumer
from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.adapters.kafka.failures import unavailable
from streamminer.adapters.kafka.topics import Topics
from streamminer.errors import InputError, StateError, UnavailableError
from streamminer.pipeline.state.layout import create_output_topics
from streamminer.ports import Extent, OutOfRangeError, Record
from streamminer.settings import Settings
from streamminer.settings.model import ServerSettings
from tests.adapters.members import CLIENTS, Member, keyless, numbers
from tests.servers import free_port, wait_until


@pytest.fixture(params=CLIENTS)
def broker(request, kafka_address):
    with closing(connect_broker(ServerSettings(kafka=kafka_address, client=request.param))) as real:
        yield real


@pytest.fixture
def admin(kafka_address):
    with KafkaAdminClient(bootstrap_servers=kafka_address) as client:
        yield client


def transactional(kafka_address, identity):
    producer = KafkaProducer(bootstrap_servers=kafka_address, transactional_id=identity)
    producer.init_transactions()
    return producer


def begin(producer, topic, *values):
    producer.begin_transaction()
    for value in values:
        producer.send(topic, value, key=value).get(30)


def send_compressed(kafka_address, topic, codec, values):
    settings = {"bootstrap.servers": kafka_address, "compression.type": codec, "log_level": 2}
    producer = confluent_kafka.Producer(settings)
    producer.list_topics(topic)
    for value in values:
        producer.produce(topic, value)
    assert producer.flush(30) == 0


def test_keys_go_to_the_partitions_that_java_gives_them(broker, name, join):
    # The hashes in Apache Kafka's own test of murmur2.
    hashes = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}
    hashes[b"a-little-bit-long-string"] = -985981536
    broker.create(name, partitions=7)
    broker.publish(name, [Record(key, key) for key in hashes])
    member = join()
    member.catch_up()
    found = {key: partition for partition, keys in member.values.items() for key in keys}
    assert found == {key: (value & 0x7FFFFFFF) % 7 for key, value in hashes.items()}


@pytest.mark.parametrize("broker", ["kafka-python"], indirect=True)
def test_batches_too_large_for_a_topic_arrive_whole_and_in_order(broker, admin, name):
    small = {"num_partitions": 1, "configs": {"max.message.bytes": "100000"}}
    admin.create_topics({name: small}, wait_for_metadata=True)
    values = [number.ljust(1_000) for number in numbers(0, 2_500)]
    broker.publish(name, keyless(values))
    assert [record.value for record in broker.scan(name)] == values


def test_a_record_too_large_for_a_topic_names_the_setting(broker, admin, name):
    small = {"num_partitions": 1, "configs": {"max.message.bytes": "1000"}}
    admin.create_topics({name: small}, wait_for_metadata=True)
    with pytest.raises(StateError, match=f"{name}: set its max.message.bytes"):
        broker.publish(name, keyless([bytes(2_000)]))


@pytest.mark.parametrize("broker", ["kafka-python"], indirect=True)
def test_no_client_asks_a_broker_to_create_the_topic_it_uses(broker, name, join, caplog):
    caplog.set_level(logging.DEBUG, "kafka.cluster")
    broker.create(name, partitions=1)
    broker.publish(name, keyless([b"a"]))
    list(broker.scan(name))
    join().catch_up()
    requests = [line for line in caplog.messages if "MetadataRequest(" in line and name in line]
    assert len(requests) >= 3
    assert all("allow_auto_topic_creation=False" in line for line in requests)


def test_every_codec_is_read(broker, kafka_address, name, join):
    values = [number * 100 for number in numbers(0, 50)]
    broker.create(name, partitions=1)
    for codec in "gzip", "snappy", "lz4", "zstd":
        send_compressed(kafka_address, name, codec, values)
    member = join()
    member.catch_up()
    assert member.values[0] == [record.value for record in broker.scan(name)] == values * 4


def test_only_committed_records_are_read(broker, kafka_address, name, join):
    broker.create(name, partitions=1)
    member = join()
    with transactional(kafka_address, name) as till:
        begin(till, name, b"a", b"b")
        till.commit_transaction()
        begin(till, name, b"aborted")
        till.abort_transaction()
        begin(till, name, b"open")
        broker.publish(name, keyless([b"behind"]))
        member.poll_until(lambda: member.batches[0].end == 5)
        assert member.poll()[0].topic_end == 5
        assert member.values[0] == [b"a", b"b"]
        assert broker.describe(name).partitions == [Extent(0, 5)]
        till.commit_transaction()
    member.poll_until(lambda: member.batches[0].end == 8)
    assert member.batches[0].topic_end == 8
    assert member.values[0] == [b"a", b"b", b"open", b"behind"]
    assert broker.look_up(name, 0, [1, 2, 5, 7]) == [b"b", None, b"open", None]


def test_a_marker_emptied_by_compaction_is_passed(broker, admin, kafka_address, name, join):
    def count_rounds():
        broker.publish(name, [Record(b"tick", b"tick"), Record(uuid.uuid4().bytes, None)])
        tombstones = [record.key for record in broker.scan(name) if record.value is None]
        oldest.update(tombstones[:1])
        return len(oldest)

    eager = {"segment.ms": "50", "delete.retention.ms": "50", "min.cleanable.dirty.ratio": "0"}
    configs = {"cleanup.policy": "compact", **eager}
    admin.create_topics({name: {"num_partitions": 1, "configs": configs}}, wait_for_metadata=True)
    with transactional(kafka_address, name) as crashed:
        begin(crashed, name, b"kept")
        crashed.commit_transaction()
        begin(crashed, name, b"aborted")
        transactional(kafka_address, name).close()
    # A marker is emptied two rounds of cleaning after its records went, and each round that
    # drops tombstones shows as a new oldest one.
    oldest = set()
    wait_until(lambda: count_rounds() > 3)

    member = join()
    member.catch_up()
    assert set(member.values[0]) == {b"kept", b"tick", None}


def test_a_compacted_topic_is_set_to_keep_up(broker, admin, name):
    broker.create(name, partitions=1, compacted=True)
    configs = admin.describe_configs([ConfigResource("topic", name)])["topic"][name]
    assert configs["cleanup.policy"]["value"] == "compact"
    assert int(configs["segment.ms"]["value"]) <= 3_600_000


def test_alerts_are_kept_for_longer_than_an_incident_lasts(broker, admin, name):
    create_output_topics(broker, Settings(name=name))
    topic = f"{name}.drift"
    configs = admin.describe_configs([ConfigResource("topic", topic)])["topic"][topic]
    assert int(configs["retention.ms"]["value"]) > 21 * 86_400_000


def test_commits_reach_lag_tools(broker, admin, name, join):
    broker.create(name, partitions=1)
    broker.publish(name, keyless(numbers(0, 5)))
    member = join()
    member.catch_up()
    member.consumer.commit({0: 3})
    marks = wait_until(lambda: admin.list_group_offsets(name)[name])
    assert marks[TopicPartition(name, 0)].offset == 3


def test_added_partitions_are_read(broker, admin, name, join):
    broker.create(name, partitions=1)
    member = join()
    member.catch_up()
    admin.create_partitions({name: 3})
    member.poll_until(lambda: member.partitions == {0, 1, 2})


def test_a_topic_created_again_is_noticed(broker, admin, name, join):
    broker.create(name, partitions=1)
    old_id = broker.describe(name).id
    member = join()
    member.catch_up()
    admin.delete_topics([name])
    wait_until(lambda: name not in admin.list_topics())
    broker.create(name, partitions=1)
    assert broker.describe(name).id != old_id
    with pytest.raises(OutOfRangeError, match="created again"):
        member.poll_until(lambda: False)
    broker.publish(name, keyless([b"new"]))
    member.poll_until(lambda: member.values[0] == [b"new"])
    assert member.resumed[:2] == [0, 0]  # A client may join once more on hearing of the topic.


def test_a_topic_created_again_is_not_read_from_the_old_position(
    broker, admin, name, join, monkeypatch
):
    monkeypatch.setattr(consumer, "_CHECK_EVERY_S", 3600)
    broker.create(name, partitions=1)
    broker.publish(name, keyless([b"old"]))
    member = join()
    member.catch_up()
    admin.delete_topics([name])
    wait_until(lambda: name not in admin.list_topics())
    broker.create(name, partitions=1)
    broker.publish(name, keyless([b"first", b"second"]))
    member.seek(0, 0)  # drops what the client has learnt of the topic meanwhile
    member.seek(0, 1)
    with pytest.raises(OutOfRangeError):
        member.poll_until(lambda: len(member.values[0]) > 1)


@pytest.mark.parametrize("broker", ["kafka-python"], indirect=True)
def test_a_member_that_stops_fetching_is_replaced(broker, name, join, monkeypatch):
    broker.create(name, partitions=1)
    member = join()
    member.catch_up()
    with monkeypatch.context() as patch:
        patch.setattr(consumer, "_CHECK_EVERY_S", 0)
        patch.setattr(KafkaConsumer, "poll", lambda *_: {})
        broker.publish(name, keyless([b"a"]))
        with pytest.raises(UnavailableError, match="stopped sending"):
            wait_until(lambda: not member.poll(0))
    member.poll_until(lambda: member.values[0] == [b"a"])


@pytest.mark.parametrize("broker", ["kafka-python"], indirect=True)
def test_a_log_that_was_cut_and_has_grown_again_is_out_of_range(broker, name, join, monkeypatch):
    def diverged(*_):
        raise errors.LogTruncationError({})

    broker.create(name, partitions=1)
    member = join()
    member.catch_up()
    with monkeypatch.context() as patch:
        patch.setattr(KafkaConsumer, "poll", diverged)
        with pytest.raises(OutOfRangeError, match="lost records that were read"):
            member.poll()
    member.catch_up()
    assert member.resumed == [0, 0]


def test_a_member_that_paused_too_long_resumes_afresh(broker, admin, name, join, monkeypatch):
    def resumed_again():
        with suppress(UnavailableError):
            member.poll()
        return len(member.resumed) > 1

    monkeypatch.setattr(config, "_SESSION_TIMEOUT_MS", 1_500)
    monkeypatch.setattr(config, "_MAX_POLL_INTERVAL_MS", 1_500)
    broker.create(name, partitions=1)
    member = join()
    member.catch_up()
    wait_until(lambda: not admin.describe_groups([name])[name]["members"])
    wait_until(resumed_again, 20)


def test_the_protocol_of_kafka_2_4_is_enough(kafka_address, name, monkeypatch):
    newest = config.admin
    monkeypatch.setattr(config, "admin", lambda where: newest(where) | {"api_version": (2, 4)})
    with closing(connect_broker(ServerSettings(kafka=kafka_address))) as broker:
        broker.create(name, partitions=1, compacted=True)
        broker.publish(name, [Record(b"key", b"value")])
        with closing(Member(broker, name)) as member:
            member.poll_until(lambda: member.values[0] == [b"value"])


def test_an_id_is_looked_up_without_listing_the_partitions(kafka_address, name, monkeypatch):
    with closing(Topics(Endpoint(ServerSettings(kafka=kafka_address)))) as topics:
        topics.create(name, partitions=2, compacted=False, kept_days=None)
        topic_id, _ = topics.require(name)
        monkeypatch.setattr(KafkaAdminClient, "describe_topics", None)
        assert topics.id_of(name) == topic_id


def test_a_reason_that_lists_every_partition_is_cut_short():
    reason = f"no leader for {list(range(1_000))}"
    message = str(unavailable(Endpoint(ServerSettings(kafka="one:1")), reason))
    assert message.startswith("Kafka at one:1 is unavailable: no leader for [0, 1,")
    assert len(message) < 400


def test_librdkafka_writes_to_the_log_and_not_past_it(caplog, capfd):
    confluent_kafka = pytest.importorskip("confluent_kafka")
    caplog.set_level(logging.ERROR, "kafka")
    nobody = Endpoint(ServerSettings(kafka=f"127.0.0.1:{free_port()}"))
    errors_too = config.confluent_producer(nobody) | {"log_level": 3}
    with closing(confluent_kafka.Producer(errors_too)) as producer:
        wait_until(lambda: producer.poll(0) >= 0 and "refused" in caplog.text, 10)
    assert capfd.readouterr().err == ""


def test_normal_running_logs_nothing(broker, name, join, caplog, capfd):
    caplog.set_level(logging.INFO)
    broker.create(name, partitions=1)
    broker.publish(name, keyless([b"a"]))
    member = join()
    member.catch_up()
    member.close()
    assert len(list(broker.scan(name))) == 1
    assert caplog.messages == []
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("broker", ["kafka-python"], indirect=True)
def test_a_batch_that_cannot_be_decompressed_is_an_error_each_time(
    broker, kafka_address, name, join, monkeypatch
):
    broker.create(name, partitions=1)
    send_compressed(kafka_address, name, "gzip", [b"a" * 1_000])
    member = join()
    # A broker refuses such a batch from a producer, so here it is damaged on arrival.
    with monkeypatch.context() as patch:
        patch.setattr(default_records, "gzip_decode", lambda data: gzip.decompress(data[:-9]))
        for read in member.catch_up, member.catch_up, lambda: list(broker.scan(name)):
            with pytest.raises(StateError, match=f"a batch of the topic {name} cannot be read"):
                read()
    member.catch_up()
    assert member.values[0] == [b"a" * 1_000]


@pytest.mark.parametrize("servers", [" ", "localhost:port", "localhost:99999", "http://localhost"])
def test_a_wrong_address_is_refused(servers):
    with pytest.raises(InputError, match="kafka"):
        connect_broker(ServerSettings(kafka=servers))


def test_a_missing_client_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(InputError, match=r"streamminer\[fast\]"):
        connect_broker(ServerSettings(client="confluent"))


def test_the_clients_are_not_imported_until_needed():
    code = "import sys, streamminer.adapters.memory; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "streamminer.adapters" in modules
    assert not {"kafka", "confluent_kafka", "redis"}.intersection(modules)
