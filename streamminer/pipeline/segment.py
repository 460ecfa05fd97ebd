"""One segment's generations: from its window to Redis, the rules topic and the status topic."""

import logging
import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import msgpack
import msgspec
import numpy as np

from streamminer.baskets import Baskets
from streamminer.itemsets import as_dicts, pages
from streamminer.mining.ranking import add_counts, count_items
from streamminer.mining.support import Support
from streamminer.pipeline.checkpoint import Checkpoint, Position
from streamminer.pipeline.differences import Differences, Published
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


class Inherited(NamedTuple):
    """What the topics held for a segment when this miner took it over."""

    generation: int
    live_keys: set[bytes]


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
        self.name = name
        self._rows, self._store = rows, store
        self._settings = replace(
            settings,
            max_itemsets=min(settings.max_itemsets, settings.max_published),
            max_rules=min(settings.max_rules, settings.max_published),
        )
        baskets = window()
        self._counts = SlidingCounts(window, self._settings, len(baskets))
        self._item_counts = count_items(baskets)
        self._published = Published(float(settings.republish_change))
        self._stale_keys = inherited.live_keys
        self.generation, auto_share = inherited.generation, None
        if stored := store.read_segment(name, counts=False):
            self.generation = max(self.generation, int(stored.window["generation"]))
            auto_share = Checkpoint.decode(stored.checkpoint).auto_share
        self._support = Support(self._settings, Share(auto_share) if auto_share else None)
        self.result: Result | None = None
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
        self._item_counts = np.pad(
            self._item_counts, (0, len(entered.items) - len(self._item_counts))
        )
        add_counts(entered.item_ids, 1, self._item_counts)
        add_counts(left.item_ids, -1, self._item_counts)
        self._changed = True

    def refresh(
        self, moment: Moment, position: Position | None
    ) -> tuple[Iterator[Record], Record | None]:
        """Write to the store what is due, and give the rule and status records that must follow."""
        fresh = self._changed or moment.now_us >= self._heartbeat_us
        if not fresh and position == self._position:
            return iter(()), None
        differences = self._mine(moment) if self._changed else None
        assert self.result
        if differences:
            start, end = map(to_iso, moment.span_us) if moment.span_us else (None, None)
            self._window = {"start": start, "end": end}
        self._write(self.result, differences, moment, position)
        self._changed, self._position = False, position
        records = self._rule_records(self.result, differences) if differences else iter(())
        if fresh:
            self._heartbeat_us = moment.now_us + _HEARTBEAT_US
        return records, self._status_record(self.result, moment) if fresh else None

    def is_deposed(self) -> bool:
        """Whether the store's last write of this segment is somebody else's."""
        stored = self._store.read_segment(self.name, counts=False)
        return stored is None or stored.token != self._token

    def _mine(self, moment: Moment) -> Differences:
        self._counts.tick(moment.now_us / SECOND_US)
        was_raised = self._support.raised_from
        self.result = self._support.mine_within_budget(self._counts.mine, self._counts.n_baskets)
        if self._support.raised_from and not was_raised:
            log.warning(
                "Segment %r passes the budget at a count of %d in %d baskets: mining at %d.",
                *(
                    self.name,
                    self._support.raised_from,
                    self.result.n_baskets,
                    self.result.min_count,
                ),
            )
        self.generation += 1
        return self._published.update(self.result, self._counts.tree, self._item_counts)

    def _write(
        self,
        result: Result,
        differences: Differences | None,
        moment: Moment,
        position: Position | None,
    ) -> None:
        settings = {name: getattr(self._settings, name) for name in _RULE_SETTINGS}
        share = self._support.auto_share
        checkpoint = Checkpoint(
            written_us=moment.now_us,
            rules=len(result.rules),
            rule_settings={
                name: _exact_text(value) for name, value in settings.items() if value is not None
            },
            raised_from=self._support.raised_from,
            auto_share=_exact_text(share) if share else None,
            position=position,
        )
        window = {
            "baskets": result.n_baskets,
            "min_count": result.min_count,
            "generation": self.generation,
        }
        fields = {
            name: str("" if value is None else value)
            for name, value in (window | self._window).items()
        }
        counts, removed = (differences.counts, differences.removed) if differences else ({}, [])
        write, token = (
            SegmentWrite(fields, counts, removed, checkpoint.encode()),
            secrets.token_hex(8),
        )
        if not self._store.write_segment(self.name, write, self._token, token):
            raise DeposedError
        self._token = token

    def _rule_records(self, result: Result, differences: Differences) -> Iterator[Record]:
        key = b"[%b,%%b,%%b]" % msgspec.json.encode(self.name).replace(b"%", b"%%")
        keys = [key % tuple(sides) for sides in differences.sides.tolist()]
        vanished = [key % tuple(sides) for sides in differences.vanished.tolist()]
        stale, self._stale_keys = self._stale_keys.difference(keys), set()
        yield from (Record(key, None) for key in [*vanished, *sorted(stale)])
        encode = (
            msgpack.packb if self._settings.rules_encoding == "msgpack" else msgspec.json.encode
        )
        shared = {
            "min_count": result.min_count,
            "generation": self.generation,
            "window_start": self._window["start"],
            "window_end": self._window["end"],
        }
        rules = (rule for page in pages(differences.rules) for rule in as_dicts(page.columns()))
        yield from map(
            Record, keys, (encode({"segment": self.name, **rule, **shared}) for rule in rules)
        )

    def _status_record(self, result: Result, moment: Moment) -> Record:
        status: dict[str, Any] = {
            "segment": self.name,
            "generation": self.generation,
            "baskets": result.n_baskets,
            "min_count": result.min_count,
            "raised_from": self._support.raised_from,
            "rules": len(result.rules),
            "window_end": self._window["end"],
            "lag": moment.lag,
            "sent_at": to_iso(moment.now_us),
        }
        return Record(self.name.encode(), msgspec.json.encode(status))


def _exact_text(number: Share | int) -> str:
    """Write a number so that it reads back the same."""
    return str(Fraction(number))
