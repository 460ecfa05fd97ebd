"""One window, seen segment by segment."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s, Mask
from streamminer.pipeline.layout import segment_name
from streamminer.ports import ALL
from streamminer.window.feed import FeedWindow
from streamminer.window.rows import Change, Rows


class SegmentView(NamedTuple):
    """The part of a window that belongs to a segment."""

    window: FeedWindow
    name: str

    @property
    def rows(self) -> Rows:
        return self.window.rows

    def baskets(self) -> Baskets:
        """Give its baskets, which are good until the window changes."""
        return self.rows.window(self._own())

    def copy(self) -> Baskets:
        """Copy out its baskets, oldest first, whichever partition each came by."""
        inside, own = self.rows["inside"], self._own()
        return self.rows.oldest_first(np.flatnonzero(inside if own is None else inside & own))

    def _own(self) -> Mask | None:
        if self.name == ALL:
            return None
        return np.asarray(self.rows["segment"] == self.window.segments.get(unquote(self.name), -1))


def changes_by_segment(window: FeedWindow) -> Iterator[tuple[str, Change]]:
    """Take what has changed in a window, as a whole and for each segment that it touches."""
    change = window.rows.changes()
    yield ALL, change
    if window.segments:
        groups = [_group(window.rows["segment"][rows], rows) for rows in change]
        none = np.empty(0, np.int64)
        for value, at in window.segments.items():
            if any(at in group for group in groups):
                yield segment_name(value), Change(*(group.get(at, none) for group in groups))


def _group(numbers: Int64s, rows: Int64s) -> dict[int, Int64s]:
    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False))
