"""What a segment may offer: its models, less what is unavailable or filtered out."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from streamminer.baskets import Item, clean_item
from streamminer.catalog import spelling_key
from streamminer.errors import InputError
from streamminer.ports import ALL, Store
from streamminer.recommend import Model, Tuning
from streamminer.recommend.model import Ranked
from streamminer.recommend.scoring import Links
from streamminer.sources.files.headers import with_role
from streamminer.sources.files.reading import naming, open_table
from streamminer.sources.items import ItemRules

Filters = tuple[tuple[str, ...], tuple[str, ...]]
"""The categories to keep to, and those to leave out."""

_MOST_FILTERS = 64


def best_sellers(store: Store) -> Model:
    """Make a model with no links from the whole feed's counts, to serve until the first fit."""
    stored = store.read_segment(ALL, counts=True)
    counts = stored.counts if stored else {}
    keys = msgspec.json.decode(b"[%b]" % b",".join(counts), type=list[list[str]])
    pairs = zip(keys, counts.values(), strict=True)
    return _unlinked(dict(sorted((key[0], count) for key, count in pairs if len(key) == 1)))


def _unlinked(sold: Mapping[str, int]) -> Model:
    none, counts = np.zeros(0, np.int32), np.array(list(sold.values()), np.int32)
    links = Links(np.zeros(len(sold) + 1, np.int64), none, none.astype(np.int16), none, counts)
    return Model(list(sold), links, 0, Tuning())


_NOTHING = _unlinked({})


class Categories:
    """The values in a catalog's columns. Each is named as itself, or as ``column=value``."""

    def __init__(self, path: str | None, items: ItemRules) -> None:
        self._items, self._path = items, path
        self._places: dict[str, list[tuple[int, int]]] = {}
        self.members = lru_cache(_MOST_FILTERS)(self._members)
        if not path:
            return
        with naming(path):
            table = open_table(path)
            self._columns = list(table.columns(list(range(len(table.names)))))
        code = next(iter(with_role(table.names, "code")), 0)
        texts = [*self._columns[code].texts(), ""]
        self._products = [clean_item(texts[each]) for each in self._columns[code].codes.tolist()]
        for at in {*range(len(table.names))} - {code, *with_role(table.names, "name")}:
            for value, text in enumerate(self._columns[at].texts()):
                for label in (text, f"{table.names[at]}={clean_item(text)}"):
                    self._places.setdefault(_key(label), []).append((at, value))

    def _members(self, categories: Iterable[str]) -> set[Item]:
        """Give what the products of some categories are counted as."""
        rows: set[int] = set()
        for category in categories:
            for at, value in self._places.get(_key(category)) or self._refuse(category):
                rows.update(np.flatnonzero(self._columns[at].codes == value).tolist())
        counted = (self._items.counted_as(self._products[row]) for row in rows)
        return {item for item in counted if item is not None}

    def _refuse(self, category: str) -> list[tuple[int, int]]:
        if not self._path:
            raise InputError("categories come from the catalog, and this process has none set")
        known = list(self._places)[:5_000]  # The search is slow.
        nearest = difflib.get_close_matches(_key(category)[:60], known, n=1)
        advice = f"; did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"the catalog has no category {category[:60]!r}{advice}")


class Stock:
    """One version of a segment's model, if it has any, and what the segment cannot sell."""

    def __init__(self, version: Hashable, model: Model | None, unavailable: set[str]) -> None:
        self.version, self.model, self.unavailable = version, model, unavailable
        if model:
            model.recommend([], 1)  # Loads the kernel here, and not during a request.


class Offer:
    """The whole feed's model, and a segment's own ahead of it."""

    def __init__(self, whole: Model, own: Model | None) -> None:
        self._whole, self._own = whole, own

    def without(self, items: Iterable[Item]) -> "Offer":
        """Give a view whose look-ups pay nothing for leaving these out."""
        own = self._own and self._own.restricted(barred=items)
        return Offer(self._whole.restricted(barred=items), own)

    def rank(
        self, cart: Sequence[Any], limit: int, exclude: Iterable[Item]
    ) -> tuple[list[Ranked], bool]:
        """Give a list, and whether its first item is the segment's own."""
        if not self._own:
            return self._whole.ranked(cart, limit, exclude, None), False
        # An empty fallback shows what the segment's trusted rules give alone.
        alone = self._own.ranked(cart, limit, exclude, _NOTHING)
        if len(alone) == limit and alone[-1][2]:
            return alone, True
        found = self._own.ranked(cart, limit, exclude, self._whole)
        return found, found[:1] == alone[:1]


class _Range:
    """The whole feed's model within some limits, and each segment's offer within the same."""

    def __init__(self, whole: Model, allowed: set[Item] | None, barred: set[Item]) -> None:
        self._allowed, self._barred = allowed, barred
        self._whole = whole.restricted(allowed=allowed, barred=barred)
        self._plain = Offer(self._whole, None)
        # Weak, so that a model is freed as soon as its segment has a new one, or is let go.
        self._offers = WeakKeyDictionary[Stock, Offer]()

    def offer(self, own: Stock | None) -> Offer:
        if not own:
            return self._plain
        if not (offer := self._offers.get(own)):
            lacking, barred = own.unavailable, self._barred | own.unavailable
            whole = self._whole.restricted(barred=lacking) if lacking else self._whole
            model = own.model and own.model.restricted(allowed=self._allowed, barred=barred)
            offer = self._offers[own] = Offer(whole, model)
        return offer


class Offers:
    """All the offers that rest on one stock of the whole feed. Each is made when first wanted."""

    def __init__(self, whole: Stock, categories: Categories, never: Iterable[Item]) -> None:
        self.whole, self._categories = whole, categories
        self._barred = {*whole.unavailable, *never}
        self._ranges: dict[Filters, _Range] = {}

    def offer(self, own: Stock | None, filters: Filters) -> Offer:
        """Give the offer of a segment, or else of the whole feed, in some categories."""
        if not (found := self._ranges.get(filters)):
            allowed, barred = map(self._categories.members, filters)
            model = self.whole.model or _NOTHING
            found = _Range(model, allowed if filters[0] else None, self._barred | barred)
            if len(self._ranges) >= _MOST_FILTERS:
                self._ranges.clear()
            self._ranges[filters] = found
        return found.offer(own)


def _key(label: str) -> str:
    return spelling_key(clean_item(label))
