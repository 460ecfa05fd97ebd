"""Which items count, and as what: the ``ignore`` list and the catalog."""

import fnmatch
import re
from functools import lru_cache

import numpy as np

from streamminer.baskets import Baskets, Item, clean_item
from streamminer.errors import InputError
from streamminer.settings import ItemSettings
from streamminer.sources.files.headers import named, with_role
from streamminer.sources.files.reading import naming, open_table
from streamminer.sources.files.spellings import spelling_key
from streamminer.sources.files.tables import Column


class ItemRules:
    """Leaves out ignored items, and lifts the others to a level of the catalog.

    Letter case is ignored throughout. An item with no category in the catalog counts as itself, so
    that a new product does not vanish from its baskets.

    >>> rules = ItemRules(ItemSettings(ignore=("*bag",)))
    >>> rules.counted_as("Carrier BAG"), rules.counted_as("bagel")
    (None, 'bagel')
    """

    def __init__(self, settings: ItemSettings) -> None:
        if settings.level and not settings.catalog:
            raise InputError("level names a column of the catalog, so catalog must be set too")
        self.changes_items = bool(settings.ignore or settings.level)
        """Whether ``counted_as`` can give anything but the item itself."""
        patterns = [spelling_key(clean_item(each)).replace("[", "[[]") for each in settings.ignore]
        self._ignored = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")
        self._names: dict[str, str] = {}
        self._categories: dict[str, str] = {}
        self._levels: set[str] = set()
        self._level = settings.level
        self._remembered = lru_cache(maxsize=200_000, typed=True)(self.counted_as)
        if settings.catalog:
            with naming(settings.catalog):
                self._load(settings.catalog)

    def counted_as(self, item: Item) -> Item | None:
        """The item or its category, or ``None`` if its code, name or category is ignored."""
        category = _look_up(self._categories, item)
        labels = item, _look_up(self._names, item), category
        if any(self._ignored.match(spelling_key(label)) for label in labels if label != ""):
            return None
        return category or item

    def name(self, item: Item) -> str:
        """What to call an item that was counted: the catalog's name for it, or else the item."""
        return (item not in self._levels and _look_up(self._names, item)) or str(item)

    def count(self, baskets: Baskets) -> Baskets:
        """Count every item as ``counted_as`` says. Baskets keep their places, even if emptied."""
        if not self.changes_items:
            return baskets
        items = list(map(self._remembered, baskets.items))
        return Baskets.from_ids(baskets.offsets, baskets.item_ids, items)

    def apply(self, baskets: Baskets) -> Baskets:
        """Like ``count``, but drop the baskets that it leaves empty."""
        counted = self.count(baskets)
        if counted is baskets:
            return baskets
        kept = np.flatnonzero((counted.sizes > 0) | (baskets.sizes == 0))
        return counted if len(kept) == len(counted) else counted.take(kept)

    def _load(self, path: str) -> None:
        table = open_table(path)
        if len(table.names) < 2:
            raise InputError("has one column; a catalog has the item, then its name or categories")
        level = [named(table.names, self._level, "--level")] if self._level else []
        code = next((at for at in with_role(table.names, "code") if at not in level), 0)
        name = [at for at in with_role(table.names, "name") if at != code][:1]
        codes, *others = map(_cells, table.columns([code, *name, *level]))
        if name:
            self._names = _by_item(codes, others[0])
        if level:
            self._categories = _by_item(codes, others[-1])
            self._levels = set(self._categories.values())
            for at, (item, category) in enumerate(zip(codes, others[-1], strict=True)):
                if item and category and self._categories[item] != category:
                    raise InputError(
                        f"row {table.first_row + at:,} puts {item[:40]!r} in a second {self._level}"
                    )


def _cells(column: Column) -> list[str]:
    values = [*(str(clean_item(text)) for text in column.texts()), ""]
    return [values[code] for code in column.codes.tolist()]


def _by_item(items: list[str], values: list[str]) -> dict[str, str]:
    """Key each item's first value by the item as written, and by its ``spelling_key``."""
    pairs = [pair for pair in zip(items, values, strict=True) if all(pair)][::-1]
    return {spelling_key(item): value for item, value in pairs} | dict(pairs)


def _look_up(values: dict[str, str], item: Item) -> str:
    return values.get(str(item)) or values.get(spelling_key(item), "")
