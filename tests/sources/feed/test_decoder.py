import codecs
import json
from datetime import datetime

import msgpack
import pytest
from xxhash import xxh3_64_intdigest

from streamminer.messages import LINE, SALE, VOID
from streamminer.sources import limits
from streamminer.times import DAY_US
from tests.sources.feed.feeds import (
    NOW_US,
    SENT_MS,
    TS,
    TS_US,
    accepted,
    baskets,
    batch,
    decode,
    decoder,
    rejection,
)

ENCODINGS = {
    "json": lambda message: json.dumps(message).encode(),
    "bom": lambda message: codecs.BOM_UTF8 + json.dumps(message, indent=2).encode() + b"\r\n",
    "msgpack": msgpack.packb,
    "json schema": lambda message: b"\0\0\0\0\x07" + json.dumps(message).encode(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_reads_a_sale_a_void_and_a_line(encoding):
    head = {"id": "r-1", "ts": TS, "store": "s12"}
    sent = [
        {**head, "items": ["bread", "milk"], "cashier": {"name": "x"}},
        {**head, "void": True, "items": ["bread"]},
        {**head, "item": "tea", "line": 1, "quantity": -2},
    ]
    messages = accepted(*map(ENCODINGS[encoding], sent))
    assert list(messages.baskets) == [("bread", "milk"), (), ("tea",)]
    assert messages["kind"].tolist() == [SALE, VOID, LINE]
    assert messages["quantity"].tolist() == [0, 0, -2]
    assert messages["offset"].tolist() == [100, 102, 104]
    shared = messages.fields[["partition", "sent_ms", "stored_ns", "untimed", "ts_us"]]
    assert shared.tolist() == [(3, SENT_MS, 0, False, TS_US)] * 3
    assert len(set(messages["receipt"])) == 1


def test_an_empty_batch_and_a_tombstone_give_no_message():
    assert len(decode().messages) == 0
    assert decode(None).skipped == 1


@pytest.mark.parametrize(
    ("items", "bought"),
    [
        ([123, "123", 123.0, " 123 ", "007", 7, "NA"], {"123", "007", "7", "NA"}),
        (["cafe\u0301", "caf\xe9", "", " ", None], {"caf\xe9"}),
        (["a\0b", "a", "b"], {"a\0b", "a", "b"}),
        ([], set()),
        ([{"id": 0}, {"sku": "b"}, {"item": "c"}, {"name": "d"}, "e"], {"0", "b", "c", "d", "e"}),
        ([{"id": 1, "quantity": 2}, {"id": "1", "qty": "-1"}], {"1"}),
        (["a", {"id": "a ", "quantity": -1}, {"id": "b", "quantity": 0}, "c"], {"c"}),
        ([{"id": "a", "quantity": amount} for amount in (0.1, 0.2, -0.3)], set()),
        ([{"id": "a", "quantity": 300}, {"id": "b", "quantity": "0.25"}], {"a", "b"}),
    ],
)
def test_a_basket_holds_the_items_with_a_net_above_zero(items, bought):
    assert baskets({"items": ["a"]}, {"items": items}) == [{"a"}, bought]


@pytest.mark.parametrize(
    "ts",
    [
        "2027-01-02T09:15:00.000Z",
        "2027-01-02t09:15:00z",
        "2027-01-02T09:15:00.000000999Z",
        "2027-01-02T10:15:00+01:00",
        "2027-01-02 04:15:00-0500",
        "2027-01-02 10:15:00 +0100",
        "2027-01-02 09:15:00 UTC",
        "2027-01-02T10:15+01:00[Europe/Paris]",
        "2027-01-02 18:15",
        " 2027-01-02T18:15:00 ",
        "20270102T091500Z",
        "20270102181500",
        *(TS_US // unit for unit in (1, 1_000, 1_000_000)),
        *(str(TS_US // unit) for unit in (1, 1_000, 1_000_000)),
        TS_US * 1_000,
        TS_US / 1e6,
        "1798881300.0",
    ],
)
def test_reads_each_spelling_of_a_time(ts):
    assert accepted({"ts": ts, "items": []}, timezone="Asia/Tokyo")["ts_us"].tolist() == [TS_US]


def test_keeps_every_microsecond():
    micros = range(0, 1_000_000, 997)
    sent = [{"ts": f"2027-01-02T09:15:00.{us:06}Z", "items": []} for us in micros]
    assert accepted(*sent)["ts_us"].tolist() == [TS_US + us for us in micros]


def test_reads_the_timestamp_type_of_msgpack():
    value = msgpack.packb({"ts": datetime.fromisoformat(TS), "items": []}, datetime=True)
    assert accepted(value)["ts_us"].tolist() == [TS_US]


def test_an_untimed_message_takes_the_time_of_its_record_or_else_the_present():
    sent = batch({"items": []}, {"ts": "", "items": []})._replace(times_ms=[SENT_MS, -1])
    fields = decoder().decode(sent, NOW_US).messages.fields
    assert fields[["untimed", "ts_us"]].tolist() == [(True, SENT_MS * 1000), (True, NOW_US)]


def test_a_time_may_be_a_day_ahead_and_no_more():
    assert len(accepted({"ts": NOW_US + DAY_US, "items": []})) == 1
    assert rejection({"ts": NOW_US + DAY_US + 1, "items": []}).reason == "clock_ahead"


def hashed(*texts):
    total = sum(xxh3_64_intdigest(text.encode()) for text in texts)
    return (total + 2**63) % 2**64 - 2**63


def test_stored_hashes_never_change():
    messages = accepted(
        {"id": "r-1", "store": "s12", "items": ["milk", "bread", "milk"]},
        {"id": 123, "ts": TS, "items": ["milk"]},
        {"id": "123", "store": "é", "item": "tea", "line": 1},
        {"id": " 123", "store": "", "item": "tea"},
        {"store": "s12", "ts": TS, "items": ["milk"]},
    )
    receipts = [hashed(text) for text in ("3:s12r-1", "0:123", "1:é123", "0:123")]
    assert messages["receipt"].tolist() == [*receipts, 0]
    details = [hashed("bread", "milk"), 0, hashed("line:1"), hashed("item:tea"), 0]
    assert messages["detail"].tolist() == details
    assert receipts[0] == 6_759_063_569_136_586_922


def test_a_store_and_an_id_do_not_run_together():
    sent = [{"store": store, "id": id_, "items": []} for store, id_ in [(1, 23), (12, 3)]]
    assert len(set(accepted(*sent)["receipt"])) == 2


def test_segments_are_the_text_of_a_field():
    sent = [{"till-kind": kind, "items": []} for kind in ("self", 7, None, "7", True)]
    messages = accepted(*sent, segment_by="till-kind")
    assert messages.segments == ["self", "7", "true"]
    assert messages["segment"].tolist() == [1, 2, 0, 2, 3]


@pytest.mark.parametrize(
    ("message", "reason", "words"),
    [
        (b"", "unreadable", "empty"),
        (b"secret,milk", "unreadable", "JSON"),
        (b'{"items": ["secret"', "unreadable", "truncated"),
        (b'{"items": ["secret\xff"]}', "unreadable", "JSON"),
        (msgpack.packb({"items": ["secret"]})[:-1], "unreadable", "msgpack"),
        (b"\0\0\0\0\x01\x0csecret", "unreadable", "schema_registry"),
        (["secret"], "invalid", "not an object"),
        ({"id": "secret"}, "invalid", "mapping"),
        ({"items": "secret"}, "invalid", "must be a list"),
        ({"items": [1, True]}, "invalid", "An item"),
        ({"items": [1.5]}, "invalid", "An item"),
        ({"items": [["secret"]]}, "invalid", "An item"),
        ({"items": [{"price": "secret"}]}, "invalid", "An item"),
        ({"items": [{"id": "a", "quantity": "secret"}]}, "invalid", "quantity"),
        ({"items": [{"id": "a", "quantity": True}]}, "invalid", "quantity"),
        ({"id": 1, "item": "a", "quantity": "inf"}, "invalid", "quantity"),
        ({"id": ["secret"], "items": []}, "invalid", "The id"),
        ({"void": True, "store": "secret"}, "invalid", "A void needs"),
        ({"item": "secret"}, "invalid", "A line needs"),
        ({"ts": "secret", "items": []}, "bad_time", "ISO 8601"),
        ({"ts": "01/02/2027", "items": []}, "bad_time", "ISO 8601"),
        ({"ts": True, "items": []}, "bad_time", "ISO 8601"),
        ({"ts": "9999-12-31T23:59:59", "items": []}, "clock_ahead", "clock"),
        ({"ts": "0001-01-01T00:00:00", "items": []}, "clock_behind", "clock"),
    ],
)
def test_a_rejection_names_its_cause_and_spares_the_neighbours(message, reason, words):
    decoded = decode({"items": ["a", 1]}, message, {"items": ["b"]})
    [rejected] = decoded.rejections
    assert rejected[:3] == (3, 102, reason)
    assert words in rejected.explanation
    assert "secret" not in rejected.explanation
    assert list(decoded.messages.baskets) == [("1", "a"), ("b",)]


@pytest.mark.parametrize("void", [False, None, 0, "false", "0", "N", ""])
def test_a_void_flag_that_says_no_leaves_a_sale(void):
    messages = accepted({"id": 1, "void": void, "items": ["a"]}, {"id": 1, "void": "true"})
    assert messages["kind"].tolist() == [SALE, VOID]


AT_SIZE = {
    "bytes": (limits.MAX_MESSAGE_BYTES, lambda size: b'{"items":[]}'.ljust(size)),
    "items": (limits.MAX_BASKET_ITEMS, lambda size: {"items": list(range(size))}),
    "item": (limits.MAX_NAME_LENGTH, lambda size: {"items": ["é" * size]}),
    "id": (limits.MAX_NAME_LENGTH, lambda size: {"id": "1" * size, "items": []}),
    "json lists": (
        limits.MAX_CONTAINERS,
        lambda size: b'{"items":[],"x":[' + b"[]," * (size - 3) + b"0]}",
    ),
    "json nesting": (
        limits.MAX_NESTING,
        lambda size: b'{"items":[],"x":' + b"[" * (size - 1) + b"]" * (size - 1) + b"}",
    ),
    "msgpack nesting": (
        limits.MAX_NESTING,
        lambda size: b"\x82\xa5items\x90\xa1x" + b"\x91" * (size - 1) + b"\x01",
    ),
}


@pytest.mark.parametrize("start", [b"", b"\n", codecs.BOM_UTF8])
def test_letters_in_json_never_count_as_lists_however_it_starts(start):
    note = "\N{CYRILLIC SMALL LETTER ER}" * limits.MAX_CONTAINERS  # Its last byte opens a map.
    assert baskets(start + b'{"items": ["tea"], "note": "%b"}' % note.encode()) == [{"tea"}]


@pytest.mark.parametrize("what", AT_SIZE)
def test_each_limit_holds_exactly(what):
    limit, message = AT_SIZE[what]
    decoded = decode(message(limit), message(limit + 1), message(limit + 100_000))
    assert decoded.messages["offset"].tolist() == [100]
    assert [rejected.reason for rejected in decoded.rejections] == ["too_large"] * 2
    assert all(len(item) <= limits.MAX_NAME_LENGTH for item in decoded.messages.baskets.items)
