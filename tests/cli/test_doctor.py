import json
import re
import time
from contextlib import closing

import pytest
import redis
from kafka import KafkaAdminClient

from streamminer.adapters import connect_broker
from streamminer.adapters.redis import RedisStore
from streamminer.pipeline.ingest import Ingest
from streamminer.ports import Record
from streamminer.settings import Settings
from tests.cli.commands import call, started
from tests.servers import redis_server, wait_until

SALE = b'{"id": 1, "ts": "2024-03-01T09:00:00Z", "store": "s1", "items": ["tea", "milk"]}'


def doctor(*flags):
    """Give the exit code, and each finding as a line."""
    result = call("doctor", *flags, "--format", "jsonl")
    findings = map(json.loads, result.stdout.splitlines())
    return result.exit_code, "\n".join(" | ".join(each.values()) for each in findings)


@pytest.fixture
def broker(servers, kafka_address):
    with closing(connect_broker(Settings(kafka=kafka_address))) as broker:
        yield broker


@pytest.fixture
def admin(servers, kafka_address):
    with closing(KafkaAdminClient(bootstrap_servers=kafka_address)) as admin:
        yield admin


@pytest.fixture
def send(broker, name):
    broker.create(f"{name}.transactions", partitions=1)
    return lambda *values: broker.publish(f"{name}.transactions", [Record(None, v) for v in values])


def test_it_reports_each_server_that_is_away():
    # In a process of its own: kafka-python leaves the socket of a refused connection unclosed.
    with started("doctor", "--format", "csv") as process:
        rows = [line.split(",")[:2] for line in process.stdout][1:]
        assert process.wait() == 1
    assert rows == [["broken", "Kafka"], ["broken", "Redis"]]


def test_it_passes_a_new_pipeline_and_changes_nothing(admin, redis_url, name):
    code, text = doctor()
    assert (code, "It is not started" in text) == (0, True)
    assert not [topic for topic in admin.list_topics() if name in topic]
    with redis.from_url(redis_url) as client:
        assert client.keys(f"*{name}*") == []
    assert doctor("--input-topic", f"{name}-missing")[0] == 1


def test_it_shows_how_messages_are_read_and_why_any_is_rejected(send):
    send(SALE, b'{"id": 1, "void": true}', b"secret", SALE, SALE, b"secret")
    code, text = doctor("--segment-by", "store")
    assert code == 0
    assert "4 are read, 2 rejected" in text
    assert "offset 0 | A sale at 2024-03-01T09:00:00Z, with an id, in s1: " in text
    assert "offset 1 | A void at the record's time" in text
    assert "warning | partition 0 offset 2 | Rejected as unreadable, with 1 more." in text
    assert "secret" not in text


def test_settings_that_do_not_fit_the_feed_are_broken(send):
    send(b'{"order": {"lines": ["tea"]}}')
    mapping = "--mapping", '{"items": "order.lines"}'
    assert doctor()[0] == 1
    assert doctor(*mapping)[0] == 0
    code, text = doctor(*mapping, "--segment-by", "till")
    assert (code, "No message has the field till" in text) == (1, True)


def test_it_says_what_to_change_in_a_topic(admin, name):
    brief = {"retention.ms": "3600000", "cleanup.policy": "compact,delete"}
    topics = {
        f"{name}.transactions": {"configs": brief},
        f"{name}.rules": {"configs": {"max.message.bytes": "100000"}},
        f"{name}.drift": {"configs": brief},
    }
    admin.create_topics({topic: {"num_partitions": 1, **more} for topic, more in topics.items()})
    admin.wait_for_topics(list(topics))
    code, text = doctor()
    assert code == 1
    for advice in ("cleanup.policy=compact.", "cleanup.policy=delete.", "over 1h"):
        assert advice in text
    assert f"warning | {name}.drift | An outage of over 1h loses alerts" in text
    assert f"warning | {name}.rules | A large record or batch will not fit" in text


def test_it_asks_of_the_control_topic_what_a_miner_does(admin, broker, name):
    topic = f"{name}.control"
    broker.create(topic, partitions=1, compacted=True)
    assert f"ok | {topic} | Partitions 1," in doctor()[1]
    assert f"broken | {topic} | segment_by needs 16 " in doctor("--segment-by", "store")[1]
    admin.create_partitions({topic: 17})
    wait_until(lambda: len(broker.describe(topic).partitions) == 17)
    assert f"ok | {topic} | Partitions 17," in doctor("--segment-by", "store")[1]


def test_it_says_what_to_change_in_redis(servers):
    with redis_server() as url, redis.from_url(url) as client:
        client.config_set("appendonly", "no", "maxmemory-policy", "allkeys-lru", "maxmemory", "1gb")
        code, text = doctor("--redis", url)
        client.config_set("maxmemory-policy", "noeviction", "maxmemory", "1kb")
        assert "broken | Redis | It holds" in doctor("--redis", url)[1]
    assert code == 1
    assert "broken | Redis | It may evict the window" in text
    assert "appendonly yes" in text


def test_it_holds_the_stored_state_to_these_settings(broker, send, redis_url, name):
    send(SALE)
    with (
        closing(RedisStore(redis_url, name)) as store,
        closing(Ingest(broker, store, Settings(name=name))) as ingest,
    ):
        wait_until(lambda: ingest.step(0.2))
    send(SALE, SALE)
    code, text = doctor("--timezone", "Europe/Paris")
    assert code == 1
    assert "were read with timezone UTC, not Europe/Paris" in text
    assert "Ingest has not seen the last 2 messages" in text
    assert "broken | pipeline | A partition has no ingest worker" in text


def test_it_suggests_a_mapping_and_a_timezone(send):
    send(b'{"order": {"soldAt": "2024-03-01 09:00", "lines": [{"sku": "tea", "units": -1}]}}')
    text = doctor()[1]
    assert "paths are order.lines[].sku, order.lines[].units, order.soldAt." in text
    assert 'try items = "order.lines"' in text
    text = doctor("--mapping", '{"items": "order.lines", "time": "order.soldAt"}')[1]
    assert re.findall("try (.*)", text) == ['quantity = "units"']
    assert "if they are local, set timezone" in text


def test_it_finds_a_clock_that_is_ahead_and_a_senders_recent_change(send):
    send(*[SALE] * 30, json.dumps({"ts": time.time() + 7_200, "items": ["tea"]}).encode())
    code, text = doctor()
    assert (code, "offset 30 | It waits for its time" in text) == (0, True)
    send(*[b'{"lines": ["tea"]}'] * 20)
    assert "broken | partition 0 offset 31 | The last 20 are all rejected" in doctor()[1]
