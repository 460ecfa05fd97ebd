"""Retries, replacements, voids and lines, in any order of arrival and any batching."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamminer.ports import Batch
from streamminer.settings import Settings, parse
from streamminer.sources import limits
from streamminer.sources.feed import Decoder
from streamminer.sources.items import ItemRules
from streamminer.window.feed import FeedWindow
from tests.pipeline import model
from tests.pipeline.model import DAY, HOUR

NOON = 1_800_000_000
WALL_US = (NOON + 100 * DAY) * 10**6


class Feed:
    """A window that reads messages which say when they were `sent`."""

    def __init__(self, window="30d", **values):
        chosen = parse(Settings, {"window": window, **values})
        self.window = FeedWindow(chosen.window, ItemRules(chosen))
        self._decoder, self._offset = Decoder(chosen), 0

    def read(self, messages, *, ended=False, stored_ns=None):
        offsets = range(self._offset, self._offset + len(messages))
        self._offset = offsets.stop
        times_ms = [1_000 * each.get("sent", NOON) for each in messages]
        values = [json.dumps(message).encode() for message in messages]
        batch = Batch(0, offsets.start, offsets.stop, offsets.stop, offsets, times_ms, values)
        decoded, rejections, _ = self._decoder.decode(batch, WALL_US)
        assert not rejections
        decoded["stored_ns"][:] = stored_ns or np.array(offsets) + 1
        self.window.offer(decoded)
        return self.window.advance(WALL_US, [], ended=ended)

    def baskets(self):
        return sorted(self.window.rows.window())


def sale(items, ts=0, **fields):
    return {"id": 1, "items": list(items), **when(ts), **fields}


def void(ts=0, **fields):
    return {"id": 1, "void": True, **when(ts), **fields}


def line(item, ts=0, **fields):
    return {"id": 1, "item": item, **when(ts), **fields}


def when(ts):
    return {} if ts is None else {"ts": NOON + ts}


CASES = {
    "a retry": ([sale("ab"), sale("ab")], ["ab"]),
    "a replacement": ([sale("ab"), sale("c")], ["c"]),
    "a replacement by nothing": ([sale("ab"), sale("")], []),
    "restarted numbering": ([sale("ab"), sale("c", DAY)], ["ab", "c"]),
    "another store": ([sale("ab"), sale("c", store="s"), void(store="s")], ["ab"]),
    "no id": ([{"items": ["a"], **when(0)}] * 2, ["a", "a"]),
    "an untimed retry": ([sale("ab", None), sale("ba", None), sale("c", None)], ["ab", "c"]),
    "a void of the latest": ([sale("a"), sale("b", 60), sale("c", 120), void(90)], ["a", "c"]),
    "a void sent first": ([void(60), sale("a")], []),
    "a repeated void": ([sale("a"), sale("b", 60), void(60), void(60)], ["a"]),
    "a retry after its void": ([sale("a"), void(None), sale("a")], []),
    "an untimed void": ([sale("a", 60), sale("b"), void(None), sale("c", 90)], ["a", "c"]),
    "an untimed void of a later time": ([sale("a", 5 * DAY, sent=NOON - 9), void(None)], []),
    "an untimed void after a retry": ([sale("a"), sale("b", 60), sale("a"), void(None)], ["a"]),
    "lines": ([line("a"), line("b", HOUR), line("c", HOUR + 1)], ["ab", "c"]),
    "a replaced line": ([line("a", line=1), line("b", line=1), line("c", line=2)], ["bc"]),
    "a returned line": ([line("a", line=1), line("b"), line("a", line=2, quantity=-1)], ["b"]),
    "voided lines": ([line("a"), void(30), line("b", 60)], []),
}


@pytest.mark.parametrize(("messages", "expected"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("backwards", [False, True])
def test_messages_settle_as_documented(messages, expected, backwards):
    feed, sent = Feed(), [{"sent": NOON + turn} | each for turn, each in enumerate(messages)]
    for message in reversed(sent) if backwards else sent:
        feed.read([message], ended=True)
    assert feed.baskets() == list(map(tuple, expected)) == sorted(model.time_window(sent, 30 * DAY))


def test_a_retry_pushes_nothing_out_of_a_count_window():
    feed = Feed(window=2)
    for message in sale("a"), line("b", id=2), sale("c", id=3), sale("a"), line("b", id=2):
        feed.read([message])
    assert feed.baskets() == [("b",), ("c",)]
    feed.read([sale("d", id=4)])
    assert feed.baskets() == [("c",), ("d",)]


def test_a_sale_that_is_read_after_its_retry_takes_the_receipt_to_its_own_place():
    feed = Feed(window=2)
    feed.read([sale("a", sent=NOON + 1), sale("b", id=2)], stored_ns=[9, 5])
    feed.read([sale("a")], stored_ns=[1])
    feed.read([sale("c", id=3)], stored_ns=[10])
    assert feed.baskets() == [("b",), ("c",)]


def test_a_basket_that_is_read_after_the_edge_has_passed_it_still_enters_and_expires():
    feed = Feed(window=1)
    feed.read([sale("a"), sale("b", id=2)], stored_ns=[5, 6])
    feed.window.rows.changes()
    feed.read([sale("c", id=3)], stored_ns=[1])
    entered, voided, expired = map(list, map(feed.window.rows.baskets, feed.window.rows.changes()))
    assert (entered, voided, expired) == ([("c",)], [], [("c",)])


def test_lines_count_without_their_ignored_items():
    feed = Feed(ignore=["bag"])
    feed.read([line("bag"), line("a"), line("bag", id=2)])
    assert feed.baskets() == [("a",)]


def test_past_a_limit_only_the_messages_that_pass_it_are_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DISTINCT_ITEMS", 2)
    monkeypatch.setattr(limits, "MAX_SEGMENTS", 1)
    feed = Feed(segment_by="store")
    feed.read([sale("ab", store="x")])
    rejections = feed.read([sale("a", store="y"), sale("ac", id=2), sale("b", id=3, store="x")])
    assert [each[1:3] for each in rejections] == [(1, "too_many_segments"), (2, "too_many_items")]
    assert feed.baskets() == [("a", "b"), ("b",)]


def test_a_full_vocabulary_has_room_again_once_its_items_have_left(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DISTINCT_ITEMS", 2)
    feed = Feed("1h")
    feed.read([sale("ab"), *[{"items": ["b"], **when(0)}] * 2_047])
    feed.read([sale("b", 3 * HOUR)])
    assert feed.window.forget()
    assert not feed.read([sale("c", 3 * HOUR, id=2)])
    assert feed.baskets() == [("b",), ("c",)]


def test_a_void_finds_its_sale_after_the_rows_have_been_renumbered():
    feed = Feed("1h")
    feed.read([{"items": ["old"], **when(0)}] * 2_048)
    feed.read([sale("a", 3 * HOUR), sale("b", 3 * HOUR, id=2)])
    assert feed.window.forget()
    feed.read([void(3 * HOUR)])
    assert feed.baskets() == [("b",)]


@pytest.mark.parametrize("window", ["1h", 2])
def test_a_receipt_that_has_just_left_is_not_brought_back_by_its_last_line(window):
    feed = Feed(window)
    feed.read([line("a"), *[{"items": ["old"], **when(0)}] * 2_047])
    feed.read([sale("b", HOUR + 60, id=2), sale("c", HOUR + 60, id=3)])
    feed.window.forget()
    feed.read([line("z", HOUR)])
    assert feed.baskets() == [("b",), ("c",)]


def test_fractions_that_are_all_returned_leave_nothing():
    feed = Feed()
    feed.read([line("a", line=at, quantity=each) for at, each in enumerate([0.1, 0.2, -0.3])])
    assert feed.baskets() == []


# Few values, so that messages often bear on each other, and on the edges of an hour and a window.
TIMES = st.sampled_from([None, 0, 60, HOUR // 2, HOUR, HOUR + 1, 2 * HOUR, 3 * HOUR, 6 * HOUR])
WHOSE = st.sampled_from([{}, {}, {}, {}, {"id": 2}, {"store": "s"}])
LINES = st.fixed_dictionaries(
    {}, optional={"line": st.integers(1, 2), "quantity": st.sampled_from([2, 0, -1])}
)
MESSAGES = st.builds(
    dict.__or__,
    st.builds(sale, st.sampled_from(["a", "b", "ab", "ba", "c", ""]), TIMES)
    | st.builds(void, TIMES)
    | st.builds(dict.__or__, st.builds(line, st.sampled_from("abc"), TIMES), LINES),
    WHOSE,
)


@st.composite
def arrivals(draw):
    """Give messages as they were sent, and the batches in which they are read."""
    sent = draw(st.lists(MESSAGES, min_size=2, max_size=12))
    sent = [each | {"sent": NOON + 1_000 * turn + 7} for turn, each in enumerate(sent)]
    batches = [[]]
    for message in draw(st.permutations(sent)):
        batches[-1].append(message)
        batches += [[]] * draw(st.integers(0, 1))
    return sent, batches


@settings(max_examples=300)
@given(arrivals(), st.sampled_from([3, 5, 100]))
def test_a_time_window_equals_the_model_after_any_arrival(arrival, hours):
    (sent, batches), feed = arrival, Feed(f"{hours}h")
    for batch in batches:
        feed.read(batch)
    assert feed.baskets() == sorted(model.time_window(sent, hours * HOUR))
    assert feed.window.outcomes.total() + feed.window.waiting == len(sent)


@settings(max_examples=150)
@given(arrivals())
def test_a_count_window_equals_the_model_and_its_changes_add_up(arrival):
    (sent, batches), feed, followed = arrival, Feed(100), []
    for batch in batches:
        feed.read(batch)
        change = feed.window.rows.changes()
        entered, left = map(feed.window.rows.baskets, (change.entered, change.left))
        followed += entered
        for basket in left:
            followed.remove(basket)
    expected = sorted(receipt.items for receipt in model.receipts(sent))
    assert feed.baskets() == sorted(followed) == expected
