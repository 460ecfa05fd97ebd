import msgspec
import pytest

from streamminer.settings import FeedSettings, parse
from streamminer.sources.feed.survey import Survey
from tests.sources.feed.feeds import baskets, batch, decode

LINES = [{"product": {"code": "tea"}, "count": 1}, {"product": {"code": "jam"}, "count": -1}]
ORDER = {"orderId": 7, "placedAt": "2024-03-01T09:00", "site": {"storeNo": 2}, "lineItems": LINES}
NESTED = [{"type": kind, "data": ORDER} for kind in ("ORDER_PAID", "ORDER_CANCELLED")]


def survey(*messages, **mapping):
    return Survey([batch(*messages)], parse(FeedSettings, {"mapping": mapping}))


@pytest.mark.parametrize("encode", [msgspec.json.encode, msgspec.msgpack.encode])
def test_each_part_of_a_nested_order_is_found(encode):
    assert survey(*map(encode, NESTED), b"{oops", b"7").unmapped() == {
        "void": "type == 'ORDER_CANCELLED'",
        "id": "data.orderId",
        "time": "data.placedAt",
        "store": "data.site.storeNo",
        "items": "data.lineItems",
        "item": "product.code",
        "quantity": "count",
    }


@pytest.mark.parametrize(
    "message",
    [
        NESTED[0],
        {"shipments": [{"lines": [{"ean": "tea"}]}], "tags": ["new"]},
        {"the order": {"line-items": [{"item name": "tea"}]}},
        {"receipt_no": 1, "product_id": "tea", "units": 2},
        {"cart": ["tea"]},
        {"items": [{"id": 1, "sku": "tea"}]},
        {"items": [{"id": "tea", "name": "Green tea"}]},
    ],
)
def test_the_suggested_mapping_reads_the_message_and_leaves_nothing_over(message):
    mapping = survey(message).unmapped()
    assert baskets(message, mapping=mapping) == [{"tea"}]
    assert survey(message, **mapping).unmapped() == {}


def test_the_plain_format_needs_no_mapping():
    sale = {"id": 1, "ts": 5, "store": "s1", "items": ["tea", {"id": "jam", "qty": 2}]}
    line = {"id": 2, "item": "tea", "quantity": 2}
    for messages in [sale], [line], [sale, line, {"id": 1, "void": True}]:
        assert survey(*messages).unmapped() == {}


def test_paths_start_from_the_root():
    rooted = survey(*NESTED, root="data", items="lineItems", time="placedAt")
    assert rooted.unmapped().items() >= {("id", "orderId"), ("quantity", "count")}
    assert rooted.has_local_times()
    assert not survey({"ts": "2024-03-01T09:00Z"}).has_local_times()


def test_an_entrys_quantity_is_not_sought_in_messages_that_have_no_entries(caplog):
    decode(*[{"other": 1}] * 60, mapping={"items": "lines", "quantity": "units"})
    assert not caplog.messages
