"""Adding to one partition's log, for as long as nobody else does."""

from collections.abc import Mapping

import numpy as np

from streamminer.messages import Messages
from streamminer.pipeline.state import chunks
from streamminer.pipeline.state.source import Source
from streamminer.ports import Batch, Chunk, LogHead, Store

FULL_CHUNK = 500
"""A chunk with fewer messages is grown instead of followed, so a slow feed is stored as tightly."""

# Each partition has its own nanosecond of such a tick, so that workers never stamp a tie.
_TICK_NS = 64


class Appender:
    """What a worker takes a log to be. The store refuses a write that rests on anything else."""

    def __init__(self, store: Store, partition: int, head: LogHead) -> None:
        self._store, self._partition = store, partition
        self.head, self.source = head._replace(held=False), Source.of(head)
        self._growing: tuple[int, Messages] | None = None
        """The start and the messages of the last chunk, while that is not full."""

    @property
    def kafka_next(self) -> int:
        """The offset of Kafka's at which the log goes on."""
        return self.head.next - self.source.base

    def matches(self, head: LogHead | None) -> bool:
        """Whether a stored head is as this worker left it."""
        return bool(head and (head.next, head.source) == (self.head.next, self.head.source))

    def note_end(self, kafka_end: int) -> None:
        """Tell the miners how far the partition reaches."""
        if (end := self.source.base + kafka_end) > self.head.topic_end:
            self._store.note_end(self._partition, end, self.head.source)
            self.head = self.head._replace(topic_end=end)

    def append(
        self, batch: Batch, messages: Messages, tally: Mapping[str, int], *, urgent: bool
    ) -> bool:
        """Store a batch's messages, unless the log no longer ends where the batch begins."""
        base = self.source.base
        messages["offset"][:] += base
        start = expected = base + batch.start
        if self._growing and len(messages) < FULL_CHUNK:
            start, messages = self._growing[0], Messages.concat([self._growing[1], messages])
        chunk, topic_end = Chunk(start, base + batch.end, chunks.encode(messages)), batch.topic_end
        stored = self._store.append(
            self._partition,
            expected,
            chunk,
            base + topic_end,
            tally,
            self.head.source,
            urgent=urgent,
        )
        if stored:
            self.head = self.head._replace(next=chunk.end)
            self._growing = (start, messages) if len(messages) < FULL_CHUNK else None
        return stored


class Stamps:
    """Gives each message its ``stored_ns``, the order of a count window. These only rise."""

    def __init__(self) -> None:
        self._last_ns = 0

    def follow(self, messages: Messages) -> None:
        """Stay above these, even if the wall clock that stamped them was ahead of this one."""
        self._last_ns = int(messages["stored_ns"].max(initial=self._last_ns))

    def stamp(self, messages: Messages, partition: int, now_ns: int) -> None:
        """Stamp one partition's messages, in their order."""
        ticks = max(now_ns, self._last_ns) // _TICK_NS + 1 + np.arange(len(messages))
        messages["stored_ns"][:] = ticks * _TICK_NS + partition % _TICK_NS
        self.follow(messages)
