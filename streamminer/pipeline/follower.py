"""Following the logs: from stored chunks to the window, starting where the last miner stood."""

from collections import Counter
from typing import NoReturn

from streamminer.errors import StateError
from streamminer.messages import Rejection
from streamminer.pipeline import chunks
from streamminer.pipeline.checkpoint import Position, stored_position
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

    def __init__(self, store: Store, settings: Settings, items: ItemRules) -> None:
        self._store, self._size = store, settings.window
        self._resuming = stored_position(store)
        self._trimmed = bool(self._resuming and self._resuming.trimmed)
        edge = _resumed_edge(self._resuming, settings.window) if self._resuming else NO_EDGE
        self.window = FeedWindow(settings.window, items, edge)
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
    def position(self) -> Position:
        window = self.window
        return Position(
            cursors=dict(self._cursors),
            window=str(self._size),
            edge=window.rows.edge,
            trimmed=self._trimmed,
            dismissed_ns=window.dismissed_ns,
            outcomes=dict(+window.outcomes),
            waiting=sum(map(len, window.clock.waiting)),
        )

    def read(self, now_us: int, *, ended: bool = False) -> bool:
        """Read some of what is new and slide the window. Say whether the logs hold more."""
        if not self._read_heads():
            return False
        goals = {at: head.next for at, head in enumerate(self._heads)}
        if self._resuming:
            goals = {at: min(goal, self._resuming.cursors.get(at, 0)) for at, goal in goals.items()}
        for partition, goal in goals.items():
            if self._cursors[partition] < goal:
                self._read_log(partition, goal)
        more = any(self._cursors[partition] < goal for partition, goal in goals.items())
        if self._resuming:
            self._rebuild(self._resuming)
            return more or not self._resuming
        unread = [at for at, head in enumerate(self._heads) if self._cursors[at] < head.topic_end]
        self.rejections += self.window.advance(now_us, unread, ended=ended and not unread)
        self.ready = self.ready or all(self._cursors[at] >= end for at, end in self._start.items())
        return more

    def forget(self) -> None:
        """Free what has long left the window. Rows get new numbers."""
        if self.window.forget():
            self._trimmed = self._trim_due = True

    def trim(self) -> None:
        """Drop the chunks of what was forgotten. The position must have been stored since."""
        if self._trim_due:
            for partition, offset in self.window.needed_from(self._cursors).items():
                self._store.trim(partition, offset)
            self._trim_due = False

    def _read_heads(self) -> bool:
        partitions = range(int(self._store.facts().get("partitions", 0)))
        heads = [head for partition in partitions if (head := self._store.head(partition))]
        if not heads or len(heads) < len(partitions):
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
            if chunk.start > cursor:
                self._explain_hole(partition)
            if cursor >= goal:
                break
            messages, end = chunks.decode(chunk.data), min(chunk.end, goal)
            offsets = messages["offset"]
            self.window.offer(messages.where((offsets >= cursor) & (offsets < end)))
            self._cursors[partition] = end

    def _explain_hole(self, partition: int) -> NoReturn:
        head, cursor = self._store.head(partition), self._cursors[partition]
        if not head or not head.first <= cursor < head.next:
            raise OvertakenError
        raise StateError(
            f"Redis has lost the baskets of partition {partition} from offset {cursor}, as an "
            "eviction policy would do: set noeviction, and start a pipeline with another name"
        )

    def _rebuild(self, position: Position) -> None:
        """Fill the window with the clock held. What it refuses was reported the first time."""
        self.window.advance(self.window.clock.now_us, [])
        if all(self._cursors.get(at, -1) >= end for at, end in position.cursors.items()):
            self.window.resume(Counter(position.outcomes), position.dismissed_ns)
            self._resuming = None


def _resumed_edge(position: Position, size: WindowSize) -> int:
    """Give the stored edge, or what it comes to for a window of another size."""
    stored = WindowSize.parse(position.window)
    longer = size.timed != stored.timed or size.length > stored.length
    if longer and position.trimmed:
        raise StateError(
            f"a window of {size} needs baskets that the stored window of {stored} has let go: "
            "set it back, or start a pipeline with another name"
        )
    if size.timed and stored.timed and position.edge != NO_EDGE:
        return position.edge + stored.length - size.length
    return NO_EDGE if longer else position.edge
