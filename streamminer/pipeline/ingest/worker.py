"""Ingest: from the input topic to each partition's log in the store."""

import logging
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise

from streamminer.errors import StreamminerError, UnavailableError
from streamminer.messages import Rejection
from streamminer.pipeline.ingest.appender import FULL_CHUNK, Appender, Stamps
from streamminer.pipeline.ingest.brake import Brake
from streamminer.pipeline.ingest.logs import Logs
from streamminer.pipeline.rejected import publish_rejections
from streamminer.pipeline.state import layout
from streamminer.ports import Batch, Broker, Consumer, LogHead, NoTopicError, OutOfRangeError, Store
from streamminer.settings import Settings
from streamminer.sources.feed import Decoder

log = logging.getLogger(__name__)

# Larger batches decode more slowly, since they fall out of the cache.
_LARGEST_BATCH = 2_500
# Each poll costs a write or two for each partition, however little it brings. So a worker that is
# up to date lets records gather, for this share of a refresh interval and no longer than this.
_GATHERING_SHARE, _LONGEST_GATHERING_S = 0.15, 0.15
_CHECK_EVERY_NS = 2_000_000_000
_WARN_EVERY_S = 60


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
        self._decoder, self._stamps = Decoder(settings), Stamps()
        self._logs = Logs(broker, store, settings, self._decoder)
        self._brake = Brake(store, settings.max_lead)
        self._round_s = min(_GATHERING_SHARE * settings.refresh.seconds, _LONGEST_GATHERING_S)
        self._consumer: Consumer | None = None
        self._appenders: dict[int, Appender] = {}
        self._astray: set[int] = set()
        """The partitions in which the consumer may not stand where the log goes on."""
        self._checked: set[int] = set()
        self._check_at_ns, self._warn_at_s = 0, 0.0

    def step(self, timeout_s: float = 0) -> bool:
        """Store what one poll brings, and say whether to go on at once."""
        consumer = self._consumer or self._join()
        try:
            return self._step(consumer, timeout_s) or bool(self._astray)
        except NoTopicError as error:
            if error.topic == self._settings.topic("transactions"):
                raise UnavailableError(f"{error}: it is read once it is created again") from None
            raise

    def close(self) -> None:
        """Say that this worker has stopped, and leave the group."""
        with suppress(StreamminerError):
            for partition in self._checked:
                self._store.note_seen(partition, 0, held=False)
        if self._consumer:
            self._consumer.close()

    def _step(self, consumer: Consumer, timeout_s: float) -> bool:
        started_s = time.monotonic()
        # 1. Go back to the stored offset wherever the last step may not have stored its batch.
        self._go_back(consumer)
        if batches := self._poll(consumer, timeout_s):
            # 2. The miners must hear that a partition is behind before another one runs ahead.
            for batch in batches:
                self._appenders[batch.partition].note_end(batch.topic_end)
            # 3. Leave out the logs that have changed under this worker.
            changed = self._check_logs()
            batches = [batch for batch in batches if batch.partition not in changed]
        # 4. Store the rest, or leave it in Kafka while the miners are far behind.
        busy = bool(batches) and self._take(consumer, batches)
        if timeout_s and not (busy and sum(b.topic_end - b.end for b in batches) >= FULL_CHUNK):
            time.sleep(max(0, started_s + self._round_s - time.monotonic()))
        return busy

    def _poll(self, consumer: Consumer, timeout_s: float) -> list[Batch]:
        try:
            batches = consumer.poll(timeout_s)
        except OutOfRangeError:
            self._astray, self._appenders = set(self._appenders), {}
            return []
        self._astray.update(each.partition for each in batches if each.end > each.start)
        self._appenders = {each.partition: self._appenders[each.partition] for each in batches}
        return batches

    def _take(self, consumer: Consumer, batches: list[Batch]) -> bool:
        held, urgent = self._brake.decide({at: it.head for at, it in self._appenders.items()})
        busy, stored = False, {}
        for batch in sorted(batches, key=lambda each: each.partition not in urgent):
            at, appender = batch.partition, self._appenders[batch.partition]
            hold = at in held and batch.topic_end > appender.kafka_next
            if hold or appender.head.held:
                busy |= not hold
                self._hold(consumer, batch, hold)
            elif batch.end > batch.start:
                busy, parts = True, _cut(batch, appender.source.kafka_counted_until)
                if all(self._commit(part, urgent=at in urgent) for part in parts):
                    self._astray.remove(at)
                    stored[at] = batch.end
        consumer.commit(stored)
        return busy

    def _hold(self, consumer: Consumer, batch: Batch, hold: bool) -> None:
        """Wait at a partition's end, where little comes and its lag is heard, or else go back."""
        at, appender = batch.partition, self._appenders[batch.partition]
        consumer.seek(at, batch.topic_end if hold else appender.kafka_next)
        self._astray.discard(at)
        if hold != appender.head.held:
            appender.head = appender.head._replace(held=hold)
            log.debug("Partition %d %s.", at, "waits for the miners" if hold else "is read again")
            self._store.note_seen(at, self._now_ns() // 1_000, held=hold)

    def _commit(self, batch: Batch, *, urgent: bool) -> bool:
        """Store one batch, unless another worker has moved its partition on."""
        messages, rejections, skipped = self._decoder.decode(batch, self._now_ns() // 1_000)
        appender, tally = self._appenders[batch.partition], Counter[str]()
        if batch.start >= appender.source.kafka_counted_until:
            # 1. Kafka acknowledges the rejected. After a crash here, they are sent again.
            if rejections:
                self._reject(batch, rejections)
            tally.update(f"rejected:{rejection.reason}" for rejection in rejections)
            tally.update(read=len(batch.values), skipped=skipped)
        # 2. The chunk, its tally and the next offset are stored as one, or not at all.
        self._stamps.stamp(messages, batch.partition, self._now_ns())
        try:
            stored = appender.append(batch, messages, tally, urgent=urgent)
        except UnavailableError:
            self._brake.is_full = True
            raise
        self._brake.is_full &= urgent
        return stored

    def _reject(self, batch: Batch, rejections: list[Rejection]) -> None:
        values = dict(zip(batch.offsets, batch.values, strict=True))
        rejected = [values[rejection.offset] for rejection in rejections]
        publish_rejections(self._broker, self._settings, rejections, rejected)
        if time.monotonic() >= self._warn_at_s:
            self._warn_at_s = time.monotonic() + _WARN_EVERY_S
            log.warning(
                "Rejected %d of a batch of %d, the first as %s. %s",
                *(len(rejections), len(values), rejections[0].reason, rejections[0].explanation),
            )

    def _join(self) -> Consumer:
        layout.create_input_topic(self._broker, self._settings)
        layout.create_output_topics(self._broker, self._settings)
        self._logs.inspect(())
        topic, group = self._settings.topic("transactions"), f"{self._settings.name}.ingest"
        self._consumer = self._broker.consume(topic, group, self._resume)
        return self._consumer

    def _resume(self, partition: int) -> int:
        self._appenders.pop(partition, None)
        self._load({partition})
        return self._appenders[partition].kafka_next

    def _go_back(self, consumer: Consumer) -> None:
        if self._astray:
            self._load(self._astray)
            for partition in sorted(self._astray):
                consumer.seek(partition, self._appenders[partition].kafka_next)
            self._astray = set()

    def _load(self, partitions: set[int]) -> None:
        """Take some logs as they are stored. Kafka may have cut one that was not being read."""
        heads = self._logs.inspect(partitions, doubted=partitions - self._appenders.keys())
        for at in sorted(partitions):
            head = heads.get(at) or LogHead(0, 0, 0, 0, {})  # A new topic may lack the partition.
            self._stamps.follow(self._logs.last_messages(at, head))
            self._appenders[at] = Appender(self._store, at, head)

    def _check_logs(self) -> set[int]:
        """Now and then, show a sign of life, and name the logs that are not what they were."""
        now_ns, own = self._now_ns(), self._appenders
        if now_ns < self._check_at_ns and self._checked >= own.keys():
            return set()
        heads = self._logs.inspect(own)
        changed = {at for at, appender in own.items() if not appender.matches(heads.get(at))}
        self._astray |= changed
        for at in heads:
            self._store.note_seen(at, now_ns // 1_000, held=at in own and own[at].head.held)
        # With a thousand partitions this takes seconds, which must leave time to read them.
        done_ns = self._now_ns()
        self._check_at_ns = done_ns + max(_CHECK_EVERY_NS, done_ns - now_ns)
        self._checked = set(heads)
        return changed


def _cut(batch: Batch, boundary: int) -> Iterator[Batch]:
    """Cut a batch at an offset, and into parts that are not too large. No offset is left out."""
    inner = {*batch.offsets[_LARGEST_BATCH::_LARGEST_BATCH]}
    inner |= {boundary} if batch.start < boundary < batch.end else set()
    for start, end in pairwise([batch.start, *sorted(inner), batch.end]):
        rows = slice(bisect_left(batch.offsets, start), bisect_left(batch.offsets, end))
        columns = batch.offsets[rows], batch.times_ms[rows], batch.values[rows]
        yield Batch(batch.partition, start, end, batch.topic_end, *columns)
