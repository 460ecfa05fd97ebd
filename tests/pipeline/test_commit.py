"""The steps of a commit, each cut short on its own. The simulation mixes them at random."""

from contextlib import contextmanager

import pytest

from streamminer.errors import UnavailableError
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.ingest.brake import Brake
from streamminer.pipeline.miner import Miner
from streamminer.pipeline.state.checkpoint import stored_position
from streamminer.pipeline.state.progress import Progress, report_progress
from streamminer.ports import Chunk
from tests.pipeline import shop
from tests.pipeline.model import DAY, HOUR
from tests.pipeline.rig import INPUT, LONG_AGO, Rig, backup, items_of, kill, live, sales


@contextmanager
def failing(port, method, when=lambda *_: True):
    """Expect a block to end at a call that finds its server away."""
    real = getattr(port, method)

    def call(*arguments, **keywords):
        if when(*arguments):
            raise UnavailableError
        return real(*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(UnavailableError):  # noqa: PT012
        patch.setattr(port, method, call)
        yield


def test_the_miners_hear_of_every_partitions_end_before_any_chunk_is_stored():
    rig = Rig(2)
    rig.run()
    rig.send(sales(10))
    with failing(rig.store, "append"):
        rig.ingest.step()
    assert rig.status()["lag"] == 10


def test_a_batch_for_a_log_that_has_gone_back_is_not_read_twice():
    rig = Rig()
    rig.run()
    restore = backup(rig.store)
    rig.run(sales(5))
    restore()
    rig.now_ms += 3_000
    rig.run([b"junk"])
    assert len(rig.take("rejected")) == 1


def test_a_batch_that_is_partly_read_again_counts_only_its_new_records():
    rig = Rig()
    rig.run([*sales(5), b"old junk"])
    rig.store._logs[0].clear()
    rig.send([*sales(5), b"new junk"])
    rig.restart()
    rig.settle()
    assert [each.value for each in rig.take("rejected")] == [b"old junk", b"new junk"]
    rig.assert_adds_up()


def test_a_partition_that_was_cut_while_another_worker_had_it_is_noticed():
    rig, old, new = Rig(2), sales(30), sales(30, LONG_AGO + HOUR, seed=1)
    rig.run(old, partition=1)
    other = rig.new(Ingest)
    other.step()
    rig.broker.delete_from(INPUT, 1, 20)
    rig.send(new, partition=1)
    kill(other)
    rig.settle()
    rig.assert_holds(items_of(old + new))


def test_after_a_refusal_only_the_awaited_partition_is_stored_until_there_is_room():
    rig = Rig(2)
    rig.run()

    def stored_by_a_step(awaited):
        report_progress(rig.store, {}, [0], Progress({0: 99, 1: 99}, awaited))
        rig.send(sales(2))
        for _ in range(2):
            rig.ingest.step()
        return [rig.store.head(at).next for at in (0, 1)]

    rig.send(sales(2))
    with failing(rig.store, "append"):
        rig.ingest.step()
    assert stored_by_a_step(awaited=1) == [0, 2]
    assert stored_by_a_step(awaited=None) == [3, 3]
    assert stored_by_a_step(awaited=1) == [4, 4]


def test_the_brake_spares_an_awaited_partition_and_does_not_count_what_was_trimmed():
    store = Rig().store
    store.record_facts({"partitions": "1", "segment_by": "store"})
    store.open_log(0, 500, 500)

    def held():
        return Brake(store, max_lead=100).decide({0: store.head(0)})[0]

    assert not held()
    store.append(0, 500, Chunk(500, 600, b""), 600, {})
    report_progress(store, {}, [0], Progress({0: 500}))
    assert held() == {0}
    report_progress(store, {}, [1], Progress({0: 600}, awaited=0))
    assert not held()


def test_no_status_says_that_a_generation_is_complete_before_its_rules_are_sent():
    rig, feed = Rig(), sales(20)
    rig.run()
    rig.take("status")
    with failing(rig.broker, "publish", lambda topic, _: topic == "pos.rules"):
        rig.run(feed)
    assert rig.take("status") == []
    rig.run()
    rig.assert_holds(items_of(feed))


def test_no_generation_is_used_twice_though_redis_and_the_status_both_lack_it():
    rig = Rig()
    rig.run(sales(20))
    with failing(rig.broker, "publish", lambda topic, _: topic == "pos.status"):
        rig.run(sales(20, seed=1))
    sent = max(rule["generation"] for rule in live(rig.broker.scan("pos.rules")).values())
    rig.store.__init__()
    rig.restart()
    rig.run()
    assert rig.status()["generation"] > sent


def test_what_was_refused_in_a_backlog_is_reported_before_the_position_passes_it():
    rig = Rig(max_lead=100)
    rig.send([*sales(9), *sales(1, LONG_AGO - 900 * DAY), *sales(4_100)])
    for worker in rig.ingest, rig.miner, rig.miner:
        worker.step()
    assert rig.store.checkpoint("all")
    assert rig.rejections() == {"clock_behind": 1}


def test_a_segment_whose_name_redis_has_lost_is_named_again():
    rig = Rig(segment_by="store")
    rig.run(sales(9, store="x"))
    rig.store._names.remove("x")
    rig.run()
    assert rig.store.segments() == {"all", "x"}


def test_a_shard_that_comes_back_is_taken_over_anew():
    rig = Rig(segment_by="store")
    rig.run(sales(9, store="x"))
    before, other = rig.miner.segments["all"], rig.new(Miner)
    other.read()
    other.close()
    rig.miner.step()
    assert rig.miner.segments.get("all") is not before


def test_a_miner_without_the_whole_feed_holds_only_its_own_stores():
    rig = Rig(segment_by="store")
    other, stores = rig.new(Miner), [f"s{number}" for number in range(8)]
    other.read()
    rig.run([sale for store in stores for sale in sales(9, store=store)])
    other.step()
    part = other if "all" in rig.miner.segments else rig.miner
    window = part._tenure.follower.window
    assert 0 < len(part.segments) < len(stores)
    assert (window.rows.size, sorted(window.segments)) == (9 * len(part.segments), stores)


def test_a_miner_with_no_rows_forgets_the_closed_stores_of_others(monkeypatch):
    monkeypatch.setattr("streamminer.sources.limits.MAX_SEGMENTS", 3)
    rig = Rig(segment_by="store", window="1h")
    other, stores = rig.new(Miner), [f"s{number}" for number in range(20)]
    other.read()

    def run(size, day, **fields):
        rig.run(feed := sales(size, LONG_AGO + day * 40_000, every_s=1, **fields))
        while other.read():
            pass
        other.refresh()
        return feed

    run(3, 0)
    owns = (other if "all" in rig.miner.segments else rig.miner)._tenure.owns
    for day, store in enumerate([store for store in stores if not owns(store)][:3], 1):
        run(2_100, day, store=store)
    own = next(filter(owns, stores))
    rig.assert_holds(items_of(run(9, 4, store=own)), own)


def test_a_miner_that_seldom_refreshes_is_not_taken_for_silent():
    rig = Rig(refresh="1h")
    rig.run(sales(9))
    for _ in range(30):
        rig.miner.step()
        rig.now_ms += 5_000
    assert rig.status()["state"] == "running"


def test_a_takeover_publishes_nothing_older_than_what_the_logs_hold(monkeypatch):
    monkeypatch.setattr("streamminer.pipeline.miner.follower._CHUNKS_PER_READ", 1)
    rig = Rig()
    for _ in range(2):
        rig.ingest.step()
        rig.send(sales(600))
    rig.ingest.step()
    rig.miner.read()
    assert not rig.miner.refresh()


def test_a_new_topics_messages_come_after_every_offset_that_a_miner_may_have_read():
    rig = Rig()
    rig.run(sales(20))
    head, log = rig.store.head(0), rig.store._logs[0].copy()
    rig.run(sales(30))
    rig.store._heads[0], rig.store._logs[0] = head._replace(topic_end=50), log
    rig.broker.resize(INPUT, 1, anew=True)
    rig.settle()
    assert rig.store.head(0).next > 50


def test_a_trim_while_ingest_looks_at_a_log_is_not_taken_for_a_hole(monkeypatch, caplog):
    rig = Rig()
    for _ in range(2):
        rig.run(sales(600))

    def trimmed_first(*arguments):
        monkeypatch.undo()
        rig.store.trim(0, 600)
        return rig.store.chunks(*arguments)

    monkeypatch.setattr(rig.store, "chunks", trimmed_first)
    rig.now_ms += 3_000
    rig.ingest.step()
    assert (rig.store.head(0).first, caplog.records) == (600, [])


def test_a_segment_whose_write_fails_sends_nothing_and_the_others_go_on():
    rig = Rig(segment_by="store")
    rig.run(sales(9, store="x"))
    rig.take("status")
    rig.send(sales(9, store="x"))
    rig.ingest.step()
    rig.miner.read()
    rig.store.claim("x", "another miner")
    assert not rig.miner.refresh()
    assert live(rig.take("status")).keys() == {b"all"}


def test_a_miner_that_was_deposed_while_sending_says_so_within_that_refresh(monkeypatch):
    rig = Rig()
    rig.run(sales(9))
    rig.send(sales(9))
    rig.ingest.step()
    rig.miner.read()
    monkeypatch.setattr(rig.broker, "publish", lambda *_: rig.store.claim("all", "another miner"))
    rig.miner.refresh()
    assert "repair/0" in rig.store.facts()


def test_the_stored_position_does_not_go_back_while_a_takeover_fills_the_window(monkeypatch):
    monkeypatch.setattr("streamminer.pipeline.miner.follower._CHUNKS_PER_READ", 1)
    rig = Rig()
    for _ in range(3):
        rig.run(sales(600))
    rig.restart(max_lead=100)
    for _ in range(2):
        rig.miner.read()
    assert stored_position(rig.store).mark.cursors == {0: 1_800}


def test_a_takeover_does_not_feed_a_segment_twice_whose_name_was_lost():
    rig, feed = Rig(segment_by="store"), shop.weeks(1)
    rig.run(feed)
    rig.store._names.remove("x")
    rig.restart()
    rig.settle()
    shop.assert_sampled_once(rig.store, feed, "x")


def test_what_was_ahead_of_the_clock_stays_out_after_the_clock_has_passed_it():
    rig, feed = Rig(window="1000d"), sales(900, every_s=12 * HOUR)
    rig.run([*feed[:60], *sales(1, LONG_AGO + 440 * DAY), *feed[60:]])
    assert rig.rejections() == {"clock_ahead": 1}
    rig.restart()
    rig.run()
    rig.assert_holds(items_of(feed))


def test_a_late_record_of_a_rule_that_is_still_strong_is_put_right():
    rig = Rig()
    rig.run([{"items": ["a", "b"]}] * 5)
    old = rig.take("rules")
    rig.restart()
    rig.run([{"items": ["a", "b"]}] * 5)
    rig.broker.publish("pos.rules", old)
    rig.now_ms += 60_000
    for _ in range(2):
        rig.run()
    assert {rule["count"] for rule in live(rig.broker.scan("pos.rules")).values()} == {10}
