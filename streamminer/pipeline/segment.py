"""One segment's generations: from its window to Redis, and the records that must follow."""

import logging
import secrets
from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from streamminer.baskets import Baskets
from streamminer.mining.ranking import add_counts, count_items
from streamminer.mining.support import Support
from streamminer.pipeline.checkpoint import Checkpoint, Position
from streamminer.pipeline.differences import Differences, Published
from streamminer.pipeline.records import Generation, Inherited, rule_records, status_record
from streamminer.ports import Record, SegmentWrite, Store
from streamminer.rules import Result
from streamminer.settings import Settings
from streamminer.settings.values import Share
from streamminer.times import SECOND_US, to_iso
from streamminer.window.counts import SlidingCounts
from streamminer.window.rows import Change, Rows

log = logging.getLogger(__name__)

_HEARTBEAT_US = 30 * SECOND_US
_RULE_SETTINGS = ("min_confidence", "min_lift", "max_consequent")


class Moment(NamedTuple):
    """What all segments have in common at a refresh."""

    now_us: int
    span_us: tuple[int, int] | None
    lag: int


class Outbox(NamedTuple):
    """The records that must follow a write to the store."""

    rules: Iterable[Record]
    status: Record


class DeposedError(Exception):
    """Somebody else has written a segment, or the store has gone back in time."""


class SegmentMiner:
    """Mines one segment. Its first generation writes everything, whatever was there."""

    def __init__(
        self,
        name: str,
        rows: Rows,
        window: Callable[[], Baskets],
        store: Store,
        settings: Settings,
        inherited: Inherited,
    ) -> None:
        self.name, self._rows, self._store = name, rows, store
        self._settings = settings = replace(
            settings,
            max_itemsets=min(settings.max_itemsets, settings.max_published),
            max_rules=min(settings.max_rules, settings.max_published),
        )
        number, auto_share = _last_written(store, name)
        self._last = Generation(name, max(number, inherited.generation), 0, 0, None, 0, None, None)
        self.result: Result | None = None
        """The itemsets and rules of the last generation."""
        baskets = window()
        self._counts = SlidingCounts(window, settings, len(baskets))
        self._item_counts = count_items(baskets)
        self._support = Support(settings, auto_share)
        self._published = Published(float(settings.republish_change))
        self._inherited_keys = inherited.live_keys
        self._changed = True
        self._token: str | None = None
        self._position: Position | None = None
        self._heartbeat_us = 0

    def follow(self, change: Change) -> None:
        """Take in a change of this segment's window."""
        if not len(change.entered) and not len(change.left):
            return
        entered, left = self._rows.baskets(change.entered), self._rows.baskets(change.left)
        self._counts.slide(entered, left)
        new_items = len(entered.items) - len(self._item_counts)
        self._item_counts = np.pad(self._item_counts, (0, new_items))
        add_counts(entered.item_ids, 1, self._item_counts)
        add_counts(left.item_ids, -1, self._item_counts)
        self._changed = True

    def refresh(self, moment: Moment, position: Position | None) -> Outbox | None:
        """Write to the store what is due: a generation, a heartbeat, or only the position."""
        rules: Iterable[Record] = ()
        edge_moved = position and self._position and position.edge != self._position.edge
        if self._changed or edge_moved:
            differences = self._mine(moment)
            self._write(moment, position, differences.counts, differences.removed)
            inherited, self._inherited_keys = self._inherited_keys, set()
            rules = rule_records(self._last, differences, inherited, self._settings.rules_encoding)
        elif moment.now_us >= self._heartbeat_us:
            self._write(moment, position, {}, [])
        else:
            if position != self._position:
                self._write(moment, position, {}, [])
            return None
        self._heartbeat_us = moment.now_us + _HEARTBEAT_US
        return Outbox(rules, status_record(self._last, moment.lag, to_iso(moment.now_us)))

    def is_deposed(self) -> bool:
        """Whether the store's last write of this segment is somebody else's."""
        stored = self._store.read_segment(self.name, counts=False)
        return stored is None or stored.token != self._token

    def _mine(self, moment: Moment) -> Differences:
        counts, support = self._counts, self._support
        counts.tick(moment.now_us / SECOND_US)
        self.result = result = support.mine_within_budget(counts.mine, counts.n_baskets)
        if support.raised_from and not self._last.raised_from:
            log.warning(
                "Segment %r passes the budget at a count of %d in %d baskets: mining at %d.",
                *(self.name, support.raised_from, result.n_baskets, result.min_count),
            )
        start, end = map(to_iso, moment.span_us) if moment.span_us else (None, None)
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

    def _write(
        self,
        moment: Moment,
        position: Position | None,
        counts: dict[bytes, int],
        removed: list[bytes],
    ) -> None:
        checkpoint = self._checkpoint(moment, position).encode()
        write = SegmentWrite(_window_fields(self._last), counts, removed, checkpoint)
        token = secrets.token_hex(8)
        if not self._store.write_segment(self.name, write, self._token, token):
            raise DeposedError
        self._token, self._position = token, position

    def _checkpoint(self, moment: Moment, position: Position | None) -> Checkpoint:
        """Shares are stored as fractions, which read back exactly."""
        values = {name: getattr(self._settings, name) for name in _RULE_SETTINGS}
        share = self._support.auto_share
        return Checkpoint(
            written_us=moment.now_us,
            rules=self._last.rules,
            rule_settings={
                name: str(Fraction(value)) for name, value in values.items() if value is not None
            },
            raised_from=self._last.raised_from,
            auto_share=str(Fraction(share)) if share else None,
            position=position,
        )


def _last_written(store: Store, segment: str) -> tuple[int, Share | None]:
    """Read a segment's stored generation, and the support that ``auto`` had chosen."""
    if not (stored := store.read_segment(segment, counts=False)):
        return 0, None
    auto_share = Checkpoint.decode(stored.checkpoint).auto_share
    return int(stored.window["generation"]), Share(auto_share) if auto_share else None


def _window_fields(generation: Generation) -> dict[str, str]:
    return {
        "baskets": str(generation.baskets),
        "min_count": str(generation.min_count),
        "generation": str(generation.generation),
        "start": generation.window_start or "",
        "end": generation.window_end or "",
    }
