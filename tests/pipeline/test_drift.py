"""What reaches the monitors, and what they send."""

import json

import pytest

from streamminer.errors import UnavailableError
from streamminer.pipeline.ingest import appender
from streamminer.pipeline.ingest import worker as ingest
from streamminer.pipeline.miner import Miner, follower
from streamminer.pipeline.replay import Replay
from streamminer.pipeline.state.checkpoint import read_checkpoint
from streamminer.pipeline.state.stored import read_incidents, read_segments, read_trends
from streamminer.settings import Settings, parse
from streamminer.sources.files import MessageFile
from streamminer.sources.message_files import script_of_messages
from tests.pipeline import shop
from tests.pipeline.model import DAY, YEAR
from tests.pipeline.rig import Broker, MemoryStore, Rig
from tests.pipeline.test_recovery import log_length, run_in_parts

FEED = shop.weeks()
SALES_OF_X = [each for each in FEED if each["store"] == "x" and "items" in each]


def until(days):
    return [each for each in FEED if each["ts"] <= shop.MONDAY + days * DAY]


def test_a_stock_out_opens_and_closes_one_incident_in_its_store():
    rig = Rig(segment_by="store")
    rig.run()
    assert rig.status()["drift"]["state"] == "learning"
    run_in_parts(rig, until(29))
    (incident,) = read_incidents(rig.store, "x")
    opened = [json.loads(each.value) for each in rig.broker.published["pos.drift"]]
    assert incident.pop("closed") is None
    assert incident in opened
    assert (incident["at"], incident["backfill"]) == ("2025-02-03T00:00:00Z", False)
    drift = read_checkpoint(rig.store, "x").drift
    assert (drift.state, drift.open_incidents) == ("watching", 1)

    run_in_parts(rig, FEED[len(until(29)) :])
    rig.restart()
    rig.run()
    records = rig.take("drift")
    assert len(records) == len(shop.alerts(records))
    assert (shop.story(records, "x"), shop.story(records, "y")) == (shop.STORY, [])
    assert read_incidents(rig.store, "x")[0]["state"] == "closed"
    assert read_segments(rig.store) == ["all", "x", "y"]


def test_a_budget_of_zero_stores_and_sends_nothing():
    rig = Rig(drift_budget=0)
    rig.run(FEED)
    assert rig.status()["drift"]["state"] == "off"
    assert rig.take("drift") == read_trends(rig.store, "all").of([], ["tea"]) == []


def test_the_version_changes_only_with_the_stored_state():
    rig, versions = Rig(), []
    for part in FEED[:5], [], FEED[5:10]:
        rig.now_ms += 60_000
        rig.run(part)
        versions.append(read_checkpoint(rig.store, "all").drift_version)
    assert versions[0] == versions[1] != versions[2]


@pytest.fixture
def small_reads(monkeypatch):
    monkeypatch.setattr(ingest, "_LARGEST_BATCH", 100)
    monkeypatch.setattr(appender, "FULL_CHUNK", 1)
    monkeypatch.setattr(follower, "_CHUNKS_PER_READ", 1)


@pytest.mark.usefixtures("small_reads")
@pytest.mark.parametrize("window", ["1d", 50])
def test_a_backlog_far_longer_than_the_window_is_all_watched(window):
    rig = Rig(3, window=window, drift_budget=0.01)
    rig.run(SALES_OF_X)
    shop.assert_sampled_once(rig.store, SALES_OF_X)
    records = rig.take("drift")
    assert shop.story(records, "all") == shop.STORY
    assert all(json.loads(each.value)["backfill"] for each in records)


@pytest.mark.parametrize("window", ["3d", 200])
def test_a_restart_feeds_no_basket_again(window):
    rig = Rig(window=window)
    for start in range(0, len(FEED), 700):
        rig.run(FEED[start : start + 700])
        rig.restart()
    rig.run()
    shop.assert_sampled_once(rig.store, FEED)


def test_segments_that_were_written_at_different_points_each_go_on_from_their_own(monkeypatch):
    rig = Rig(segment_by="store")
    rig.run(FEED[:500])
    write = rig.store.write_segment

    def fail_for_x(segment, *rest):
        if segment == "x":
            raise UnavailableError
        return write(segment, *rest)

    with monkeypatch.context() as patch, pytest.raises(UnavailableError):  # noqa: PT012
        patch.setattr(rig.store, "write_segment", fail_for_x)
        rig.run(FEED[500:1_500])
    rig.run(FEED[1_500:])
    for segment in "all", "x", "y":
        shop.assert_sampled_once(rig.store, FEED, segment)


def test_the_log_is_kept_for_a_miner_that_is_behind():
    rig = Rig(segment_by="store", window="1d")
    other = rig.new(Miner)
    for _ in range(2):
        rig.run(FEED[:100] if not rig.sent else [])
        while other.step():
            pass
    assert "all" in rig.miner.segments
    assert other.segments
    run_in_parts(rig, FEED[100:])
    assert log_length(rig) == len(FEED)
    other.read()
    other.refresh()
    rig.run()
    assert log_length(rig) < len(FEED)
    for segment in "xy":
        shop.assert_sampled_once(rig.store, FEED, segment)


def test_one_wrong_till_does_not_close_a_count_windows_periods():
    rig, feed = Rig(window=50, drift_budget=0.01), SALES_OF_X.copy()
    feed.insert(400, {"ts": shop.MONDAY + YEAR, "items": ["a"]})
    run_in_parts(rig, feed, 200)
    assert shop.story(rig.take("drift"), "all") == shop.STORY


def test_days_end_in_the_zone_that_ingest_was_given():
    rig = Rig(timezone="Asia/Kolkata")
    rig.settings = parse(Settings, {})
    rig.miner = rig.new(Miner)
    rig.miner.step()
    rig.run(FEED[:10])
    assert read_trends(rig.store, "all").of([], ["tea"])[0].end == "2025-01-06T18:30:00Z"


def test_a_file_that_ends_with_a_period_has_it_tested():
    lines = [json.dumps(each).encode() for each in until(28) if each["store"] == "x"]
    broker, settings = Broker(lambda: 0), parse(Settings, {"refresh": "2d", "drift_budget": 0.01})
    script = script_of_messages(MessageFile(lines, range(len(lines))), settings)
    list(Replay(broker, store := MemoryStore(), settings).run(script))
    assert shop.story(broker.published["pos.drift"], "all") == shop.STORY[:1]
    assert store.read_blobs("all", "history") == store.read_blobs("all", "model") == {}
