"""A feed's window: the clock lets messages through, the ledger settles them, the edge follows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress, count
from operator import not_

import numpy as np

from streamminer.kernels import Int64s, Mask
from streamminer.messages import LINE, Messages, Rejection
from streamminer.settings.values import WindowSize
from streamminer.sources import limits
from streamminer.sources.items import ItemRules
from streamminer.times import DAY_US, HOUR_US
from streamminer.window.clock import LEAP_US, Clock, Passed
from streamminer.window.ledger import Ledger
from streamminer.window.rows import NO_EDGE

# What has left is remembered a little longer: a receipt's lines span an hour, and a void or a
# retry may be stored just before its sale. Without lines, the margin is at most one window.
_MARGIN_US = 2 * HOUR_US
_SPARE_ROWS = 10_000
# The log is trimmed in stretches of this many offsets.
_STRETCH = 256
_COUNT_WINDOW_US = 28 * DAY_US
# Each segment's count window is cut from the feed's last so many baskets, so that an idle store
# pins neither memory nor the log: enough for one with a quarter of the mean trade, within bounds.
_REACH_IN_WINDOWS, _LEAST_REACH, _MOST_REACH = 4, 1_000_000, 10_000_000

_EXPLANATIONS = {
    "clock_ahead": "its time is far ahead of the baskets that were sent around it",
    "clock_behind": "its time is over 300 days before the window",
    "too_many_items": f"the window already holds {limits.MAX_DISTINCT_ITEMS:,} distinct items",
    "too_many_segments": f"the pipeline already has {limits.MAX_SEGMENTS:,} segments",
}


class FeedWindow:
    """The baskets that a feed's messages come to, within a time or count window.

    With segments, a count window reaches further back, to hold the last baskets of each.
    """

    def __init__(self, size: WindowSize, items: ItemRules, edge: int = NO_EDGE) -> None:
        """A count window may be given the ``edge`` that it had before a restart."""
        self._size = size
        self._ledger = Ledger("ts_us" if size.timed else "stored_ns")
        self.rows = self._ledger.rows
        self.rows.raise_edge(edge)
        self._resumed = edge != NO_EDGE
        # A count window holds nothing back for its clock, which only tells drift the time.
        self._clock = Clock(size.length if size.timed else _COUNT_WINDOW_US)
        self.segments: dict[str, int] = {}
        """The number of each segment that some row holds, or would, from 1."""
        self._segment_numbers = count(1)
        self.wanted: Callable[[str], bool] | None = None
        """If set, a time window keeps no rows but those of such segments, and names the others."""
        self._left_out_until: dict[str, int] = {}
        self.outcomes = self._ledger.outcomes
        """What became of the messages that wait no longer."""
        self._counted = items.count
        self._needed_until: dict[tuple[int, int], int] = {}
        self._rejections: list[Rejection] = []
        self._newest_us = NO_EDGE
        self._margin_us = min(_MARGIN_US, size.length)

    @property
    def waiting(self) -> int:
        """How many messages wait for the clock."""
        return sum(map(len, self._held))

    @property
    def clock_us(self) -> int:
        """The stream's time, or ``NO_EDGE`` until it has one."""
        return self._clock.now_us

    @property
    def span_us(self) -> tuple[int, int] | None:
        """The window's start and end, once it has any."""
        if self._size.timed:
            end_us = self._clock.now_us
            return None if end_us == NO_EDGE else (end_us - self._size.length, end_us)
        if not self.rows.size:
            return None
        return int(self.rows["ts_us"][self.rows.oldest_row()]), self._newest_us

    def offer(self, messages: Messages) -> None:
        """Take the next messages of one partition."""
        if not len(messages):
            return
        baskets = self._are_baskets(messages)
        self._clock.hold(messages, baskets)
        if not self._size.timed:
            self._newest_us = int(messages["ts_us"][baskets].max(initial=self._newest_us))
            self._enter(messages)

    def advance(self, wall_us: int, unread: list[int], *, ended: bool = False) -> list[Rejection]:
        """Move the edge as far as the ``unread`` partitions allow, and give what was refused."""
        self._resumed = False
        return self._slide(self._clock.advance(wall_us, unread, ended=ended))

    def refill(self, clock_us: int, unread: list[int]) -> list[Rejection]:
        """The same after a restart, up to the time that the clock had shown."""
        return self._slide(self._clock.retrace(clock_us, unread))

    def forget(self) -> bool:
        """Free what has long left, and say whether anything was.

        Rows get new numbers, and the id of an item that has gone may pass to another.
        """
        timed = self._size.timed
        freed = self._ledger.forget(self._margin_us if timed else 0, 0 if timed else _SPARE_ROWS)
        if freed:
            # A full vocabulary cannot grow to the size at which it would ask for a sweep.
            if len(self.rows.vocabulary) >= limits.MAX_DISTINCT_ITEMS:
                self.rows.sweep(now=True)
            needed = self._needed_until.items()
            self._needed_until = {key: until for key, until in needed if until > self.rows.floor}
        # These go by the edge: a miner with few rows of its own seldom frees any.
        others, passed = self._left_out_until, self.rows.edge - self._margin_us
        self._left_out_until = {name: until for name, until in others.items() if until > passed}
        if self.segments and (freed or len(self._left_out_until) < len(others)):
            held = np.bincount(self.rows["segment"], minlength=1 + max(self.segments.values()))
            self.segments = {
                name: at
                for name, at in self.segments.items()
                if held[at] or name in self._left_out_until
            }
        return freed

    def needed_from(self, cursors: dict[int, int]) -> dict[int, int]:
        """Give, for each partition, the first offset that rebuilding this window would need."""
        needed = dict(cursors)
        waiting = map(_first_place, self._held)
        for partition, offset in [*self._needed_until, *waiting]:
            needed[partition] = min(needed[partition], offset)
        return needed

    @property
    def _held(self) -> list[Messages]:
        return self._clock.waiting if self._size.timed else []

    @property
    def _reach(self) -> int:
        wanted = _REACH_IN_WINDOWS * self._size.length * len(self.segments)
        return max(self._size.length, wanted and min(max(wanted, _LEAST_REACH), _MOST_REACH))

    def _slide(self, passed: Passed) -> list[Rejection]:
        if self._size.timed:
            self._admit(passed)
        elif not (self._resumed and self.segments):  # A refill has yet to meet every segment.
            self.rows.keep_last(self._reach)
        rejections, self._rejections = self._rejections, []
        return rejections

    def _admit(self, passed: Passed) -> None:
        for messages in passed.ahead:
            self._reject(messages, "clock_ahead")
        for messages in passed.behind:
            self._reject(messages, "clock_behind")
        for messages in passed.due:
            self._enter(messages)
        if self._clock.now_us != NO_EDGE:
            self.rows.raise_edge(self._clock.now_us - self._size.length)

    def _are_baskets(self, messages: Messages) -> Mask:
        bought = (messages["kind"] != LINE) | (messages["quantity"] > 0)
        return np.asarray(bought & (self._counted(messages.baskets).sizes > 0))

    def _enter(self, messages: Messages) -> None:
        messages = self._within_item_limit(self._within_segment_limit(messages))
        if not len(messages):
            return
        if (messages["kind"] == LINE).any():
            self._margin_us = _MARGIN_US
        needed_until: Int64s = messages["stored_ns"]
        if self._size.timed:  # A void's time was never checked, and must not pin memory for good.
            needed_until = np.minimum(messages["ts_us"], self._clock.now_us + LEAP_US)
        if self.wanted and self._size.timed:
            kept = self._of_wanted_segments(messages, self.wanted, int(needed_until.max()))
            if not kept.any():
                return
            messages, needed_until = messages.where(kept), needed_until[kept]
        if messages.segments:
            messages = replace(messages, fields=messages.fields.copy())
            messages["segment"][:] = messages.segment_ids(self.segments)
        self._ledger.add(messages, self._counted(messages.baskets), needed_until)
        partition, offset = _first_place(messages)
        stretch = partition, offset // _STRETCH * _STRETCH
        until = needed_until.max(initial=self._needed_until.get(stretch, NO_EDGE))
        self._needed_until[stretch] = int(until)

    def _of_wanted_segments(
        self, messages: Messages, wanted: Callable[[str], bool], until: int
    ) -> Mask:
        kept = list(map(wanted, messages.segments))
        for name in compress(messages.segments, map(not_, kept)):
            self._left_out_until[name] = max(until, self._left_out_until.get(name, until))
        return np.array([False, *kept]).take(messages["segment"])

    def _within_segment_limit(self, messages: Messages) -> Messages:
        if all(name in self.segments for name in messages.segments):
            return messages
        for at in np.unique(messages["segment"][messages["segment"] > 0]).tolist():
            name = messages.segments[at - 1]
            if name not in self.segments and len(self.segments) < limits.MAX_SEGMENTS:
                self.segments[name] = next(self._segment_numbers)
        over = (messages["segment"] > 0) & (messages.segment_ids(self.segments) == 0)
        return self._without(messages, over, "too_many_segments") if over.any() else messages

    def _within_item_limit(self, messages: Messages) -> Messages:
        vocabulary = self.rows.vocabulary
        if len(vocabulary) < limits.MAX_DISTINCT_ITEMS:
            return messages
        counted = self._counted(messages.baskets)
        unknown = np.append(0, np.cumsum(vocabulary.find(counted.items)[counted.item_ids] < 0))
        return self._without(messages, np.diff(unknown[counted.offsets]) > 0, "too_many_items")

    def _without(self, messages: Messages, refused: Mask, reason: str) -> Messages:
        self._reject(messages.where(refused), reason)
        return messages.where(~refused)

    def _reject(self, messages: Messages, reason: str) -> None:
        self.outcomes[f"rejected:{reason}"] += len(messages)
        places = zip(messages["partition"].tolist(), messages["offset"].tolist(), strict=True)
        self._rejections += [Rejection(*place, reason, _EXPLANATIONS[reason]) for place in places]


def _first_place(messages: Messages) -> tuple[int, int]:
    return int(messages["partition"][0]), int(messages["offset"][0])
