"""The items that a column's values stand for."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamminer.baskets import Baskets, Item, clean_item
from streamminer.catalog import spelling_key
from streamminer.sources.files.receipts import listed, plural
from streamminer.sources.files.tables import Column


def as_items(column: Column, notes: list[str], *, keep_case: bool) -> Column:
    """Clean a column's values, and count each item's spellings as the commonest of them."""
    column = column._replace(values=list(column.values))
    kinds = set(map(type, column.values))
    if kinds <= {int}:
        return column
    if kinds != {str}:
        firsts: dict[str, Item] = {}
        items = map(clean_item, column.values)
        column = column.merged([firsts.setdefault(str(item), item) for item in items])
    joined = "\n".join(column.values if kinds == {str} else map(str, column.values))
    if not unicodedata.is_normalized("NFC", joined):
        column = column.merged(list(map(clean_item, column.values)))
    return column if keep_case or spelling_key(joined) == joined else _one_spelling(column, notes)


def with_one_spelling(baskets: Baskets, notes: list[str]) -> Baskets:
    """Count each item's spellings as the commonest of them."""
    column = _one_spelling(Column("", baskets.item_ids, baskets.items), notes)
    if len(column.values) == len(baskets.items):
        return baskets
    return Baskets.from_ids(baskets.offsets, column.codes, column.values)


def _one_spelling(column: Column, notes: list[str]) -> Column:
    items: Sequence[Any] = column.values
    keys = list(map(spelling_key, items))
    if len(set(keys)) == len(keys):
        return column
    commonest: dict[str, Item] = {}
    for at in np.argsort(-column.counts(), kind="stable").tolist():
        commonest.setdefault(keys[at], items[at])
    other = next(at for at, key in enumerate(keys) if commonest[key] != items[at])
    notes.append(
        f"Merged {plural(len(keys) - len(commonest), 'other spelling')} of items, such as"
        f" {listed([items[other]])} into {listed([commonest[keys[other]]])};"
        " --keep-case keeps them apart."
    )
    return column.merged([commonest[key] for key in keys])
