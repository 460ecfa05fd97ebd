"""A miner's place in its group. Kafka deals out the control topic's partitions, one a shard."""

from collections.abc import Callable
from contextlib import suppress

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline.state import layout
from streamminer.ports import Broker, Consumer, OutOfRangeError
from streamminer.settings import Settings

_POLL_EVERY_NS = 2_000_000_000


def check_control_topic(topic: str, partitions: int, shards: int) -> None:
    """Refuse a control topic that somebody else made too small to deal out every shard."""
    if partitions < shards:
        raise StateError(
            f"segment_by needs {shards} partitions in the topic {topic}, which has "
            f"{partitions}: add the rest, or some segments would have no miner"
        )


class Membership:
    """Joins at the first poll. ``on_gain`` is told each shard that comes, or comes back."""

    def __init__(
        self,
        broker: Broker,
        settings: Settings,
        now_ns: Callable[[], int],
        on_gain: Callable[[int], None],
    ) -> None:
        self._broker, self._settings, self._now_ns = broker, settings, now_ns
        self._topic, self._on_gain = settings.topic("control"), on_gain
        self._consumer: Consumer | None = None
        self._partitions = self._poll_at_ns = 0

    @property
    def has_joined(self) -> bool:
        return self._consumer is not None

    def poll(self) -> set[int]:
        """Give the shards that this miner has now."""
        consumer = self._consumer or self._join()
        self._poll_at_ns = self._now_ns() + _POLL_EVERY_NS
        try:
            return {batch.partition for batch in consumer.poll(0)}
        except OutOfRangeError:  # A miner wants only the partitions, and none of their records.
            for shard, extent in enumerate(self._broker.describe(self._topic).partitions):
                consumer.seek(shard, extent.end)
            return set()

    def keep_alive(self) -> None:
        """Poll within long work. A group's rebalance waits for a silent member, then expels it."""
        if self._now_ns() >= self._poll_at_ns:
            with suppress(UnavailableError):
                self.poll()

    def require(self, shards: int) -> None:
        """Refuse to mine unless the group deals out so many shards."""
        check_control_topic(self._topic, self._partitions, shards)

    def close(self) -> None:
        """Leave the group, so that another miner takes over at once."""
        if self._consumer:
            self._consumer.close()

    def _join(self) -> Consumer:
        layout.create_output_topics(self._broker, self._settings)
        self._partitions = len(self._broker.describe(self._topic).partitions)
        group = f"{self._settings.name}.miners"
        self._consumer = self._broker.consume(self._topic, group, self._resume)
        return self._consumer

    def _resume(self, shard: int) -> int:
        self._on_gain(shard)
        return 0
