"""Item rules, applied without dropping any basket."""

from collections.abc import Callable
from functools import lru_cache

from streamminer.baskets import Baskets, Item
from streamminer.sources.items import ItemRules


def counting(rules: ItemRules) -> Callable[[Baskets], Baskets]:
    """Apply the item rules to each basket, keeping those that they empty."""
    if not rules.changes_items:
        return lambda baskets: baskets
    counted_as: Callable[[Item], Item | None] = lru_cache(maxsize=200_000)(rules.counted_as)
    return lambda raw: Baskets.from_ids(raw.offsets, raw.item_ids, list(map(counted_as, raw.items)))
