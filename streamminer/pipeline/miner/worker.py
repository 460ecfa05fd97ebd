"""The miner: from the logs to counts and models in the store, and rules and alerts on topics."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from streamminer.errors import StreamminerError
from streamminer.pipeline.miner.fitter import Fitter
from streamminer.pipeline.miner.follower import OvertakenError
from streamminer.pipeline.miner.publisher import Publisher
from streamminer.pipeline.miner.segment import SegmentMiner
from streamminer.pipeline.miner.tenure import Tenure
from streamminer.pipeline.miner.writer import DeposedError
from streamminer.pipeline.state import layout
from streamminer.pipeline.state.progress import Progress, report_progress
from streamminer.ports import ALL, Broker, Consumer, OutOfRangeError, Store
from streamminer.settings import Settings
from streamminer.sources.items import ItemRules
from streamminer.times import SECOND_US

log = logging.getLogger(__name__)

# With more records than this still to read, what drift finds is no longer news.
_BACKFILL_LAG = 100_000
_CATCHING_UP_NAP_S = 0.05
# The logs are trimmed this many times while ``max_lead`` messages are read.
_TRIMS_A_LEAD = 4
# Ingest may have stopped because the store is full, and then only trimming lets it go on.
_STALLED_US = 2 * SECOND_US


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
        models: bool = True,
    ) -> None:
        """``horizon_us`` stands in for the wall clock as the latest time that a basket can have.

        Without ``models``, it neither fits recommendation models nor keeps a history for them.
        """
        self._broker, self._store, self._settings, self._now_ns = broker, store, settings, now_ns
        self._horizon_us = horizon_us
        self._items = ItemRules(settings)
        self._publisher = Publisher(broker, store, settings)
        self._fitter = Fitter() if models else None
        self._membership: Consumer | None = None
        self._tenure: Tenure | None = None
        self._caught_up = self._ended = False
        self._refresh_at_us = self._refresh_took_us = 0
        self._given_facts = layout.given_facts(settings)
        # Sums of offsets, which show how much has happened since, and when each last moved.
        self._read = self._entered = self._saved = 0
        self._read_us = self._entered_us = 0

    @property
    def segments(self) -> Mapping[str, SegmentMiner]:
        """The segments that this miner publishes."""
        return self._tenure.miners if self._tenure else {}

    def step(self, timeout_s: float = 0) -> bool:
        """Read on, and refresh if that is due. Otherwise wait, for at most the time given."""
        more = self.read()
        now_us = self._now_us()
        # Hundreds of stores take seconds to refresh, which must leave a backlog time to be read.
        due_us = self._refresh_at_us + (2 * self._refresh_took_us if more else 0)
        if (now_us >= due_us or self._has_read_much()) and self.refresh():
            self._refresh_at_us = now_us + self._settings.refresh
            self._refresh_took_us = self._now_us() - now_us
        elif not more:
            due_s = (self._refresh_at_us - now_us) / 1e6
            overdue_s = _CATCHING_UP_NAP_S if self._tenure else timeout_s
            time.sleep(min(timeout_s, due_s if due_s > 0 else overdue_s))
        return more

    def read(self, *, ended: bool = False) -> bool:
        """Bring the window forward, and say whether the logs hold more."""
        self._publisher.check_sent()
        shards, facts = self._poll_shards(), self._store.facts()
        if not (tenure := self._hold(shards, facts)):
            return False
        self._ended = ended
        try:
            if self._fitter:
                self._fitter.store_models(tenure.miners)
            if not tenure.miners:  # No refresh comes to do this, and a backlog can be long.
                self._catch_up(tenure)
            partitions, now_us = int(facts.get("partitions", 0)), self._horizon_us or self._now_us()
            more = tenure.follower.read(partitions, now_us, ended=ended)
            self._report(tenure, facts)
            return more
        except (OvertakenError, DeposedError):
            self._start_over()
            return True

    def refresh(self) -> bool:
        """Publish a generation of every changed segment, unless the window is not ready."""
        if not ((tenure := self._tenure) and tenure.follower.ready):
            return False
        try:
            tenure.pass_on_changes(backfill=self._is_backfill(tenure), ended=self._ended)
            self._publisher.publish(tenure, self._now_us())
        except DeposedError:
            self._start_over()
            return False
        self._caught_up = True
        if self._fitter:
            self._fitter.start(tenure.miners, self._now_us())
        self._trim(tenure)
        # Only now, with every departure published, may an item's id pass to another item.
        tenure.follower.forget()
        return True

    def finish_models(self) -> None:
        """Just after a refresh, wait until each segment has the model that a quiet feed gets."""
        if self._fitter:
            self._fitter.finish(self.segments, self._now_us())

    def close(self) -> None:
        """Leave the group, so that a standby takes over at once. A fit is not waited for."""
        with suppress(StreamminerError):
            if tenure := self._tenure:
                report_progress(self._store, {}, tenure.shards, Progress(tenure.follower.furthest))
        if self._membership:
            self._membership.close()
        self._publisher.close()

    def _catch_up(self, tenure: Tenure) -> None:
        """Work through a backlog, so that neither memory nor the logs hold all of it."""
        follower = tenure.follower
        tenure.pass_on_changes(backfill=self._is_backfill(tenure))
        follower.forget()
        stalled = self._read != self._saved and self._now_us() - self._read_us >= _STALLED_US
        if (stalled or self._has_read_much()) and not (follower.ready or follower.stops):
            self._publisher.save(tenure)
            self._trim(tenure)

    def _has_read_much(self) -> bool:
        return _TRIMS_A_LEAD * (self._read - self._saved) >= self._settings.max_lead

    def _trim(self, tenure: Tenure) -> None:
        self._saved = self._read
        if layout.shard_of(ALL) in tenure.shards:
            tenure.follower.trim(tenure.others_marks())

    def _report(self, tenure: Tenure, facts: Mapping[str, str]) -> None:
        follower, now_us = tenure.follower, self._now_us()
        read = sum((cursors := follower.furthest).values())
        if read != self._read:
            self._read, self._read_us, self._saved = read, now_us, min(read, self._saved)
        if (entered := read - follower.window.waiting) != self._entered:
            self._entered, self._entered_us = entered, now_us
        progress = Progress(cursors, follower.awaited, now_us, self._entered_us)
        report_progress(self._store, facts, tenure.shards, progress)

    def _poll_shards(self) -> set[int]:
        topic, group = self._settings.topic("control"), f"{self._settings.name}.miners"
        if not self._membership:
            layout.create_output_topics(self._broker, self._settings)
            self._membership = self._broker.consume(topic, group, self._gain_shard)
        try:
            return {batch.partition for batch in self._membership.poll(0)}
        except OutOfRangeError:  # A miner wants only the partitions, and none of their records.
            for shard, extent in enumerate(self._broker.describe(topic).partitions):
                self._membership.seek(shard, extent.end)
            return set()

    def _gain_shard(self, shard: int) -> int:
        """Assume nothing of a shard: another miner may have had it since this one last did."""
        if self._tenure and shard in self._tenure.shards:
            self._tenure = None
        return 0

    def _hold(self, shards: set[int], facts: Mapping[str, str]) -> Tenure | None:
        """Go on with the tenure, or begin one if there are new shards or new logs."""
        layout.compare_facts(facts, self._given_facts)
        possible = set(range(layout.SHARDS)) if facts.get("segment_by") else {layout.shard_of(ALL)}
        shards, tenure = shards & possible, self._tenure
        if tenure and tenure.facts.get("logs_id") != facts.get("logs_id"):
            self._start_over()
        elif tenure and shards and shards <= tenure.shards:
            tenure.keep_only(shards)
            return tenure
        self._tenure = tenure = None  # Two windows need not fit in memory.
        if shards:
            if self._horizon_us is None:  # A replay has nobody to take over from.
                share = len(shards) / len(possible)
                log.info("This miner takes over %.0f%% of the segments.", 100 * share)
            models = bool(self._fitter)
            self._tenure = Tenure(self._store, self._settings, self._items, shards, models=models)
        return self._tenure

    def _start_over(self) -> None:
        if self._caught_up:
            log.warning("What this miner read or wrote in Redis has changed, so it starts over.")
        self._tenure = None

    def _is_backfill(self, tenure: Tenure) -> bool:
        return not self._caught_up or tenure.follower.lag > _BACKFILL_LAG

    def _now_us(self) -> int:
        return self._now_ns() // 1_000
