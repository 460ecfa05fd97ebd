"""Committing a generation of a miner's segments, in an order that any crash leaves repairable."""

import secrets
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby
from urllib.parse import unquote

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s
from streamminer.pipeline import layout
from streamminer.pipeline.follower import Follower
from streamminer.pipeline.records import Inherited, read_inherited
from streamminer.pipeline.rejected import publish_rejections
from streamminer.pipeline.segment import DeposedError, Moment, SegmentMiner
from streamminer.ports import ALL, Broker, Store
from streamminer.settings import Settings
from streamminer.window.feed import FeedWindow
from streamminer.window.rows import Change


class Publisher:
    """The segments of one miner. Whenever it is unsure what was sent, it takes them over anew."""

    def __init__(self, broker: Broker, store: Store, settings: Settings) -> None:
        self._broker, self._store, self._settings = broker, store, settings
        self.segments: dict[str, SegmentMiner] = {}
        self._taken_over: set[int] = set()
        self._repair_request: str | None = None
        self._sent: list[SegmentMiner] = []

    def publish(self, follower: Follower, shards: set[int], now_us: int) -> None:
        """Publish what is due in the segments of some shards, or raise ``DeposedError``."""
        try:
            self._check_store()
            self._pass_on_changes(follower.window)
            self._start_segments(follower.window, shards)
            self._commit(follower, Moment(now_us, follower.window.span_us, follower.lag))
        except BaseException:
            self.keep_only(set())  # Only a takeover can tell what reached the topic.
            raise

    def keep_only(self, shards: set[int]) -> None:
        """Let go of the segments of all other shards."""
        if self._taken_over - shards:
            self._taken_over &= shards
            kept = self.segments.items()
            self.segments = {name: each for name, each in kept if layout.shard_of(name) in shards}

    def check_sent(self) -> None:
        """Ask the owners to send everything again, if this miner has published out of turn."""
        if any(segment.is_deposed() for segment in self._sent):
            self._store.record_facts({"repair_request": secrets.token_hex(8)})
        self._sent = []

    def _commit(self, follower: Follower, moment: Moment) -> None:
        # 1. Kafka acknowledges what the window refused. After a crash, that is sent again.
        self._report_rejections(follower)
        # 2. Redis takes counts and position as one, unless this miner has been deposed.
        written = {
            segment: segment.refresh(moment, follower.position if name == ALL else None)
            for name, segment in self.segments.items()
        }
        due = {segment: outbox for segment, outbox in written.items() if outbox}
        self._sent += due
        # 3. Rules, then the status that ends their generation. A crash before or within this step
        #    leaves the topic behind Redis, and the next takeover puts it right.
        rules = chain.from_iterable(outbox.rules for outbox in due.values())
        self._broker.publish(self._settings.topic("rules"), rules)
        self._broker.publish(self._settings.topic("status"), [each.status for each in due.values()])
        # 4. A miner that was paused may have sent these after its successor's.
        self.check_sent()

    def _check_store(self) -> None:
        """Notice, even on a quiet feed, a request for repair and a store that has gone back."""
        request = self._store.facts().get("repair_request")
        if request != self._repair_request:
            self._repair_request = request
            self.keep_only(set())
        if self.segments and next(iter(self.segments.values())).is_deposed():
            raise DeposedError

    def _pass_on_changes(self, window: FeedWindow) -> None:
        for name, change in _changes_by_segment(window):
            if name in self.segments:
                self.segments[name].follow(change)

    def _start_segments(self, window: FeedWindow, shards: set[int]) -> None:
        """Start the segments that are new in the window, or that an earlier miner published."""
        gained = shards - self._taken_over
        inherited = read_inherited(self._broker, self._settings) if gained else {}
        self._taken_over = set(shards)
        for name in dict.fromkeys([ALL, *map(layout.segment_name, window.segments), *inherited]):
            if name not in self.segments and layout.shard_of(name) in shards:
                baskets = partial(_segment_baskets, window, name)
                past = inherited.get(name, Inherited(0, set()))
                self.segments[name] = SegmentMiner(
                    name, window.rows, baskets, self._store, self._settings, past
                )

    def _report_rejections(self, follower: Follower) -> None:
        rejections = sorted(follower.rejections) if ALL in self.segments else []
        topic = self._settings.topic("transactions")
        values = [
            value
            for partition, group in groupby(rejections, lambda rejection: rejection.partition)
            for value in self._broker.look_up(topic, partition, [each.offset for each in group])
        ]
        publish_rejections(self._broker, self._settings, rejections, values)
        follower.rejections.clear()


def _segment_baskets(window: FeedWindow, name: str) -> Baskets:
    if name == ALL:
        return window.rows.window()
    return window.rows.window(window.rows["segment"] == window.segments.get(unquote(name), -1))


def _changes_by_segment(window: FeedWindow) -> Iterator[tuple[str, Change]]:
    """Take what has changed in a window, as a whole and for each segment that it touches."""
    change = window.rows.changes()
    yield ALL, change
    if window.segments:
        entered, left = (_group(window.rows["segment"][rows], rows) for rows in change)
        none = np.empty(0, np.int64)
        for value, at in window.segments.items():
            if at in entered or at in left:
                yield layout.segment_name(value), Change(entered.get(at, none), left.get(at, none))


def _group(numbers: Int64s, rows: Int64s) -> dict[int, Int64s]:
    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False))
