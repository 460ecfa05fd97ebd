"""What a segment may offer: its models, less what is unavailable or filtered out."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Self

import msgspec
import numpy as np

from streamminer.baskets import Item, clean_item
from streamminer.catalog import spelling_key
from streamminer.errors import InputError
from streamminer.ports import ALL, Store
from streamminer.recommend import Model, Recommendation, Tuning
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

    def members(self, categories: Iterable[str]) -> set[Item]:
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


class Offer:
    """The whole feed's model, and a segment's own ahead of it, with the same items barred."""

    def __init__(
        self,
        whole: Model,
        own: Model | None,
        barred: Iterable[Item],
        allowed: Iterable[Item] | None = None,
    ) -> None:
        self._whole = whole.restricted(allowed=allowed, barred=barred)
        self._own = own and own.restricted(allowed=allowed, barred=barred)
        self._views: dict[Filters, Self] = {}

    def filtered(self, filters: Filters, categories: Categories) -> Self:
        """Give a view of some categories. It is kept, so that only its first look-up pays."""
        if not (view := self._views.get(filters)):
            allowed, barred = map(categories.members, filters)
            view = type(self)(self._whole, self._own, barred, allowed if filters[0] else None)
            if len(self._views) >= _MOST_FILTERS:
                self._views.clear()
            self._views[filters] = view
        return view

    def rank(
        self, cart: list[str], limit: int, exclude: Iterable[Item]
    ) -> tuple[list[Recommendation], bool]:
        """Give a list, and whether its first item is the segment's own."""
        if not self._own:
            return self._whole.recommend(cart, limit, barred=exclude), False
        # An empty fallback shows what the segment's trusted rules give alone.
        alone = self._own.recommend(cart, limit, barred=exclude, fallback=_NOTHING)
        if len(alone) == limit and alone[-1].because:
            return alone, True
        found = self._own.recommend(cart, limit, barred=exclude, fallback=self._whole)
        return found, found[:1] == alone[:1]


def _key(label: str) -> str:
    return spelling_key(clean_item(label))
