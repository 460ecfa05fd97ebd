"""The roles as processes: their topics, their rejections, where they start and how they stop."""

import json
import re
import signal
from pathlib import Path

import kafka
import msgpack
from kafka.admin import ConfigResource

from streamminer.ports import MAX_RECORD_BYTES
from streamminer.times import SECOND_US, to_iso
from tests.pipeline.model import YEAR
from tests.pipeline.rig import LONG_AGO, items_of, sales

README = Path(__file__).parents[2] / "README.md"


def test_each_role_runs_apart_and_stops_cleanly(pipeline):
    pipeline.settings |= {"min_support": "0.05", "window": 150, "rules_encoding": "msgpack"}
    roles = [pipeline.start(role) for role in ("ingest", "miner", "api")]
    pipeline.wait_for_window(0)
    (topic,) = pipeline.admin.describe_topics([pipeline.topic("transactions")])
    assert len(topic["partitions"]) == 3
    policies = list(map(pipeline.cleanup_policy, ("rules", "status", "rejected")))
    assert policies == ["compact", "compact", "delete"]

    feed, large = sales(200), b"x" * (MAX_RECORD_BYTES + 5)
    pipeline.send([b"{not json", *feed[:100], large, *feed[100:]], partition=2)
    pipeline.wait_for_window(150)
    assert pipeline.assert_holds(items_of(feed[50:]), live=pipeline.live("rules", msgpack.unpackb))
    pipeline.wait_for(lambda: pipeline.get("/v1/rules").get("total"), "the API")

    small, cut = pipeline.records("rejected")
    assert (small.value, cut.value) == (b"{not json", large[:MAX_RECORD_BYTES])
    shared = {"topic": pipeline.topic("transactions"), "partition": "2", "reason": "unreadable"}
    own = {"offset": "0"}, {"offset": "101", "truncated_from": str(len(large))}
    for record, expected in zip((small, cut), own, strict=True):
        headers = {name: value.decode() for name, value in record.headers}
        assert headers.pop("explanation")
        assert headers == shared | expected

    assert [pipeline.stop(role, signal.SIGTERM) for role in roles] == [0, 0, 0]
    assert "Traceback" not in pipeline.log()
    assert "not json" not in pipeline.log()
    groups = pipeline.admin.describe_groups([pipeline.topic("ingest"), pipeline.topic("miners")])
    assert [group["members"] for group in groups.values()] == [[], []]


def test_a_pipeline_starts_from_a_time_and_then_from_where_it_stopped(pipeline):
    pipeline.settings |= {"min_support": "0.05", "start_from": "2020-01-01T00:00:00Z"}
    pipeline.create("transactions", partitions=2, **{"retention.ms": "-1"})
    feed = sales(90)
    pipeline.send(feed[:30], timestamp=1_000 * LONG_AGO)
    pipeline.send(feed[30:60])
    process = pipeline.start("run")
    pipeline.wait_for_window(30)
    assert pipeline.stop(process, signal.SIGTERM) == 0

    pipeline.send(feed[60:])
    pipeline.settings["start_from"] = "latest"
    pipeline.start("run")
    pipeline.wait_for_window(60)
    pipeline.assert_holds(items_of(feed[30:]))


def test_a_pipeline_that_starts_from_latest_takes_what_feed_sends_it(pipeline, tmp_path):
    pipeline.settings |= {"min_support": "0.05", "start_from": "latest"}
    pipeline.create("transactions", partitions=3)
    pipeline.send(sales(30, items="xyz"))
    pipeline.start("run")
    pipeline.wait_for_window(0)

    good = sales(300, every_s=3_600)
    wrong = [{"ts": LONG_AGO + years * YEAR, "items": ["wrong"]} for years in (3, -3)]
    (tmp_path / "feed.jsonl").write_text("\n".join(map(json.dumps, good[:9] + wrong + good[9:])))
    pipeline.start("feed", "feed.jsonl")
    pipeline.wait_for_window(300)
    pipeline.assert_holds(items_of(good))
    pipeline.wait_for(lambda: len(pipeline.records("rejected")) == 2, "the rejections")
    rejected = {dict(each.headers)["reason"]: each.value for each in pipeline.records("rejected")}
    assert [json.loads(rejected[why]) for why in (b"clock_ahead", b"clock_behind")] == wrong


def test_the_readmes_consumer_holds_the_strong_rules_of_a_compacted_topic(pipeline, monkeypatch):
    pipeline.settings |= {"min_support": "0.05", "window": 100}
    for role in "rules", "status":  # As a broker creates them for a consumer that came first.
        pipeline.create(role, partitions=2)
    pipeline.start("run")
    pipeline.wait_for_window(0)
    assert list(map(pipeline.cleanup_policy, ("rules", "status"))) == ["compact", "compact"]
    eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    pipeline.admin.alter_configs([ConfigResource("TOPIC", pipeline.topic("rules"), eager)])

    feeds = []

    def is_compacted():
        """Replace the whole window, since only a write makes a segment roll."""
        feeds.append(sales(100, LONG_AGO + 6_000 * len(feeds), seed=len(feeds)))
        pipeline.send(feeds[-1], partition=0)
        pipeline.wait_for_window(100, end=to_iso(feeds[-1][-1]["ts"] * SECOND_US))
        records = pipeline.records("rules")
        ends = {record.partition: record.offset + 1 for record in records}
        return len(records) < sum(ends.values()) and any(not record.value for record in records)

    pipeline.wait_for(is_compacted, "compaction")
    strong = pipeline.assert_holds(items_of(feeds[-1]))

    blocks = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)
    code = next(block for block in blocks if "KafkaConsumer" in block)
    assert "localhost:9092" in code
    code = code.replace("localhost:9092", pipeline.kafka_address)
    code = code.replace("pos.rules", pipeline.topic("rules"))
    # It would wait for more for ever.
    monkeypatch.setitem(kafka.KafkaConsumer.DEFAULT_CONFIG, "consumer_timeout_ms", 3_000)
    names = {}
    exec(code, names)
    names["consumer"].close()
    assert names["rules"] == pipeline.live("rules")
    assert len(names["rules"]) == len(strong) > 0
