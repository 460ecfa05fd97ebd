"""Answers from memory, kept up with the store's generations."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import unquote

from streamminer.baskets import clean_item
from streamminer.pipeline.layout import segment_name
from streamminer.pipeline.snapshot import Snapshot, read_snapshot
from streamminer.ports import ALL, Store
from streamminer.recommend import Recommender
from streamminer.sources.items import ItemRules


def stored_name(segment: str) -> str:
    """Name the segment that a user asks for, by its value or by the name that answers give it.

    >>> stored_name("all"), stored_name("100%"), stored_name("%61ll")
    ('all', '100%25', '%61ll')
    """
    return ALL if segment == ALL else segment_name(unquote(segment))


def is_unknown(store: Store, segment: str) -> bool:
    """Whether a pipeline that has published has no such segment."""
    published = store.read_segment(ALL, counts=False)
    return bool(published) and not store.read_segment(stored_name(segment), counts=False)


class Served(NamedTuple):
    """All that one answer needs, so that it never mixes two generations."""

    snapshot: Snapshot
    recommender: Recommender
    unavailable: set[str]


class Lookups:
    """The segments that have been asked for. It is a loop: each step takes new generations."""

    def __init__(self, store: Store, items: ItemRules) -> None:
        self.store, self._items = store, items
        self._served: dict[str, Served] = {}

    def served(self, segment: str) -> Served | None:
        """Give a segment's last generation, if it has any. Only the first call waits."""
        name = stored_name(segment)
        return self._served.get(name) or self._update(name)

    def counted(self, cart: Iterable[Any]) -> list[str]:
        """Give a cart's items as the window counts them, without those that it ignores."""
        counted = (self._items.counted_as(item) for item in map(clean_item, cart) if item != "")
        return [str(item) for item in counted if item is not None]

    def recommend(self, served: Served, cart: Iterable[Any], limit: int) -> dict[str, Any]:
        """Answer a look-up, as the API and the command give it."""
        ranked = served.recommender.recommend(self.counted(cart), limit, served.unavailable)
        recommendations = [
            {
                "item": item,
                "name": self._items.name(item),
                "score": score,
                "because": because and because._asdict(),
            }
            for item, score, because in ranked
        ]
        snapshot = served.snapshot
        return {
            "recommendations": recommendations,
            "segment": snapshot.segment,
            "generation": snapshot.generation,
            "window_end": snapshot.window_end,
        }

    def step(self, timeout_s: float) -> bool:
        for segment in {ALL, *self._served}:
            self._update(segment)
        time.sleep(timeout_s)
        return False

    def close(self) -> None:
        self._served.clear()

    def _update(self, segment: str) -> Served | None:
        served, stored = self._served.get(segment), self.store.read_segment(segment, counts=False)
        if not stored:
            return served
        marked = set().union(*map(self.store.unavailable, {ALL, segment}))
        unavailable = {str(clean_item(item)) for item in marked}
        if served and served.snapshot.generation == int(stored.window["generation"]):
            served = served._replace(unavailable=unavailable)
        elif snapshot := read_snapshot(self.store, segment):
            served = Served(snapshot, Recommender(snapshot.result), unavailable)
        if served:
            self._served[segment] = served
        return served
