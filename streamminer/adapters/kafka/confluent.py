"""Consuming and publishing through confluent-kafka: the ``fast`` extra."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from kafka import errors

from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.consumer import Fetched, OnAssignment
from streamminer.adapters.kafka.endpoint import Config, Endpoint
from streamminer.adapters.kafka.failures import diagnose, translate, unavailable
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
    KafkaError._FATAL,  # to this client: a new one may work, or will be told why not
}
_SIGN_IN = {KafkaError._AUTHENTICATION, KafkaError._SSL}
_OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}
_UNREADABLE = {KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG, KafkaError._NOT_IMPLEMENTED}


class _SignInErrors:
    """A client's last failure to sign in, which it reports only to a callback."""

    def __init__(self) -> None:
        self._last: KafkaError | None = None

    @property
    def config(self) -> Config:
        return {"error_cb": self._note}

    def take(self) -> KafkaError | None:
        error, self._last = self._last, None
        return error

    def _note(self, error: KafkaError) -> None:
        if error.code() in _SIGN_IN:
            self._last = error


class ConfluentMember:
    """A ``Member`` on confluent-kafka."""

    def __init__(
        self, endpoint: Endpoint, topic: str, group: str, on_assignment: OnAssignment
    ) -> None:
        self.rebalancing = True
        self._endpoint = endpoint
        self._topic = topic
        self._on_assignment = on_assignment
        self._group = group
        self._sign_in = _SignInErrors()
        self._client = Consumer(config.confluent_member(endpoint, group) | self._sign_in.config)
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
            raise self._failure(error.args[0]) from error

    def read(self, timeout_s: float) -> dict[int, Fetched]:
        """Wait at most this long for records."""
        try:
            # Asked for many, the client waits until it has them all.
            messages = self._client.consume(1, timeout_s)
            messages += self._client.consume(config.POLL_RECORDS - 1, 0)
        except KafkaException as error:
            raise self._failure(error.args[0]) from error
        if not messages and (refusal := self._sign_in.take()):
            raise self._failure(refusal)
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
                    raise self._failure(event.error())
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

    def _failure(self, error: KafkaError) -> StreamminerError:
        if error.code() == KafkaError._MAX_POLL_EXCEEDED:
            self._lost(self._client, [])  # The next assign() would make it a mere revocation.
        if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            denial = errors.GroupAuthorizationFailedError(self._group)
            return translate(self._endpoint, self._topic, "Read", denial)
        return _translate(error, self._endpoint, self._topic, "Read")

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

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        failures: list[KafkaError] = []
        self._failures = failures
        self._sign_in = _SignInErrors()
        report = {"on_delivery": lambda error, _: failures.append(error)} | self._sign_in.config
        self._producer = Producer(config.confluent_producer(endpoint) | report)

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
            cause = error.args[0]
            if cause.code() == KafkaError._MSG_TIMED_OUT:
                cause = self._sign_in.take() or cause
            raise _translate(cause, self._endpoint, topic, "Write") from error

    def close(self) -> None:
        """Drop whatever is unsent."""
        self._producer.purge()
        self._producer.close()


def _translate(
    error: KafkaError, endpoint: Endpoint, topic: str, operation: str
) -> StreamminerError:
    if error.code() in _OUT_OF_RANGE:
        return OutOfRangeError(error.str())
    if error.code() in _UNREADABLE:
        return UnreadableError(f"a batch of the topic {topic} cannot be read: {error.str()}")
    if error.code() in _PASSING or error.retriable():
        return unavailable(endpoint, error.str())
    if error.code() in _SIGN_IN:  # These are also its words for a broker that hung up.
        return diagnose(endpoint, error.str())
    # A broker's own codes mean the same in both clients, and the client's are negative.
    kind = errors.for_code(error.code()) if error.code() > 0 else errors.KafkaError
    return translate(endpoint, topic, operation, kind(error.str()))
