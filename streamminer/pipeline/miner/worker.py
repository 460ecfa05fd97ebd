"""The miner: from the logs to counts and models in the store, and rules and alerts on topics."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from streamminer.errors import StreamminerError
from streamminer.pipeline.miner.fitter import Fitter
from streamminer.pipeline.miner.follower import OvertakenError, resumable_position
from streamminer.pipeline.miner.membership import Membership
from streamminer.pipeline.miner.pace import Odometer, Schedule
from streamminer.pipeline.miner.publisher import Publisher
from streamminer.pipeline.miner.segment import SegmentMiner
from streamminer.pipeline.miner.tenure import Tenure
from streamminer.pipeline.state import layout
from streamminer.pipeline.state.progress import Progress, mining_terms, report_progress
from streamminer.ports import Broker, Store
from streamminer.settings import Settings
from streamminer.sources.items import ItemRules

log = logging.getLogger(__name__)

# With more records than this still to read, what drift finds is no longer news.
_BACKFILL_LAG = 100_000
_ENTERED = "basket", "repeat", "line", "void"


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
        self._store, self._settings, self._now_ns = store, settings, now_ns
        self._horizon_us = horizon_us
        self._items, self._given_facts = ItemRules(settings), layout.given_facts(settings)
        self._membership = Membership(broker, settings, now_ns, self._gain_shard)
        self._publisher = Publisher(broker, store, settings, self._membership.keep_alive)
        self._fitter = Fitter() if models else None
        self._schedule, self._odometer = Schedule(settings.refresh), Odometer(settings.max_lead)
        self._tenure: Tenure | None = None
        self._has_published = self._ended = False

    @property
    def segments(self) -> Mapping[str, SegmentMiner]:
        """The segments that this miner publishes."""
        return self._tenure.miners if self._tenure else {}

    def step(self, timeout_s: float = 0) -> bool:
        """Read on, and refresh if that is due. Otherwise wait, for at most the time given."""
        if rest_s := min(timeout_s, self._schedule.rest_s(self._now_us())):
            time.sleep(rest_s)
            return False
        more, now_us = self.read(), self._now_us()
        is_due = self._schedule.is_due(now_us, backlog=more) or self._odometer.has_read_much
        if is_due and self.refresh():
            self._schedule.note_refresh(now_us, self._now_us())
        elif not (more or self._tenure):
            time.sleep(timeout_s)  # A standby.
        elif not more:
            self._schedule.note_drained(now_us)
        return more

    def read(self, *, ended: bool = False) -> bool:
        """Bring the window forward, and say whether the logs hold more."""
        # 1. Finish the last refresh, if that was cut short.
        self._publisher.check_sent()
        # 2. Hold the shards that the group gives this miner now.
        if not self._membership.has_joined:
            self._check_settings()
        shards, facts = self._membership.poll(), self._store.facts()
        if not (tenure := self._hold(shards, facts)):
            return False
        # 3. Store what is finished: models, or a part of a backlog.
        with tenure.noting_losses():
            if self._fitter:
                self._fitter.store_models(tenure.miners)
            if not tenure.is_mining:
                self._catch_up(tenure)
        if tenure.lost_shards:
            return True
        # 4. Read on, and tell ingest how far.
        partitions, self._ended = int(facts.get("partitions", 0)), ended
        try:
            more = tenure.follower.read(partitions, self._horizon_us or self._now_us(), ended=ended)
        except OvertakenError:
            self._start_over("A log has changed")
            return True
        self._report(tenure, facts)
        return more

    def refresh(self) -> bool:
        """Publish a generation of every changed segment, unless the window is not ready."""
        if not (tenure := self._tenure) or tenure.lost_shards or not tenure.follower.ready:
            return False
        with tenure.noting_losses():
            tenure.pass_on_changes(backfill=self._is_backfill(tenure), ended=self._ended)
            self._publisher.publish(tenure, self._now_us())
        if tenure.lost_shards:
            return False
        self._has_published = True
        if self._fitter:
            self._fitter.start(tenure.miners, self._now_us(), tenure.share)
        # Only now, with every departure published, may an item's id pass to another item.
        tenure.follower.forget()
        self._trim(tenure)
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
        self._membership.close()
        self._publisher.close()

    def _check_settings(self) -> None:
        """Refuse what the stored state cannot honour, before joining disturbs the other miners."""
        layout.check_facts(self._store, self._given_facts)
        resumable_position(self._store, self._settings.window)

    def _hold(self, dealt: set[int], facts: Mapping[str, str]) -> Tenure | None:
        """Go on with the tenure, or begin one if there are new shards or new logs."""
        layout.compare_facts(facts, self._given_facts)
        in_use = layout.shards_in_use(facts)
        self._membership.require(len(in_use))
        shards = dealt.intersection(in_use)
        if self._tenure and self._tenure.facts.get("logs_id") != facts.get("logs_id"):
            self._start_over("The logs have begun again")
        elif self._tenure and shards & self._tenure.lost_shards:
            self._start_over("Redis has lost a write, or another miner has claimed a segment")
        elif self._tenure and shards and shards <= self._tenure.shards:
            self._tenure.keep_only(shards)
            return self._tenure
        self._tenure = None  # Two windows need not fit in memory.
        if shards:
            models = bool(self._fitter)
            self._tenure = Tenure(self._store, self._settings, self._items, shards, models=models)
            if self._horizon_us is None:  # A replay has nobody to take over from.
                log.info("This miner takes over %.0f%% of the segments.", 100 * self._tenure.share)
        return self._tenure

    def _gain_shard(self, shard: int) -> None:
        """Assume nothing of a shard: another miner may have had it since this one last did."""
        if self._tenure and shard in self._tenure.shards:
            self._tenure = None

    def _start_over(self, cause: str) -> None:
        if self._has_published:
            log.warning("%s, so this miner fills its window again.", cause)
        self._tenure = None

    def _catch_up(self, tenure: Tenure) -> None:
        """Work through a backlog, so that neither memory nor the logs hold all of it."""
        follower = tenure.follower
        tenure.pass_on_changes(backfill=self._is_backfill(tenure))
        follower.forget()
        is_due = self._odometer.has_read_much or self._odometer.is_stalled(self._now_us())
        if is_due and not (follower.ready or follower.stops):
            self._publisher.save(tenure)
            self._trim(tenure)

    def _trim(self, tenure: Tenure) -> None:
        self._odometer.note_trim()
        if tenure.has_whole_feed:
            tenure.follower.trim(tenure.others_marks())

    def _report(self, tenure: Tenure, facts: Mapping[str, str]) -> None:
        follower, cursors, now_us = tenure.follower, tenure.follower.furthest, self._now_us()
        entered = sum(follower.window.outcomes[each] for each in _ENTERED)
        self._odometer.note_read(sum(cursors.values()), entered, now_us)
        entered_us, terms = self._odometer.entered_us, mining_terms(self._settings)
        progress = Progress(cursors, follower.awaited, now_us, entered_us, terms)
        report_progress(self._store, facts, tenure.shards, progress)

    def _is_backfill(self, tenure: Tenure) -> bool:
        return not self._has_published or tenure.follower.lag > _BACKFILL_LAG

    def _now_us(self) -> int:
        return self._now_ns() // 1_000
