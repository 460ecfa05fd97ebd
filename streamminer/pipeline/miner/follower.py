"""Following the logs: from stored chunks to the window, starting where the last miner stood."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from streamminer.errors import StateError
from streamminer.messages import Rejection
from streamminer.pipeline.state import chunks, layout
from streamminer.pipeline.state.checkpoint import Mark, Position, stored_position
from streamminer.pipeline.state.source import Source
from streamminer.ports import LogHead, Store
from streamminer.settings import Settings
from streamminer.settings.values import WindowSize
from streamminer.sources.items import ItemRules
from streamminer.window.feed import FeedWindow
from streamminer.window.rows import NO_EDGE

_CHUNKS_PER_READ = 32
# With more messages than this waiting for the clock, only the slowest partition is read.
_CROWD = 50_000


class OvertakenError(Exception):
    """The logs have changed under this reader, which has to start again from the checkpoint."""


class Follower:
    """One miner's window over all partitions. Its cursors are offsets of the logs."""

    def __init__(
        self, store: Store, settings: Settings, items: ItemRules, marks: Iterable[Mark] = ()
    ) -> None:
        """It stops at each of the ``marks``, where a segment has to be fed again from."""
        self._store, self._size = store, settings.window
        position = resumable_position(store, self._size)
        self._resuming = position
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
        self._first_seen_us: dict[int, int] = {}
        self._reached_us: dict[int, int] = {}
        self._crowd = min(_CROWD, settings.max_lead // 2)
        self._trim_due = False
        self._trims: deque[tuple[Mark, dict[int, int]]] = deque()
        self.awaited: int | None = None
        """The partition that the clock needs next, while many messages wait for it."""
        self.ready = False
        """Whether the window has all that the topic held at the start, and all that it had."""

    @property
    def lag(self) -> int:
        """The records that Kafka holds and the window has not seen."""
        return sum(
            max(0, head.topic_end - self._cursors[at]) for at, head in enumerate(self._heads)
        )

    @property
    def sources(self) -> list[Source]:
        """Where each log's messages came from."""
        return list(map(Source.of, self._heads))

    @property
    def furthest(self) -> dict[int, int]:
        """How far each log has been read, by this miner or by the last."""
        cursors = dict(self._cursors)
        for stop in self.stops:
            cursors |= {at: max(end, cursors.get(at, 0)) for at, end in stop.cursors.items()}
        return cursors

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
        elif (slowest := self._slowest()) is not None:
            goals = {slowest: goals[slowest]}
        moved = [at for at, goal in goals.items() if self._read_log(at, goal)]
        more = any(self._cursors[at] < goals[at] for at in moved)
        if self.stops:
            return self._rebuild(self.stops[0]) or more
        unread = self._unread()
        self._note(self.window.advance(now_us, unread, ended=ended and not unread))
        self.ready = self.ready or all(self._cursors[at] >= end for at, end in self._start.items())
        self.awaited = self._slowest()
        return more or (bool(moved) and len(goals) < len(self._heads))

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

        Every segment must have been written since the last read.
        """
        if self._trim_due:
            self._trims.append((self.mark, self.window.needed_from(self._cursors)))
            self._trim_due = False
        # Each trim keeps its own mark, or a miner that is always a little behind would bar all.
        marks = list(others) if self._trims else []
        while self._trims and all(mark and self._trims[0][0].is_within(mark) for mark in marks):
            # The position says so too, but Redis may lose the one and keep the other.
            self._store.record_facts({"trimmed_to": str(self._size)})
            for partition, offset in self._trims[0][1].items():
                self._store.trim(partition, offset)
            self._trims.popleft()

    def _read_heads(self, partitions: int) -> bool:
        partitions = max(partitions, len(self._heads))
        heads = [head for partition in range(partitions) if (head := self._store.head(partition))]
        if not heads or len(heads) < partitions:
            return False
        if any(old.source != new.source for old, new in zip(self._heads, heads, strict=False)):
            raise OvertakenError
        self._heads = heads
        for partition, head in enumerate(heads):
            self._cursors.setdefault(partition, head.first)
            self._start.setdefault(partition, max(head.backlog_end, head.next))
            self._first_seen_us.setdefault(partition, head.seen_us)
        return True

    def _unread(self) -> list[int]:
        return [at for at, head in enumerate(self._heads) if self._cursors[at] < head.topic_end]

    def _slowest(self) -> int | None:
        """Name the partition that is furthest back in time, if the others have run far ahead."""
        unread = self._unread() if self.window.waiting > self._crowd else []
        return min(unread, key=lambda at: self._reached_us.get(at, NO_EDGE), default=None)

    def _read_log(self, partition: int, goal: int) -> bool:
        """Read on towards an offset, and say whether there was anything to read."""
        if (before := self._cursors[partition]) >= goal:
            return False
        for chunk in self._store.chunks(partition, before, _CHUNKS_PER_READ):
            if not chunk.start <= (cursor := self._cursors[partition]) < goal:
                break
            messages, end = chunks.decode(chunk.data), min(chunk.end, goal)
            offsets = messages["offset"]
            wanted = (offsets >= cursor) & (offsets < end)
            if self._resuming and self._ahead.get(partition):
                wanted &= ~np.isin(offsets, self._ahead[partition])
            if len(messages := messages.where(wanted)):
                middle = len(messages) // 2
                self._reached_us[partition] = int(np.partition(messages["ts_us"], middle)[middle])
                self.window.offer(messages)
            self._cursors[partition] = end
        if self._cursors[partition] == before:
            self._report_hole(partition)
        return self._cursors[partition] > before

    def _note(self, rejections: list[Rejection]) -> None:
        self.rejections += rejections
        for partition, offset, reason, _ in rejections:
            # After a restart the clock may be nearer to these, and would take them for good ones.
            if reason == "clock_ahead":
                self._ahead.setdefault(partition, []).append(offset)

    def _report_hole(self, partition: int) -> None:
        """Have ingest repair the log, after which this reader is overtaken."""
        head, cursor = self._store.head(partition), self._cursors[partition]
        if not head or not head.first <= cursor < head.next:
            raise OvertakenError
        self._store.record_facts({f"hole/{partition}": str(cursor)})

    def _can_reach(self, partition: int) -> bool:
        """Whether more of a log may come. If it went back, Kafka may no longer have the rest."""
        if partition >= len(self._heads):
            return True
        head = self._heads[partition]
        is_old_news = head.seen_us in (0, self._first_seen_us[partition])
        return is_old_news or self._cursors[partition] < head.topic_end

    def _rebuild(self, stop: Mark) -> bool:
        """Fill the window up to a mark, and say whether it is there."""
        short = (at for at, end in stop.cursors.items() if self._cursors.get(at, -1) < end)
        unread = list(filter(self._can_reach, short))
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


def resumable_position(store: Store, size: WindowSize) -> Position | None:
    """Give the position to go on from with a window of this size, or none to read all again.

    A window that the logs can no longer fill raises ``StateError``.
    """
    position, trimmed_to = stored_position(store), store.facts().get("trimmed_to")
    if trimmed_to := position.window if position and position.trimmed else trimmed_to:
        kept = WindowSize.parse(trimmed_to)
        if size.timed != kept.timed or size.length > kept.length:
            raise StateError(
                f"a window of {size} needs baskets that the stored window of {kept} has let go: "
                f"{layout.WAY_FORWARD}"
            )
    return position if position and size.timed == WindowSize.parse(position.window).timed else None


def _resumed_edge(position: Position, size: WindowSize) -> int:
    """Give a count window's stored edge, unless it has grown. A time window's follows the clock."""
    grown = size.length > WindowSize.parse(position.window).length
    return NO_EDGE if size.timed or grown else position.edge
