"""The mappings of known formats. Each is laid over the plain one, and the user's over both."""

from collections import defaultdict
from collections.abc import Sequence

from streamminer.sources.feed.expressions import Column, compile_expression
from streamminer.sources.feed.scalars import number
from streamminer.sources.feed.shapes import LISTS, Object, Shape

PLAIN = {
    "root": "@",
    "void": "void",
    "id": "id",
    "time": "ts",
    "store": "store",
    "items": "items",
    "item": "item",
    "quantity": "quantity || qty",
    "line": "line",
}
PLAIN_ENTRY_ITEM = "id || sku || item || name"
"""Stands in for ``item`` within an entry of ``items``."""

# An order's time is when it was created, which no update changes, so that it replaces itself.
# What does not look like the vendor's at all passes `when`, to be rejected instead of skipped.
PRESETS = {
    "square": {
        "root": "order || data.object.order || data.object.order_updated"
        " || data.object.order_created || @",
        "when": "state == 'COMPLETED' && (line_items || !(returns || refunds))"
        " || !(state || line_items || event_id)",
        "void": "state == 'CANCELED'",
        "id": "order_id || id",
        "time": "created_at",
        "store": "location_id",
        "items": "line_items[?item_type != 'CUSTOM_AMOUNT' && (name || catalog_object_id)]",
        "item": "name || catalog_object_id",
    },
    "shopify": {
        "root": "order || @",
        "when": "!test && (financial_status == 'paid' || financial_status == 'partially_refunded')"
        " || !(financial_status || line_items || refund_line_items)",
        "void": "cancelled_at || financial_status == 'refunded' || financial_status == 'voided'",
        "time": "created_at",
        "store": "location_id",
        "items": "line_items",
        "item": "sku || name || title",
        "quantity": "current_quantity || quantity",
    },
    "debezium": {
        "root": "payload.after || payload.before || after || before || payload || @",
        # Read from the envelope. `__deleted` is left by Debezium's own unwrapping of it.
        "deleted": "op == 'd' || payload.op == 'd' || (__deleted || payload.__deleted) == 'true'",
    },
}


class ShopifyRefunds:
    """Takes refunded units off an order's lines, which a path cannot: refunds go by line id."""

    def __init__(self, orders: Sequence[Shape]) -> None:
        self._refunds = compile_expression("refunds[].refund_line_items[]", orders)
        self._lines = compile_expression("line_items", orders)
        for place in self._refunds.places:
            place.element().read("line_item_id", "quantity")
        for place in self._lines.places:
            place.element().read("id", "quantity", "current_quantity")

    def deduct(self, orders: Column) -> None:
        """Set ``current_quantity`` on each refunded line, since older payloads have none."""
        columns = self._refunds.evaluate(orders), self._lines.evaluate(orders)
        for refunds, lines in zip(*columns, strict=True):
            if not refunds or type(lines) not in LISTS:
                continue
            refunded: defaultdict[str, float] = defaultdict(float)
            for refund in _objects(refunds):
                refunded[str(refund["line_item_id"])] += number(refund["quantity"])
            for line in _objects(lines):
                if units := refunded.get(str(line["id"])):
                    left = number(line["quantity"]) - units
                    line["current_quantity"] = min(left, number(line["current_quantity"]))


def _objects(values: Column) -> list[Object]:
    return [value for value in values if isinstance(value, Object)]
