"""Keeping the logs true to the input topic: what is missing is read again, or else is a gap."""

import logging
import secrets
from collections.abc import Container, Iterable, Mapping
from datetime import datetime
from functools import cached_property
from itertools import count, takewhile
from typing import NamedTuple

from streamminer.messages import Messages
from streamminer.pipeline.state import chunks, layout
from streamminer.pipeline.state.progress import read_progress
from streamminer.pipeline.state.source import Anchor, Anchors, Source, publish_anchors, read_anchors
from streamminer.ports import Batch, Broker, Chunk, Extent, LogHead, Store, Topic
from streamminer.settings import Settings
from streamminer.sources.feed import Decoder
from streamminer.times import to_us

log = logging.getLogger(__name__)

_NO_PARTITION = Extent(0, 0)


class _Repair(NamedTuple):
    source: Source
    next: int
    skipped: tuple[int, int] | None = None
    """The offsets that an empty chunk is to cover."""


class Logs:
    """Any worker may repair any log: a repair applies only to the head that it was made for."""

    def __init__(self, broker: Broker, store: Store, settings: Settings, decoder: Decoder) -> None:
        self._broker, self._store, self._settings, self._decoder = broker, store, settings, decoder
        self._name, self._facts = settings.topic("transactions"), layout.reading_facts(settings)
        self._anchored: list[tuple[str, int]] = []

    def inspect(
        self, partitions: Iterable[int], doubted: Container[int] = ()
    ) -> dict[int, LogHead]:
        """Put some logs right, and give their heads.

        Whoever reads partition 0 also publishes the anchors, and looks after the logs for which a
        new topic has no partition. Kafka is asked for the last message of each ``doubted`` log.
        """
        wanted = set(partitions)
        while True:
            facts = self._store.facts()
            layout.compare_facts(facts, self._facts)
            every = range(int(facts.get("partitions", 0)))
            numbers = every if 0 in wanted else sorted(wanted.intersection(every))
            heads = {at: head for at in numbers if (head := self._store.head(at))}
            topic = self._broker.describe(self._name)  # Last, so that no head is ahead of it.
            if len(heads) < len(numbers) or len(every) < self._count(facts, len(topic.partitions)):
                self._open(facts, topic)
                continue
            mended = [self._mend(at, heads[at], topic, facts, at in doubted) for at in heads]
            if not any(mended):
                break
        if 0 in wanted:
            self._anchor(list(heads.values()))
        return {at: heads[at] for at in heads if at in wanted or at >= len(topic.partitions)}

    def last_messages(self, partition: int, head: LogHead) -> Messages:
        """Read a log's last chunk."""
        found = self._store.chunks(partition, head.next - 1, 1)
        return chunks.decode(found[0].data) if found else self._nothing()

    @cached_property
    def _pipeline(self) -> str:
        """With Redis empty, another input or a new rules topic means a new start, not a flush."""
        return f"{self._name} {self._broker.describe(self._settings.topic('rules')).id}"

    def _open(self, facts: Mapping[str, str], topic: Topic) -> None:
        """Begin every missing log at once, so that the miner knows what it has to wait for."""
        found, is_known = read_anchors(self._broker, self._settings), "logs_id" in facts
        anchors = found.logs if is_known or found.pipeline == self._pipeline else []
        if not (anchors or is_known):
            starts = map(self._starting_offset, count(), topic.partitions)
            anchors = [Anchor(Source(topic.id, origin=at), at, at) for at in starts]
            self._anchored = []
            publish_anchors(self._broker, self._settings, Anchors(self._pipeline, anchors))
        partitions = self._count(facts, max(len(topic.partitions), len(anchors)))
        for at in range(partitions):
            if not self._store.head(at):
                self._begin(at, topic, anchors[at] if at < len(anchors) else None)
        # A new id tells the miners that Redis was emptied since they read the facts.
        logs_id = facts.get("logs_id") or secrets.token_hex(8)
        self._store.record_facts({**self._facts, "partitions": str(partitions), "logs_id": logs_id})

    def _count(self, facts: Mapping[str, str], at_least: int) -> int:
        """How many logs there have been. The facts may have lost some that a miner waits for."""
        read = (at + 1 for report in read_progress(facts).values() for at in report.cursors)
        known = max(at_least, int(facts.get("partitions", 0)), *read)
        return known + len(list(takewhile(self._store.head, count(known))))

    def _begin(self, partition: int, topic: Topic, anchor: Anchor | None) -> None:
        """Begin a log with all that Kafka has of it. An added partition has no anchor."""
        extent = _extent(topic, partition)
        anchor = anchor or Anchor(Source(topic.id), 0, 0)
        source = anchor.source
        if source.topic_id != topic.id or source.origin > source.base + extent.end:
            source = _rebased(source, topic, anchor.end + 1, extent.first)
        start = max(source.origin, source.base + extent.first)
        if anchor.first < start:
            cause = "the log had to be begun after records that Kafka no longer has"
            source = self._with_gap(partition, source, cause, start - anchor.first)
        source = source.changed(counted_until=0)
        self._store.open_log(partition, start, source.base + extent.end, source.encode())

    def _starting_offset(self, partition: int, extent: Extent) -> int:
        point = self._settings.start_from.point
        if isinstance(point, datetime):
            time_ms = to_us(point, self._settings.timezone) // 1_000
            return min(extent.end, self._broker.offset_at(self._name, partition, time_ms))
        return extent.first if point == "earliest" else extent.end

    def _mend(
        self, partition: int, head: LogHead, topic: Topic, facts: Mapping[str, str], doubt: bool
    ) -> bool:
        """Make the first repair that a log needs, and say whether it needed any."""
        source, extent = Source.of(head), _extent(topic, partition)
        if not head.source:  # The first release kept the topic's id among the facts.
            repair = _Repair(source.changed(topic_id=facts.get("topic_id", topic.id)), head.next)
        elif source.topic_id != topic.id:
            cause, unread = "the topic was deleted and created again", head.topic_end - head.next
            repair = _leap(self._with_gap(partition, source, cause, unread), topic, head, 0)
        elif head.next > source.base + extent.end or (doubt and self._differs(partition, head)):
            source = self._with_gap(partition, source, "Kafka has lost records that it had", 0)
            repair = _leap(source, topic, head, self._after_truncation(partition, head, extent))
        elif (unread := head.topic_end - source.base - extent.end) > 0:
            cause = "Kafka lost them before they were read"
            repair = _Repair(self._with_gap(partition, source, cause, unread), head.next)
        elif hole := self._hole(partition, head, int(facts.get(f"hole/{partition}", -1))):
            repair = self._refill(partition, head, hole, extent)
        elif head.next < (first := source.base + extent.first):
            cause = "they were deleted before they were read"
            source = self._with_gap(partition, source, cause, first - head.next)
            repair = _Repair(source, first, (head.next, first))
        else:
            if head.topic_end < source.base + extent.end:
                self._store.note_end(partition, source.base + extent.end, head.source)
            return False
        end, text = repair.source.base + extent.end, repair.source.changed().encode()
        mended = head._replace(next=repair.next, topic_end=end, backlog_end=end, source=text)
        filler = repair.skipped and Chunk(*repair.skipped, chunks.encode(self._nothing()))
        self._store.mend(partition, head, mended, filler)
        return True

    def _hole(self, partition: int, head: LogHead, reported: int) -> tuple[int, int] | None:
        """Look at a log's start, which is what eviction leaves empty, and where a miner stuck."""
        for start in head.first, reported:
            if head.first <= start < head.next:
                found = self._store.chunks(partition, start, 1)
                if (end := found[0].start if found else head.next) > start:
                    # Trimming or another repair looks the same, but moves the head.
                    return (start, end) if self._is_still(partition, head) else None
        return None

    def _is_still(self, partition: int, head: LogHead) -> bool:
        now = self._store.head(partition)
        return bool(now and (now.first, now.source) == (head.first, head.source))

    def _refill(
        self, partition: int, head: LogHead, hole: tuple[int, int], extent: Extent
    ) -> _Repair:
        """Go back to as much of a hole as Kafka still holds."""
        source, (start, end) = Source.of(head), hole
        readable = max(start, source.origin, source.base + extent.first)
        if lost := min(end, readable) - start:
            source = self._with_gap(partition, source, "Redis and Kafka have both lost them", lost)
        if readable >= end:
            return _Repair(source, head.next, hole)
        log.warning(
            "Redis has lost messages of partition %d, so they are read again. "
            "Set maxmemory-policy to noeviction.",
            partition,
        )
        source = source.changed(counted_until=max(source.counted_until, head.next))
        return _Repair(source, readable, (start, readable) if lost else None)

    def _differs(self, partition: int, head: LogHead) -> bool:
        """Whether a partition was cut and has grown again, which its extent cannot show."""
        source, stored = Source.of(head), self.last_messages(partition, head)
        if not len(stored) or stored["offset"][-1] < source.origin:
            return False
        at, sent_ms = int(stored["offset"][-1]) - source.base, int(stored["sent_ms"][-1])
        if (value := self._broker.look_up(self._name, partition, [at])[0]) is None:
            return False
        batch = Batch(partition, at, at + 1, at + 1, [at], [sent_ms], [value])
        # A record without any time was given that of its reading.
        found = self._decoder.decode(batch, now_us=int(stored["ts_us"][-1])).messages
        return _last(found) != _last(stored)

    def _after_truncation(self, partition: int, head: LogHead, extent: Extent) -> int:
        """Find what was sent since the cut. What comes before it is in the log already."""
        sent_ms = self.last_messages(partition, head)["sent_ms"]
        if not len(sent_ms) or extent == _NO_PARTITION:
            return extent.end
        later = self._broker.offset_at(self._name, partition, int(sent_ms.max()) + 1)
        return min(later, extent.end)

    def _with_gap(self, partition: int, source: Source, cause: str, lost: int) -> Source:
        log.error(
            "Gap in %s partition %d: the window may lack %s records, since %s.",
            *(self._name, partition, f"{lost:,}" if lost > 0 else "some", cause),
        )
        return source.changed(gaps=source.gaps + 1, lost=source.lost + max(0, lost))

    def _anchor(self, heads: list[LogHead]) -> None:
        if (state := [(head.source, head.first) for head in heads]) != self._anchored:
            anchors = [Anchor(Source.of(head), head.first, head.next) for head in heads]
            publish_anchors(self._broker, self._settings, Anchors(self._pipeline, anchors))
            self._anchored = state

    def _nothing(self) -> Messages:
        return self._decoder.decode(Batch(0, 0, 0, 0), 0).messages


def _extent(topic: Topic, partition: int) -> Extent:
    return topic.partitions[partition] if partition < len(topic.partitions) else _NO_PARTITION


def _leap(source: Source, topic: Topic, head: LogHead, kafka_offset: int) -> _Repair:
    """Go on from another offset of Kafka's, past every log offset that a miner may have read."""
    start = max(head.next, head.topic_end) + 1
    return _Repair(_rebased(source, topic, start, kafka_offset), start, (head.next, start))


def _rebased(source: Source, topic: Topic, start: int, kafka_offset: int) -> Source:
    bases = (*source.bases, (start, start - kafka_offset))
    return source.changed(topic_id=topic.id, bases=bases, origin=start, counted_until=0)


def _last(messages: Messages) -> object:
    """What tells the last message from another, whenever it was read."""
    tail = messages.fields[["kind", "ts_us", "receipt"]][-1:].tolist()
    return tail, [set(basket) for basket in messages.baskets][-1:]
