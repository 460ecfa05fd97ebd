import json

import pytest

from streamminer.messages import LINE, SALE, VOID
from tests.sources.feed.feeds import TS, TS_US, accepted, baskets, decode, rejection

LATER = "2027-01-02T09:45:00Z"


def square(**changes):
    lines = [
        {"name": "Tea", "catalog_object_id": "V1", "quantity": "2"},
        {"name": "Bun", "quantity": "0.5"},
        {"item_type": "CUSTOM_AMOUNT", "quantity": "1"},
    ]
    order = {"id": "o1", "location_id": "L1", "created_at": TS, "state": "COMPLETED"}
    return {**order, "line_items": lines, **changes}


def shopify(**changes):
    lines = [
        {"id": 11, "sku": "TEA", "title": "Tea", "quantity": 2},
        {"id": 12, "sku": "", "name": "Bun", "quantity": 1},
    ]
    order = {"id": 1, "location_id": None, "created_at": TS, "financial_status": "paid"}
    return {**order, "cancelled_at": None, "test": False, "line_items": lines, **changes}


def square_event(state):
    summary = {"order_id": "o1", "location_id": "L1", "created_at": TS, "state": state}
    return {"event_id": "e", "created_at": LATER, "data": {"object": {"order_updated": summary}}}


def assert_one_receipt(messages, kinds):
    assert messages["kind"].tolist() == kinds
    assert set(messages["ts_us"]) == {TS_US}
    assert len(set(messages["receipt"]) - {0}) == 1


def test_a_square_order_is_one_receipt_through_updates_and_cancellation():
    sent = [square(), {"order": square(updated_at=LATER)}, square(state="CANCELED")]
    messages = accepted(*sent, square_event("CANCELED"), preset="square")
    assert_one_receipt(messages, [SALE, SALE, VOID, VOID])
    assert list(messages.baskets)[:2] == [("Bun", "Tea")] * 2


def test_square_counts_neither_unfinished_orders_nor_returns():
    returns = [{"return_line_items": [{"name": "Jam", "quantity": "1"}]}]
    others = [square(state="OPEN"), square(state="DRAFT"), square_event("OPEN")]
    assert decode(*others, square(line_items=None, returns=returns), preset="square").skipped == 4
    assert baskets(square(returns=returns), preset="square") == [{"Tea", "Bun"}]


@pytest.mark.parametrize(
    ("preset", "message"),
    [
        ("square", square_event("COMPLETED")),
        ("square", {"orders": [square()]}),
        ("shopify", {"orders": [shopify()]}),
        ("shopify", {"items": ["tea"]}),
    ],
)
def test_what_holds_no_single_order_is_rejected_and_not_skipped(preset, message):
    assert "No list of items" in rejection(message, preset=preset).explanation


def test_a_mapping_amends_a_preset():
    mapping = {"item": "catalog_object_id || name"}
    assert baskets(square(), preset="square", mapping=mapping) == [{"V1", "Bun"}]


def test_a_shopify_order_is_one_receipt_through_updates_and_cancellation():
    ended = [shopify(cancelled_at=LATER), shopify(financial_status="refunded")]
    messages = accepted(shopify(), {"order": shopify(updated_at=LATER)}, *ended, preset="shopify")
    assert_one_receipt(messages, [SALE, SALE, VOID, VOID])
    assert list(messages.baskets)[:2] == [("Bun", "TEA")] * 2


def test_shopify_counts_neither_unpaid_orders_nor_tests_nor_refunds():
    unpaid = [shopify(financial_status=status) for status in ("pending", "authorized")]
    refund = {"id": 9, "order_id": 1, "refund_line_items": [{"line_item_id": 11, "quantity": 1}]}
    assert decode(*unpaid, shopify(test=True), refund, preset="shopify").skipped == 4


@pytest.mark.parametrize("current", [None, 1])
def test_refunded_shopify_units_are_taken_off_once(current):
    refunds = [{"refund_line_items": [{"line_item_id": id_, "quantity": 1}]} for id_ in (11, 12)]
    order = shopify(financial_status="partially_refunded", refunds=refunds)
    order["line_items"][0]["current_quantity"] = current
    assert baskets(order, preset="shopify") == [{"TEA"}]


def test_a_line_edited_out_of_a_shopify_order_is_no_purchase():
    order = shopify()
    order["line_items"][0]["current_quantity"] = 0
    assert baskets(order, preset="shopify") == [{"Bun"}]


@pytest.mark.parametrize(
    ("preset", "completed", "items"),
    [
        ("square", {"state": "COMPLETED"}, {"Item 1", "Item 2"}),
        (
            "shopify",
            {"financial_status": "paid"},
            {"IPOD2008GREEN", "IPOD2008RED", "IPOD2008BLACK"},
        ),
    ],
)
def test_the_vendors_own_samples_count_once_completed(datasets, preset, completed, items):
    sample = (datasets / "orders" / f"{preset}_order.json").read_bytes()
    assert decode(sample, preset=preset).skipped == 1
    assert baskets({"order": json.loads(sample)["order"] | completed}, preset=preset) == [items]


@pytest.mark.parametrize("wrap", [dict, lambda payload: {"schema": {}, "payload": payload}])
def test_debezium_changes_are_lines_and_a_delete_has_no_quantity(wrap):
    row = {"id": 55, "receipt": "r1", "ts": TS_US, "sku": "tea", "quantity": 2}
    changes = [
        {"op": "c", "before": None, "after": row},
        {"op": "u", "before": row, "after": {**row, "quantity": 3}},
        {"op": "d", "before": row, "after": None},
        {**row, "__deleted": "false"},
        {**row, "__deleted": "true"},
    ]
    mapping = {"id": "receipt", "line": "id", "item": "sku"}
    decoded = decode(*map(wrap, changes), None, preset="debezium", mapping=mapping)
    assert_one_receipt(decoded.messages, [LINE] * 5)
    assert decoded.messages["quantity"].tolist() == [2, 3, 0, 2, 0]
    assert len(set(decoded.messages["detail"])) == decoded.skipped == 1


def test_a_deleted_row_that_is_a_whole_sale_is_a_void():
    row = {"id": 1, "ts": TS, "items": ["tea"]}
    messages = accepted({"op": "r", "after": row}, {"op": "d", "before": row}, preset="debezium")
    assert_one_receipt(messages, [SALE, VOID])
