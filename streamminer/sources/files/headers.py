"""What a table's columns are for, going by the settings and by the usual headers."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.bins import parse_bins
from streamminer.sources.calendar import OF_TIME
from streamminer.sources.files.receipts import listed

Role = Literal[
    "receipt", "customer", "store", "item", "code", "name", "quantity", "time", "date", "slot",
    "status", "cancelled", "void", "line",
]  # fmt: skip

_ID = "(id|no|nr|num|number|code|key|ref|reference|uuid)"
_RECEIPT = "(pos|sales)?(transaction|trans|txn|trx|tx|receipt|invoice|basket|bill|ticket|order)"
_PRODUCT = "(product|prod|item|lineitem|article|stock|goods|menuitem)"
_EVENT = f"({_RECEIPT}|sales?|purchase|event|business|created?|sold|paid)"
_CODES = f"{_PRODUCT}?(sku|upc|ean|gtin|plu|barcode|asin){_ID}?|(product|prod|article|stock){_ID}"
_NAMES = f"{_PRODUCT}(name|title|description|desc|detail)|description"

_PERSON = "(member|customer|cust|client|user|household|shopper|card)"
_PLACE = "(store|shop|branch|outlet)"
_LISTS = f"{_PRODUCT}s?(list|set|purchased|bought)"

# The earlier pattern wins where a table has several columns for one role.
_HEADERS: dict[Role, list[str]] = {
    "receipt": [
        f"{_RECEIPT}(id|uuid)|tid",
        f"{_RECEIPT}({_ID}|s)?",
        f"(sale|cart|check|session){_ID}",
    ],
    "customer": [f"{_PERSON}({_ID}|name)?"],
    "store": [f"{_PLACE}({_ID}|name)?", f"(till|register|terminal){_ID}?"],
    "item": [_CODES, "menuitem", f"(item|product|article)s?|item{_ID}", _NAMES, _LISTS],
    "code": [_CODES, f"item{_ID}|id|code", "item|product|article"],
    "name": [f"{_PRODUCT}?name", _NAMES, "title|label|item|product|article"],
    "quantity": [f"({_PRODUCT}|{_RECEIPT}|net)?(quantity|qty|units)(sold|ordered|purchased)?"],
    "time": [
        f"{_EVENT}?(timestamp|datetime|ts)(utc)?|createdat",
        f"{_EVENT}at",
        f"{_EVENT}?time(ofday)?",
    ],
    "date": [f"{_EVENT}?(date|dt)", "dateof(sale|purchase|order)"],
    "slot": [r"(item|product|article|sku|col|column|field|unnamed)\d+"],
    "status": [f"({_RECEIPT}|sale|event|line|financial|payment)?(type|status)"],
    "cancelled": ["(is)?cancell?ed(at)?"],
    "void": ["(is)?void(ed)?"],
    "line": ["item(no|nr|num|number)"],  # An item's code, or else its place on the receipt.
}
_PATTERNS = {role: list(map(re.compile, usual)) for role, usual in _HEADERS.items()}

# Zettle's and Lightspeed's headers for items say too little, except beside these others.
_VAGUE_ITEMS = ("name", "variant"), ("details", "linetype")

# WooCommerce's "Quantity (- Refund)" is net, and any other quantity of refunds is not.
_LESS_REFUNDS = re.compile(r"[^\w\s]{2} ?refund\W$", re.IGNORECASE)

_LONGEST_HEADER = 200


def header_key(name: str) -> str:
    """Reduce a header to what stays the same however it is typed.

    >>> header_key("Invoice No. "), header_key("INVOICE_NO")
    ('invoiceno', 'invoiceno')
    """
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:_LONGEST_HEADER]).casefold())


def with_role(names: Sequence[str], *roles: Role) -> list[int]:
    """Find the columns whose headers are usual for these roles, the likeliest first."""
    headers = _usual_headers(tuple(names))
    return list(dict.fromkeys(at for role in roles for at in headers[role]))


def position(names: Sequence[str], wanted: str) -> int | None:
    """Find a column by its exact name, or else by any spelling of it."""
    if wanted in names:
        return names.index(wanted)
    key = header_key(wanted)
    return next((at for at, name in enumerate(names) if key and header_key(name) == key), None)


def named(names: Sequence[str], wanted: str, flag: str) -> int:
    """Find the column that a flag names, or numbers from 1."""
    found = position(names, wanted)
    if found is None and re.fullmatch("[1-9][0-9]{0,5}", wanted) and int(wanted) <= len(names):
        return int(wanted) - 1
    if found is None:
        raise InputError(f"has no column {wanted}; pass {flag} with one of: {listed(names)}")
    return found


def flagged(settings: FileSettings) -> list[str]:
    """The columns that the settings name."""
    single = settings.item_column, settings.time_column, settings.quantity_column
    attributes = [name for name in settings.attribute if name not in OF_TIME]
    named_once = filter(None, [*single, settings.segment_by])
    return [*settings.basket_column, *named_once, *attributes, *parse_bins(settings.bin)]


def header_evidence(cells: Sequence[str], settings: FileSettings) -> int:
    """Count the cells of a row that read as headers."""
    usual = with_role(cells, "receipt", "customer", "store", "item", "quantity", "time", "date")
    asked = {position(cells, wanted) for wanted in flagged(settings)} - {None}
    return len({*usual, *with_role(cells, "slot"), *asked})


@lru_cache(maxsize=4)
def _usual_headers(names: tuple[str, ...]) -> dict[Role, list[int]]:
    keys = [header_key(_LESS_REFUNDS.sub("", name)) for name in names]
    # A "#" is the word "number", or only repeats it.
    spellings = [
        (at, key + ending)
        for at, key in enumerate(keys)
        for ending in (("", "no") if names[at].endswith("#") else ("",))
    ]
    found = {
        role: [at for each in usual for at, key in spellings if each.fullmatch(key)]
        for role, usual in _PATTERNS.items()
    }
    if {"name", "lineitemname"} <= {*keys}:  # Shopify gives other ids on an order's first row only.
        found["receipt"].insert(0, keys.index("name"))
    found["item"] += [keys.index(pair[0]) for pair in _VAGUE_ITEMS if {*pair} <= {*keys}]
    return found
