"""Late tills, idle partitions, closed shops, backlogs and wrong clocks, through the pipeline."""

import json
import random
from datetime import datetime

import pytest
from click.testing import CliRunner

from streamminer.cli import main
from streamminer.window.clock import Clock
from streamminer.window.rows import NO_EDGE
from tests import naive
from tests.pipeline import model
from tests.pipeline.model import DAY, HOUR, YEAR
from tests.pipeline.rig import LONG_AGO, NOW, Rig, items_of, sales

WEEK = 7 * DAY


def last_week(feed):
    return model.time_window(feed, WEEK)


def trickle(rig, feed, size, partition_of=lambda sale: None, *, live=False):
    """Run after every so many sales. A live feed's are sent at the time that they happen."""
    for start in range(0, len(feed), size):
        for sale in feed[start : start + size]:
            if live:
                rig.now_ms = max(rig.now_ms, 1_000 * sale.get("true_ts", sale["ts"]))
            rig.send([sale], partition_of(sale))
        rig.run()


def with_wrong_till(good, error_s, places):
    """Put a sale from a till with a wrong clock before each of some sales, or after the last."""
    feed = list(good)
    for at in sorted(places, reverse=True):
        true_ts = good[min(at, len(good) - 1)]["ts"]
        feed.insert(at, {"ts": true_ts + error_s, "true_ts": true_ts, "items": ["a", "wrong"]})
    return feed


def test_a_late_basket_counts_while_its_time_is_inside_the_window():
    rig, feed = Rig(), sales(10)
    rig.run(feed)
    start = feed[-1]["ts"] - WEEK
    rig.run([{"ts": start, "items": ["outside"]}, {"ts": start + 1, "items": ["inside"]}])
    rig.assert_holds([*items_of(feed), ["inside"]])
    assert rig.status()["messages"] == {"basket": 11, "late": 1}


def test_an_idle_partition_does_not_hold_the_clock():
    rig, early, later = Rig(3), sales(5), sales(300, every_s=HOUR)
    rig.run(early, partition=1)
    trickle(rig, later, 50, lambda _: 0)
    rig.assert_holds(last_week(later))


def test_the_clock_follows_the_slowest_partition_of_a_backlog():
    rig, busy, quiet = Rig(2), sales(5_000, every_s=600), sales(100, every_s=30_000)
    rig.run()
    rig.send(busy, partition=0)
    rig.send(quiet, partition=1)
    rig.ingest.step()  # This stores all of the quiet partition, and 2,000 of the other.
    rig.miner.step()
    reached = datetime.fromisoformat(rig.window()["end"]).timestamp()
    assert busy[1_000]["ts"] < reached < busy[2_000]["ts"]
    rig.assert_holds(last_week([sale for sale in busy + quiet if sale["ts"] <= reached]))
    rig.run()
    rig.assert_holds(last_week(busy + quiet))
    assert rig.status()["messages"].keys() <= {"basket", "late"}


def test_a_closed_shop_keeps_its_rules_until_its_first_basket_after():
    rig, before = Rig(), sales(50, NOW - HOUR)
    rig.run(before)
    rig.now_ms += 1_000 * 2 * WEEK
    rig.run()
    rig.assert_holds(items_of(before))
    rig.run([{"ts": NOW + 2 * WEEK, "items": ["x"]}, *before[:3]])
    rig.assert_holds(["x"])


@pytest.mark.parametrize("size", [10, 1_000])
@pytest.mark.parametrize("closed_s", [2 * WEEK, 2 * YEAR])
def test_an_old_feed_goes_on_after_a_closure(closed_s, size):
    rig, feed = Rig(3), sales(300) + sales(150, LONG_AGO + closed_s)
    trickle(rig, feed, size)
    rig.assert_holds(items_of(feed[300:]))
    assert not rig.rejections()


def test_a_late_basket_at_the_end_of_a_backlog_does_not_keep_the_shop_closed():
    rig, after = Rig(), sales(50, LONG_AGO + 2 * WEEK)
    rig.run(sales(50) + after + sales(1))
    rig.assert_holds(items_of(after))


def test_an_old_feed_jumps_a_closure_only_for_its_third_basket_after():
    rig, before, after = Rig(), sales(50), sales(3, LONG_AGO + 2 * WEEK)
    rig.run(before + after[:2])
    rig.assert_holds(items_of(before))
    rig.run(after[2:])
    rig.assert_holds(items_of(after))


def test_the_backlog_of_a_till_years_ahead_is_no_majority_while_others_still_sell():
    rig, good = Rig(), sales(60)
    rig.run(good[:50])
    rig.run(sales(120, LONG_AGO + 3 * YEAR) + good[50:])
    rig.assert_holds(items_of(good))


def test_a_refill_goes_no_further_than_its_slowest_partition():
    clock = Clock(WEEK)
    clock.retrace(1_000, unread=[0])
    assert clock.now_us == NO_EDGE
    clock.retrace(1_000, unread=[])
    assert clock.now_us == 1_000


def test_a_basket_waits_for_the_wall_clock():
    rig = Rig()
    rig.run([{"items": ["now"]}, {"ts": NOW + HOUR, "items": ["soon"]}])
    rig.assert_holds([["now"]])
    rig.now_ms += 1_000 * HOUR
    rig.run()
    rig.assert_holds([["now"], ["soon"]])


@pytest.mark.parametrize("size", [40, 10_000], ids=["trickling", "backlog"])
@pytest.mark.parametrize("own_partition", [False, True], ids=["mixed in", "own partition"])
@pytest.mark.parametrize("live", [False, True], ids=["old", "live"])
@pytest.mark.parametrize("years", [-3, 3])
def test_a_till_years_off_is_rejected_and_moves_nothing(years, live, own_partition, size):
    rig, good = Rig(3), sales(600, NOW if live else LONG_AGO, every_s=HOUR // 2)
    feed = with_wrong_till(good, years * YEAR, range(0, 601, 10))

    def partition_of(sale):
        return (0 if "true_ts" in sale else 1 + sale["ts"] // HOUR % 2) if own_partition else None

    trickle(rig, feed, size, partition_of, live=live)
    rig.assert_holds(last_week(good))
    # A basket that is ahead in an old feed is judged by the hundred that follow it.
    rig.run(sales(100, good[-1]["ts"], every_s=0))
    assert rig.rejections() == {"clock_ahead" if years > 0 else "clock_behind": 61}
    assert b"wrong" in rig.take("rejected")[0].value
    rig.assert_adds_up()


def test_a_till_years_behind_does_not_start_the_clock_from_its_own_backlog():
    rig, good = Rig(2), sales(6_000, every_s=200)
    for sale in with_wrong_till(good, -3 * YEAR, range(0, 6_000, 2)):
        rig.send([sale], partition=int("true_ts" in sale))
    while rig.ingest.step():
        rig.miner.step()
    rig.run()
    rig.assert_holds(last_week(good))
    assert rig.rejections() == {"clock_behind": 3_000}


@pytest.mark.parametrize("years", [1, 2])
def test_a_till_whose_wrong_years_overlap_a_long_backlog_is_rejected(years):
    rig, good = Rig(3), sales(4_400, every_s=4 * HOUR)
    rig.run(with_wrong_till(good, years * YEAR, range(0, 4_390, 4)))
    rig.assert_holds(last_week(good))
    assert rig.rejections() == {"clock_ahead": 1_098}


def test_years_of_baskets_in_no_order_are_not_taken_for_wrong_clocks():
    rig, feed = Rig(), sales(2_000, every_s=12 * HOUR)
    random.Random(0).shuffle(feed)
    rig.run(feed)
    rig.assert_holds(last_week(feed))
    assert not rig.rejections()


@pytest.mark.parametrize("at", [0, 150])
def test_a_wrong_clock_in_an_old_feed_that_shows_today_moves_nothing(at):
    rig, good = Rig(), sales(300)
    rig.run(with_wrong_till(good, NOW - good[at]["ts"], [at]))
    rig.assert_holds(items_of(good))


def test_a_live_basket_after_an_old_feed_moves_the_clock_at_once():
    rig = Rig()
    rig.run([*sales(300), {"items": ["x"]}])
    rig.assert_holds(["x"])


def test_a_basket_that_was_rejected_as_ahead_stays_so_after_any_restart():
    rig, good = Rig(window="500d"), sales(800, every_s=12 * HOUR)
    rig.run(with_wrong_till(good[:110], YEAR, [5]))
    for part in good[110:400], good[400:], []:
        rig.restart()
        rig.run(part)
    rig.assert_holds(items_of(good))
    assert len(rig.take("rejected")) == 1
    rig.assert_adds_up()


def replay(tmp_path, feed):
    """Give the rules that are live after `streamminer replay`, and the reasons for rejections."""
    file = tmp_path / "feed.jsonl"
    file.write_text("\n".join(map(json.dumps, feed)))
    flags = "--window 7d --refresh 12h --min-count 2 --min-confidence 0.1 --republish-change 0"
    result = CliRunner().invoke(main, ["replay", str(file), "--format", "jsonl", *flags.split()])
    assert result.exit_code == 0, result.output
    records = list(map(json.loads, result.stdout.splitlines()))
    rules = {
        tuple(map(tuple, each["key"][1:])): each["value"]
        for each in records
        if each["topic"] == "rules"
    }
    reasons = [each["headers"]["reason"] for each in records if each["topic"] == "rejected"]
    return {sides: rule["count"] for sides, rule in rules.items() if rule}, reasons


def rules_of(baskets):
    return naive.rules(naive.itemsets(baskets, 2), len(baskets), 0.1)


PLACES = {"first": [0], "first few": [0] * 5, "mixed in": range(0, 40, 4), "last": [40] * 3}


@pytest.mark.parametrize("places", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize("years", [-3, 10])
@pytest.mark.parametrize("lead_in", [0, 250])
def test_replay_rejects_a_till_years_off_wherever_it_is(tmp_path, lead_in, years, places):
    earlier, good = sales(lead_in, LONG_AGO - DAY), sales(40, every_s=6 * HOUR)
    reasons = ["clock_ahead" if years > 0 else "clock_behind"] * len(places)
    feed = earlier + with_wrong_till(good, years * YEAR, places)
    assert replay(tmp_path, feed) == (rules_of(last_week(good)), reasons)


def test_the_end_of_a_file_confirms_a_jump_over_a_closure(tmp_path):
    feed = sales(50) + [{"ts": LONG_AGO + 2 * WEEK, "items": ["x", "y"]}] * 2
    assert replay(tmp_path, feed) == (rules_of([["x", "y"]] * 2), [])
