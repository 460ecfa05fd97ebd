"""Ingest: from the input topic to each partition's log in the store."""

import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamminer.errors import StateError
from streamminer.messages import Messages
from streamminer.pipeline import chunks, layout
from streamminer.pipeline.rejected import publish_rejections
from streamminer.ports import (
    Batch,
    Broker,
    Chunk,
    Consumer,
    Extent,
    LogHead,
    OutOfRangeError,
    Store,
)
from streamminer.settings import Settings
from streamminer.sources.feed import Decoder
from streamminer.times import to_us

log = logging.getLogger(__name__)

# A chunk with fewer messages is grown instead of followed, so a slow feed is stored as tightly.
_FULL_CHUNK = 500
# Larger batches decode more slowly, since they fall out of the cache.
_LARGEST_BATCH = 2_500
# Each poll costs a write or two for each partition, however little it brings.
_SHORTEST_ROUND_S = 0.04
_CHECK_EVERY_NS = 2_000_000_000
# Each partition has its own nanosecond of such a tick, so that workers never stamp a tie.
_TICK_NS = 64


class _Tail(NamedTuple):
    start: int
    messages: Messages


class Ingest:
    """One worker of the ingest group. It keeps nothing that the store does not have."""

    def __init__(
        self,
        broker: Broker,
        store: Store,
        settings: Settings,
        now_ns: Callable[[], int] = time.time_ns,
    ) -> None:
        self._broker, self._store, self._settings, self._now_ns = broker, store, settings, now_ns
        self._topic = settings.topic("transactions")
        self._decoder = Decoder(settings)
        self._consumer: Consumer | None = None
        self._tails: dict[int, _Tail] = {}
        self._topic_ends: dict[int, int] = {}
        self._unsure: set[int] = set()
        self._stored_ns = self._check_at_ns = 0

    def step(self, timeout_s: float = 0) -> bool:
        """Store what one poll brings, and say whether it brought anything."""
        consumer, started_s = self._consumer or self._join(), time.monotonic()
        self._recover(consumer)
        try:
            batches = consumer.poll(timeout_s)
        except OutOfRangeError:
            self._skip_lost_records(consumer)
            return True
        moved = [batch for batch in batches if batch.end > batch.start]
        self._unsure.update(batch.partition for batch in moved)
        # The miner must hear that a partition is behind before another one runs ahead.
        for batch in batches:
            if batch.topic_end > self._topic_ends.get(batch.partition, 0):
                self._store.note_end(batch.partition, batch.topic_end)
                self._topic_ends[batch.partition] = batch.topic_end
        stored = {each.partition: each.end for each in moved if all(map(self._commit, _cut(each)))}
        self._unsure -= stored.keys()
        consumer.commit(stored)
        self._check_positions(batches)
        if timeout_s and all(each.topic_end - each.end < _FULL_CHUNK for each in batches):
            time.sleep(max(0, started_s + _SHORTEST_ROUND_S - time.monotonic()))
        return bool(moved)

    def close(self) -> None:
        """Leave the group."""
        if self._consumer:
            self._consumer.close()

    def _commit(self, batch: Batch) -> bool:
        """Store one batch, unless another worker has moved its partition on."""
        messages, rejections, skipped = self._decoder.decode(batch, self._now_ns() // 1_000)
        # 1. Kafka acknowledges the rejected. After a crash here, they are sent again.
        values = dict(zip(batch.offsets, batch.values, strict=True)) if rejections else {}
        rejected = [values[rejection.offset] for rejection in rejections]
        publish_rejections(self._broker, self._settings, rejections, rejected)
        # 2. The chunk, its tally and the next offset are stored as one, or not at all.
        tally = Counter(f"rejected:{rejection.reason}" for rejection in rejections)
        tally.update(read=len(batch.values), skipped=skipped)
        self._stamp(messages, batch.partition)
        return self._append(batch, messages, tally)

    def _append(self, batch: Batch, messages: Messages, tally: Counter[str]) -> bool:
        tail = self._tails.pop(batch.partition, None)
        if tail and len(messages) < _FULL_CHUNK:
            tail = _Tail(tail.start, Messages.concat([tail.messages, messages]))
        else:
            tail = _Tail(batch.start, messages)
        chunk = Chunk(tail.start, batch.end, chunks.encode(tail.messages))
        stored = self._store.append(batch.partition, batch.start, chunk, batch.topic_end, tally)
        if stored and len(tail.messages) < _FULL_CHUNK:
            self._tails[batch.partition] = tail
        return stored

    def _stamp(self, messages: Messages, partition: int) -> None:
        first_tick = max(self._now_ns(), self._stored_ns) // _TICK_NS + 1
        ticks = first_tick + np.arange(len(messages))
        messages["stored_ns"][:] = ticks * _TICK_NS + partition % _TICK_NS
        self._stored_ns = int(messages["stored_ns"].max(initial=self._stored_ns))

    def _join(self) -> Consumer:
        layout.create_input_topic(self._broker, self._settings)
        layout.create_output_topics(self._broker, self._settings)
        self._open_logs()
        group = f"{self._settings.name}.ingest"
        self._consumer = self._broker.consume(self._topic, group, self._resume)
        return self._consumer

    def _resume(self, partition: int) -> int:
        """Give a partition's stored offset, forgetting whatever was assumed about it."""
        self._tails.pop(partition, None)
        self._topic_ends.pop(partition, None)
        while not (head := self._head(partition)):
            self._open_logs()
        # Stamps go on rising, even if the last worker's wall clock was ahead of this one's.
        for chunk in self._store.chunks(partition, head.next - 1, 1):
            stamps = chunks.decode(chunk.data)["stored_ns"]
            self._stored_ns = int(stamps.max(initial=self._stored_ns))
        return head.next

    def _head(self, partition: int) -> LogHead | None:
        """Read a log's head, unless the miner has yet to be told of that log."""
        known = partition < int(self._store.facts().get("partitions", 0))
        return self._store.head(partition) if known else None

    def _recover(self, consumer: Consumer) -> None:
        """Go back to the stored offset wherever a batch may not have been stored."""
        for partition in sorted(self._unsure):
            consumer.seek(partition, self._resume(partition))
            self._unsure.remove(partition)

    def _check_positions(self, batches: list[Batch]) -> None:
        """Notice, even on a quiet feed, a store that has gone back in time."""
        if self._now_ns() >= self._check_at_ns:
            self._check_at_ns = self._now_ns() + _CHECK_EVERY_NS
            for batch in batches:
                head = self._head(batch.partition)
                if not head or head.next != batch.end:
                    self._unsure.add(batch.partition)

    def _open_logs(self) -> None:
        """Begin every missing log at once, so that the miner knows what it has to wait for."""
        facts = layout.reading_facts(self._settings)
        layout.check_facts(self._store, facts)
        topic, stored = self._broker.describe(self._topic), self._store.facts()
        running = "logs_id" in stored
        if stored.get("topic_id", topic.id) != topic.id:
            raise StateError(
                f"{self._topic} has been deleted and created again, so the stored offsets mean "
                "nothing: start a pipeline with another name"
            )
        for partition, extent in enumerate(topic.partitions):
            # A partition added to a running pipeline has nothing to skip.
            start = extent.first if running else self._starting_offset(partition, extent)
            self._store.open_log(partition, start, extent.end)
        facts |= {"topic_id": topic.id, "partitions": str(len(topic.partitions))}
        # By this, a miner knows the logs that were begun after a flush from those that it has read.
        self._store.record_facts(facts if running else facts | {"logs_id": secrets.token_hex(8)})

    def _starting_offset(self, partition: int, extent: Extent) -> int:
        point = self._settings.start_from.point
        if isinstance(point, datetime):
            time_ms = to_us(point, self._settings.timezone) // 1_000
            return min(extent.end, self._broker.offset_at(self._topic, partition, time_ms))
        return extent.first if point == "earliest" else extent.end

    def _skip_lost_records(self, consumer: Consumer) -> None:
        """Go on after what retention deleted unread. Another worker may have noted it already."""
        self._open_logs()
        starts = [self._resume(at) for at in range(int(self._store.facts().get("partitions", 0)))]
        extents = self._broker.describe(self._topic).partitions
        for partition, (start, extent) in enumerate(zip(starts, extents, strict=False)):
            if start > extent.end:
                raise StateError(
                    f"partition {partition} of {self._topic} ends at offset {extent.end}, but was "
                    f"read up to {start}, so Kafka has lost records: start a pipeline with "
                    "another name"
                )
            if start < extent.first:
                self._store_gap(partition, start, extent)
            consumer.seek(partition, self._resume(partition))

    def _store_gap(self, partition: int, start: int, extent: Extent) -> None:
        lost = extent.first - start
        nothing = self._decoder.decode(Batch(partition, 0, 0, 0), 0).messages
        gap = Chunk(start, extent.first, chunks.encode(nothing))
        log.error(
            "Up to %d records of %s partition %d were deleted before they were read. "
            "The window lacks them.",
            *(lost, self._topic, partition),
        )
        self._store.append(partition, start, gap, extent.end, {"lost": lost})


def _cut(batch: Batch) -> Iterator[Batch]:
    """Cut a batch into some that are not too large, and that leave no offset out."""
    starts = [batch.start, *batch.offsets[_LARGEST_BATCH::_LARGEST_BATCH], batch.end]
    for index, (start, end) in enumerate(pairwise(starts)):
        rows = slice(index * _LARGEST_BATCH, (index + 1) * _LARGEST_BATCH)
        columns = batch.offsets[rows], batch.times_ms[rows], batch.values[rows]
        yield Batch(batch.partition, start, end, batch.topic_end, *columns)
