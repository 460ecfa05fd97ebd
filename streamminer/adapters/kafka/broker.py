"""The ``Broker`` port on Kafka, put together from its parts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from streamminer.adapters.kafka.clients import Pool
from streamminer.adapters.kafka.consumer import GroupConsumer, Member, OnAssignment
from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.adapters.kafka.member import PythonMember
from streamminer.adapters.kafka.reader import open_reader
from streamminer.adapters.kafka.sender import PythonSender, Sender
from streamminer.adapters.kafka.topics import Topics
from streamminer.ports import Extent, Record, Topic


class KafkaBroker:
    """A Kafka cluster. Another client may consume and publish; kafka-python does the rest."""

    def __init__(
        self,
        endpoint: Endpoint,
        member: Callable[[Endpoint, str, str, OnAssignment], Member] = PythonMember,
        sender: Callable[[Endpoint], Sender] = PythonSender,
    ) -> None:
        self._endpoint = endpoint
        self._member = member
        self._topics = Topics(endpoint)
        self._senders = Pool(partial(sender, endpoint))

    def create(
        self, topic: str, *, partitions: int, compacted: bool = False, kept_days: int | None = None
    ) -> None:
        """Create a topic unless it exists, and wait until it can be used."""
        self._topics.create(topic, partitions, compacted, kept_days)
        with self._senders.borrow():  # A producer takes half a second to get its id: start now.
            pass

    def describe(self, topic: str) -> Topic:
        """Look up a topic that exists. Its ends stop at the first open transaction."""
        return self._topics.describe(topic)

    def offset_at(self, topic: str, partition: int, time_ms: int) -> int:
        """Find the first record at or after a time, or else the partition's end."""
        return self._topics.offset_at(topic, partition, time_ms)

    def publish(self, topic: str, records: Iterable[Record]) -> None:
        """Append records, in order for each key, and return once all are acknowledged."""
        remaining = iter(records)
        if first := list(islice(remaining, 1)):
            self._topics.require(topic)  # a producer would wait out its timeout, and not say why
            with self._senders.borrow() as sender:
                sender.send(topic, chain(first, remaining))

    def scan(self, topic: str) -> Iterator[Record]:
        """Read a whole topic up to its present end, tombstones too, in order for each key."""
        return self._read(topic, self._topics.describe(topic, "read_uncommitted").partitions)

    def look_up(self, topic: str, partition: int, offsets: Sequence[int]) -> list[bytes | None]:
        """Read the values at some rising offsets, with ``None`` for a record that is gone."""
        extents = self._topics.describe(topic).partitions
        if partition >= len(extents):  # The topic has just been created again.
            return [None] * len(offsets)
        first, end = extents[partition]
        with open_reader(self._endpoint, topic) as reader:
            found = reader.values(partition, [each for each in offsets if first <= each < end])
        return [found.get(offset) for offset in offsets]

    def consume(self, topic: str, group: str, resume: Callable[[int], int]) -> GroupConsumer:
        """Give a member of a group, which joins in its first polls."""
        join = partial(self._member, self._endpoint, topic, group)
        return GroupConsumer(self._topics, topic, join, resume)

    def close(self) -> None:
        """Release the connections."""
        self._senders.close()
        self._topics.close()

    def _read(self, topic: str, extents: list[Extent]) -> Iterator[Record]:
        if all(first == end for first, end in extents):
            return  # Connecting would take longer than a refresh does.
        with open_reader(self._endpoint, topic) as reader:
            for each in reader.records(dict(enumerate(extents))):
                yield Record(each.key, each.value, tuple(each.headers))
