"""One window, seen segment by segment."""

from collections.abc import Container, Iterator
from functools import lru_cache

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s
from streamminer.pipeline import layout
from streamminer.ports import ALL
from streamminer.recommend.history import MAX_LINES
from streamminer.sources.limits import MAX_SEGMENTS
from streamminer.window.columns import Column
from streamminer.window.feed import FeedWindow
from streamminer.window.rows import Change, Loan, Rows

# A window of more baskets than this is lent to a fit, and not copied for it.
_MOST_COPIED = 200_000
_segment_name = lru_cache(MAX_SEGMENTS)(layout.segment_name)


class SegmentView:
    """The part of a window that belongs to a segment. It must be shown every change of it."""

    def __init__(self, rows: Rows, name: str) -> None:
        self.rows, self._whole = rows, name == ALL
        self._entered = Column(np.int64)
        """Its rows, counted from the first that there ever was, among some that have left."""
        self._left = 0

    def follow(self, change: Change) -> None:
        """Take in a change of this segment's window."""
        if not self._whole:
            self._entered.append(change.entered + self.rows.freed)
            self._left += len(change.voided) + len(change.expired)
            if 4 * self._left > len(self._entered):
                self._own_rows()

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
        return own


def segments_in(window: FeedWindow) -> list[str]:
    """Name the segments that have rows in a window, or had until lately."""
    return list(map(_segment_name, window.segments))


def changes_by_segment(window: FeedWindow, wanted: Container[str]) -> Iterator[tuple[str, Change]]:
    """Take what has changed in a window, and give each wanted segment's part, if it has one."""
    change = window.rows.changes()
    if ALL in wanted:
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
