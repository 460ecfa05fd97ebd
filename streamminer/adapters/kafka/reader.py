"""Reading a stretch of a topic outside any group.

This reads aborted records too. The pipeline's own topics have none, and an offset that is looked
up came from a committed record.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.clients import open_client
from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.adapters.kafka.failures import calling, unavailable
from streamminer.errors import StateError
from streamminer.ports import Extent


class UnreadableError(StateError):
    """A batch cannot be unpacked. The client that met it must not be polled again: it hangs."""


def poll(client: Any, topic: str, timeout_s: float) -> Any:
    """Poll a kafka-python consumer, which lets through whatever a codec raises."""
    try:
        return client.poll(timeout_s * 1000)
    except Exception as error:
        damaged = isinstance(error, errors.CorruptRecordError | errors.UnsupportedCodecError)
        if isinstance(error, errors.KafkaError) and not damaged:
            raise
        raise UnreadableError(f"a batch of the topic {topic} cannot be read: {error!r}") from error


def positions(client: Any) -> dict[Any, int]:
    """Give the offset that a kafka-python consumer has reached in each partition that it reads."""
    # Its public position() goes through every partition, so asking it for 1,000 takes seconds.
    # Nor do the records tell: a position also moves past markers and compacted offsets.
    states = list(client._subscription.assignment.items())
    return {where: at.offset for where, it in states if (at := it.position) and not it.paused}


class Reader:
    """Reads one topic's records at given offsets."""

    def __init__(self, client: Any, endpoint: Endpoint, topic: str) -> None:
        self._client = client
        self._endpoint = endpoint
        self._topic = topic

    def records(self, extents: Mapping[int, Extent]) -> Iterator[Any]:
        """Read the records within an extent of each of some partitions."""
        unread = {TopicPartition(self._topic, p): e for p, e in extents.items() if e.first < e.end}
        self._client.assign(list(unread))
        for where, extent in unread.items():
            self._client.seek(where, int(extent.first))
            self._client.resume(where)
        while unread:
            fetched, reached = self._advance(), positions(self._client)
            for where, extent in list(unread.items()):
                yield from (each for each in fetched.get(where, ()) if each.offset < extent.end)
                if reached.get(where, 0) >= extent.end:
                    self._client.pause(where)
                    del unread[where]

    def values(self, partition: int, offsets: Sequence[int]) -> dict[int, bytes | None]:
        """Read the values at some rising offsets below the partition's end."""
        found: dict[int, bytes | None] = {}
        for run in _runs(offsets):
            wanted = set(run)
            records = self.records({partition: Extent(run[0], run[-1] + 1)})
            found |= {each.offset: each.value for each in records if each.offset in wanted}
        return found

    def next_offset(self, partition: int, start: int) -> int:
        """Find the first record from an offset on, or else the partition's end."""
        where = TopicPartition(self._topic, partition)
        end: int = self._client.end_offsets([where])[where]
        return next((each.offset for each in self.records({partition: Extent(start, end)})), end)

    def _advance(self) -> Any:
        """Poll until a position moves, which it can without a record."""
        deadline = time.monotonic() + config.REQUEST_TIMEOUT_MS / 1000
        before = positions(self._client)
        while not (fetched := poll(self._client, self._topic, 0.05)):
            if before != positions(self._client):
                break
            if time.monotonic() > deadline:
                raise unavailable(self._endpoint, f"reading the topic {self._topic} timed out")
        return fetched


@contextmanager
def open_reader(endpoint: Endpoint, topic: str) -> Iterator[Reader]:
    """Connect a reader for the length of a block."""
    with (
        calling(endpoint, topic, "Read"),
        closing(open_client(KafkaConsumer, endpoint, config.reader(endpoint))) as client,
    ):
        yield Reader(client, endpoint, topic)


def _runs(offsets: Sequence[int]) -> list[list[int]]:
    """Split offsets where a new fetch is cheaper than reading on."""
    runs: list[list[int]] = []
    for offset in offsets:
        if not runs or offset - runs[-1][-1] > config.POLL_RECORDS:
            runs.append([])
        runs[-1].append(offset)
    return runs
