"""The miner: from the logs to counts in the store and rules on the topic."""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, groupby
from urllib.parse import unquote

import msgspec
import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s
from streamminer.pipeline import layout
from streamminer.pipeline.follower import Follower, OvertakenError
from streamminer.pipeline.rejected import publish_rejections
from streamminer.pipeline.segment import DeposedError, Inherited, Moment, SegmentMiner
from streamminer.ports import ALL, Broker, Consumer, Store
from streamminer.settings import Settings
from streamminer.sources.items import ItemRules
from streamminer.window.feed import FeedWindow
from streamminer.window.rows import Change, Rows

log = logging.getLogger(__name__)


class Miner:
    """One member of the miners' group, which owns the shards that Kafka assigns to it."""

    def __init__(
        self,
        broker: Broker,
        store: Store,
        settings: Settings,
        now_ns: Callable[[], int] = time.time_ns,
        *,
        horizon_us: int | None = None,
    ) -> None:
        """``horizon_us`` stands in for the wall clock as the latest time that a basket can have."""
        self._horizon_us = horizon_us
        self._broker, self._store, self._settings, self._now_ns = broker, store, settings, now_ns
        self._items = ItemRules(settings)
        self._membership: Consumer | None = None
        self._shards: set[int] = set()
        self._follower: Follower | None = None
        self._segments: dict[str, SegmentMiner] = {}
        self._taken_over: set[int] = set()
        self._repair_request: str | None = None
        self._refresh_at_us = 0

    @property
    def segments(self) -> dict[str, SegmentMiner]:
        """The segments that this miner publishes."""
        return self._segments

    def step(self, timeout_s: float = 0) -> bool:
        """Read on, and refresh if that is due. Otherwise wait, for at most the time given."""
        more = self.read()
        now_us = self._now_ns() // 1_000
        if now_us >= self._refresh_at_us and self.refresh():
            self._refresh_at_us = now_us + self._settings.refresh
        elif not more:
            due_s = (self._refresh_at_us - now_us) / 1e6
            time.sleep(min(timeout_s, due_s) if due_s > 0 else timeout_s)
        return more

    def read(self, *, ended: bool = False) -> bool:
        """Bring the window forward, and say whether the logs hold more."""
        self._poll_shards()
        if not self._shards:
            self._follower = None
            return False
        if not self._follower:
            self._forget_segments()
            self._follower = Follower(self._store, self._settings, self._items)
        try:
            more = self._follower.read(self._horizon_us or self._now_ns() // 1_000, ended=ended)
        except OvertakenError:
            self._follower = None
            return True
        if not self._segments:  # Nothing follows the changes yet, so a long backlog can be let go.
            self._follower.window.rows.changes()
            self._tidy(self._follower)
        return more

    def refresh(self) -> bool:
        """Publish a generation of every changed segment, unless the window is not ready."""
        follower = self._follower
        if not (follower and follower.ready):
            return False
        try:
            self._publish(follower)
        except DeposedError:
            log.warning("Redis no longer holds this miner's last write, so it starts over.")
            self._forget_segments()
            return False
        except BaseException:
            self._forget_segments()  # Only a takeover can tell what reached the topic.
            raise
        self._tidy(follower)
        return True

    def close(self) -> None:
        if self._membership:
            self._membership.close()

    def _poll_shards(self) -> None:
        if not self._membership:
            layout.create_output_topics(self._broker, self._settings)
            topic, group = self._settings.topic("control"), f"{self._settings.name}.miners"
            self._membership = self._broker.consume(topic, group, self._gain_shard)
        shards = {batch.partition for batch in self._membership.poll(0)}
        self._shards = shards if self._store.facts().get("segment_by") else shards & {0}
        self._release(self._taken_over - self._shards)

    def _gain_shard(self, shard: int) -> int:
        self._release({shard})  # Another miner may have had it since this one last did.
        return 0

    def _release(self, shards: set[int]) -> None:
        if shards & self._taken_over:
            self._taken_over -= shards
            kept = self._segments.items()
            self._segments = {
                name: each for name, each in kept if layout.shard_of(name) not in shards
            }

    def _forget_segments(self) -> None:
        self._segments, self._taken_over = {}, set()

    def _publish(self, follower: Follower) -> None:
        self._update_segments(follower)
        # 1. Kafka acknowledges what the window refused. After a crash, that is sent again.
        self._report_rejections(follower)
        # 2. Redis takes counts and position as one, unless this miner has been deposed.
        moment = Moment(self._now_ns() // 1_000, follower.window.span_us, follower.lag)
        due = {
            segment: segment.refresh(moment, follower.position if name == ALL else None)
            for name, segment in self._segments.items()
        }
        # 3. Rules, then the status that ends their generation. A crash before or within this step
        #    leaves the topic behind Redis, and the next miner's takeover puts it right.
        statuses = {segment: status for segment, (_, status) in due.items() if status}
        rules = chain.from_iterable(records for records, _ in due.values())
        try:
            self._broker.publish(self._settings.topic("rules"), rules)
            self._broker.publish(self._settings.topic("status"), statuses.values())
        finally:
            # 4. A miner that was paused may have sent these after its successor's.
            if any(segment.is_deposed() for segment in statuses):
                self._store.record_facts({"repair_request": secrets.token_hex(8)})
        if ALL in self._segments:
            follower.trim()

    def _update_segments(self, follower: Follower) -> None:
        """Pass on what has changed, and start the segments that are new to this miner."""
        request = self._store.facts().get("repair_request")
        if request != self._repair_request:
            self._repair_request = request
            self._forget_segments()
        window = follower.window
        numbers = {ALL: 0} | {layout.segment_name(name): at for name, at in window.segments.items()}
        change = window.rows.changes()
        changes = {0: change} | _by_segment(window.rows, change) if window.segments else {0: change}
        for name, segment in self._segments.items():
            if numbers.get(name) in changes:
                segment.follow(changes[numbers[name]])
        inherited = self._take_over(self._shards - self._taken_over)
        for name in dict.fromkeys([*numbers, *inherited]):
            if name not in self._segments and layout.shard_of(name) in self._shards:
                baskets = partial(_segment_baskets, follower.window, name)
                past = inherited.get(name, Inherited(0, set()))
                segment = SegmentMiner(
                    name, window.rows, baskets, self._store, self._settings, past
                )
                self._segments[name] = segment
        self._taken_over = set(self._shards)

    def _take_over(self, shards: set[int]) -> dict[str, Inherited]:
        """Read what earlier miners left on the topics for some shards."""
        if not shards:
            return {}
        generations: dict[str, int] = {}
        for key, value, _ in self._broker.scan(self._settings.topic("status")):
            if key and value:
                generations[key.decode()] = msgspec.json.decode(value)["generation"]
        live = {
            key: value is not None
            for key, value, _ in self._broker.scan(self._settings.topic("rules"))
            if key
        }
        keys: defaultdict[str, set[bytes]] = defaultdict(set)
        for key in filter(live.__getitem__, live):
            keys[msgspec.json.decode(key)[0]].add(key)
        # A generation's rules are sent before its status, so they may be one further on.
        return {
            name: Inherited(generations.get(name, 0) + 1, keys[name])
            for name in sorted({*generations, *keys})
            if layout.shard_of(name) in shards
        }

    def _report_rejections(self, follower: Follower) -> None:
        rejections = sorted(follower.rejections) if ALL in self._segments else []
        topic = self._settings.topic("transactions")
        values = [
            value
            for partition, group in groupby(rejections, lambda rejection: rejection.partition)
            for value in self._broker.look_up(topic, partition, [each.offset for each in group])
        ]
        publish_rejections(self._broker, self._settings, rejections, values)
        follower.rejections.clear()

    @staticmethod
    def _tidy(follower: Follower) -> None:
        follower.forget()
        follower.window.rows.sweep()


def _segment_baskets(window: FeedWindow, name: str) -> Baskets:
    if name == ALL:
        return window.rows.window()
    return window.rows.window(window.rows["segment"] == window.segments.get(unquote(name), -1))


def _by_segment(rows: Rows, change: Change) -> dict[int, Change]:
    """Split a change by the number of each segment."""
    entered, left = (dict(_split(rows["segment"][each], each)) for each in change)
    none = np.empty(0, np.int64)
    numbers = {*entered, *left} - {0}
    return {number: Change(entered.get(number, none), left.get(number, none)) for number in numbers}


def _split(numbers: Int64s, rows: Int64s) -> Iterator[tuple[int, Int64s]]:
    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    return zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False)
