import msgpack
import numpy as np
import pytest

from streamminer.baskets import Baskets
from streamminer.drift import Dated, Trends, stored_incidents, stored_status
from streamminer.errors import InputError, StateError
from streamminer.sources.simulation import Change, Planted
from streamminer.times import DAY_US, HOUR_US
from tests.drift.monitoring import (
    MONDAY_US,
    dated,
    days_of,
    feed,
    new_monitor,
    save,
    story,
    take,
    watch,
)

CHANGES = (
    Change(Planted((), "bananas", 0), 9.6, days=2),
    Change(Planted(("diapers",), "beer", 0.3), 15),
)


def counts(monitor, blobs, *rule):
    return [point[2:5] for point in Trends(save(monitor, blobs)).of(*rule, period="hour")]


@pytest.mark.parametrize(("days", "per_day"), [(45, 1_500), (17, 35_000)])
def test_crashes_lose_no_alert_and_change_none(days, per_day):
    baskets, random = feed(*CHANGES, days=days, baskets_per_day=per_day), np.random.default_rng(1)
    size, blobs, position, published = len(baskets.times_us), {}, 0, []
    monitor = new_monitor()
    while position < size or monitor.outbox:
        end = min(size, position + int(random.integers(1, size // 12)))
        monitor.follow(take(baskets, np.arange(position, end)))
        monitor.advance(int(baskets.times_us[end - 1]) + (DAY_US if end == size else 0))
        steps = random.integers(5)  # How far the miner gets before it crashes, if it does.
        if steps > 0:
            blobs, position = save(monitor, blobs), end
        if steps > 1:
            published += monitor.outbox
            monitor.acknowledge(len(monitor.outbox))
        if steps < 3:
            monitor = new_monitor(blobs)
    whole = watch(baskets)
    assert len(whole.outbox) >= 3
    assert list(dict.fromkeys(published)) == whole.outbox
    rule = ["diapers"], ["beer"]
    assert Trends(save(monitor, blobs)).of(*rule) == Trends(save(whole, {})).of(*rule)
    assert new_monitor(blobs).outbox == []


def test_readers_give_incidents_and_status_without_the_samples():
    monitor = watch(feed(*CHANGES, days=17))
    blobs = {name: blob for name, blob in save(monitor, {}).items() if "sample/" not in name}
    newer, older = (incident.as_dict() for incident in stored_incidents(blobs))
    assert (newer["state"], newer["consequent"], newer["closed"]) == ("opened", ["beer"], None)
    assert (older["state"], older["closed"]["at"]) == ("closed", monitor.outbox[1].at)
    assert stored_status(blobs) == monitor.status
    assert (stored_status({}).ready, Trends({}).of([], ["tea"])) == (False, [])


def test_trends_count_any_rule_in_each_period():
    baskets = feed(days=9, baskets_per_day=300)
    trends = Trends(save(watch(baskets), {}))
    points = trends.of(["pasta", " pasta sauce"], ["parmesan"])
    assert len(points) == 9
    for day, point in enumerate(points):
        held = list(map(set, take(baskets, np.flatnonzero(days_of(baskets) // 1 == day)).baskets))
        hits = ["parmesan" in each for each in held if {"pasta", "pasta sauce"} <= each]
        assert point[2:6] == (len(held), sum(hits), len(hits), np.mean(hits))
        assert point.confidence_low < point.confidence < point.confidence_high
    assert [point[:2] + point[4:6] for point in trends.of(["caviar"], ["milk"], "week")] == [
        ("2025-01-06T00:00:00Z", "2025-01-13T00:00:00Z", 0, None),
        ("2025-01-13T00:00:00Z", "2025-01-20T00:00:00Z", 0, None),
    ]
    with pytest.raises(InputError, match="hour, day, week"):
        trends.of([], ["milk"], "month")


def test_voids_and_replacements_leave_the_history():
    monitor, blobs = new_monitor(), {}
    monitor.follow(dated([["tea", "jam"], ["tea", "jam"], ["tea"]], MONDAY_US))
    monitor = new_monitor(save(monitor, blobs))
    monitor.follow(dated([["tea", "milk"]], MONDAY_US), dated([["jam", "tea"]], MONDAY_US))
    assert counts(monitor, blobs, ["tea"], ["jam"]) == [(3, 1, 3)]
    monitor.follow(dated([["jam"]], MONDAY_US), dated([["jam"], ["tea"]], MONDAY_US))
    monitor.follow(dated([], 0), dated([["tea", "jam"]], MONDAY_US + 1))  # Never seen.
    assert counts(monitor, blobs, ["tea"], ["jam"]) == [(2, 1, 2)]


def test_a_voided_flood_is_no_drift():
    flood = dated([["batteries", "gin"]] * 400, MONDAY_US + 8 * DAY_US + 7 * HOUR_US)
    stories = []
    for voided in (dated([], 0), flood):
        monitor = new_monitor()
        monitor.follow(feed(days=9))
        monitor.follow(flood)
        monitor.follow(dated([], 0), voided)
        monitor.advance(MONDAY_US + 10 * DAY_US)
        stories.append(story(monitor))
    assert list(map(len, stories)) == [1, 0]


def test_items_go_by_name_when_their_ids_are_used_again():
    monitor, items = new_monitor(), ["tea"]
    one = Baskets(np.array([0, 1]), np.array([0], np.int32), items)
    monitor.follow(Dated(one, np.array([MONDAY_US])))
    items[0] = 7
    monitor.follow(Dated(one, np.array([MONDAY_US])))
    assert counts(monitor, {}, [], ["tea"]) == [(2, 1, 2)]


def test_a_busy_hour_keeps_a_capped_and_even_sample():
    monitor, blobs = new_monitor(), {}
    for item in ("early", "middle", "middle", "late"):
        monitor.follow(dated([[item], [item, "odd"]] * 20_000, MONDAY_US))
        save(monitor, blobs)
    for item, share in (("early", 0.25), ("middle", 0.5), ("odd", 0.5)):
        ((baskets, count, _),) = counts(monitor, blobs, [], [item])
        assert baskets == pytest.approx(2_500, abs=10)
        assert count / baskets == pytest.approx(share, abs=0.02)
    assert sum(map(len, blobs.values())) < 100_000


def test_writes_are_in_proportion_to_what_changed():
    monitor, written = watch(feed(days=8)), 0
    save(monitor, {})
    monitor.advance(MONDAY_US + 9 * DAY_US + 5 * HOUR_US)
    assert monitor.changes() == ({}, [])
    for step in range(200):
        monitor.follow(dated([["tea", "milk"]] * 10, MONDAY_US + 10 * DAY_US + step))
        written += sum(map(len, monitor.changes().blobs.values()))
    assert written < 200 * 10 * 200  # Writing the hour each time would take 1,800 bytes a basket.


def test_a_trickle_keeps_the_sample_of_one_batch_in_few_blobs():
    baskets = feed(days=1, baskets_per_day=4_000)
    baskets = Dated(baskets.baskets, MONDAY_US + np.arange(len(baskets.baskets)))
    monitor, blobs = new_monitor(), {}
    for rows in np.array_split(np.arange(len(baskets.baskets)), 400):
        monitor.follow(take(baskets, rows))
        assert len(save(monitor, blobs)) < 15
        if rows[0] % 7 == 0:
            monitor = new_monitor(blobs)
    rule = ["diapers"], ["beer"]
    assert counts(monitor, blobs, *rule) == counts(watch(baskets), {}, *rule)
    monitor.advance(MONDAY_US + 2 * HOUR_US)
    assert len(save(monitor, blobs)) == 2
    assert counts(monitor, blobs, *rule) == counts(watch(baskets), {}, *rule)


def test_old_items_and_wrong_clocks_do_not_pile_up():
    monitor, blobs = new_monitor(), {}
    for day in range(300):
        now_us = MONDAY_US + day * DAY_US
        monitor.follow(dated([[f"item {day}"]], now_us))
        monitor.follow(
            dated([["ahead"]] * 30, now_us + 5_000 * DAY_US + 400 * HOUR_US * np.arange(30))
        )
        monitor.advance(now_us)
        save(monitor, blobs)
    stored = b"".join(blobs.values())
    assert b"item 210" in stored
    assert b"item 200" not in stored
    assert len(blobs) < 4_500
    assert len(monitor._history.vocabulary) < 102


def test_another_time_zone_starts_the_history_again():
    blobs = save(watch(feed(days=3)), {})
    assert list(save(new_monitor(blobs, zone="Asia/Tokyo"), blobs)) == ["head"]
    assert not stored_status(blobs).ready


@pytest.mark.parametrize("blob", [msgpack.packb([2, {}]), b"\xc1"])
def test_state_of_another_format_is_refused(blob):
    with pytest.raises(StateError, match="drift state head"):
        new_monitor({"head": blob})
