"""Miners that join, leave and overlap: what each must do again, and what it is spared."""

import pytest

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline.miner import Miner
from streamminer.pipeline.state.layout import shard_of
from tests.pipeline.rig import Rig, items_of, live, member_of, sales

# The in-process broker deals the even shards to the first of two miners.
KEPT, MOVED = (next(name for name in "abcdefgh" if shard_of(name) % 2 == odd) for odd in (0, 1))


def watch(monkeypatch, target, method):
    """Give a list that gets the first argument of each call, if it has one."""
    calls, real = [], getattr(target, method)
    monkeypatch.setattr(target, method, lambda *given: calls.append(given[0]) or real(*given))
    return calls


def run_for(rig, seconds, *miners):
    for _ in range(0, seconds, 5):
        rig.now_ms += 5_000
        for worker in rig.ingest, *miners:
            worker.step()


@pytest.mark.parametrize("claimed", ["before the write", "before the rules"])
def test_a_miner_that_joins_within_a_refresh_costs_the_other_nothing(monkeypatch, caplog, claimed):
    rig = Rig(segment_by="store")
    feed = sales(20, store=MOVED) + sales(20, store=KEPT)
    rig.run(feed[::2])
    rig.send(feed[1::2])
    rig.ingest.step()
    rig.miner.read()
    other, kept, publish = rig.new(Miner), rig.miner.segments[KEPT], rig.broker.publish
    if claimed == "before the write":
        other.read()
    else:
        monkeypatch.setattr(rig.broker, "publish", lambda *it: (other.read(), publish(*it)))
    rig.miner.refresh()
    monkeypatch.undo()
    run_for(rig, 20, rig.miner, other)

    assert rig.miner.segments[KEPT] is kept
    assert not [each for each in caplog.records if each.levelname == "WARNING"]
    for segment, own in {"all": feed, MOVED: feed[:20], KEPT: feed[20:]}.items():
        rig.assert_holds(items_of(own), segment)


def test_a_miner_whose_shards_are_empty_reads_the_topics_once(monkeypatch):
    rig = Rig(segment_by="store")
    rig.run(sales(20, store=KEPT))
    idle, scans = rig.new(Miner), watch(monkeypatch, rig.broker, "scan")
    run_for(rig, 60, idle)
    assert sorted(scans) == ["pos.drift", "pos.rules", "pos.status"]
    rig.run(feed := sales(20, store=MOVED))
    run_for(rig, 10, idle)
    rig.assert_holds(items_of(feed), MOVED)


def test_an_outage_before_anything_is_written_does_not_send_every_rule_again(monkeypatch):
    rig = Rig()
    rig.run(sales(20))
    rig.take("rules")

    def away():
        monkeypatch.undo()
        raise UnavailableError

    monkeypatch.setattr(rig.store, "facts", away)
    with pytest.raises(UnavailableError):
        rig.miner.refresh()
    rig.run()
    assert rig.take("rules") == []


def test_a_long_refresh_polls_between_its_segments(monkeypatch):
    rig = Rig(segment_by="store")
    rig.run()
    rig.send(sale for store in "abcde" for sale in sales(5, store=store))
    rig.ingest.step()
    rig.miner.read()
    write, polls = rig.store.write_segment, watch(monkeypatch, member_of(rig.miner), "poll")

    def slowly(*arguments):
        rig.now_ms += 100_000
        return write(*arguments)

    monkeypatch.setattr(rig.store, "write_segment", slowly)
    assert rig.miner.refresh()
    assert len(polls) == 6


def test_late_records_do_not_stay_longer_beside_miners_that_have_run_for_hours():
    rig, feed = Rig(segment_by="store"), sales(40, store=KEPT)
    rig.run(feed[:20])
    old = rig.take("rules")
    rig.restart()
    rig.run(feed[20:])
    other = rig.new(Miner)
    for _ in range(2):
        rig.now_ms += 3_600_000
        rig.send(sales(20, store=MOVED))
        run_for(rig, 30, rig.miner, other)
    rig.broker.publish("pos.rules", [each for each in old if b'"all"' not in each.key])
    run_for(rig, 40, rig.miner, other)
    rules = live(rig.broker.scan("pos.rules")).values()
    assert {rule["baskets"] for rule in rules if rule["segment"] == KEPT} == {40}


def test_a_control_topic_with_too_few_partitions_for_the_stores_is_refused():
    rig = Rig(segment_by="store")
    rig.broker.create("pos.control", partitions=1)
    with pytest.raises(StateError, match=r"needs 16 partitions in the topic pos\.control"):
        rig.run(sales(5, store=MOVED))
