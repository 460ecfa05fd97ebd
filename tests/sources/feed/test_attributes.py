import numpy as np
import pytest

from streamminer.errors import InputError
from streamminer.sources.bins import Bins
from tests.sources.feed.feeds import TS, accepted, baskets, decoder, rejection


def test_fields_become_items_and_a_missing_one_adds_none():
    sent = [
        {"items": ["a"], "member": True, "pay": [{"kind": " card"}], "store": 12},
        {"items": ["b", "store=12"], "store": "12"},
    ]
    assert baskets(*sent, attribute=["member", "paid=pay[0].kind", "store"]) == [
        {"a", "member=true", "paid=card", "store=12"},
        {"b", "store=12"},
    ]


def test_numbers_are_cut_at_their_edges():
    sent = [{"items": ["a"], "total": total} for total in (9.99, 10, "49.5", 50, None)]
    labels = [basket - {"a"} for basket in baskets(*sent, bin="total=10,50")]
    assert labels == [{"total=<10"}, {"total=[10,50)"}, {"total=[10,50)"}, {"total=50+"}, set()]


def test_a_bin_may_cut_a_named_path():
    sale = {"items": ["a"], "money": {"cents": 700}}
    settings = {"attribute": "total=money.cents", "bin": "total=500,"}
    assert baskets(sale, **settings) == [{"a", "total=500+"}]


@pytest.mark.parametrize(
    ("zone", "ts", "weekday", "part"),
    [
        ("UTC", TS, "Saturday", "morning"),
        ("Pacific/Honolulu", TS, "Friday", "night"),
        ("Asia/Kathmandu", "2027-01-02T06:14:59Z", "Saturday", "morning"),
        ("Asia/Kathmandu", "2027-01-02T06:15:00Z", "Saturday", "afternoon"),
        ("Europe/London", "2026-07-01T16:00:00Z", "Wednesday", "evening"),
    ],
)
def test_the_calendar_is_the_local_one(zone, ts, weekday, part):
    found = baskets({"items": ["a"], "ts": ts}, attribute=["weekday", "part_of_day"], timezone=zone)
    assert found == [{"a", f"weekday={weekday}", f"part_of_day={part}"}]


def test_only_a_purchase_gets_attributes():
    sent = [{"items": []}, {"id": 1, "void": True}, {"id": 1, "item": "a", "ts": TS}]
    assert baskets(*sent, attribute="weekday") == [set(), set(), {"a", "weekday=Saturday"}]


def test_attributes_are_no_part_of_what_makes_a_retry():
    sent = [{"id": 1, "items": ["a"], "try": attempt} for attempt in (1, 2)]
    assert len(set(accepted(*sent, attribute="try")["detail"])) == 1


@pytest.mark.parametrize(
    ("total", "settings"), [("ten", {"bin": "total=1,2"}), (9.5, {"attribute": "total"})]
)
def test_a_value_that_cannot_be_labelled_is_rejected(total, settings):
    assert "total" in rejection({"items": ["a"], "total": total}, **settings).explanation


@pytest.mark.parametrize(
    ("specs", "words"),
    [
        ("total=4", "a feed cannot know"),
        ("total=500", "write total=500.0"),
        ("total=50,10", "rising"),
        ("total=a,b", "expected edges"),
        ("total", "expected edges"),
        (["total=1,2", "total=3,4"], "twice"),
    ],
)
def test_a_wrong_bin_is_refused_at_the_start(specs, words):
    with pytest.raises(InputError, match=words):
        decoder(bin=specs)


@pytest.mark.parametrize(
    ("values", "sizes"), [(range(100), [25] * 4), ([0] * 90 + [*range(1, 11)], [90, 10])]
)
def test_quantiles_are_as_equal_as_ties_allow(values, sizes):
    values = np.array(values, float)
    assert np.bincount(Bins.parse("x=4").fitted(values).intervals(values)).tolist() == sizes
