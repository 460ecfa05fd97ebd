"""Starting a pipeline anew, and the settings that call for it."""

from contextlib import ExitStack, closing

import pytest
import redis

from streamminer.adapters.redis.store import RedisStore
from streamminer.errors import StateError
from streamminer.pipeline.reset import find_remains, refuse_if_running, remove
from tests.pipeline.rig import INPUT, LONG_AGO, Rig, items_of, kill, live, sales
from tests.pipeline.test_recovery import run_in_parts


def reset(rig):
    refuse_if_running(rig.store, rig.settings, 1_000 * rig.now_ms)
    remove(rig.broker, rig.store, rig.settings, find_remains(rig.broker, rig.store, rig.settings))


def stop(rig):
    rig.ingest.close()
    rig.miner.close()


def test_a_reset_removes_its_own_keys_and_no_others(redis_url, name):
    with ExitStack() as stack:
        client = stack.enter_context(redis.from_url(redis_url))
        for each in f"{name}2", f"{name}.x", name:
            rig = Rig(2, segment_by="store")
            rig.store = stack.enter_context(closing(RedisStore(redis_url, each)))
            rig.restart()
            client.sadd(f"sm:{{{each}:x}}:unavailable", "a")
            others = {key: client.dump(key) for key in client.keys(f"*{name}*")}
            rig.run(sales(20, store="x") + sales(20, store="{y}"))
        stop(rig)
        reset(rig)
        assert {key: client.dump(key) for key in client.keys(f"*{name}*")} == others
        assert live(rig.broker.scan("pos.rules")) == live(rig.broker.scan("pos.status")) == {}


def test_after_a_reset_any_settings_are_taken_and_start_from_holds_again():
    rig = Rig()
    rig.run(sales(20))
    stop(rig)
    reset(rig)
    rig.restart(segment_by="store", start_from="latest")
    rig.run()
    rig.run(later := sales(10, LONG_AGO + 3_600, store="x"))
    rig.assert_holds(items_of(later))
    assert rig.status()["gaps"] == 0


@pytest.mark.parametrize("way", ["topics deleted", "another input"])
def test_a_name_that_is_used_again_without_a_reset_starts_cleanly(way):
    rig = Rig()
    rig.run(sales(20))
    stop(rig)
    rig.store.__init__()
    if way == "topics deleted":  # All but the one that users are not told of.
        for topic in INPUT, "pos.rules", "pos.status":
            del rig.broker._topics[topic]
        rig.broker.create(INPUT, partitions=1)
        rig.restart()
    else:
        rig.broker._topics["other"] = rig.broker._topics[INPUT]
        rig.broker.resize(INPUT, 1, anew=True)
        rig.restart(input_topic="other")
    rig.run(later := sales(10, seed=1))
    rig.assert_holds(items_of(later))
    assert rig.status()["gaps"] == 0


def test_a_reset_is_refused_until_the_workers_have_stopped_or_long_been_silent():
    rig = Rig()
    rig.run(sales(20))
    with pytest.raises(StateError, match=r"running \(ingest, miner\)"):
        reset(rig)
    rig.ingest.close()
    kill(rig.miner)
    with pytest.raises(StateError, match=r"running \(miner\)"):
        reset(rig)
    rig.assert_holds(items_of(sales(20)))
    rig.now_ms += 31_000
    reset(rig)
    assert rig.status()["state"] == "not started"


@pytest.mark.parametrize("role", ["ingest", "miner"])
@pytest.mark.parametrize(
    "change",
    [{"segment_by": "store"}, {"mapping": '{"items": "skus"}'}, {"timezone": "Asia/Tokyo"}],
    ids=str,
)
def test_another_way_of_reading_is_refused_by_whichever_role_is_told(role, change):
    rig = Rig()
    rig.run(sales(5))
    rig.restart(**change)
    with pytest.raises(StateError, match=f"read with {next(iter(change))} .*`streamminer reset`"):
        getattr(rig, role).step()


def test_a_longer_window_is_refused_even_if_the_logs_were_trimmed_before_any_generation():
    rig = Rig(window="1h", max_lead=1_000)
    rig.send(sales(9_000))
    for worker in [rig.ingest, rig.miner, rig.miner] * 2:
        worker.step()
    assert rig.status()["state"] == "catching up"
    rig.restart(window="2d")
    with pytest.raises(StateError, match=r"a window of 2d needs .*`streamminer reset`"):
        rig.miner.step()


def test_a_longer_window_is_refused_even_if_redis_has_lost_the_miners_position():
    rig = Rig(window="1h")
    run_in_parts(rig, sales(4_000))
    del rig.store._segments["all"]
    rig.restart(window="2d")
    with pytest.raises(StateError, match="a window of 2d needs"):
        rig.run()
