import json
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamminer.drift import Dated
from streamminer.drift.findings import Sides
from streamminer.sources.simulation import Change, Planted
from streamminer.times import DAY_US, HOUR_US
from tests.drift.monitoring import MONDAY_US, days_of, feed, new_monitor, story, take, watch

HALVED = Planted(("diapers",), "beer", 0.3)
NO_BANANAS = Planted((), "bananas", 0)


def test_an_alert_has_the_fields_of_the_drift_topic():
    baskets = feed(Change(HALVED, 15), days=16)
    record = json.loads(json.dumps(watch(baskets).outbox[0].as_dict()))
    that_day = list(take(baskets, np.flatnonzero(days_of(baskets) >= 15)).baskets)
    with_beer = ["beer" in basket for basket in that_day if "diapers" in basket]
    assert record.pop("after") == {
        "count": sum(with_beer),
        "antecedent_count": len(with_beer),
        "confidence": pytest.approx(np.mean(with_beer)),
    }
    assert record.pop("before")["confidence"] == pytest.approx(0.65, abs=0.05)
    assert record.pop("p_value") < 1e-15
    assert record.pop("summary").startswith("diapers ⇒ beer fell, from 6")
    assert {"antecedent": ["beer"], "consequent": ["diapers"]} in record.pop("related")
    assert len(record.pop("id")) == 16
    assert record == {
        "state": "opened",
        "kind": "weakened",
        "segment": "all",
        "antecedent": ["diapers"],
        "consequent": ["beer"],
        "period": "day",
        "at": "2025-01-22T00:00:00Z",
        "backfill": False,
    }


def test_weekends_and_hours_are_not_drift():
    assert story(watch(feed(days=16, baskets_per_day=20_000))) == []


@pytest.mark.parametrize("loss", ["closed day", "closed evening", "quiet week"])
def test_opening_times_and_traffic_are_not_drift(loss):
    # Habits so strong that any other mix of days or hours would look like a change.
    saturdays = [Change(Planted((), "charcoal", 0.9), day, days=1) for day in range(5, 35, 7)]
    evenings = [Change(Planted((), "flowers", 0.6), day + 0.75, days=0.2) for day in range(35)]
    baskets = feed(*saturdays, *evenings, days=35, baskets_per_day=3_000)
    days = days_of(baskets)
    lost = {
        "closed day": days // 1 == 26,
        "closed evening": (days > 22.7) & (days < 23),
        "quiet week": (days // 7 == 3) & (days // 1 != 26) & (np.arange(len(days)) % 3 > 0),
    }
    later = watch(take(baskets, np.flatnonzero(~lost[loss]))).outbox
    assert [alert.summary for alert in later] == []


def test_a_stock_out_is_one_incident_that_closes_when_it_ends():
    monitor = watch(feed(Change(NO_BANANAS, 15, days=3)))
    assert story(monitor) == [("opened", "vanished", "bananas"), ("closed", "vanished", "bananas")]
    opened, closed = monitor.outbox
    assert Sides(("milk",), ("bananas",)) in opened.related
    assert (closed.id, closed.at) == (opened.id, "2025-01-26T00:00:00Z")
    assert "back to normal" in closed.summary


def test_an_earlier_stock_out_does_not_hide_the_next():
    monitor = watch(feed(*(Change(NO_BANANAS, day, days=1) for day in (9, 16, 23))))
    assert [state for state, _, _ in story(monitor)] == ["opened", "closed"] * 3
    assert len({alert.id for alert in monitor.outbox}) == 3


def test_a_lasting_change_becomes_the_norm_and_its_end_is_news():
    monitor = watch(feed(Change(HALVED, 15, days=35), days=54))
    assert story(monitor) == [
        ("opened", "weakened", "diapers ⇒ beer"),
        ("closed", "weakened", "diapers ⇒ beer"),
        ("opened", "strengthened", "diapers ⇒ beer"),
    ]
    assert "has settled at" in monitor.outbox[1].summary


def test_an_incident_closes_even_if_its_segment_falls_silent():
    monitor = watch(feed(Change(HALVED, 15), days=16))
    monitor.advance(MONDAY_US + 400 * DAY_US)
    assert [alert.state for alert in monitor.outbox] == ["opened", "closed"]


def test_changes_on_one_day_are_an_incident_each():
    new_pair = Planted(("kimchi",), "tofu", 1, 0.03)
    monitor = watch(feed(*(Change(rule, 15) for rule in (HALVED, NO_BANANAS, new_pair)), days=17))
    assert sorted((alert.kind, sorted(alert.rule.items)) for alert in monitor.outbox) == [
        ("emerged", ["kimchi", "tofu"]),
        ("vanished", ["bananas"]),
        ("weakened", ["beer", "diapers"]),
    ]


@pytest.mark.parametrize("pair", [("kimchi", "tofu"), ("salsa", "tortillas")])
def test_a_new_pair_found_by_the_hour_is_one_alert(pair):
    change = Change(Planted(pair[:1], pair[1], 1, 0.03), 3.5)
    (alert,) = watch(feed(change, days=5, baskets_per_day=30_000)).outbox
    assert (alert.period, alert.kind, set(alert.rule.items)) == ("hour", "emerged", set(pair))


def test_an_open_incident_does_not_hide_its_items_own_change():
    monitor = watch(feed(Change(HALVED, 15), Change(Planted((), "beer", 0), 20)))
    assert [rule for _, _, rule in story(monitor)] == ["diapers ⇒ beer", "beer"]


def test_a_storm_of_changes_is_five_alerts_that_name_them_all():
    items = ["eggs", "cheese", "yogurt", "apples", "ham", "rice", "tea", "jam"]
    alerts = watch(feed(*(Change(Planted((), item, 0), 15) for item in items))).outbox
    rules = [rule for alert in alerts for rule in (alert.rule, *alert.related)]
    assert len(alerts) == 5
    assert {str(rule) for rule in rules if not rule.antecedent} == set(items)


def test_a_slow_change_is_found():
    monitor = watch(feed(Change(HALVED, 21, ramp_days=21), days=42))
    assert story(monitor) == [("opened", "weakened", "diapers ⇒ beer")]


def test_a_thin_feed_is_tested_by_week():
    (alert,) = watch(feed(Change(HALVED, 35), days=42, baskets_per_day=400)).outbox
    assert (alert.period, alert.at) == ("week", "2025-02-17T00:00:00Z")


def test_a_busy_feed_is_tested_by_hour_from_its_second_day():
    baskets = feed(Change(NO_BANANAS, 1.5), days=2, baskets_per_day=50_000)
    monitor = new_monitor()
    monitor.follow(baskets)
    monitor.advance(MONDAY_US + DAY_US + 13 * HOUR_US)
    assert monitor.outbox == []  # Slow tills still have time.
    monitor.advance(MONDAY_US + DAY_US + 14 * HOUR_US, backfill=True)
    assert [(each.period, each.at, each.backfill) for each in monitor.outbox] == [
        ("hour", "2025-01-07T13:00:00Z", True)
    ]


def test_days_end_by_the_shops_clock_across_a_change_to_summer_time():
    zone = "America/Los_Angeles"
    baskets = feed(Change(HALVED, 13), days=15, start=date(2025, 2, 24), zone=ZoneInfo(zone))
    assert [alert.at for alert in watch(baskets, zone=zone).outbox] == ["2025-03-10T07:00:00Z"]


def test_baskets_may_come_in_any_order():
    baskets = feed(Change(HALVED, 15), days=17)
    shuffled = take(baskets, np.random.default_rng(0).permutation(len(baskets.times_us)))
    assert watch(shuffled).outbox == watch(baskets).outbox != []


def test_receipts_with_a_date_and_no_time_are_tested_by_day():
    baskets = feed(Change(HALVED, 15), days=20)
    monitor = watch(Dated(baskets.baskets, baskets.times_us // DAY_US * DAY_US))
    assert story(monitor) == [("opened", "weakened", "diapers ⇒ beer")]
    assert monitor.outbox[0].at == "2025-01-22T00:00:00Z"


def test_segments_share_the_budget():
    def opened(budget, segments):
        monitor = new_monitor(drift_budget=budget)
        monitor.follow(feed(days=14))
        monitor.advance(MONDAY_US + 15 * DAY_US, segments=segments)
        return monitor.outbox

    assert opened(1_000, 1)
    assert not opened(1_000, 1_000)


def test_status_says_when_history_is_too_short():
    short, long = (watch(feed(days=days, baskets_per_day=100)).status for days in (14, 21))
    assert not short.ready
    assert "not yet enough history" in short.message
    assert (long.ready, long.tested) == (True, {"week": "2025-01-27T00:00:00Z"})


def test_a_budget_of_nothing_turns_drift_off():
    monitor = watch(feed(Change(HALVED, 15), days=17), drift_budget=0)
    assert (monitor.outbox, monitor.changes()) == ([], ({}, []))
    assert "off" in monitor.status.message
