"""Redis holds the window and a bounded lead, however long the backlog."""

import pytest

from streamminer.adapters.memory import broker
from streamminer.errors import UnavailableError
from streamminer.pipeline.ingest import appender
from streamminer.pipeline.miner import Miner
from tests.pipeline import shop
from tests.pipeline.rig import LONG_AGO, NOW, Rig, items_of, kill, sales

FEED = sales(16_000, every_s=30)


@pytest.fixture(autouse=True)
def _small_polls(monkeypatch):
    monkeypatch.setattr(broker, "POLL_RECORDS", 300)
    monkeypatch.setattr(appender, "FULL_CHUNK", 50)


def logged(rig):
    heads = (rig.store.head(at) for at in range(int(rig.store.facts()["partitions"])))
    return sum(head.next - head.first for head in heads)


def catch_up(rig, miners=()):
    """Let ingest run as far ahead as it will, time and again. Give the most that was logged."""
    most = 0
    for _ in range(200):
        try:
            while rig.ingest.step():
                pass
        except UnavailableError:
            pass
        most = max(most, logged(rig))
        rig.now_ms += 1_000
        for miner in rig.miner, *miners:
            miner.step()
        if rig.status()["state"] == "running" and not rig.status()["lag"]:
            return most
    raise AssertionError("the pipeline is stuck")


def send_skewed(rig):
    """Read at the same rate, the thin partition would soon be days ahead of the other."""
    rig.send((sale for at, sale in enumerate(FEED) if at % 3), partition=0)
    rig.send(FEED[::3], partition=1)


def test_ingest_alone_waits_and_goes_on_once_a_miner_comes():
    rig = Rig(3, window="1h", max_lead=1_000)
    rig.send(FEED[:4_000])
    while rig.ingest.step():
        pass
    rig.send(FEED[4_000:])
    rig.now_ms += 3_000
    assert not rig.ingest.step()
    assert 1_000 <= logged(rig) < 1_400
    assert rig.status().items() >= {"held_back": True, "stale": "no miner", "lag": 16_000}.items()
    assert catch_up(rig) < 5_500
    rig.assert_holds(items_of(FEED[-120:]))
    rig.assert_adds_up()
    assert not rig.status()["held_back"]


@pytest.mark.parametrize(("window", "baskets"), [("100h", 12_000), (12_000, 12_000)])
def test_a_window_may_be_larger_than_the_lead(window, baskets):
    rig = Rig(window=window, max_lead=1_000)
    rig.send(FEED)
    catch_up(rig)
    rig.assert_holds(items_of(FEED[-baskets:]))


def test_a_partition_that_runs_ahead_of_the_clock_waits_in_kafka():
    rig = Rig(2, window="1h", max_lead=1_000)
    send_skewed(rig)
    assert catch_up(rig) < 5_500
    rig.assert_holds(items_of(FEED[-120:]))


def test_the_slowest_of_the_miners_sets_the_pace():
    feed = [sale | {"store": "xy"[at % 2]} for at, sale in enumerate(FEED)]
    rig = Rig(window="1h", max_lead=1_000, segment_by="store")
    other = rig.new(Miner)
    rig.send(feed)
    for worker in [rig.ingest, rig.miner, other] + [rig.ingest, rig.miner] * 20:
        worker.step()
    assert logged(rig) < 2_000
    assert rig.status()["stale"] == "held back"
    assert catch_up(rig, [other]) < 5_500
    rig.now_ms += 1_000
    other.step()
    rig.assert_holds(items_of(feed[-119::2]), "y")


def test_the_last_report_of_a_shard_that_is_no_longer_in_use_holds_nothing_back():
    rig = Rig(window="1h", max_lead=1_000, segment_by="store")
    rig.run(sales(5, LONG_AGO - 9_000, store="x"))
    rig.store.__init__()
    rig.restart(segment_by=None)  # The old miner's farewell reaches the empty store.
    rig.send(FEED[:3_000])
    catch_up(rig)
    rig.assert_holds(items_of(FEED[2_880:3_000]))


def test_what_has_left_the_window_is_trimmed_by_the_same_refresh():
    rig = Rig(window="1h")
    rig.run(FEED[:10])
    rig.run(FEED[10:9_000])
    assert logged(rig) < 2_000


def test_a_miner_that_is_killed_while_catching_up_is_followed_from_where_it_stood():
    rig, feed = Rig(window="1d", max_lead=400), shop.weeks()
    rig.send(feed)
    while rig.status()["read"] < len(feed) - 700:
        for worker in [rig.ingest, rig.miner] * 3:
            worker.step()
        kill(rig.miner)
        rig.miner = rig.new(Miner)
    assert rig.store.head(0).first > 0
    assert rig.take("rules") == rig.take("status") == []
    catch_up(rig)
    shop.assert_sampled_once(rig.store, feed)
    rig.assert_adds_up()


@pytest.mark.parametrize("skewed", [False, True])
def test_a_store_that_a_backlog_has_filled_is_freed(monkeypatch, skewed):
    rig = Rig(2, window="1h", max_lead=10_000)
    append = rig.store.append
    monkeypatch.setattr("streamminer.pipeline.miner.follower._CROWD", 500)

    def append_unless_full(*arguments, urgent):
        if logged(rig) > 4_000 and not urgent:
            raise UnavailableError
        return append(*arguments)

    monkeypatch.setattr(rig.store, "append", append_unless_full)
    send_skewed(rig) if skewed else rig.send(FEED)
    assert catch_up(rig) < 6_000
    rig.assert_holds(items_of(FEED[-120:]))


def test_the_status_says_why_the_rules_are_stale():
    rig = Rig()

    def after(seconds, *workers):
        rig.now_ms += 1_000 * seconds
        for worker in workers:
            worker.step()
        return rig.status()["stale"]

    assert after(0) == "no ingest"
    assert after(0, rig.ingest) == "no miner"
    rig.run(sales(10, LONG_AGO))
    assert after(1) is None
    assert after(70, rig.ingest, rig.miner) == "feed quiet"
    rig.run([b"junk"])
    assert after(1, rig.ingest, rig.miner) == "feed quiet"
    rig.run([{"items": ["a"], "ts": NOW + 3_600}])
    assert after(1, rig.ingest, rig.miner) == "waiting for the clock"
    assert after(100, rig.ingest) == "no miner"
    assert after(40, rig.miner) == "no ingest"


def test_a_clean_stop_shows_at_once():
    rig = Rig()
    rig.run(sales(10))
    rig.miner.close()
    assert (rig.status()["state"], rig.status()["stale"]) == ("miner silent", "no miner")
    rig.ingest.close()
    assert rig.status()["stale"] == "no ingest"
    rig.restart()
    rig.run()
    assert (rig.status()["state"], rig.status()["stale"]) == ("running", None)
