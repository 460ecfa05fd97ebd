"""Restarts, trimming, changed settings, a store that loses writes, and miners that overlap."""

import re
import tracemalloc
from contextlib import nullcontext
from dataclasses import replace

import pytest

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline.doctor.state import check_state
from streamminer.pipeline.miner import Miner
from streamminer.pipeline.state import layout
from streamminer.ports import Record
from streamminer.settings import Settings, parse
from streamminer.window import vocabulary
from tests.pipeline import model
from tests.pipeline.model import DAY
from tests.pipeline.rig import LONG_AGO, Rig, backup, items_of, live, member_of, sales


def log_length(rig):
    return rig.store.head(0).next - rig.store.head(0).first


def run_in_parts(rig, feed, size=1_000):
    for start in range(0, len(feed), size):
        rig.run(feed[start : start + size])


@pytest.mark.parametrize(("window", "most_logged"), [("500m", 4_000), (500, 15_000)])
def test_the_log_stays_bounded_and_gives_the_same_window_after_a_restart(window, most_logged):
    rig, feed = Rig(window=window), sales(2 * most_logged)
    for start in range(0, len(feed), 1_000):
        rig.run(feed[start : start + 1_000])
        assert log_length(rig) <= most_logged
    before = rig.window()
    rig.restart()
    rig.run()
    assert rig.window() | {"generation": ""} == before | {"generation": ""}
    assert int(rig.window()["generation"]) > int(before["generation"])
    rig.assert_holds(items_of(feed[-500:]))
    rig.assert_adds_up()


def test_a_restart_goes_on_from_within_a_chunk_that_has_grown_since():
    rig, feed = Rig(), sales(700)
    rig.run(feed[:10])
    for part in feed[10:20], feed[20:]:
        rig.send(part)
        rig.ingest.step()
    rig.restart()
    rig.run()
    rig.assert_holds(items_of(feed))


def test_a_count_windows_edge_stays_where_it_was_after_a_void_and_a_restart():
    rig = Rig(3, window=3)
    for item in "abcde":
        rig.run([{"id": item, "items": [item]}])
    rig.run([{"id": "d", "void": True}])
    rig.restart()
    rig.run()
    rig.assert_holds(["c", "e"])
    rig.run([{"items": ["f"]}])
    rig.run([{"items": ["g"]}])
    rig.assert_holds(["e", "f", "g"])


@pytest.mark.parametrize(
    ("before", "after", "baskets"),
    [
        ("50m", {"min_count": 5, "min_confidence": 0.2}, 50),
        ("50m", {"window": "20m"}, 20),
        ("50m", {"window": "80m"}, 80),
        ("50m", {"window": 70}, 70),
        (50, {"window": 20}, 20),
        (50, {"window": 80}, 80),
        (50, {"window": "70m"}, 70),
    ],
)
def test_changed_settings_take_effect_from_the_stored_log(before, after, baskets):
    rig, feed = Rig(window=before, min_confidence=0.3), sales(100)
    rig.run(feed)
    rig.restart(**after)
    rig.run()
    rig.assert_holds(items_of(feed[-baskets:]))
    rig.assert_adds_up()


def test_an_item_that_is_ignored_from_a_restart_on_leaves_the_stored_window():
    rig, feed = Rig(min_confidence=0.3), sales(100)
    rig.run(feed)
    rig.restart(ignore=["a"])
    rig.run()
    rig.assert_holds([rest for items in items_of(feed) if (rest := set(items) - {"a"})])


@pytest.mark.parametrize("window", ["2d", 100])
def test_a_window_that_needs_trimmed_baskets_is_refused(window):
    rig = Rig(window="1h")
    run_in_parts(rig, sales(4_000))
    rig.restart(window=window)
    with pytest.raises(StateError, match=f"a window of {window} needs baskets"):
        rig.run()


@pytest.mark.parametrize("change", [{"window": "2d"}, {"segment_by": "till"}])
def test_a_miner_that_is_refused_takes_no_shard_from_the_others(change):
    rig = Rig(window="1h", segment_by="store")
    run_in_parts(rig, sales(4_000, store="s1"))
    rig.settings = parse(Settings, {"window": "1h"} | change)
    with pytest.raises(StateError, match="set it back"):
        rig.new(Miner).step()
    assert len(member_of(rig.miner).poll(0)) == layout.SHARDS


def test_doctor_names_miners_that_differ():
    def warnings():
        other.step()
        rig.run(sales(9, store="s1"))
        other.step()
        findings = check_state(rig.store, rig.settings, None)
        return [text for _, _, text in findings if "differ" in text]

    rig = Rig(segment_by="store")
    other = rig.new(Miner)
    assert not warnings()
    other.close()
    rig.settings = replace(rig.settings, min_count=5)
    other = rig.new(Miner)
    (warning,) = warnings()
    assert re.search("window 7d, min_count 2, .*; window 7d, min_count 5, ", warning)


def test_a_flushed_store_is_filled_again_from_the_topic_on_a_quiet_feed():
    rig, feed = Rig(3), sales(50)
    rig.run(feed)
    generation = int(rig.window()["generation"])
    rig.store.__init__()
    assert not rig.miner.refresh()
    for _ in range(2):
        rig.now_ms += 3_000
        rig.ingest.step()
    rig.run()
    rig.assert_holds(items_of(feed))
    rig.assert_adds_up()
    assert int(rig.window()["generation"]) > generation


@pytest.mark.parametrize("restarted", [False, True])
def test_a_store_that_goes_back_in_time_catches_up(restarted):
    rig, feed = Rig(3, window="1h"), sales(200)
    rig.run(feed[:100])
    restore = backup(rig.store)
    rig.run(feed[100:])
    restore()
    if restarted:
        rig.restart()
    rig.now_ms += 3_000
    rig.ingest.step()
    rig.run()
    rig.assert_holds(items_of(feed[-60:]))
    rig.assert_adds_up()


def depose(rig):
    """Have the group go on without the miner, which does not hear of it."""
    zombie = rig.miner
    zombie.close()
    rig.miner = rig.new(Miner)
    return zombie


def test_a_deposed_miner_that_wakes_before_its_write_publishes_nothing():
    rig, feed = Rig(window=20), sales(60)
    rig.run(feed[:20])
    rig.send(feed[20:40])
    rig.ingest.step()
    rig.miner.read()
    zombie = depose(rig)
    rig.run(feed[40:])
    rig.take("rules")
    assert not zombie.refresh()
    zombie.step()
    assert rig.take("rules") == []
    rig.assert_holds(items_of(feed[40:]))


@pytest.mark.parametrize("reply_lost", [False, True])
def test_what_a_deposed_miner_sends_after_its_write_is_put_right(monkeypatch, reply_lost):
    rig, feed = Rig(window=20), sales(20, items="abcd") + sales(20, items="wxyz")
    rig.run()

    def pause_and_wake(topic, records):
        monkeypatch.undo()
        depose(rig)
        rig.run(feed[20:])
        rig.broker.publish(topic, records)
        if reply_lost:
            raise UnavailableError

    zombie = rig.miner
    rig.send(feed[:20])
    rig.ingest.step()
    zombie.read()
    monkeypatch.setattr(rig.broker, "publish", pause_and_wake)
    with pytest.raises(UnavailableError) if reply_lost else nullcontext():
        zombie.refresh()
    with pytest.raises(AssertionError):
        rig.assert_holds(items_of(feed[20:]))
    zombie.step()
    rig.run()
    rig.assert_holds(items_of(feed[20:]))


@pytest.mark.parametrize("late", ["rules", "tombstones"])
@pytest.mark.parametrize("miners", [1, 2])
def test_what_a_deposed_miner_sends_just_before_it_dies_is_put_right(late, miners):
    rig, feed = Rig(segment_by="store"), sales(40, store="x")
    rig.run(feed[:20])
    old = rig.take("rules")
    depose(rig)
    workers = [rig.miner, *(rig.new(Miner) for _ in range(miners - 1))]

    def run_for(seconds):
        for _ in range(0, seconds, 5):
            rig.now_ms += 5_000
            for worker in rig.ingest, *workers:
                worker.step()

    rig.send(feed[20:])
    run_for(20)
    sent = live(rig.take("rules"))
    run_for(100)
    assert rig.take("rules") == []  # Another miner's own records are no cause for repair.
    tombstones = [Record(key, None) for key in sent]
    rig.broker.publish("pos.rules", old if late == "rules" else tombstones)
    run_for(120)
    for segment in "all", "x":
        rig.assert_holds(items_of(feed), segment)
    assert {rule["baskets"] for rule in live(rig.broker.scan("pos.rules")).values()} == {40}


def test_a_standby_reports_what_the_owner_had_refused_and_not_sent():
    rig = Rig(segment_by="store")
    rig.run(sales(10))
    standby = rig.new(Miner)
    standby.step()
    rig.send(sales(1, LONG_AGO - 900 * DAY))
    rig.ingest.step()
    rig.now_ms += 2_000
    standby.step()
    rig.miner.close()
    rig.miner = standby
    rig.run()
    assert rig.rejections() == {"clock_behind": 1}
    rig.assert_adds_up()


def passing_items(start, size, life):
    """Make sales in which each item is sold for a short while, and never again."""
    names = (f"item-{at // life}-" for at in range(start, start + size))
    feed = sales(size, LONG_AGO + 60 * start, seed=start)
    return [
        {**sale, "items": [name + item for item in sale["items"]], "store": name[-2]}
        for sale, name in zip(feed, names, strict=True)
    ]


def test_an_id_that_passes_to_another_item_leaves_no_stale_key(monkeypatch):
    monkeypatch.setattr(vocabulary.Vocabulary, "wants_sweep", True)
    rig, feed = Rig(window="400m", segment_by="store", min_count=4, rerun="1d"), []
    for start in range(0, 5_000, 50):
        feed = feed[-400:] + passing_items(start, 50, life=30)
        rig.run(feed[-50:])
        rig.assert_holds(items_of(feed[-400:]))
        rig.assert_holds(model.time_window(feed, 400 * 60, "0"), "0")
    assert len(rig.miner.segments["all"].result.itemsets.tree.items) < 500  # of 1,000


def test_a_feed_of_ever_new_items_does_not_grow_memory(monkeypatch):
    monkeypatch.setattr(vocabulary, "_SWEEP_FROM", 100)
    rig, used = Rig(window="100m", drift_budget=0), []  # Drift would keep 13 weeks.
    rig.run(passing_items(0, 1_000, life=1))
    tracemalloc.start()
    try:
        for start in range(1_000, 25_000, 1_000):
            rig.run(passing_items(start, 1_000, life=1))
            rig.broker.delete_before("pos.transactions", 0, rig.sent)
            used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(used[12:]) < 1.2 * max(used[:12])
