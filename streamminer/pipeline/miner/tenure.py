"""A miner's hold on some shards: their segments, and the window that feeds them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from zoneinfo import ZoneInfo

from streamminer.drift.monitor import GRACE_US
from streamminer.pipeline.miner.follower import Follower
from streamminer.pipeline.miner.past import Past
from streamminer.pipeline.miner.records import Inherited
from streamminer.pipeline.miner.segment import Segment, SegmentMiner
from streamminer.pipeline.miner.views import SegmentView, TailView, changes_by_segment, segments_in
from streamminer.pipeline.miner.writer import DeposedError, SegmentWriter
from streamminer.pipeline.state import layout
from streamminer.pipeline.state.checkpoint import Mark, read_mark
from streamminer.ports import ALL, Store
from streamminer.settings import Settings
from streamminer.sources.items import ItemRules
from streamminer.sources.limits import MAX_SEGMENTS
from streamminer.window.rows import NO_EDGE

_REFRESHES_TO_RERUN_ALL = 6


class Tenure:
    """Everything that is rebuilt from the store when a miner gains a shard or loses a write."""

    def __init__(
        self, store: Store, settings: Settings, items: ItemRules, shards: set[int], *, models: bool
    ) -> None:
        self._store, self._settings, self._items, self._models = store, settings, items, models
        self.shards = shards
        self.lost_shards: set[int] = set()
        """Where a write has failed. The tenure goes on only if the group has moved these away."""
        self.facts = store.facts()
        # Days end where ingest says: a miner that runs apart need not have been told the zone.
        self._zone = ZoneInfo(self.facts.get("timezone") or settings.timezone.key)
        claims = {name: self._claim(name) for name in self._own([ALL, *sorted(store.segments())])}
        marks = [past.stored_mark for _, past in claims.values() if past.stored_mark]
        self.follower = Follower(store, settings, items, marks)
        self._narrow()
        self.segments = {name: Segment(self._view(name), *claim) for name, claim in claims.items()}
        self._refilling = self._short_of_their_marks()
        self.miners: dict[str, SegmentMiner] = {}
        self.is_mining = False
        """Not until the window is ready, nor while it is unsure what reached the topics."""

    @property
    def has_whole_feed(self) -> bool:
        """Whether it has ``all``, whose owner also trims and reports the window's rejections."""
        return self.owns(ALL)

    def owns(self, segment: str) -> bool:
        return layout.shard_of(segment) in self.shards

    @contextmanager
    def noting_losses(self) -> Iterator[None]:
        """End a block at a ``DeposedError``, and note that segment's shard as lost."""
        try:
            yield
        except DeposedError as error:
            self.lost_shards.add(layout.shard_of(error.segment))

    @property
    def share(self) -> float:
        """About how much of the pipeline's segments this is."""
        return len(self.shards) / len(layout.shards_in_use(self.facts))

    def keep_only(self, shards: set[int]) -> None:
        """Let go of the segments of all other shards."""
        if shards != self.shards:
            self.shards = shards
            self._narrow()
            self.lost_shards &= shards
            self.segments = {name: self.segments[name] for name in self._own(self.segments)}
            self.miners = {name: self.miners[name] for name in self._own(self.miners)}

    def pass_on_changes(self, *, backfill: bool, ended: bool = False) -> None:
        """Give each segment what has changed in the window, and test the periods that closed."""
        window = self.follower.window
        self._retire()
        self._add(segments_in(window))
        for name, own in changes_by_segment(window, self.segments):
            change = self.segments[name].view.follow(own)
            if name in self.miners:
                self.miners[name].follow(change)
            if name not in self._refilling:
                self.segments[name].past.follow(window.rows, change)
        self._refilling = self._short_of_their_marks() if self.follower.stops else set()
        if not self.follower.stops and window.clock_us != NO_EDGE:
            clock_us = window.clock_us + (GRACE_US if ended else 0)  # No slow till is to come.
            for segment in self.segments.values():
                monitor = segment.past.monitor
                monitor.advance(clock_us, segments=1 + len(window.segments), backfill=backfill)

    def start_miners(self, inherited: Mapping[str, Inherited]) -> None:
        """Start to mine the segments that are new, or that an earlier miner published."""
        self._add(inherited)
        for name, segment in self.segments.items():
            if name not in self.miners:
                past = inherited.get(name, Inherited(0, set()))
                self.miners[name] = SegmentMiner(segment, self._settings, self._items.catalog, past)
        self.is_mining = True

    def stop_miners(self) -> None:
        """Forget what was mined and sent. The window stays."""
        self.miners, self.is_mining = {}, False

    def turns_to_rerun(self) -> set[str]:
        """Name the segments that are due first: all reruns at once would hold up a refresh."""
        names = sorted(self.miners, key=lambda name: self.miners[name].rerun_due_s)
        return set(names[: 1 + len(names) // _REFRESHES_TO_RERUN_ALL])

    def others_marks(self) -> Iterator[Mark | None]:
        """Read where the other miners' segments stand."""
        in_window = set(segments_in(self.follower.window))
        for name in (in_window | self._store.segments()) - self.segments.keys():
            if (mark := read_mark(self._store, name)) or name in in_window:
                yield mark

    def _retire(self) -> None:
        """Let go of the segments of which nothing is left, in the window or in drift's weeks."""
        for name in self.miners.keys() - {ALL, *segments_in(self.follower.window)}:
            if self.miners[name].retire():
                del self.miners[name], self.segments[name]

    def _narrow(self) -> None:
        """Keep only this miner's stores. By any other field, a void or a retry may cross over."""
        if self.facts.get("segment_by") == "store" and not self.has_whole_feed:
            shards = self.shards
            self.follower.window.wanted = lru_cache(MAX_SEGMENTS)(
                lambda store: layout.shard_of(layout.segment_name(store)) in shards
            )

    def _own(self, names: Iterable[str]) -> list[str]:
        return list(filter(self.owns, dict.fromkeys(names)))

    def _add(self, names: Iterable[str]) -> None:
        for name in self._own(name for name in names if name not in self.segments):
            writer, past = self._claim(name)
            if past.stored_mark:  # It was written after this tenure began, which passed that mark.
                raise DeposedError(name)
            self.segments[name] = Segment(self._view(name), writer, past)

    def _view(self, name: str) -> SegmentView:
        rows, size = self.follower.window.rows, self._settings.window
        if size.timed or not self.facts.get("segment_by"):
            return SegmentView(rows, name)
        return TailView(rows, name, size.length, self._store.read_blobs(name, "mark"))

    def _claim(self, name: str) -> tuple[SegmentWriter, Past]:
        writer = SegmentWriter(self._store, name)  # First, so that the blobs hold still.
        return writer, Past(self._store, name, self._settings, self._zone, models=self._models)

    def _short_of_their_marks(self) -> set[str]:
        """Name the segments that have already been fed what the window is being filled with."""
        stops = self.follower.stops
        return {name for name, each in self.segments.items() if each.past.stored_mark in stops}
