import json
from collections import Counter

import numpy as np
import pytest

from streamminer.errors import InputError
from streamminer.sources.simulation import Change, Planted, simulate, typical_changes
from streamminer.times import DAY_US, HOUR_US
from tests.drift.monitoring import feed, watch


def confidence(receipts, antecedent, consequent, chosen):
    baskets = receipts.baskets.take(np.flatnonzero(chosen))
    return np.mean([consequent in each for each in baskets if set(antecedent) <= set(each)])


def days_of(receipts):
    return receipts.times_us / DAY_US - receipts.times_us[0] // DAY_US


def test_a_seed_gives_one_feed():
    one, same, other = (simulate(days=2, baskets_per_day=200, seed=n).receipts for n in (1, 1, 2))
    assert list(one.baskets) == list(same.baskets) != list(other.baskets)
    assert (one.times_us.tolist(), one.segments) == (same.times_us.tolist(), same.segments)


def test_diapers_and_beer_are_at_5_and_65_percent():
    receipts, _ = simulate(days=7)
    held = Counter(("diapers" in each, "beer" in each) for each in receipts.baskets)
    assert held[True, True] / held.total() == pytest.approx(0.05, abs=0.003)
    assert held[True, True] / held[True, False] == pytest.approx(65 / 35, rel=0.1)


def test_a_feed_has_stores_and_rhythm_and_is_in_order():
    receipts, truth = simulate(days=7, baskets_per_day=3_000, stores=3)
    days, hours = days_of(receipts), receipts.times_us % DAY_US // HOUR_US
    assert sorted(set(receipts.segments)) == truth["stores"] == ["s1", "s2", "s3"]
    assert np.diff(receipts.times_us).min() >= 0
    assert receipts.baskets.sizes.min() > 0
    assert np.bincount(days.astype(int)).argmax() == 5
    for item, often in (("coffee", hours < 11), ("bacon", days >= 5)):
        assert confidence(receipts, [], item, often) > 2 * confidence(receipts, [], item, ~often)


def test_a_gradual_change_passes_through_the_middle():
    receipts, _ = simulate(days=5, changes=[Change(Planted(("diapers",), "beer", 0.05), 1, 3)])
    days = days_of(receipts) // 1
    seen = [confidence(receipts, ["diapers"], "beer", days == day) for day in (0, 2, 4)]
    assert seen == pytest.approx([0.65, 0.33, 0.05], abs=0.06)


def test_a_change_can_be_brief_and_in_one_store():
    change = Change(Planted((), "milk", 0), 1, days=1, store="s2")
    receipts, _ = simulate(days=3, baskets_per_day=1_000, changes=[change])
    then, there = days_of(receipts) // 1 == 1, np.array(receipts.segments) == "s2"
    assert confidence(receipts, [], "milk", then & there) == 0
    assert confidence(receipts, [], "milk", then & ~there) > 0.2
    assert confidence(receipts, [], "milk", ~then & there) > 0.2


def test_the_truth_is_plain_data():
    _, truth = simulate(days=10, baskets_per_day=1, changes=typical_changes(10))
    assert json.loads(json.dumps(truth)) == truth
    assert truth["changes"][1] == {
        "antecedent": [],
        "consequent": ["bananas"],
        "confidence": 0,
        "support": None,
        "start": "2025-01-12T00:00:00Z",
        "in_full": "2025-01-12T00:00:00Z",
        "end": "2025-01-15T00:00:00Z",
        "store": None,
    }


@pytest.mark.parametrize(
    "options",
    [
        {"days": 0},
        {"baskets_per_day": 10**9},
        {"stores": 0},
        {"seed": -1},
        {"changes": [Change(Planted((), "milk", 0), 1, store="s9")]},
    ],
)
def test_what_cannot_be_simulated_is_refused(options):
    with pytest.raises(InputError):
        simulate(**options)


def test_the_usual_new_pair_gives_one_alert_for_the_pair():
    new_pair = typical_changes(25)[2]
    monitor = watch(feed(new_pair, days=20, baskets_per_day=8_000))
    assert [str(alert.rule) for alert in monitor.outbox] == ["tortillas ⇒ salsa"]
