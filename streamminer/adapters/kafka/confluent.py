"""Consuming and publishing through confluent-kafka: the ``fast`` extra."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.clients import refused, unavailable
from streamminer.adapters.kafka.consumer import Fetched, OnAssignment
from streamminer.adapters.kafka.reader import UnreadableError
from streamminer.errors import StreamminerError
from streamminer.ports import OutOfRangeError, Record

_PASSING = {
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._RESOLVE,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    # Whether a topic is really missing is asked separately.
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    KafkaError.REQUEST_TIMED_OUT,
    # An idempotent producer gives up after a broker loses its records, but a new one works.
    KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER,
    KafkaError.UNKNOWN_PRODUCER_ID,
    KafkaError._FATAL,
}
_OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}
_UNREADABLE = {KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG, KafkaError._NOT_IMPLEMENTED}


class ConfluentMember:
    """A ``Member`` on confluent-kafka."""

    def __init__(self, servers: str, topic: str, group: str, on_assignment: OnAssignment) -> None:
        self.rebalancing = True
        self._servers = servers
        self._topic = topic
        self._on_assignment = on_assignment
        self._client = Consumer(config.confluent_member(servers, group))
        self._client.subscribe(
            [topic], on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
        )

    def start_at(self, positions: Mapping[int, int]) -> None:
        """Read each assigned partition from a position."""
        if min(positions.values(), default=0) < 0:  # the client's codes for either end
            raise OutOfRangeError(f"{min(positions.values())} is not an offset")
        try:
            self._client.assign(self._marks(positions))
        except KafkaException as error:
            raise _translate(error.args[0], self._servers, self._topic) from error

    def read(self, timeout_s: float) -> dict[int, Fetched]:
        """Wait at most this long for records."""
        try:
            # Asked for many, the client waits until it has them all.
            messages = self._client.consume(1, timeout_s)
            messages += self._client.consume(config.POLL_RECORDS - 1, 0)
        except KafkaException as error:
            raise _translate(error.args[0], self._servers, self._topic) from error
        by_partition: dict[Any, list[Message]] = {}
        for partition, run in groupby(messages, Message.partition):
            by_partition.setdefault(partition, []).extend(run)
        return {partition: self._columns(run) for partition, run in by_partition.items()}

    def high_watermark(self, partition: int) -> int:
        """Give the end that came with the last fetch, or 0."""
        where = TopicPartition(self._topic, partition)
        return max(0, self._client.get_watermark_offsets(where, cached=True)[1])

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Send offsets to the group, without waiting or failing."""
        with suppress(KafkaException):
            self._client.commit(offsets=self._marks(offsets), asynchronous=True)

    def close(self) -> None:
        """Leave the group."""
        with suppress(KafkaException):
            self._client.close()

    def _columns(self, messages: list[Any]) -> Fetched:
        end = 0
        if events := list(filter(Message.error, messages)):
            for event in events:
                if event.error().code() != KafkaError._PARTITION_EOF:
                    raise _translate(event.error(), self._servers, self._topic)
            # The end of a partition, which may lie past markers and aborted records.
            end = events[-1].offset()
            messages = [message for message in messages if not message.error()]
        if not messages:
            return Fetched(end)
        first, last = messages[0].offset(), messages[-1].offset()
        gapless = last - first + 1 == len(messages)
        return Fetched(
            max(end, last + 1),
            range(first, last + 1) if gapless else [message.offset() for message in messages],
            list(map(itemgetter(1), map(Message.timestamp, messages))),
            list(map(Message.value, messages)),
        )

    def _marks(self, offsets: Mapping[int, int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, number, offset) for number, offset in offsets.items()]

    def _assigned(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        client.assign([])  # or else it would start from the group's committed offsets
        self._on_assignment(frozenset(where.partition for where in partitions))
        self.rebalancing = False

    def _revoked(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        self.rebalancing = True

    def _lost(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        self.rebalancing = True
        self._on_assignment(frozenset())


class ConfluentSender:
    """A ``Sender`` on confluent-kafka."""

    def __init__(self, servers: str) -> None:
        self._servers = servers
        failures: list[KafkaError] = []
        self._failures = failures
        report = {"on_delivery": lambda error, _: failures.append(error)}
        self._producer = Producer(config.confluent_producer(servers) | report)

    def send(self, topic: str, records: Iterable[Record]) -> None:
        """Return once all the records are acknowledged."""
        produce = self._producer.produce
        try:
            for key, value, headers in records:
                while not self._failures:
                    try:
                        produce(topic, value, key, headers=list(headers) if headers else None)
                        break
                    except BufferError:
                        self._producer.poll(0.002)  # Only a failure would end it early.
                else:
                    raise KafkaException(self._failures[0])
            self._producer.flush()
            if self._failures:
                raise KafkaException(self._failures[0])
        except KafkaException as error:
            raise _translate(error.args[0], self._servers, topic) from error

    def close(self) -> None:
        """Drop whatever is unsent."""
        self._producer.purge()
        self._producer.close()


def _translate(error: KafkaError, servers: str, topic: str) -> StreamminerError:
    if error.code() in _OUT_OF_RANGE:
        return OutOfRangeError(error.str())
    if error.code() in _UNREADABLE:
        return UnreadableError(f"a batch of the topic {topic} cannot be read: {error.str()}")
    if error.code() in _PASSING or error.retriable():
        return unavailable(servers, error.str())
    return refused(servers, topic, error.str())
