"""Topics and consumer groups in process."""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice
from threading import Condition
from zlib import crc32

from streamminer.adapters.memory.partition import Partition
from streamminer.errors import StateError
from streamminer.ports import (
    MAX_RECORD_BYTES,
    Batch,
    Extent,
    NoTopicError,
    OutOfRangeError,
    Record,
    Topic,
)

POLL_RECORDS = 4_000
_PUBLISH_RECORDS = 1_000


class _Topic:
    def __init__(self, name: str, partitions: int) -> None:
        self.name = name
        self.id = str(uuid.uuid4())
        self.partitions = [Partition(number) for number in range(partitions)]
        self.changed = Condition()
        """Guards the partitions and the groups, and wakes polls when either changes."""
        self.groups: defaultdict[str, list[MemoryConsumer]] = defaultdict(list)
        self._turns = count()

    def append(self, records: Iterable[Record], time_ms: int) -> None:
        partitions = self.partitions
        with self.changed:
            self.changed.notify_all()
            for record in records:
                choice = next(self._turns) if record.key is None else crc32(record.key)
                partitions[choice % len(partitions)].append(record, time_ms)

    def partition(self, number: int) -> Partition:
        """One that went with an earlier topic of this name is empty."""
        return self.partitions[number] if number < len(self.partitions) else Partition(number)

    def lay_out(self, kept: list[Partition], partitions: int) -> None:
        self.partitions = [*kept, *map(Partition, range(len(kept), partitions))]
        for group in self.groups:
            self.rebalance(group)

    def rebalance(self, group: str) -> None:
        members = self.groups[group]
        for rank, member in enumerate(members):
            member.assign(self.partitions[rank :: len(members)])
        self.changed.notify_all()


class MemoryConsumer:
    """A member of an in-process group."""

    def __init__(self, topic: _Topic, group: str, resume: Callable[[int], int]) -> None:
        self._topic = topic
        self._group = group
        self._resume = resume
        self._assigned: list[Partition] = []
        self._positions: dict[int, int] = {}
        self._topic_id = topic.id
        with topic.changed:
            topic.groups[group].append(self)
            topic.rebalance(group)

    def assign(self, partitions: list[Partition]) -> None:
        """Take a new share of the topic, keeping the positions in what it had already."""
        self._assigned = partitions
        kept = {partition.number for partition in partitions} & self._positions.keys()
        self._positions = {number: self._positions[number] for number in kept}

    def poll(self, timeout_s: float) -> list[Batch]:
        """Wait at most this long for records, and give a batch for every assigned partition."""
        with self._topic.changed:
            self._topic.changed.wait_for(self._has_unread, timeout_s)
            limit = max(1, POLL_RECORDS // max(1, len(self._assigned)))
            batches = [part.read(self._position(part), limit) for part in self._assigned]
            self._check_id()
            self._positions = {batch.partition: batch.end for batch in batches}
            return batches

    def seek(self, partition: int, offset: int) -> None:
        """Make an assigned partition's next batch start here."""
        with self._topic.changed:
            if partition in self._positions:
                self._positions[partition] = offset

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Do nothing: no lag tool can look inside this process."""

    def close(self) -> None:
        """Leave the group."""
        with self._topic.changed:
            if self in (members := self._topic.groups[self._group]):
                members.remove(self)
                self.assign([])
                self._topic.rebalance(self._group)

    def _check_id(self) -> None:
        if self._topic_id != self._topic.id:
            self._topic_id, self._positions = self._topic.id, {}
            raise OutOfRangeError(f"the topic {self._topic.name} was deleted and created again")

    def _has_unread(self) -> bool:
        return any(self._position(partition) < partition.end for partition in self._assigned)

    def _position(self, partition: Partition) -> int:
        if partition.number not in self._positions:
            self._positions[partition.number] = self._resume(partition.number)
        self._check_id()
        position = self._positions[partition.number]
        if not partition.first <= position <= partition.end:
            raise OutOfRangeError(
                f"offset {position} is outside partition {partition.number} of "
                f"{self._topic.name}, which holds {partition.first} up to {partition.end}"
            )
        return position


class MemoryBroker:
    """The ``Broker`` port in process. ``now_ms`` stamps the records, by default with the time."""

    max_record_bytes: float = MAX_RECORD_BYTES

    def __init__(self, now_ms: Callable[[], int] | None = None) -> None:
        self._now_ms = now_ms or (lambda: time.time_ns() // 1_000_000)
        self._topics: dict[str, _Topic] = {}

    def create(
        self, topic: str, *, partitions: int, compacted: bool = False, kept_days: int | None = None
    ) -> None:
        """Create a topic unless it exists, and compact it if asked to."""
        found = self._topics.get(topic) or self._topics.setdefault(topic, _Topic(topic, partitions))
        if compacted:
            with found.changed:
                for partition in found.partitions:
                    partition.compact()

    def describe(self, topic: str) -> Topic:
        """Look up a topic that exists."""
        found = self._find(topic)
        with found.changed:
            return Topic(found.id, [Extent(part.first, part.end) for part in found.partitions])

    def offset_at(self, topic: str, partition: int, time_ms: int) -> int:
        """Find the first record at or after a time, or else the partition's end."""
        found = self._find(topic)
        with found.changed:
            return found.partition(partition).offset_at(time_ms)

    def publish(self, topic: str, records: Iterable[Record]) -> None:
        """Append records, in order for each key."""
        # The iterable may be slow or endless, so it is drawn from outside the lock.
        remaining = iter(records)
        while drawn := list(islice(remaining, _PUBLISH_RECORDS)):
            if any(len(value or b"") > self.max_record_bytes for _, value, _ in drawn):
                raise StateError(f"a record is over {self.max_record_bytes:,} bytes")
            self._find(topic).append(drawn, self._now_ms())

    def scan(self, topic: str) -> Iterator[Record]:
        """Read a whole topic up to its present end, tombstones too."""
        found = self._find(topic)
        with found.changed:
            return chain(*[partition.records() for partition in found.partitions])

    def look_up(self, topic: str, partition: int, offsets: Sequence[int]) -> list[bytes | None]:
        """Read the values at some offsets, with ``None`` for a record that is gone."""
        found = self._find(topic)
        with found.changed:
            return list(map(found.partition(partition).value_at, offsets))

    def consume(self, topic: str, group: str, resume: Callable[[int], int]) -> MemoryConsumer:
        """Join a group. Within ``poll``, ``resume`` gives each new partition's first offset."""
        return MemoryConsumer(self._find(topic), group, resume)

    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        """Free the records below an offset, as retention does in Kafka."""
        found = self._find(topic)
        with found.changed:
            found.partitions[partition].delete_before(offset)

    def delete_from(self, topic: str, partition: int, offset: int) -> None:
        """Drop the records from an offset on, as a leader that was not in step does in Kafka."""
        found = self._find(topic)
        with found.changed:
            found.partitions[partition].delete_from(offset)

    def resize(self, topic: str, partitions: int, *, anew: bool = False) -> None:
        """Add partitions up to a number. With ``anew``, delete the topic and create it again."""
        found = self._find(topic)
        with found.changed:
            found.id = str(uuid.uuid4()) if anew else found.id
            found.lay_out([] if anew else found.partitions, partitions)

    def close(self) -> None:
        """Do nothing: there is no connection."""

    def _find(self, topic: str) -> _Topic:
        if topic not in self._topics:
            raise NoTopicError(topic)
        return self._topics[topic]
