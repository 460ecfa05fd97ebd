"""One segment's generations: from its window to Redis, and the records that must follow."""

import logging
import math
import time
from collections.abc import Container, Iterable
from dataclasses import fields, replace
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from streamminer.catalog import Catalog
from streamminer.mining.ranking import add_counts, count_items
from streamminer.mining.support import AUTO_MOST_RULES, Support
from streamminer.pipeline.miner.differences import Differences, Published, grown
from streamminer.pipeline.miner.past import Blobs, Past, with_mark
from streamminer.pipeline.miner.records import Generation, Inherited, rule_records, status_record
from streamminer.pipeline.miner.views import SegmentView
from streamminer.pipeline.miner.writer import NO_GENERATION, PublicChanges, SegmentWriter
from streamminer.pipeline.state.checkpoint import Position
from streamminer.ports import ALL, Record
from streamminer.rules import Result
from streamminer.settings import MiningSettings, Settings
from streamminer.settings.values import Share
from streamminer.times import SECOND_US, to_iso
from streamminer.window.counts import SlidingCounts
from streamminer.window.rows import Change

log = logging.getLogger(__name__)

_HEARTBEAT_US = 30 * SECOND_US
_RULE_SETTINGS = ("min_confidence", "min_lift", "max_consequent")
# A few large baskets hold millions of rules, and a chain has hundreds of stores. So a store earns
# the budget with its baskets.
_LEAST_BUDGET, _BASKETS_FOR_WHOLE_BUDGET = 10_000, 50_000


class Segment(NamedTuple):
    """A segment that this miner has claimed."""

    view: SegmentView
    writer: SegmentWriter
    past: Past


class Moment(NamedTuple):
    """What all segments have in common at a refresh."""

    now_us: int
    span_us: tuple[int, int] | None
    lag: int
    gaps: int
    position: Position
    may_rerun: Container[str]
    """The segments whose turn it is for a periodic rerun, if theirs is due."""


class Outbox(NamedTuple):
    """The records that must follow a write to the store."""

    rules: Iterable[Record]
    status: Record


class SegmentMiner:
    """Mines one segment. Its first generation writes everything, whatever was there."""

    def __init__(
        self, segment: Segment, settings: Settings, catalog: Catalog, inherited: Inherited
    ) -> None:
        self.view, self.writer, self.past = segment
        self.name, self._catalog = self.writer.name, catalog
        self._settings = settings
        number = max(self.writer.generation, inherited.generation)
        self._last = Generation(self.name, number, 0, 0, None, 0, None, None)
        self.result: Result | None = None
        """The itemsets and strong rules of the last generation, before any filter."""
        baskets = self.view.baskets()
        # A search for a count reruns several times, on rows that are gathered only once.
        self._window = cache(self.view.baskets)
        self._counts = SlidingCounts(self._window, settings.rerun.seconds, len(baskets))
        self._item_counts = count_items(baskets)
        auto_share = self.writer.checkpoint.auto_share
        mining = {each.name: getattr(settings, each.name) for each in fields(MiningSettings)}
        self._mining = MiningSettings(**mining)
        self._support = Support(self._mining, Share(auto_share) if auto_share else None)
        self._published = Published(float(settings.republish_change))
        self._inherited_keys = inherited.live_keys
        self._changed = True
        self._heartbeat_us = 0
        self._refresh_s = 0.0

    @property
    def rerun_due_s(self) -> float:
        """When its periodic rerun is due. An idle segment has none."""
        return self._counts.rerun_due_s if self._changed else math.inf

    def follow(self, change: Change) -> None:
        """Take in a change of this segment's window."""
        if not any(map(len, change)):
            return
        entered, left = map(self.view.rows.baskets, (change.entered, change.left))
        self._counts.slide(entered, left)
        self._item_counts = grown(self._item_counts, len(entered.items))
        add_counts(entered.item_ids, 1, self._item_counts)
        add_counts(left.item_ids, -1, self._item_counts)
        self._changed = True

    def refresh(self, moment: Moment) -> Outbox | None:
        """Write to the store what is due: a generation, a heartbeat, or only private state."""
        rules: Iterable[Record] = ()
        position, stored = self._position(moment), self.writer.checkpoint.position
        if self._changed or (position and stored and position.edge != stored.edge):
            started_s, whole = time.perf_counter(), self.result is None
            differences = self._mine(moment)
            window = _window_fields(self._last)
            public = PublicChanges(window, differences.counts, differences.removed, whole)
            blobs = self.past.changes()
            self._refresh_s = time.perf_counter() - started_s
            self._write(moment, public, blobs)
            inherited, self._inherited_keys = self._inherited_keys, set()
            rules = rule_records(self._last, differences, inherited, self._settings.rules_encoding)
        elif moment.now_us >= self._heartbeat_us:
            self._write(moment, NO_GENERATION, self.past.changes())
        else:
            if (blobs := self.past.changes()) or position != stored:
                self._write(moment, NO_GENERATION, blobs)
            return None
        self._heartbeat_us = moment.now_us + _HEARTBEAT_US
        return Outbox(
            rules, status_record(self._last, moment.lag, moment.gaps, to_iso(moment.now_us))
        )

    def retire(self) -> bool:
        """Erase a segment that was last published empty, unless drift still has a use for it."""
        if self._changed or self._last.baskets or not self.past.monitor.is_spent:
            return False
        self.writer.write(NO_GENERATION, self.past.changes() | self.past.erasure())
        return True

    def _within_budget(self) -> MiningSettings:
        mining = self._mining
        budget = rules = self._settings.max_published
        if self.name != ALL:
            earned = budget * self._counts.n_baskets // _BASKETS_FOR_WHOLE_BUDGET
            budget = rules = min(budget, max(_LEAST_BUDGET, earned))
            if not (mining.min_support or mining.min_count):
                rules = min(budget, AUTO_MOST_RULES)
        itemsets, rules = min(mining.max_itemsets, budget), min(mining.max_rules, rules)
        return replace(mining, max_itemsets=itemsets, max_rules=rules)

    def _mine(self, moment: Moment) -> Differences:
        counts, support = self._counts, self._support
        counts.tick(moment.now_us / SECOND_US, may_rerun=self.name in moment.may_rerun)
        support.settings = self._within_budget()
        try:
            self.result = result = support.mine_within_budget(counts.mine, counts.n_baskets)
        finally:
            self._window.cache_clear()
        if support.raised_from and not self._last.raised_from:
            log.warning(
                "Segment %r passes the budget at a count of %d in %d baskets: mining at %d.",
                *(self.name, support.raised_from, result.n_baskets, result.min_count),
            )
        result = replace(result, rules=result.rules.filtered(self._settings, self._catalog))
        span_us = self.view.span_us(moment.span_us)
        start, end = map(to_iso, span_us) if span_us else (None, None)
        self._last = Generation(
            segment=self.name,
            generation=self._last.generation + 1,
            baskets=result.n_baskets,
            min_count=result.min_count,
            raised_from=support.raised_from,
            rules=len(result.rules),
            window_start=start,
            window_end=end,
        )
        self._changed = False
        return self._published.update(result, counts.tree, self._item_counts)

    def _position(self, moment: Moment) -> Position | None:
        return moment.position if self.name == ALL else None

    def _write(self, moment: Moment, public: PublicChanges, blobs: Blobs) -> None:
        # Shares are stored as fractions, which read back exactly.
        values = {name: getattr(self._settings, name) for name in _RULE_SETTINGS}
        share = self._support.auto_share
        self.writer.write(
            public,
            with_mark(blobs, moment.position.mark, self.view.blobs()),
            written_us=moment.now_us,
            rules=self._last.rules,
            strong_rules=len(self.result.rules) if self.result else 0,
            rule_settings={
                name: str(Fraction(value)) for name, value in values.items() if value is not None
            },
            raised_from=self._last.raised_from,
            refresh_s=self._refresh_s,
            rerun_s=self._counts.rerun_s,
            auto_share=str(Fraction(share)) if share else None,
            position=self._position(moment),
            drift=self.past.drift_state,
        )


def _window_fields(generation: Generation) -> dict[str, str]:
    return {
        "baskets": str(generation.baskets),
        "min_count": str(generation.min_count),
        "generation": str(generation.generation),
        "start": generation.window_start or "",
        "end": generation.window_end or "",
    }
