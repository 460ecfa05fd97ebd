"""Answers from memory, kept up with the store's generations."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote

from streamminer.baskets import clean_item
from streamminer.drift import Trends
from streamminer.errors import InputError, StateError, UnavailableError
from streamminer.listing import Listing
from streamminer.pipeline.lookups.answers import Answer, Source, answer
from streamminer.pipeline.lookups.generations import Generation, Generations
from streamminer.pipeline.lookups.kept import Entry, Kept, Kind, Served
from streamminer.pipeline.lookups.offers import Categories, Offers
from streamminer.pipeline.state.layout import segment_name
from streamminer.pipeline.state.snapshot import read_snapshot
from streamminer.pipeline.state.stored import read_incidents, read_trends
from streamminer.ports import ALL, Store
from streamminer.settings import FilterSettings
from streamminer.sources.items import ItemRules
from streamminer.sources.limits import MAX_NAME_LENGTH

__all__ = ["Answer", "Lookups", "NotPublishedError", "Served", "is_unknown", "stored_name"]

# Loading rules that nobody has asked for gets one part in so many of the time.
_REST_FOR_SPARES = 300
_FEW_EXCLUDED = 100
# How far a segment may be behind the store: for a look-up, and for all that is asked less often.
_LOOK_UP_S, _LISTING_S = 4.0, 0.2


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


class Lookups:
    """Answers for any segment. It is a loop: each step takes the whole feed's last generation.

    Threads may share it. ``catalog`` is the path of the catalog, for filters by category.
    """

    def __init__(
        self,
        store: Store,
        items: ItemRules,
        catalog: str | None = None,
        now_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self.store, self.items = store, items
        self._categories = Categories(catalog, items)
        self._groups = {group for groups in items.catalog.groups.values() for group in groups}
        self._name = lru_cache(50_000)(items.catalog.name)
        self._generations = Generations(store, now_s)
        self._offers: Offers | None = None
        self._spares_at_s = 0.0
        self._served = Kept(self._read_served, 16)
        self._incidents = Kept(partial(read_incidents, store), 64)
        self._trends = Kept(partial(read_trends, store), 2, rest_s=10)

    @property
    def ready(self) -> bool:
        """Whether look-ups can be answered from memory, whatever becomes of the store."""
        return self._generations.whole is not None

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
        if not (whole := self._whole()):
            raise NotPublishedError
        own = None if segment == ALL else self._generation(segment, _LOOK_UP_S)
        if not (offers := self._offers) or offers.whole is not whole.stock:
            offers = self._offers = Offers(whole.stock, self._categories, self._groups)
        filtered = category or without_category
        filters = (_several(category), _several(without_category)) if filtered else ((), ())
        offer = offers.offer(own.stock if own else None, filters)
        excluded, answers = _several(exclude), []
        if len(excluded) > _FEW_EXCLUDED:  # Or a batch would go through them for every cart.
            offer, excluded = offer.without(excluded), ()
        for cart in carts:
            # A model cleans the items itself.
            counted = self.counted(cart) if self.items.changes_items else _several(cart)
            ranked, is_own = offer.rank(counted, limit, excluded)
            answers.append(answer(ranked, self._name, own.stamp if own and is_own else whole.stamp))
        return answers

    def would_wait(self, segment: str) -> bool:
        """Whether a look-up must first hear from the store, as an idle segment's must."""
        if not self._generations.whole:
            return True
        return segment != ALL and bool(
            self._generations.send_for(self._stored(segment), _LOOK_UP_S)
        )

    def counted(self, cart: Iterable[Any]) -> list[str]:
        """Give a cart's items as the window counts them, without those that it ignores."""
        names = filter(None, map(str, map(clean_item, _several(cart))))
        if not self.items.changes_items:
            return list(names)
        possible = (name for name in names if len(name) <= MAX_NAME_LENGTH)  # Bounds the cache.
        return [str(each) for name in possible for each in self.items.counts_for(name)]

    def source(self, segment: str) -> Source | None:
        """Tell a segment's last generation and its age, if it has been published."""
        state = self._generation(segment)
        return state.stamp.source() if state else None

    def served(self, segment: str) -> Served | None:
        """Give a segment's rules and itemsets, if it has any. A new generation is read first."""
        return self._served_entry(segment).value if self._generation(segment) else None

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
        return self.dated_incidents(segment)[0] if self._generation(segment) else []

    def dated_incidents(self, segment: str) -> tuple[list[dict[str, Any]], Source]:
        """Give a published segment's incidents, and how old that list is."""
        state = self._published(segment)
        entry = self._incidents.get(
            state.stamp, state.checkpoint.drift_version, away=self._generations.away
        )
        return entry.value, entry.stamp.source()

    def trends(self, segment: str) -> Trends:
        """Give a segment's history, which is read again at most every ten seconds."""
        if not (state := self._generation(segment)):
            return Trends({})
        return self._trends.get(
            state.stamp, state.checkpoint.drift_version, away=self._generations.away
        ).value

    def segments(self) -> list[str]:
        """Name the segments that have been published: the whole feed, then the others in order."""
        return list(self._generations.names) if self._whole() else []

    def step(self, timeout_s: float) -> bool:
        self._generations.poll()
        time.sleep(timeout_s)
        return False

    def keep_spares(self) -> None:
        """Now and then, load the whole feed's rules and incidents, in case the store goes away."""
        if (started_s := time.monotonic()) >= self._spares_at_s and self.ready:
            with suppress(Exception):  # A request for them would meet the same error, and tell it.
                self.served(ALL)
                self.incidents(ALL)
            self._spares_at_s = started_s + _REST_FOR_SPARES * (time.monotonic() - started_s)

    def close(self) -> None:
        self._generations.close()

    def _stored(self, segment: str) -> str:
        return segment if segment in self._generations.names else stored_name(segment)

    def _whole(self) -> Generation | None:
        if not self._generations.whole:
            self._generations.poll()
        return self._generations.whole

    def _generation(self, segment: str, within_s: float = _LISTING_S) -> Generation | None:
        if not (whole := self._whole()) or segment == ALL:
            return whole
        return self._generations.segment(self._stored(segment), within_s)

    def _published(self, segment: str) -> Generation:
        if not (state := self._generation(segment)):
            raise NotPublishedError
        return state

    def _served_entry(self, segment: str) -> Entry[Served]:
        stamp = self._published(segment).stamp
        return self._served.get(
            stamp, (stamp.generation, stamp.window_end), away=self._generations.away
        )

    def _read_served(self, name: str) -> Served:
        if not (snapshot := read_snapshot(self.store, name)):
            raise UnavailableError("Redis has lost the counts; the miner will write them again")
        return Served(snapshot, self.items.catalog)


def _several(values: Iterable[Any]) -> tuple[Any, ...]:
    if type(values) is tuple:
        return values
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise InputError(f'expected a list, such as ["milk"], not {type(values).__name__}')
    return tuple(values)
