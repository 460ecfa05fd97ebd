"""Seven weeks of two small stores, in one of which the tea runs out for the fourth."""

import json
import random
from collections import Counter

from streamminer.pipeline.state.stored import read_trends
from streamminer.recommend import History
from tests.pipeline.model import DAY

MONDAY = 1_736_121_600  # 2025-01-06T00:00:00Z
WEEK = 7 * DAY
STORY = [("opened", "vanished", ["tea"]), ("closed", "vanished", ["tea"])]


def weeks(count=7, a_day=72):
    """Make the sales, of which every tenth is voided a few sales later."""
    rng, feed = random.Random(0), []
    for number in range(count * 7 * a_day):
        ts, store = MONDAY + number * DAY // a_day, "xy"[number % 2]
        items = rng.sample("abcde", 2)
        if rng.random() < 0.8 and (store, (ts - MONDAY) // WEEK) != ("x", 3):
            items.append("tea")
        feed.append({"id": number, "ts": ts, "store": store, "items": items})
        if number % 10 == 7:
            feed.append({"id": number - 4, "ts": ts, "store": store, "void": True})
    return feed


def standing(feed, segment="all"):
    voided = {each["id"] for each in feed if "void" in each}
    own = [each for each in feed if segment in ("all", each["store"])]
    return [each for each in own if each["id"] not in voided]


def alerts(records):
    """Give the distinct alerts, in order. Whether one is a backfill depends on who found it."""
    values = [json.loads(record.value) | {"backfill": None} for record in records]
    assert [record.key.decode() for record in records] == [value["id"] for value in values]
    return list({json.dumps(value): value for value in values}.values())


def story(records, segment):
    own = [each for each in alerts(records) if each["segment"] == segment]
    return [(each["state"], each["kind"], each["consequent"]) for each in own]


def assert_sampled_once(store, feed, segment="all"):
    """Compare each day's stored sample with the sales that stand."""
    sales = standing(feed, segment)
    days = Counter(sale["ts"] // DAY for sale in sales)
    teas = Counter(sale["ts"] // DAY for sale in sales if "tea" in sale["items"])
    points = read_trends(store, segment).of([], ["tea"])
    assert [(each.baskets, each.count) for each in points] == [(days[d], teas[d]) for d in days]


def assert_expired_once(store, feed, window_s, segment="all"):
    """Compare the stored history with the sales that stood until they left the window."""
    edge = max(each["ts"] for each in feed if "items" in each) - window_s
    left = [tuple(sorted(each["items"])) for each in standing(feed, segment) if each["ts"] <= edge]
    assert list(History(store.read_blobs(segment, "history")).baskets()) == left != []
