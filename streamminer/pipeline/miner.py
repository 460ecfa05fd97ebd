"""The miner: from the logs to counts in the store and rules on the topic."""

import logging
import time
from collections.abc import Callable, Mapping

from streamminer.pipeline import layout
from streamminer.pipeline.follower import Follower, OvertakenError
from streamminer.pipeline.publisher import Publisher
from streamminer.pipeline.segment import DeposedError, SegmentMiner
from streamminer.ports import ALL, Broker, Consumer, Store
from streamminer.settings import Settings
from streamminer.sources.items import ItemRules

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
        layout.check_window(settings, settings.segment_by)
        self._broker, self._store, self._settings, self._now_ns = broker, store, settings, now_ns
        self._horizon_us = horizon_us
        self._items = ItemRules(settings)
        self._publisher = Publisher(broker, store, settings)
        self._membership: Consumer | None = None
        self._shards: set[int] = set()
        self._follower: Follower | None = None
        self._refresh_at_us = 0

    @property
    def segments(self) -> Mapping[str, SegmentMiner]:
        """The segments that this miner publishes."""
        return self._publisher.segments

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
        self._publisher.check_sent()
        self._poll_shards()
        if not self._shards:
            self._drop_window()
            return False
        self._follower = self._follower or Follower(self._store, self._settings, self._items)
        try:
            more = self._follower.read(self._horizon_us or self._now_ns() // 1_000, ended=ended)
        except OvertakenError:
            if self.segments:
                log.warning("Redis no longer holds what this miner had read, so it starts over.")
            self._drop_window()
            return True
        if not self.segments:  # Nothing follows the changes yet, so a long backlog can be let go.
            self._follower.window.rows.changes()
            self._follower.forget()
        return more

    def refresh(self) -> bool:
        """Publish a generation of every changed segment, unless the window is not ready."""
        if not (self._follower and self._follower.ready):
            return False
        try:
            self._publisher.publish(self._follower, self._shards, self._now_ns() // 1_000)
        except DeposedError:
            log.warning("Redis no longer holds this miner's last write, so it writes all again.")
            return False
        if ALL in self.segments:
            self._follower.trim()
        # Only now, with every departure published, may an item's id pass to another item.
        self._follower.forget()
        return True

    def close(self) -> None:
        """Leave the group, so that a standby takes over at once."""
        if self._membership:
            self._membership.close()

    def _poll_shards(self) -> None:
        if not self._membership:
            layout.create_output_topics(self._broker, self._settings)
            topic, group = self._settings.topic("control"), f"{self._settings.name}.miners"
            self._membership = self._broker.consume(topic, group, self._gain_shard)
        shards = {batch.partition for batch in self._membership.poll(0)}
        segment_by = self._store.facts().get("segment_by")
        layout.check_window(self._settings, segment_by)
        self._shards = shards if segment_by else shards & {layout.shard_of(ALL)}
        self._publisher.keep_only(self._shards)

    def _gain_shard(self, shard: int) -> int:
        """Assume nothing of a shard: another miner may have had it since this one last did."""
        self._publisher.keep_only(self._shards - {shard})
        if shard == layout.shard_of(ALL):  # Its owner goes on from the stored edge and tallies.
            self._drop_window()
        return 0

    def _drop_window(self) -> None:
        self._follower = None
        self._publisher.keep_only(set())
