"""A fitted model, which answers look-ups."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import numpy as np

from streamminer.baskets import Item, clean_item, offsets_of
from streamminer.errors import InputError
from streamminer.kernels import Mask
from streamminer.recommend.packing import pack, require, unpack
from streamminer.recommend.scoring import Links, Query, best_items
from streamminer.recommend.weights import UNIT, Tuning

# A segment goes ahead of its fallback only with rules that are more than a coincidence.
_TRUSTED_COUNT = 5
# Each item's number of links, the other arrays of ``Links``, and the model's own numbers.
_STORED_TYPES = ("<u2", "<i4", "<i2", "<i4", "<i4", "<f8")


class Because(NamedTuple):
    """The cart's best rule for an item, counted in the window that the model was fitted to."""

    antecedent: tuple[Item, ...]
    count: int  # type: ignore[assignment]
    confidence: float
    lift: float


class Recommendation(NamedTuple):
    """An item to offer. The score only orders the list."""

    item: Item
    score: float
    because: Because | None
    """``None`` for a best seller that fills the list."""


Ranked = tuple[Item, float, tuple[tuple[Item, ...], int, float, float] | None]
"""A ``Recommendation`` as plain tuples, which take a tenth of the time to make."""


class Model:
    """Ranks the items of one window for a cart. It never changes, and threads may share it."""

    def __init__(self, items: Sequence[Item], links: Links, n_baskets: int, tuning: Tuning) -> None:
        self.items, self.n_baskets, self.tuning = items, n_baskets, tuning
        self._links = links
        self._ids = {str(item): item_id for item_id, item in enumerate(items)}
        self._by_sales = np.argsort(-links.item_counts, kind="stable")
        popularity = tuning.popularity * UNIT / max(n_baskets, 1)
        self._query = Query(np.ones(len(items), bool), popularity, 1)

    def recommend(
        self,
        cart: Iterable[Any],
        limit: int = 5,
        *,
        barred: Iterable[Any] = (),
        fallback: "Model | None" = None,
    ) -> list[Recommendation]:
        """Suggest items that are neither in the cart nor barred, best first.

        Items that a rule leads to come first, then those of ``fallback``, then best sellers.
        """
        return [
            Recommendation(item, score, Because(*because) if because else None)
            for item, score, because in self.ranked(cart, limit, barred, fallback)
        ]

    def ranked(
        self, cart: Iterable[Any], limit: int, barred: Iterable[Any], fallback: "Model | None"
    ) -> list[Ranked]:
        """Give what ``recommend`` does, for a caller that words the list itself."""
        if not isinstance(limit, (int, np.integer)) or limit < 0:
            raise InputError(f"limit must be a whole number, 0 or more, not {limit!r:.40}")
        held, skipped = self._quick_names(cart), self._quick_names(barred)
        found = self._by_rules(held, skipped, limit, _TRUSTED_COUNT if fallback else 1, math.inf)
        if fallback and len(found) < limit:
            skipped.update(str(each[0]) for each in found)
            ceiling = found[-1][1] if found else math.inf
            found += fallback._by_rules(held, skipped, limit - len(found), 1, ceiling)
        if len(found) < limit:
            skipped.update(held, (str(each[0]) for each in found))
            models = [self, fallback] if fallback else [self]
            fill = chain.from_iterable(model._best_sellers(skipped) for model in models)
            found += islice(fill, min(limit - len(found), 2**31))
        return found

    def recommend_many(
        self,
        carts: Iterable[Iterable[Any]],
        limit: int = 5,
        *,
        barred: Iterable[Any] = (),
        fallback: "Model | None" = None,
    ) -> list[list[Recommendation]]:
        """Give what ``recommend`` does, for each cart."""
        names = _clean_names(barred)
        return [self.recommend(cart, limit, barred=names, fallback=fallback) for cart in carts]

    def restricted(
        self, *, allowed: Iterable[Any] | None = None, barred: Iterable[Any] = ()
    ) -> Self:
        """Give a view that offers fewer items. Keep it: its look-ups pay nothing for the lists."""
        mask = self._query.allowed & ~self._mask(barred)
        if allowed is not None:
            mask &= self._mask(allowed)
        view = copy.copy(self)
        view._query = self._query._replace(allowed=mask)
        view._by_sales = self._by_sales[mask[self._by_sales]]
        return view

    def to_bytes(self) -> bytes:
        """Give the whole model, without any restriction, for ``from_bytes``."""
        numbers = np.array([self.n_baskets, *self.tuning])
        arrays = np.diff(self._links.starts), *self._links[1:], numbers
        return pack(self.items, arrays, _STORED_TYPES)

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        """Rebuild a model that gives the same answers, or raise ``StateError``."""
        items, arrays = unpack(blob, _STORED_TYPES)
        widths, consequents, weights, counts, item_counts, numbers = arrays
        require(len(numbers) == 1 + len(Tuning._fields) and np.isfinite(numbers).all())
        require(len(items) == len(widths) == len(item_counts) and (item_counts > 0).all())
        require(widths.sum() == len(consequents) == len(weights) == len(counts))
        require(((consequents >= 0) & (consequents < len(items))).all())
        links = Links(offsets_of(widths), consequents, weights, counts, item_counts)
        # A reason is found by bisection, which needs each item's links in order.
        rows = np.arange(len(items)).repeat(widths)
        require((np.diff(rows * len(items) + consequents) > 0).all())
        return cls(items, links, int(numbers[0]), Tuning(*numbers[1:].tolist()))

    def _by_rules(
        self, cart: set[str], barred: set[str], limit: int, min_count: int, ceiling: float
    ) -> list[Ranked]:
        """Give what rules lead to, with scores capped so that they fall along a joined list."""
        items, total = self.items, self.n_baskets
        query = self._query if min_count == 1 else self._query._replace(min_count=min_count)
        others = self._ids_of(barred) if barred else []
        rows = best_items(self._links, query, sorted(self._ids_of(cart)), others, limit)
        return [
            (
                items[item],
                score / UNIT if score / UNIT < ceiling else ceiling,
                ((items[cause],), both, both / left, both * total / (left * right)),
            )
            for item, score, cause, both, left, right in rows
        ]

    def _best_sellers(self, skipped: set[str]) -> Iterator[Ranked]:
        for item_id in self._by_sales:
            if (name := str(self.items[item_id])) not in skipped:
                skipped.add(name)
                yield self.items[item_id], 0.0, None

    def _quick_names(self, items: Iterable[Any]) -> set[str]:
        """Skip the cleaning if the model knows every name as it is."""
        try:
            if type(items) is tuple and (names := set(items)) <= self._ids.keys():
                return names
        except TypeError:
            pass
        return _clean_names(items)

    def _ids_of(self, names: set[str]) -> list[int]:
        ids = self._ids
        return [ids[name] for name in names if name in ids]

    def _mask(self, items: Iterable[Any]) -> Mask:
        mask = np.zeros(len(self.items), bool)
        mask[self._ids_of(_clean_names(items))] = True
        return mask


def _clean_names(items: Iterable[Any]) -> set[str]:
    if isinstance(items, str | bytes) or not hasattr(items, "__iter__"):
        raise InputError(f'expected a list of items, such as ["milk"], not {type(items).__name__}')
    return set(map(str, map(clean_item, items)))
