import json
import unicodedata
from collections import Counter

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sources.feed.feeds import NOW_US, TS, baskets, batch, decoder
from tests.sources.feed.test_presets import shopify, square

SETTINGS = {
    "plain": {"segment_by": "store"},
    "attributes": {"attribute": ["weekday", "store"], "bin": "total=1,2"},
    "mapped": {"mapping": {"items": "items[?quantity > `0`]", "when": "total || id"}},
    **{preset: {"preset": preset} for preset in ("square", "shopify", "debezium")},
}
HEAD = {"id": "r1", "ts": TS, "store": "s1", "total": 5}
REFUNDS = [{"refund_line_items": [{"line_item_id": 11, "quantity": 1}]}]
SOUND = [
    {**HEAD, "items": ["a", "b"]},
    {**HEAD, "items": [1, {"id": "b", "quantity": 2}, {"id": "b", "quantity": -1}]},
    {**HEAD, "void": True},
    {**HEAD, "item": "a", "line": 1, "quantity": 2},
    {"op": "d", "before": {**HEAD, "item": "a"}},
    {"order": square()},
    shopify(refunds=REFUNDS),
]
JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=5)
    | st.datetimes().map(str)
    | st.sampled_from([0, 1, "", "-1e308", 1e308, "nan", "2027-"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "x"]), inner)
    ),
    max_leaves=3,
)


@st.composite
def changed(draw, value):
    """The same document with one value, at any depth, replaced."""
    if not isinstance(value, dict | list) or draw(st.integers(0, 9)) == 9:
        return draw(JUNK)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = draw(changed(value[key]))
    return copy


@st.composite
def values(draw):
    document = draw(st.sampled_from(SOUND) | st.sampled_from(SOUND).flatmap(changed))
    value = msgpack.packb(document) if draw(st.booleans()) else json.dumps(document).encode()
    if draw(st.integers(0, 4)) < 4:
        return value
    at = draw(st.integers(0, len(value)))
    return draw(st.none() | st.binary(max_size=4).map(lambda b: value[:at] + b + value[at + 1 :]))


def outcomes(decoded):
    messages, segments = decoded.messages, [None, *decoded.messages.segments]
    rows = messages.fields[["kind", "untimed", "ts_us", "receipt", "detail", "quantity"]].tolist()
    kept = zip(rows, messages.baskets, (segments[i] for i in messages["segment"]), strict=True)
    rejected = {rejection.offset: rejection[2:] for rejection in decoded.rejections}
    return dict(zip(messages["offset"].tolist(), kept, strict=True)) | rejected


@pytest.mark.parametrize("name", SETTINGS)
@given(st.lists(values(), max_size=12))
def test_any_message_fares_the_same_in_a_batch_as_alone(name, sent):
    reader = decoder(**SETTINGS[name])
    together = outcomes(reader.decode(batch(*sent), NOW_US))
    alone = [outcomes(reader.decode(batch(value), NOW_US)).get(100) for value in sent]
    assert [together.get(offset) for offset in batch(*sent).offsets] == alone


NAMES = st.sampled_from([1, "1", " 1", "a", "é", "e\u0301", ""])
ENTRIES = NAMES | st.fixed_dictionaries({"name": NAMES, "quantity": st.integers(-2, 2)})


@given(st.lists(st.lists(ENTRIES, max_size=8), max_size=8))
def test_baskets_equal_netting_by_hand(receipts):
    expected = []
    for entries in receipts:
        nets = Counter()
        for entry in entries:
            name, quantity = (
                (entry["name"], entry["quantity"]) if type(entry) is dict else (entry, 1)
            )
            nets[unicodedata.normalize("NFC", str(name).strip())] += quantity
        expected.append(set(+nets) - {""})
    assert baskets(*({"items": entries} for entries in receipts)) == expected
