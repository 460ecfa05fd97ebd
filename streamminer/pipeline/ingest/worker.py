"""Ingest: from the input topic to each partition's log in the store."""

import logging
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamminer.errors import StreamminerError, UnavailableError
from streamminer.messages import Messages
from streamminer.pipeline.ingest.logs import Logs
from streamminer.pipeline.rejected import publish_rejections
from streamminer.pipeline.state import chunks, layout
from streamminer.pipeline.state.progress import Brake, Lead
from streamminer.pipeline.state.source import Source
from streamminer.ports import (
    Batch,
    Broker,
    Chunk,
    Consumer,
    LogHead,
    NoTopicError,
    OutOfRangeError,
    Store,
)
from streamminer.settings import Settings
from streamminer.sources.feed import Decoder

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


@dataclass
class _Log:
    """What this worker takes a log to be. The store refuses a write that rests on anything else."""

    head: LogHead
    source: Source
    tail: _Tail | None = None
    held: bool = False

    @property
    def kafka_next(self) -> int:
        return self.head.next - self.source.base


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
        self._decoder = Decoder(settings)
        self._keeper = Logs(broker, store, settings, self._decoder)
        self._brake = Brake(store, settings.max_lead)
        self._consumer: Consumer | None = None
        self._logs: dict[int, _Log] = {}
        self._reported: set[int] = set()
        self._unsure: set[int] = set()
        self._doubt = self._refused = False
        self._stored_ns = self._check_at_ns = 0

    def step(self, timeout_s: float = 0) -> bool:
        """Store what one poll brings, and say whether to go on at once."""
        consumer = self._consumer or self._join()
        try:
            return self._step(consumer, timeout_s)
        except NoTopicError as error:
            if error.topic == self._settings.topic("transactions"):
                raise UnavailableError(f"{error}: it is read once it is created again") from None
            raise

    def close(self) -> None:
        """Say that this worker has stopped, and leave the group."""
        with suppress(StreamminerError):
            for partition in self._reported:
                self._store.note_seen(partition, 0, held=False)
        if self._consumer:
            self._consumer.close()

    def _step(self, consumer: Consumer, timeout_s: float) -> bool:
        started_s = time.monotonic()
        self._recover(consumer)
        try:
            batches = consumer.poll(timeout_s)
        except OutOfRangeError:
            self._unsure, self._doubt = set(self._logs), True
            return True
        self._unsure.update(each.partition for each in batches if each.end > each.start)
        self._logs = {each.partition: self._logs[each.partition] for each in batches}
        busy = self._take(consumer, batches) if batches else False
        if timeout_s and not (busy and any(b.topic_end - b.end >= _FULL_CHUNK for b in batches)):
            time.sleep(max(0, started_s + _SHORTEST_ROUND_S - time.monotonic()))
        return busy or bool(self._unsure)

    def _take(self, consumer: Consumer, batches: list[Batch]) -> bool:
        # The miner must hear that a partition is behind before another one runs ahead.
        for batch in batches:
            self._note_end(batch)
        stale = self._check_logs()
        batches = [batch for batch in batches if batch.partition not in stale]
        leads = {at: Lead(*each.head[:2], each.held) for at, each in self._logs.items()}
        held, urgent = self._brake.decide(leads, full=self._refused)
        busy, stored = False, {}
        for batch in sorted(batches, key=lambda each: each.partition not in urgent):
            at, state = batch.partition, self._logs[batch.partition]
            hold = at in held and batch.topic_end > state.kafka_next
            if hold or state.held:
                busy |= not hold
                self._hold(consumer, batch, hold)
            elif batch.end > batch.start:
                busy, parts = True, _cut(batch, state.source.counted_until - state.source.base)
                if all(self._commit(part, urgent=at in urgent) for part in parts):
                    self._unsure.remove(at)
                    stored[at] = batch.end
        consumer.commit(stored)
        return busy

    def _hold(self, consumer: Consumer, batch: Batch, hold: bool) -> None:
        """Wait at a partition's end, where little comes and its lag is heard, or else go back."""
        at, state = batch.partition, self._logs[batch.partition]
        consumer.seek(at, batch.topic_end if hold else state.kafka_next)
        changed, state.held = hold != state.held, hold
        if batch.end > batch.start:
            self._unsure.discard(at)
        if changed:
            log.debug("Partition %d %s.", at, "waits for the miners" if hold else "is read again")
            self._store.note_seen(at, self._now_ns() // 1_000, held=hold)

    def _commit(self, batch: Batch, *, urgent: bool) -> bool:
        """Store one batch, unless another worker has moved its partition on."""
        messages, rejections, skipped = self._decoder.decode(batch, self._now_ns() // 1_000)
        source, tally = self._logs[batch.partition].source, Counter[str]()
        if source.base + batch.start >= source.counted_until:
            # 1. Kafka acknowledges the rejected. After a crash here, they are sent again.
            values = dict(zip(batch.offsets, batch.values, strict=True)) if rejections else {}
            rejected = [values[rejection.offset] for rejection in rejections]
            publish_rejections(self._broker, self._settings, rejections, rejected)
            tally.update(f"rejected:{rejection.reason}" for rejection in rejections)
            tally.update(read=len(batch.values), skipped=skipped)
        # 2. The chunk, its tally and the next offset are stored as one, or not at all.
        messages["offset"][:] += source.base
        self._stamp(messages, batch.partition)
        return self._append(batch, messages, tally, urgent)

    def _append(self, batch: Batch, messages: Messages, tally: Counter[str], urgent: bool) -> bool:
        state = self._logs[batch.partition]
        start, end, topic_end = (state.source.base + offset for offset in batch[1:4])
        if state.tail and len(messages) < _FULL_CHUNK:
            tail = _Tail(state.tail.start, Messages.concat([state.tail.messages, messages]))
        else:
            tail = _Tail(start, messages)
        chunk = Chunk(tail.start, end, chunks.encode(tail.messages))
        was_refused, self._refused = self._refused, True
        stored = self._store.append(
            batch.partition, start, chunk, topic_end, tally, state.head.source, urgent=urgent
        )
        self._refused = was_refused and urgent
        if stored:
            state.head = state.head._replace(next=end)
            state.tail = tail if len(tail.messages) < _FULL_CHUNK else None
        return stored

    def _stamp(self, messages: Messages, partition: int) -> None:
        first_tick = max(self._now_ns(), self._stored_ns) // _TICK_NS + 1
        ticks = first_tick + np.arange(len(messages))
        messages["stored_ns"][:] = ticks * _TICK_NS + partition % _TICK_NS
        self._stored_ns = int(messages["stored_ns"].max(initial=self._stored_ns))

    def _note_end(self, batch: Batch) -> None:
        state = self._logs[batch.partition]
        if (end := state.source.base + batch.topic_end) > state.head.topic_end:
            self._store.note_end(batch.partition, end, state.head.source)
            state.head = state.head._replace(topic_end=end)

    def _join(self) -> Consumer:
        layout.create_input_topic(self._broker, self._settings)
        layout.create_output_topics(self._broker, self._settings)
        self._keeper.inspect(())
        topic, group = self._settings.topic("transactions"), f"{self._settings.name}.ingest"
        self._consumer = self._broker.consume(topic, group, self._resume)
        return self._consumer

    def _resume(self, partition: int) -> int:
        self._reload([partition])
        return self._logs[partition].kafka_next

    def _reload(self, partitions: list[int]) -> None:
        """Forget whatever was assumed about some logs."""
        heads = self._keeper.inspect(partitions, doubt=self._doubt)
        for at in partitions:
            head = heads.get(at) or LogHead(0, 0, 0, 0, {})  # A new topic may lack the partition.
            # Stamps go on rising, even if the last worker's wall clock was ahead of this one's.
            stamps = self._keeper.last_messages(at, head)["stored_ns"]
            self._stored_ns = int(stamps.max(initial=self._stored_ns))
            self._logs[at] = _Log(head, Source.of(head))

    def _recover(self, consumer: Consumer) -> None:
        """Go back to the stored offset wherever a batch may not have been stored."""
        if unsure := sorted(self._unsure):
            self._reload(unsure)
            for partition in unsure:
                consumer.seek(partition, self._logs[partition].kafka_next)
        self._unsure, self._doubt = set(), False

    def _check_logs(self) -> set[int]:
        """Now and then, show a sign of life, and name the logs that are not what they were."""
        now_ns = self._now_ns()
        if now_ns < self._check_at_ns and self._reported >= self._logs.keys():
            return set()
        heads = self._keeper.inspect(self._logs)
        now = {at: (head.next, head.source) for at, head in heads.items()}
        stale = {
            at for at, it in self._logs.items() if now.get(at) != (it.head.next, it.head.source)
        }
        self._unsure |= stale
        for at in heads:
            held = at in self._logs and self._logs[at].held
            self._store.note_seen(at, now_ns // 1_000, held=held)
        self._check_at_ns, self._reported = now_ns + _CHECK_EVERY_NS, set(heads)
        return stale


def _cut(batch: Batch, boundary: int) -> Iterator[Batch]:
    """Cut a batch at an offset, and into parts that are not too large. No offset is left out."""
    inner = {*batch.offsets[_LARGEST_BATCH::_LARGEST_BATCH]}
    inner |= {boundary} if batch.start < boundary < batch.end else set()
    for start, end in pairwise([batch.start, *sorted(inner), batch.end]):
        rows = slice(bisect_left(batch.offsets, start), bisect_left(batch.offsets, end))
        columns = batch.offsets[rows], batch.times_ms[rows], batch.values[rows]
        yield Batch(batch.partition, start, end, batch.topic_end, *columns)
