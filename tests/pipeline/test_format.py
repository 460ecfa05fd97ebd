"""State in format 1, as the first release left it, opens whole.

The file holds every Redis key and output topic of a pipeline that had read the shop's first 29
days from two partitions. It stands for what users have, so it must never be written again.
"""

from contextlib import closing
from pathlib import Path

import msgpack
import pytest
import redis
import zstandard

from streamminer.adapters.redis.store import RedisStore
from streamminer.pipeline.state.stored import read_incidents, read_model
from streamminer.ports import Record
from tests.pipeline import model, shop
from tests.pipeline.model import DAY
from tests.pipeline.rig import INPUT, Rig

FEED = shop.weeks()


@pytest.fixture
def rig(redis_url, name):
    """The pipeline, stopped, with its input topic emptied by retention."""
    packed = Path(__file__).with_name("format_1.msgpack.zst").read_bytes()
    stored = msgpack.unpackb(zstandard.decompress(packed))
    with redis.from_url(redis_url) as client:
        write = {"hash": lambda key, pairs: client.hset(key, mapping=dict(pairs))}
        write["set"] = lambda key, members: client.sadd(key, *members)
        write["zset"] = lambda key, pairs: client.zadd(key, dict(pairs))
        for key, (kind, content) in stored["redis"].items():
            write[kind](key.replace("{pos", f"{{{name}"), content)
    rig = Rig(2, segment_by="store", window="3d")
    rig.broker._topics[INPUT].id = "format-1"
    rig.send(FEED[: stored["sent"]])
    for partition in 0, 1:
        rig.broker.delete_before(INPUT, partition, rig.sent)
    for role, records in stored["topics"].items():
        rig.broker.create(f"pos.{role}", partitions=1)
        rig.broker.publish(f"pos.{role}", (Record(*each) for each in records))
    with closing(RedisStore(redis_url, name)) as rig.store:
        rig.restart()
        yield rig


def assert_exact(rig):
    for store in None, "x", "y":
        rig.assert_holds(model.time_window(FEED[: rig.sent], 3 * DAY, store), store or "all")
    assert rig.status()["gaps"] == 0
    rig.assert_adds_up()


def test_a_pipeline_goes_on_from_format_1(rig):
    assert [each["state"] for each in read_incidents(rig.store, "x")] == ["opened"]
    assert "tea" in read_model(rig.store, "all").items
    assert_exact(rig)
    generation = rig.status()["generation"]

    rig.run()
    assert_exact(rig)
    assert rig.status()["generation"] > generation

    rig.run(FEED[rig.sent :])
    assert_exact(rig)
    records = rig.take("drift")
    assert shop.story(records, "x") == shop.STORY
    assert len(records) == len(shop.alerts(records))
    for segment in "all", "x", "y":
        shop.assert_sampled_once(rig.store, FEED, segment)
