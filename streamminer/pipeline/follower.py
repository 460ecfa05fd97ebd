"""Following the logs: from stored chunks to the window, starting where the last miner stood."""

from collections.abc import Iterable
from typing import NoReturn

import numpy as np

from streamminer.errors import StateError
from streamminer.messages import Rejection
from streamminer.pipeline import chunks
from streamminer.pipeline.checkpoint import Mark, Position, stored_position
from streamminer.ports import LogHead, Store
from streamminer.settings import Settings
from streamminer.settings.values import WindowSize
from streamminer.sources.items import ItemRules
from streamminer.window.feed import FeedWindow
from streamminer.window.rows import NO_EDGE

_CHUNKS_PER_READ = 32


class OvertakenError(Exception):
    """The logs have changed under this reader, which has to start again from the checkpoint."""


class Follower:
    """One miner's window over all partitions. Its cursors are Kafka offsets."""

    def __init__(
        self, store: Store, settings: Settings, items: ItemRules, marks: Iterable[Mark] = ()
    ) -> None:
        """It stops at each of the ``marks``, where a segment has to be fed again from."""
        self._store, self._size = store, settings.window
        self._resuming = position = _usable(stored_position(store), settings.window)
        self._trimmed = position.trimmed if position else False
        self._ahead = position.ahead if position else {}
        edge = _resumed_edge(position, settings.window) if position else NO_EDGE
        self.window = FeedWindow(settings.window, items, edge)
        self.stops = _in_order(marks, position)
        """The marks that lie ahead. A read ends when it comes to one."""
        self.rejections: list[Rejection] = []
        """What the window has refused, until the miner has published it."""
        self._cursors: dict[int, int] = {}
        self._start: dict[int, int] = {}
        self._heads: list[LogHead] = []
        self._trim_due = False
        self.ready = False
        """Whether the window has all that the topic held at the start, and all that it had."""

    @property
    def lag(self) -> int:
        """The records that Kafka holds and the window has not seen."""
        return sum(
            max(0, head.topic_end - self._cursors[at]) for at, head in enumerate(self._heads)
        )

    @property
    def mark(self) -> Mark:
        return Mark(dict(self._cursors), self.window.clock_us)

    @property
    def position(self) -> Position:
        """What a successor needs in order to rebuild this window."""
        window = self.window
        return Position(
            mark=self.mark,
            window=str(self._size),
            edge=window.rows.edge,
            trimmed=self._trimmed,
            ahead={at: list(offsets) for at, offsets in self._ahead.items()},
            outcomes=dict(+window.outcomes),
            waiting=window.waiting,
        )

    def read(self, partitions: int, now_us: int, *, ended: bool = False) -> bool:
        """Read some of what is new and slide the window. Say whether the logs hold more."""
        if not self._read_heads(partitions):
            return False
        goals = {at: head.next for at, head in enumerate(self._heads)}
        if self.stops:
            goals = {at: min(goal, self.stops[0].cursors.get(at, 0)) for at, goal in goals.items()}
        for partition, goal in goals.items():
            if self._cursors[partition] < goal:
                self._read_log(partition, goal)
        more = any(self._cursors[partition] < goal for partition, goal in goals.items())
        if self.stops:
            return self._rebuild(self.stops[0]) or more
        unread = [at for at, head in enumerate(self._heads) if self._cursors[at] < head.topic_end]
        self._note(self.window.advance(now_us, unread, ended=ended and not unread))
        self.ready = self.ready or all(self._cursors[at] >= end for at, end in self._start.items())
        return more

    def forget(self) -> None:
        """Free what has long left the window. Rows get new numbers."""
        if self.window.forget():
            self._trimmed = self._trim_due = True
            self._ahead = {
                at: [offset for offset in offsets if offset >= self._heads[at].first]
                for at, offsets in self._ahead.items()
            }
        self.window.rows.sweep()

    def trim(self, others: Iterable[Mark | None]) -> None:
        """Drop the chunks of what was forgotten, unless the marks of other miners still need them.

        The position must have been stored since.
        """
        needed_until_us = self.window.rows.floor + self._size.length
        if self._trim_due and all(mark and mark.clock_us >= needed_until_us for mark in others):
            for partition, offset in self.window.needed_from(self._cursors).items():
                self._store.trim(partition, offset)
            self._trim_due = False

    def _read_heads(self, partitions: int) -> bool:
        heads = [head for partition in range(partitions) if (head := self._store.head(partition))]
        if not heads or len(heads) < partitions:
            return False
        self._heads = heads
        for partition, head in enumerate(heads):
            self._cursors.setdefault(partition, head.first)
            self._start.setdefault(partition, max(head.backlog_end, head.next))
        return True

    def _read_log(self, partition: int, goal: int) -> None:
        found = self._store.chunks(partition, self._cursors[partition], _CHUNKS_PER_READ)
        if not found:
            self._explain_hole(partition)
        for chunk in found:
            cursor = self._cursors[partition]
            if cursor >= goal:
                break
            if chunk.start > cursor:
                self._explain_hole(partition)
            messages, end = chunks.decode(chunk.data), min(chunk.end, goal)
            offsets = messages["offset"]
            wanted = (offsets >= cursor) & (offsets < end)
            if self._resuming and self._ahead.get(partition):
                wanted &= ~np.isin(offsets, self._ahead[partition])
            self.window.offer(messages.where(wanted))
            self._cursors[partition] = end

    def _note(self, rejections: list[Rejection]) -> None:
        self.rejections += rejections
        for partition, offset, reason, _ in rejections:
            # After a restart the clock may be nearer to these, and would take them for good ones.
            if reason == "clock_ahead":
                self._ahead.setdefault(partition, []).append(offset)

    def _explain_hole(self, partition: int) -> NoReturn:
        head, cursor = self._store.head(partition), self._cursors[partition]
        if not head or not head.first <= cursor < head.next:
            raise OvertakenError
        raise StateError(
            f"Redis has lost the baskets of partition {partition} from offset {cursor}, as an "
            "eviction policy would do: set noeviction, and start a pipeline with another name"
        )

    def _rebuild(self, stop: Mark) -> bool:
        """Fill the window up to a mark, and say whether it is there."""
        unread = [at for at, end in stop.cursors.items() if self._cursors.get(at, -1) < end]
        rejections = self.window.refill(stop.clock_us, unread)
        if not self._resuming:  # Up to the position, they were reported the first time.
            self._note(rejections)
        if unread:
            return False
        if self._resuming and stop == self._resuming.mark:
            self.window.outcomes.clear()
            self.window.outcomes.update(self._resuming.outcomes)
            self._resuming = None
        del self.stops[0]
        return True


def _in_order(marks: Iterable[Mark], position: Position | None) -> list[Mark]:
    """Sort the distinct marks, so that none goes past the position before it has been reached."""

    def progress(mark: Mark) -> tuple[bool, int, int]:
        beyond = not (position and mark.is_within(position.mark))
        return beyond, sum(mark.cursors.values()), mark.clock_us

    every = [*marks, position.mark] if position else marks
    return sorted({repr(mark): mark for mark in every}.values(), key=progress)


def _usable(position: Position | None, size: WindowSize) -> Position | None:
    """Give the position to go on from with a window of this size, or none to read all again."""
    if not position:
        return None
    stored = WindowSize.parse(position.window)
    if position.trimmed and (size.timed != stored.timed or size.length > stored.length):
        raise StateError(
            f"a window of {size} needs baskets that the stored window of {stored} has let go: "
            "set it back, or start a pipeline with another name"
        )
    return position if size.timed == stored.timed else None


def _resumed_edge(position: Position, size: WindowSize) -> int:
    """Give a count window's stored edge, unless it has grown. A time window's follows the clock."""
    grown = size.length > WindowSize.parse(position.window).length
    return NO_EDGE if size.timed or grown else position.edge
