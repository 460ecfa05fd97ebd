import json

import jmespath
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamminer.errors import InputError
from streamminer.messages import LINE, SALE, VOID
from streamminer.settings import load
from streamminer.sources.feed.expressions import compile_expression
from streamminer.sources.feed.shapes import Shape
from tests.sources.feed.feeds import TS, accepted, baskets, decode, decoder, rejection

MAPPING = {
    "when": "type == 'sale'",
    "void": "type == 'cancel'",
    "id": "order.no",
    "time": "order.at",
    "store": 'order."shop-info".code',
    "items": "order.lines",
    "item": "product.sku",
    "quantity": "units",
}


def order(kind, *lines):
    lines = [{"product": {"sku": sku}, "units": units} for sku, units in lines]
    return {"type": kind, "order": {"no": 7, "at": TS, "shop-info": {"code": "s1"}, "lines": lines}}


def test_a_mapped_feed_gives_what_the_plain_one_does():
    sent = [order("sale", ("a", 1), ("b", 1), ("b", -1), (5, "2")), order("cancel")]
    mapped = accepted(*sent, mapping=MAPPING, segment_by="store")
    head = {"id": "7", "ts": TS, "store": "s1"}
    plain = accepted({**head, "items": ["a", "5"]}, {**head, "void": True}, segment_by="store")
    assert mapped["kind"].tolist() == [SALE, VOID]
    assert mapped.fields.tolist() == plain.fields.tolist()
    assert (list(mapped.baskets), mapped.segments) == (list(plain.baskets), plain.segments)


def test_a_message_that_does_not_count_is_skipped_whatever_it_holds():
    others = [order("quote", ("a", 1)), {"order": 5}, {"order": {"lines": "x", "at": []}}]
    assert decode(*others, mapping=MAPPING).skipped == 3


def test_a_receipt_without_its_list_is_not_taken_for_a_line():
    mapping = {"items": "lines", "item": "id"}
    assert "No list of items" in rejection({"id": 1}, mapping=mapping).explanation


def test_item_without_items_maps_a_feed_of_lines():
    mapping = {"root": "row", "id": "receipt", "item": "sku", "line": "n", "quantity": "q"}
    mapped = accepted({"row": {"receipt": 1, "sku": "a", "n": 2, "q": "3"}}, mapping=mapping)
    plain = accepted({"id": 1, "item": "a", "line": 2, "quantity": 3})
    assert mapped["kind"].tolist() == [LINE]
    assert mapped.fields.tolist() == plain.fields.tolist()


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"items": "l[].sku"}, {"l": [{"sku": "a"}, {"sku": "b"}]}),
        ({"items": "bags[].l[]"}, {"bags": [{"l": [{"sku": "a"}]}, {}, {"l": [{"sku": "b"}]}]}),
        ({"items": "l[?!gift]"}, {"l": [{"id": "a"}, {"id": "b"}, {"id": "c", "gift": True}]}),
        ({"item": "[0]", "quantity": "[1]"}, {"items": [["a", 1], ["b", 2], ["c", -1]]}),
    ],
)
def test_items_may_be_picked_from_any_list(mapping, message):
    assert baskets(message, mapping=mapping) == [{"a", "b"}]


def test_a_table_and_json_text_are_the_same_mapping(tmp_path):
    file = tmp_path / "streamminer.toml"
    file.write_text('[mapping]\nitems = "order.lines"\nitem = "sku"\n')
    from_file = load({}, {}, file, {})["mapping"]
    from_variable = load({}, {"STREAMMINER_MAPPING": str(from_file)}, None, {})["mapping"]
    assert from_file.paths == from_variable.paths == {"items": "order.lines", "item": "sku"}


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        ({"quantiy": "q"}, "did you mean quantity"),
        ({"ts": "at"}, "did you mean time"),
        ({"id": 5}, "path in quotes"),
        ("items=lines", "expected a table"),
        ({"id": "$.order.no"}, "mapping: id: .* cannot be used"),
        ({"id": "join('-', [a, b])"}, "only a.b"),
        ({"when": 'state == "PAID"'}, "single quotes"),
        ({"when": "paid == true"}, "`true`"),
    ],
)
def test_a_wrong_mapping_is_refused_at_the_start(mapping, words):
    with pytest.raises(InputError, match=words):
        decoder(mapping=mapping)


def test_a_path_that_finds_nothing_is_warned_of_once(caplog):
    accepted(*[order("sale", ("a", 1))] * 60, mapping={**MAPPING, "time": "order.when"})
    [record] = caplog.records
    assert "mapping: time" in record.getMessage()


LEAVES = st.sampled_from([None, False, 2, 3.5, "", "x", "y"])
TREES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner, min_size=1)
    ),
    max_leaves=12,
)


@pytest.mark.parametrize(
    "path",
    [
        "a.b",
        "a[0].b",
        "a[-1]",
        "a[].b",
        "a[*].b",
        "a[].b[].a",
        "a[][]",
        "a[?b].a",
        "a[?b == 'x'] | [0].a",
        "(a || b).a",
        "(a || @).b",
        "a && b",
        "!a.b || b != `2`",
    ],
)
@given(st.lists(st.fixed_dictionaries({"a": TREES, "b": TREES}), max_size=8))
def test_a_compiled_path_finds_what_jmespath_does(path, documents):
    shape = Shape()
    read = compile_expression(path, [shape]).evaluate
    parsed = msgspec.json.decode(json.dumps(documents), type=list[shape.as_type()])
    expected = [jmespath.search(path, document) for document in documents]
    assert list(map(outline, read(parsed))) == list(map(outline, expected))


def outline(value):
    """A parsed object holds only the keys that are read, so objects compare as alike."""
    if isinstance(value, list | tuple):
        return list(map(outline, value))
    return "object" if isinstance(value, dict | msgspec.Struct) else value
