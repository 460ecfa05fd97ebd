"""Which items count, and as what: the ``ignore`` list and the catalog."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from streamminer.baskets import Baskets, Item
from streamminer.catalog import Catalog, any_of, look_up, spelling_key
from streamminer.errors import InputError
from streamminer.kernels import Int64s, Mask
from streamminer.settings import FeedSettings, ItemSettings
from streamminer.sources.files.catalogs import read_catalog
from streamminer.sources.files.headers import header_key


class ItemRules:
    """Leaves out ignored items, and lifts the others to a level of the catalog.

    Letter case is ignored throughout. An item with no category in the catalog counts as itself, so
    that a new product does not vanish from its baskets.

    >>> rules = ItemRules(ItemSettings(ignore=("*bag",)))
    >>> rules.counted_as("Carrier BAG"), rules.counted_as("bagel")
    (None, 'bagel')
    """

    def __init__(self, settings: ItemSettings) -> None:
        if (settings.level or settings.also_level) and not settings.catalog:
            raise InputError("a level is a column of the catalog, so catalog must be set too")
        self.changes_items = bool(settings.ignore or settings.level or settings.also_level)
        """Whether ``count`` can give anything but the baskets themselves."""
        self._ignored = any_of(settings.ignore)
        specs = (*settings.attribute, *settings.bin) if isinstance(settings, FeedSettings) else ()
        self._attributes = {header_key(spec.partition("=")[0]) for spec in specs}
        self.catalog = read_catalog(settings.catalog, settings) if settings.catalog else Catalog()

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cache, which cannot be pickled, and comes back when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "counts_for"}

    def counted_as(self, item: Item) -> Item | None:
        """The item or its category, or ``None`` if its code, name or a category is ignored."""
        category = look_up(self.catalog.categories, item)
        groups = look_up(self.catalog.groups, item) or ()
        labels = item, look_up(self.catalog.names, item), category, *groups
        if any(self._ignored.match(spelling_key(each)) for each in labels if each is not None):
            return None
        return category or item

    def count(self, baskets: Baskets) -> Baskets:
        """Count every item as ``counted_as`` says, and as its categories of ``also_level``.

        Baskets keep their places, even if emptied.
        """
        if not self.changes_items:
            return baskets
        counted = list(map(self.counts_for, baskets.items))
        # Each item becomes a row of equal width, padded with None, which ``from_ids`` drops.
        width = max([1, *map(len, counted)])
        items = [item for each in counted for item in (*each, *[None] * (width - len(each)))]
        item_ids = baskets.item_ids[:, None] * width + np.arange(width, dtype=np.int32)
        if self._attributes and () in counted:
            item_ids[np.repeat(self._bought_nothing(baskets, counted), baskets.sizes)] = len(items)
        return Baskets.from_ids(baskets.offsets * width, item_ids.ravel(), [*items, None])

    def apply(self, baskets: Baskets) -> Baskets:
        """Like ``count``, but drop the baskets that it leaves empty."""
        counted = self.count(baskets)
        if counted is baskets:
            return baskets
        kept = not_emptied(baskets, counted)
        return counted if len(kept) == len(counted) else counted.take(kept)

    def _bought_nothing(self, baskets: Baskets, counted: list[tuple[Item, ...]]) -> Mask:
        """Mark the baskets whose purchases are all ignored, which would leave attributes alone."""
        parts = [str(item).partition("=") for item in baskets.items]
        ignored = np.array([not each for each in counted])
        plain = np.array([not sign for _, sign, _ in parts])
        attribute = [bool(sign) and header_key(name) in self._attributes for name, sign, _ in parts]
        owners = np.repeat(np.arange(len(baskets)), baskets.sizes)
        lost, kept = (
            np.bincount(owners[marked[baskets.item_ids]], minlength=len(baskets))
            for marked in (ignored & plain, ~ignored & ~np.array(attribute))
        )
        emptied: Mask = (lost > 0) & (kept == 0)
        return emptied

    @cached_property
    def counts_for(self) -> Callable[[Item], tuple[Item, ...]]:
        """Gives all that an item adds to a basket, which is nothing if it is ignored."""
        return lru_cache(maxsize=200_000, typed=True)(self._with_groups)

    def _with_groups(self, item: Item) -> tuple[Item, ...]:
        counted = self.counted_as(item)
        groups = look_up(self.catalog.groups, item) or ()
        return () if counted is None else (counted, *groups)


def not_emptied(given: Baskets, counted: Baskets) -> Int64s:
    """Find the baskets that still count: those with an item left, and those given as empty."""
    return np.flatnonzero((counted.sizes > 0) | (given.sizes == 0))
