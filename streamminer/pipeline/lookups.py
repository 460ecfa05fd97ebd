"""Answers from memory, kept up with the store's generations."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, lru_cache
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar
from urllib.parse import unquote

from streamminer.baskets import Item, clean_item
from streamminer.catalog import Catalog, look_up
from streamminer.drift import Trends
from streamminer.errors import InputError, StateError, UnavailableError
from streamminer.itemsets import Itemsets
from streamminer.pipeline.checkpoint import Checkpoint
from streamminer.pipeline.layout import segment_name
from streamminer.pipeline.offers import Categories, Offer, best_sellers
from streamminer.pipeline.snapshot import Snapshot, read_snapshot
from streamminer.pipeline.stored import read_incidents, read_model, read_segments, read_trends
from streamminer.ports import ALL, Store
from streamminer.recommend import Model
from streamminer.rules import Rules
from streamminer.settings import FilterSettings
from streamminer.sources.items import ItemRules
from streamminer.sources.limits import MAX_NAME_LENGTH
from streamminer.times import SECOND_US

Value = TypeVar("Value")


class Reason(TypedDict):
    """The cart's best rule for an item, strong or not."""

    antecedent: list[str]
    count: int
    confidence: float
    lift: float


class Suggestion(TypedDict):
    """An item to offer. The score only orders the list, and a best seller has no reason."""

    item: str
    name: str
    score: float
    because: Reason | None


class Source(TypedDict):
    """Where an answer came from, and the seconds since the miner last confirmed that."""

    segment: str
    generation: int
    window_end: str | None
    age_s: float


class Answer(Source):
    """The recommendations for one cart."""

    recommendations: list[Suggestion]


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


class Served:
    """One generation's rules and itemsets. Each is put in order once, when first asked for."""

    def __init__(self, snapshot: Snapshot, catalog: Catalog) -> None:
        self.snapshot, self._catalog = snapshot, catalog

    @cached_property
    def rules(self) -> Rules:
        return self.snapshot.result.rules.filtered(FilterSettings(), self._catalog).in_order()

    @cached_property
    def itemsets(self) -> Itemsets:
        return self.snapshot.result.itemsets.filtered(FilterSettings(), self._catalog).in_order()


class _State(NamedTuple):
    """All that a look-up needs, replaced as one, so that an answer never mixes two generations."""

    segment: str
    generation: int
    window_end: str | None
    checkpoint: Checkpoint
    model: Model | None
    unavailable: set[str]
    offer: Offer
    whole: "_State | None"

    def source(self) -> Source:
        age_us = max(0, time.time_ns() // 1_000 - self.checkpoint.written_us)
        return {
            "segment": self.segment,
            "generation": self.generation,
            "window_end": self.window_end,
            "age_s": age_us // 1_000 * 1_000 / SECOND_US,
        }


class _Kept(Generic[Value]):
    """What was last read of a few segments. It stands in while the store is away."""

    def __init__(self, read: Callable[[str], Value], most: int, rest_s: float = 0) -> None:
        self._read, self._most, self._rest_s = read, most, rest_s
        self._kept: dict[str, tuple[Hashable, float, Value]] = {}
        self._lock = threading.Lock()

    def get(self, segment: str, version: Hashable, *, away: bool) -> Value:
        with self._lock:
            kept = self._kept.pop(segment, None)
            try:
                if not kept or not (away or kept[0] == version or time.monotonic() < kept[1]):
                    kept = version, time.monotonic() + self._rest_s, self._read(segment)
            except UnavailableError:
                if not kept:
                    raise
            self._kept = dict([*self._kept.items(), (segment, kept)][-self._most :])
            return kept[2]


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
        self._away, self._lock = False, threading.RLock()
        self._served = _Kept(self._read_served, 16)
        self._incidents = _Kept(lambda name: read_incidents(store, name), 64)
        self._trends = _Kept(lambda name: read_trends(store, name), 2, rest_s=10)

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
        return self.recommend_many(
            [cart], limit, segment, exclude, category, without_category
        ).pop()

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
        if not (state := self._state(segment) or self._state(ALL)):
            raise NotPublishedError
        offer, filters = state.offer, (_several(category), _several(without_category))
        if any(filters):
            offer = offer.filtered(filters, self._categories)
        excluded = _several(exclude)
        return [self._answer(state, offer, cart, limit, excluded) for cart in carts]

    def would_wait(self, segment: str) -> bool:
        """Whether a look-up must first read the store, as a segment's first one does."""
        name = stored_name(segment)
        return name not in self._states and (ALL not in self._states or self._can_load(name))

    def counted(self, cart: Iterable[Any]) -> list[str]:
        """Give a cart's items as the window counts them, without those that it ignores."""
        names = (name for name in map(str, map(clean_item, _several(cart))) if name)
        if not self.items.changes_items:
            return list(names)
        return [
            each for name in names if len(name) <= MAX_NAME_LENGTH for each in self._counted(name)
        ]

    def source(self, segment: str) -> Source | None:
        """Tell a segment's last generation and its age, if it has been published."""
        state = self._state(segment)
        return state.source() if state else None

    def served(self, segment: str) -> Served | None:
        """Give a segment's rules and itemsets, if it has any. A new generation is read first."""
        if not (state := self._state(segment)):
            return None
        version = state.generation, state.window_end
        return self._served.get(state.segment, version, away=self._away)

    def incidents(self, segment: str) -> list[dict[str, Any]]:
        """Give a segment's incidents, as ``read_incidents`` does. The list is shared."""
        if not (state := self._state(segment)):
            return []
        return self._incidents.get(state.segment, state.checkpoint.drift_version, away=self._away)

    def trends(self, segment: str) -> Trends:
        """Give a segment's history, which is read again at most every ten seconds."""
        if not (state := self._state(segment)):
            return Trends({})
        return self._trends.get(state.segment, state.checkpoint.drift_version, away=self._away)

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

    def close(self) -> None:
        self._states = {}

    def _answer(
        self, state: _State, offer: Offer, cart: Iterable[Any], limit: int, exclude: Iterable[Item]
    ) -> Answer:
        ranked, own = offer.rank(self.counted(cart), limit, exclude)
        suggestions: list[Suggestion] = [
            {
                "item": str(item),
                "name": self._name(item),
                "score": score,
                "because": {
                    "antecedent": [str(because.antecedent[0])],
                    "count": because.count,
                    "confidence": because.confidence,
                    "lift": because.lift,
                }
                if because
                else None,
            }
            for item, score, because in ranked
        ]
        return {"recommendations": suggestions, **(state if own else state.whole or state).source()}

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
            self._update(name)
        return self._states.get(name)

    def _update(self, name: str) -> None:
        with self._lock:
            last, whole = self._states.get(name), None if name == ALL else self._states.get(ALL)
            stored = self.store.read_segment(name, counts=False)
            if not stored or not (whole or name == ALL):
                return
            checkpoint, window = Checkpoint.decode(stored.checkpoint), stored.window
            generation = int(window["generation"])
            model = self._model(name, checkpoint.model_version, generation, last)
            unavailable = self.store.unavailable(name) | (whole.unavailable if whole else set())
            fallback = whole and whole.model
            if last and (last.model, last.whole and last.whole.model, last.unavailable) == (
                (model, fallback, unavailable)
            ):
                offer = last.offer
            elif whole_model := fallback or model:
                offer = Offer(whole_model, fallback and model, unavailable | self._groups)
                offer.rank([], 1, ())  # Loads the kernel here, and not during a request.
            else:
                return
            if name == ALL:
                self._segments = dict.fromkeys([ALL, *read_segments(self.store)])
            self._states[name] = _State(
                name,
                generation,
                window["end"] or None,
                checkpoint,
                model,
                unavailable,
                offer,
                whole,
            )

    def _model(self, name: str, version: str, generation: int, last: _State | None) -> Model | None:
        """Until the first fit, the whole feed's best sellers stand in for its model."""
        if last and last.checkpoint.model_version == version:
            if version or last.generation == generation:
                return last.model
        elif version and (model := read_model(self.store, name)):
            return model
        stored = self.store.read_segment(ALL, counts=True) if name == ALL else None
        return best_sellers(stored.counts) if stored else None

    def _read_served(self, name: str) -> Served:
        if not (snapshot := read_snapshot(self.store, name)):
            raise UnavailableError("Redis has lost the counts; the miner will write them again")
        return Served(snapshot, self.items.catalog)


def _several(values: Iterable[Value]) -> tuple[Value, ...]:
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise InputError(f'expected a list, such as ["milk"], not {type(values).__name__}')
    return tuple(values)
