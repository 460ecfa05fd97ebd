"""Answers from memory, kept up with the store's generations."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from streamminer.baskets import clean_item
from streamminer.catalog import look_up
from streamminer.drift import Trends
from streamminer.errors import InputError, StateError, UnavailableError
from streamminer.listing import Listing
from streamminer.pipeline.answers import Answer, Source, Stamp, answer
from streamminer.pipeline.checkpoint import Checkpoint
from streamminer.pipeline.kept import Entry, Kept, Kind, Served
from streamminer.pipeline.layout import segment_name
from streamminer.pipeline.offers import Categories, Offer, best_sellers
from streamminer.pipeline.snapshot import read_snapshot
from streamminer.pipeline.stored import read_incidents, read_model, read_segments, read_trends
from streamminer.ports import ALL, Store
from streamminer.recommend import Model
from streamminer.settings import FilterSettings
from streamminer.sources.items import ItemRules
from streamminer.sources.limits import MAX_NAME_LENGTH

__all__ = ["Answer", "Lookups", "NotPublishedError", "Served", "is_unknown", "stored_name"]

# Loading rules that nobody has asked for gets one part in so many of the time.
_REST_FOR_SPARES = 300


class NotPublishedError(StateError):
    """There is nothing to answer from yet."""

    def __init__(self) -> None:
        super().__init__("the pipeline has not published yet; its status says how far it has come")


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


class _Stock(NamedTuple):
    """What an offer is made from."""

    whole: Model
    own: Model | None
    unavailable: set[str]


class _State(NamedTuple):
    """All that a look-up needs, replaced as one, so that an answer never mixes two generations."""

    stamp: Stamp
    whole_stamp: Stamp
    checkpoint: Checkpoint
    stock: _Stock
    offer: Offer


class Lookups:
    """The segments that have been asked for. It is a loop: each step takes new generations.

    Threads may share it. ``catalog`` is the path of the catalog, for filters by category.
    """

    def __init__(self, store: Store, items: ItemRules, catalog: str | None = None) -> None:
        self.store, self.items = store, items
        self._categories = Categories(catalog, items)
        self._groups = {group for groups in items.catalog.groups.values() for group in groups}
        self._counted, self._name = lru_cache(50_000)(self._count), lru_cache(50_000)(items.name)
        self._states: dict[str, _State] = {}
        self._segments: dict[str, None] = {}
        self._away, self._lock = False, threading.Lock()
        self._spares_at_s = 0.0
        self._served = Kept(self._read_served, 16)
        self._incidents = Kept(partial(read_incidents, store), 64)
        self._trends = Kept(partial(read_trends, store), 2, rest_s=10)

    def recommend(
        self,
        cart: Iterable[Any],
        limit: int = 5,
        *,
        segment: str = ALL,
        exclude: Iterable[Any] = (),
        category: Iterable[str] = (),
        without_category: Iterable[str] = (),
    ) -> Answer:
        """Answer a look-up as the API does. It waits for the store only if ``would_wait``."""
        return self.recommend_many([cart], limit, segment, exclude, category, without_category)[0]

    def recommend_many(
        self,
        carts: Iterable[Iterable[Any]],
        limit: int = 5,
        segment: str = ALL,
        exclude: Iterable[Any] = (),
        category: Iterable[str] = (),
        without_category: Iterable[str] = (),
    ) -> list[Answer]:
        """Give what ``recommend`` does for each cart, all from one generation."""
        if not (state := self._state(segment) or self._states.get(ALL)):
            raise NotPublishedError
        offer, excluded, answers = state.offer, _several(exclude), []
        if category or without_category:
            filters = _several(category), _several(without_category)
            offer = offer.filtered(filters, self._categories)
        for cart in carts:
            ranked, own = offer.rank(self.counted(cart), limit, excluded)
            answers.append(answer(ranked, self._name, state.stamp if own else state.whole_stamp))
        return answers

    def would_wait(self, segment: str) -> bool:
        """Whether a look-up must first read the store, as a segment's first one does."""
        name = stored_name(segment)
        return name not in self._states and (ALL not in self._states or self._can_load(name))

    def counted(self, cart: Iterable[Any]) -> list[str]:
        """Give a cart's items as the window counts them, without those that it ignores."""
        names = filter(None, map(str, map(clean_item, _several(cart))))
        if not self.items.changes_items:
            return list(names)
        possible = (name for name in names if len(name) <= MAX_NAME_LENGTH)  # Bounds the cache.
        return [each for name in possible for each in self._counted(name)]

    def source(self, segment: str) -> Source | None:
        """Tell a segment's last generation and its age, if it has been published."""
        state = self._state(segment)
        return state.stamp.source() if state else None

    def served(self, segment: str) -> Served | None:
        """Give a segment's rules and itemsets, if it has any. A new generation is read first."""
        return self._served_entry(segment).value if self._state(segment) else None

    def listing(
        self, segment: str, kind: Kind, filters: FilterSettings
    ) -> tuple[Listing[Any], Source]:
        """Give a published segment's rules or itemsets, filtered and in order."""
        entry = self._served_entry(segment)
        snapshot = entry.value.snapshot  # It may be newer than the last step has seen.
        stamp = entry.stamp._replace(generation=snapshot.generation, window_end=snapshot.window_end)
        return entry.value.listing(kind, filters), stamp.source()

    def incidents(self, segment: str) -> list[dict[str, Any]]:
        """Give a segment's incidents, as ``read_incidents`` does. The list is shared."""
        return self.dated_incidents(segment)[0] if self._state(segment) else []

    def dated_incidents(self, segment: str) -> tuple[list[dict[str, Any]], Source]:
        """Give a published segment's incidents, and how old that list is."""
        state = self._published(segment)
        entry = self._incidents.get(state.stamp, state.checkpoint.drift_version, away=self._away)
        return entry.value, entry.stamp.source()

    def trends(self, segment: str) -> Trends:
        """Give a segment's history, which is read again at most every ten seconds."""
        if not (state := self._state(segment)):
            return Trends({})
        return self._trends.get(state.stamp, state.checkpoint.drift_version, away=self._away).value

    def segments(self) -> list[str]:
        """Name the segments that have been published: the whole feed, then the others in order."""
        return list(self._segments) if self._state(ALL) else []

    def step(self, timeout_s: float) -> bool:
        try:
            for name in [ALL, *self._states.keys() - {ALL}]:
                self._update(name)
        except UnavailableError:
            self._away = True
            raise
        self._away = False
        time.sleep(timeout_s)
        return False

    def keep_spares(self) -> None:
        """Now and then, load the whole feed's rules and incidents, in case the store goes away."""
        if (started_s := time.monotonic()) >= self._spares_at_s and ALL in self._states:
            with suppress(Exception):  # A request for them would meet the same error, and tell it.
                self.served(ALL)
                self.incidents(ALL)
            self._spares_at_s = started_s + _REST_FOR_SPARES * (time.monotonic() - started_s)

    def close(self) -> None:
        self._states = {}

    def _count(self, item: str) -> tuple[str, ...]:
        counted, groups = self.items.counted_as(item), look_up(self.items.catalog.groups, item)
        return () if counted is None else (str(counted), *(groups or ()))

    def _can_load(self, name: str) -> bool:
        return name in self._segments and not self._away

    def _state(self, segment: str) -> _State | None:
        if state := self._states.get(name := stored_name(segment)):
            return state
        if ALL not in self._states:
            self._update(ALL)
        if name not in self._states and self._can_load(name):
            # A segment that cannot be read is like one that is unknown: the whole feed answers.
            with suppress(UnavailableError):
                self._update(name)
        return self._states.get(name)

    def _published(self, segment: str) -> _State:
        if not (state := self._state(segment)):
            raise NotPublishedError
        return state

    def _served_entry(self, segment: str) -> Entry[Served]:
        stamp = self._published(segment).stamp
        return self._served.get(stamp, (stamp.generation, stamp.window_end), away=self._away)

    def _read_served(self, name: str) -> Served:
        if not (snapshot := read_snapshot(self.store, name)):
            raise UnavailableError("Redis has lost the counts; the miner will write them again")
        return Served(snapshot, self.items.catalog)

    def _update(self, name: str) -> None:
        with self._lock:
            if not (stored := self.store.read_segment(name, counts=False)):
                return
            last, checkpoint = self._states.get(name), Checkpoint.decode(stored.checkpoint)
            generation, end = int(stored.window["generation"]), stored.window["end"] or None
            stamp = Stamp(name, generation, end, checkpoint.written_us)
            stock = self._stock(stamp, checkpoint.model_version, last)
            offer = last.offer if last and last.stock == stock else self._offer(stock)
            if name == ALL:
                self._segments = dict.fromkeys([ALL, *read_segments(self.store)])
            whole_stamp = stamp if name == ALL else self._states[ALL].stamp
            self._states[name] = _State(stamp, whole_stamp, checkpoint, stock, offer)

    def _stock(self, stamp: Stamp, version: str, last: _State | None) -> _Stock:
        name, unavailable = stamp.segment, self.store.unavailable(stamp.segment)
        held = last.stock if last and last.checkpoint.model_version == version else None
        if name != ALL:
            whole = self._states[ALL].stock
            own = held.own if held else read_model(self.store, name)
            return _Stock(whole.whole, own, unavailable | whole.unavailable)
        if held and last and (version or last.stamp.generation == stamp.generation):
            return _Stock(held.whole, None, unavailable)
        return _Stock(read_model(self.store, ALL) or best_sellers(self.store), None, unavailable)

    def _offer(self, stock: _Stock) -> Offer:
        offer = Offer(stock.whole, stock.own, stock.unavailable | self._groups)
        offer.rank([], 1, ())  # Loads the kernel here, and not during a request.
        return offer


def _several(values: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise InputError(f'expected a list, such as ["milk"], not {type(values).__name__}')
    return tuple(values)
