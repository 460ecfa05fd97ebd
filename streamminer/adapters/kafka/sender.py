"""Publishing through kafka-python."""

import random
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

from kafka import KafkaProducer, Serializer, errors
from kafka.partitioner import murmur2

from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.clients import open_client
from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.adapters.kafka.failures import calling
from streamminer.ports import Record

_DELIVERY_TIMEOUT_S = config.DELIVERY_TIMEOUT_MS / 1000
_LEAST_RECORD_BYTES = config.UNACKNOWLEDGED_BYTES // config.UNACKNOWLEDGED_RECORDS


class Sender(Protocol):
    """An idempotent producer of either client, used by one thread at a time."""

    def send(self, topic: str, records: Iterable[Record]) -> None:
        """Return once all the records are acknowledged."""

    def close(self) -> None:
        """Drop whatever is unsent: delivered late, it could overwrite a newer record."""


class _Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        # Only the futures tell what was sent: this also raises when a batch is split. And close()
        # flushes first, so it would stay open and sending.
        with suppress(errors.KafkaError):
            super().flush(timeout)


class _ValueOfRecord(Serializer):  # type: ignore[misc]
    # send() refuses a record with neither key nor value, which Kafka allows.
    def serialize(self, topic: str, headers: object, data: Record) -> bytes | None:
        return data.value


class PythonSender:
    """A ``Sender`` on kafka-python."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._turns = count(random.getrandbits(16))
        with calling(endpoint, "", "Write"):
            settings = config.producer(endpoint) | {"value_serializer": _ValueOfRecord()}
            self._producer = open_client(_Producer, endpoint, settings)

    def send(self, topic: str, records: Iterable[Record]) -> None:
        """Return once all the records are acknowledged."""
        # The producer's own buffer has no bound.
        waiting: deque[tuple[Any, int]] = deque()
        waiting_bytes = 0
        with calling(self._endpoint, topic, "Write"):
            partitions = len(self._producer.partitions_for(topic))
            for record in records:
                key, value, headers = record
                partition = self._partition(key, partitions)
                future = self._producer.send(topic, record, key, list(headers), partition)
                size = max(len(value or b""), _LEAST_RECORD_BYTES)
                waiting.append((future, size))
                waiting_bytes += size
                while waiting_bytes > config.UNACKNOWLEDGED_BYTES:
                    future, size = waiting.popleft()
                    future.get(_DELIVERY_TIMEOUT_S)
                    waiting_bytes -= size
            self._producer.flush(config.PYTHON_LINGER_MS / 1000)
            for future, _ in waiting:
                future.get(_DELIVERY_TIMEOUT_S)

    def close(self) -> None:
        """Drop whatever is unsent."""
        self._producer.close(timeout=0)

    def _partition(self, key: bytes | None, partitions: int) -> int:
        if key is None or partitions == 1:
            return next(self._turns) % partitions
        return int(murmur2(key) & 0x7FFFFFFF) % partitions
