"""One window, seen segment by segment."""

from collections.abc import Container, Iterator, Mapping
from functools import lru_cache

import msgspec
import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s
from streamminer.pipeline.state import layout
from streamminer.ports import ALL
from streamminer.recommend.history import MAX_LINES
from streamminer.sources.limits import MAX_SEGMENTS
from streamminer.window.columns import Column
from streamminer.window.feed import FeedWindow
from streamminer.window.rows import NO_EDGE, Change, Loan, Rows

# A window of more baskets than this is lent to a fit, and not copied for it.
_MOST_COPIED = 200_000
_segment_name = lru_cache(MAX_SEGMENTS)(layout.segment_name)

Span = tuple[int, int]


class SegmentView:
    """The part of a window that belongs to a segment. It must be shown every change of it."""

    def __init__(self, rows: Rows, name: str) -> None:
        self.rows, self._whole = rows, name == ALL
        self._entered = Column(np.int64)
        """Its rows, counted from the first that there ever was, among some that have left."""
        self._left = 0

    def follow(self, change: Change) -> Change:
        """Take in a change of this segment's rows, and give the change of its window."""
        if not self._whole:
            self._entered.append(change.entered + self.rows.freed)
            self._left += len(change.voided) + len(change.expired)
            if 4 * self._left > len(self._entered):
                self._own_rows()
        return change

    def span_us(self, feed_span_us: Span | None) -> Span | None:
        """Give its start and end, from those of the window that it is a part of."""
        return feed_span_us

    def blobs(self) -> dict[str, bytes]:
        """Give what a successor needs besides the logs."""
        return {}

    def baskets(self) -> Baskets:
        """Give its baskets, which are good until the window changes."""
        return self.rows.window() if self._whole else self.rows.baskets(self._own_rows())

    def lasting(self) -> Baskets | Loan:
        """Give its baskets for another thread, oldest first, whichever partition each came by."""
        own = self._own_rows()
        newest = own[-MAX_LINES // 2 :]  # A fit only counts those before them.
        newest[:] = self.rows.in_order(newest)
        return self.rows.lend(own) if len(own) > _MOST_COPIED else self.rows.baskets(own)

    def _own_rows(self) -> Int64s:
        inside, freed = self.rows["inside"], self.rows.freed
        if self._whole:
            return np.flatnonzero(inside)
        own = np.sort(self._entered.values[self._entered.values >= freed]) - freed
        own = own[inside[own] & (np.diff(own, prepend=-1) > 0)]  # A row can enter twice.
        self._entered, self._left = Column(np.int64), 0
        self._entered.append(own + freed)
        return np.asarray(own)


class TailView(SegmentView):
    """A segment's last so many baskets. Its edge, like the feed's, never moves back."""

    def __init__(self, rows: Rows, name: str, length: int, blobs: Mapping[str, bytes]) -> None:
        super().__init__(rows, name)
        self._whole, self._length, self._edge = False, length, NO_EDGE
        self._held = np.empty(0, np.int64)
        if blob := blobs.get("edge"):
            stored_length, edge = msgspec.msgpack.decode(blob, type=tuple[int, int])
            self._edge = edge if length <= stored_length else NO_EDGE

    def follow(self, change: Change) -> Change:
        """Take in a change of this segment's rows, and give the change of its window."""
        rows, held = self.rows, self._own_rows()
        entered = np.unique(change.entered)
        places = rows.positions[entered]
        # A retry has its sale's place, and stays out if that has left.
        too_late = (places <= self._edge) & (places < rows["stored_ns"][entered])
        entered = entered[~too_late & ~np.isin(entered, held)]
        pool = np.append(held, entered)
        inside, places = rows["inside"][pool], rows.positions[pool]
        if (excess := np.count_nonzero(inside) - self._length) > 0:
            self._edge = max(self._edge, int(np.partition(places[inside], excess - 1)[excess - 1]))
        stays = inside & (places > self._edge)
        self._held, left = pool[stays] + rows.freed, pool[~stays]
        expired = inside[~stays] | np.isin(left, change.expired)
        return Change(entered, left[~expired], left[expired])

    def span_us(self, feed_span_us: Span | None) -> Span | None:
        """Give the time of its oldest basket, and the feed's end."""
        if not (feed_span_us and len(own := self._own_rows())):
            return None
        return int(self.rows["ts_us"][own[self.rows.positions[own].argmin()]]), feed_span_us[1]

    def blobs(self) -> dict[str, bytes]:
        """Give its edge: after a void, the logs alone would give it one basket more."""
        return {"edge": msgspec.msgpack.encode((self._length, self._edge))}

    def _own_rows(self) -> Int64s:
        return self._held - self.rows.freed


def segments_in(window: FeedWindow) -> list[str]:
    """Name the segments that have rows in a window, or had until lately."""
    return list(map(_segment_name, window.segments))


def changes_by_segment(window: FeedWindow, wanted: Container[str]) -> Iterator[tuple[str, Change]]:
    """Take what has changed in a window, and give each wanted segment's part, if it has one."""
    change = window.rows.changes()
    if ALL in wanted and any(map(len, change)):
        yield ALL, change
    if window.segments and any(map(len, change)):
        groups = [_group(window.rows["segment"][rows], rows) for rows in change]
        touched, none = set().union(*groups), np.empty(0, np.int64)
        for name, at in zip(segments_in(window), window.segments.values(), strict=True):
            if at in touched and name in wanted:
                yield name, Change(*(group.get(at, none) for group in groups))


def _group(numbers: Int64s, rows: Int64s) -> dict[int, Int64s]:
    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False))
