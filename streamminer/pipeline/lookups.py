"""Answers from memory, kept up with the store's generations."""

import time
from typing import Any, NamedTuple

from streamminer.baskets import clean_item
from streamminer.pipeline.snapshot import Snapshot, read_snapshot
from streamminer.ports import ALL, Store
from streamminer.recommend import Recommender
from streamminer.sources.items import ItemRules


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
        return self._served.get(segment) or self._update(segment)

    def recommend(self, served: Served, cart: list[Any], limit: int) -> dict[str, Any]:
        """Answer a look-up, as the API and the command give it."""
        counted = [self._items.counted_as(clean_item(item)) for item in cart]
        recommendations = [
            {
                "item": item,
                "name": self._items.name(item),
                "score": score,
                "because": because and because._asdict(),
            }
            for item, score, because in served.recommender.recommend(
                counted, limit, served.unavailable
            )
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
            served = self._served[segment] = served._replace(unavailable=unavailable)
        elif snapshot := read_snapshot(self.store, segment):
            served = self._served[segment] = Served(
                snapshot, Recommender(snapshot.result), unavailable
            )
        return served
