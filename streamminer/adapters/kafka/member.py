"""A member of a consumer group on kafka-python."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from operator import attrgetter
from threading import Thread
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)

from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.clients import open_client
from streamminer.adapters.kafka.consumer import Fetched, OnAssignment
from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.adapters.kafka.failures import calling
from streamminer.adapters.kafka.reader import UnreadableError, open_reader, poll, positions
from streamminer.ports import OutOfRangeError

_COLUMNS: list[Callable[[Any], Any]] = [attrgetter(f) for f in ("offset", "timestamp", "value")]
_JOIN_POLL_MS = 100


class PythonMember(ConsumerRebalanceListener):  # type: ignore[misc]
    """A ``Member`` on kafka-python.

    That client throws away a join that ends between two polls. So during a rebalance a thread
    of its own polls without a break, and nothing else touches the client.
    """

    def __init__(
        self, endpoint: Endpoint, topic: str, group: str, on_assignment: OnAssignment
    ) -> None:
        self._endpoint = endpoint
        self._topic = topic
        self._on_assignment = on_assignment
        self._unassigned = True
        self._closing = False
        self._joiner: Thread | None = None
        self._join_error: Exception | None = None
        with calling(endpoint, topic, "Read"):
            self._client = open_client(KafkaConsumer, endpoint, config.member(endpoint, group))
        self._client.subscribe([topic], listener=self)

    @property
    def rebalancing(self) -> bool:
        """Whether it is waiting for an assignment."""
        return self._unassigned or self._joiner is not None

    def start_at(self, positions: Mapping[int, int]) -> None:
        """Read each assigned partition from a position."""
        for where in self._client.assignment():
            if positions[where.partition] < 0:
                raise OutOfRangeError(f"{positions[where.partition]} is not an offset")
            self._client.seek(where, positions[where.partition])
            self._client.resume(where)

    def read(self, timeout_s: float) -> dict[int, Fetched]:
        """Wait at most this long for records."""
        with calling(self._endpoint, self._topic, "Read"):
            fetched = {} if self.rebalancing else self._poll(timeout_s)
            if self.rebalancing:
                self._await_join(timeout_s)
                return {}
            return {
                where.partition: Fetched(
                    end, *[list(map(column, fetched.get(where, ()))) for column in _COLUMNS]
                )
                for where, end in positions(self._client).items()
            }

    def high_watermark(self, partition: int) -> int:
        """Give the end that came with the last fetch, or 0."""
        with suppress(errors.IllegalStateError):  # A rebalance has just taken the partition.
            return self._client.highwater(TopicPartition(self._topic, partition)) or 0
        return 0

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Send offsets to the group, without waiting or failing."""
        marks = {
            TopicPartition(self._topic, partition): OffsetAndMetadata(offset, "", -1)
            for partition, offset in offsets.items()
        }
        with suppress(errors.KafkaError):
            self._client.commit_async(marks)

    def close(self) -> None:
        """Leave the group."""
        self._closing = True
        if self._joiner:
            self._joiner.join()
        with suppress(errors.KafkaError):
            self._client.close(autocommit=False, timeout_ms=config.CONNECT_TIMEOUT_MS)

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        """Note that a rebalance has begun. Like the next two, this runs on the client's thread."""
        self._unassigned = True

    def on_partitions_lost(self, lost: Collection[Any]) -> None:
        """Note that the group has gone on without this member."""
        self._unassigned = True
        self._on_assignment(frozenset())

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        """Hold the partitions until ``start_at``."""
        for where in assigned:
            self._client.pause(where)
            self._client.seek(where, 0)  # a poll fails on any partition without a position
        self._on_assignment(frozenset(where.partition for where in assigned))
        self._unassigned = False

    def _poll(self, timeout_s: float) -> Any:
        try:
            return poll(self._client, self._topic, timeout_s)
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            raise OutOfRangeError(str(error)) from error
        except UnreadableError as error:
            if "StopIteration" in str(error) and self._skip_to_records():
                return {}
            raise

    def _skip_to_records(self) -> bool:
        """Step over markers, since the client fails on one that compaction has left empty."""
        moved = False
        with open_reader(self._endpoint, self._topic) as reader:
            for where, start in positions(self._client).items():
                if (offset := reader.next_offset(where.partition, start)) > start:
                    self._client.seek(where, offset)
                    moved = True
        return moved

    def _await_join(self, timeout_s: float) -> None:
        if not self._joiner:
            self._joiner = Thread(target=self._join, name="kafka-join", daemon=True)
            self._joiner.start()
        self._joiner.join(timeout_s)
        if not self._joiner.is_alive():
            error, self._joiner, self._join_error = self._join_error, None, None
            if error:
                raise error

    def _join(self) -> None:
        try:
            # A leader that has not yet seen the topic deals out nothing, and can then stall.
            self._client.beginning_offsets([TopicPartition(self._topic, 0)])
            while self._unassigned and not self._closing:
                self._client.poll(_JOIN_POLL_MS)
        except Exception as error:
            self._join_error = error
