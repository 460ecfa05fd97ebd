"""Creating topics, and asking what they hold."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.clients import Pool, open_client
from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.adapters.kafka.failures import PASSING, calling
from streamminer.errors import StateError
from streamminer.ports import Extent, NoTopicError, Topic
from streamminer.times import DAY_US

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

_RETRY_S = 0.05
_SPREAD_S = 0.5  # how long the news of a topic may take to reach every broker


class Topics:
    """A cluster's topics. Ends are last stable offsets: no open transaction lies below one."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._admins: Pool[Any] = Pool(
            lambda: open_client(KafkaAdminClient, endpoint, config.admin(endpoint))
        )

    def create(self, topic: str, partitions: int, compacted: bool, kept_days: int | None) -> None:
        """Create a topic unless it exists, and wait until each partition has a leader."""
        # Looking first lets a user who may not create topics use those made for it.
        if not self.find(topic):
            retention = {"retention.ms": str(kept_days * DAY_US // 1_000)} if kept_days else {}
            configs = config.COMPACTED_TOPIC if compacted else retention
            new = {"num_partitions": partitions, "replication_factor": -1, "configs": configs}
            self.ask(topic, lambda admin: _create(admin, topic, new), "Create")
        if compacted:
            self.ask(topic, lambda admin: _compact(admin, topic))
        self.describe(topic)  # waits for the leaders themselves to hear of it

    def find(self, topic: str) -> Any:
        """Give a topic's metadata, if the broker that is asked knows of it."""
        return self.ask(topic, lambda admin: _metadata(admin, topic))

    def require(self, topic: str) -> tuple[str, int]:
        """Give the id of a topic, which has none before Kafka 2.8, and its partition count."""
        deadline = time.monotonic() + _SPREAD_S
        while not (found := self.find(topic)):
            if time.monotonic() > deadline:
                raise NoTopicError(topic, f" on Kafka at {self._endpoint}")
            time.sleep(_RETRY_S)
        return str(found.get("topic_id")), len(found["partitions"])

    def id_of(self, topic: str) -> str:
        """Give a topic's id, without a list of its partitions where the broker allows that."""
        return self.ask(topic, lambda admin: _id(admin, topic)) or self.require(topic)[0]

    def describe(self, topic: str, isolation: str = "read_committed") -> Topic:
        """Look up a topic's id and extents."""
        topic_id, count = self.require(topic)
        numbers = range(count)
        firsts = self._offsets(topic, dict.fromkeys(numbers, OffsetSpec.EARLIEST), isolation)
        ends = self._offsets(topic, dict.fromkeys(numbers, OffsetSpec.LATEST), isolation)
        if self.id_of(topic) != topic_id:  # The old id with new extents looks like a cut log.
            return self.describe(topic, isolation)
        return Topic(topic_id, [Extent(firsts[number], ends[number]) for number in numbers])

    def ends(self, topic: str, partitions: list[int]) -> dict[int, int]:
        """Look up only the ends of some partitions."""
        return self._offsets(topic, dict.fromkeys(partitions, OffsetSpec.LATEST))

    def offset_at(self, topic: str, partition: int, time_ms: int) -> int:
        """Find the first record at or after a time, or else the partition's end."""
        # The end comes first, so that it cannot pass a record that arrives in between.
        end = self.describe(topic).partitions[partition].end
        # Negative times are codes for other questions.
        found = self._offsets(topic, {partition: max(0, int(time_ms))})[partition]
        return end if found < 0 else found

    def ask(
        self, topic: str, question: Callable[[Any], Answer], operation: str = "Describe"
    ) -> Answer:
        """Call an admin client, and briefly again: it does not retry on another broker."""
        deadline = time.monotonic() + config.CONNECT_TIMEOUT_MS / 1000
        with calling(self._endpoint, topic, operation), self._admins.borrow() as admin:
            while True:
                try:
                    return question(admin)
                except PASSING:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(_RETRY_S)

    def close(self) -> None:
        """Release the connections."""
        self._admins.close()

    def _offsets(
        self, topic: str, questions: Mapping[int, int], isolation: str = "read_committed"
    ) -> dict[int, int]:
        asked = {TopicPartition(topic, number): spec for number, spec in questions.items()}
        answers = self.ask(topic, lambda admin: admin.list_partition_offsets(asked, isolation))
        return {where.partition: answer.offset for where, answer in answers.items()}


def _create(admin: Any, topic: str, options: Mapping[str, Any]) -> None:
    with suppress(errors.TopicAlreadyExistsError):
        admin.create_topics({topic: options})
    admin.wait_for_topics([topic], config.REQUEST_TIMEOUT_MS)


def _metadata(admin: Any, topic: str) -> Any:
    (found,) = admin.describe_topics([topic])
    error = errors.for_code(found["error_code"])
    if error is errors.UnknownTopicOrPartitionError:
        return None
    if error is not errors.NoError:
        raise error(topic)
    return found


def _id(admin: Any, topic: str) -> str | None:
    try:
        (found,) = admin.describe_topic_partitions([topic], response_partition_limit=1)["topics"]
    except errors.IncompatibleBrokerVersion:
        return None
    return None if found["error_code"] else str(found["topic_id"])


def _compact(admin: Any, topic: str) -> None:
    """Put right a topic that a consumer had the broker create, with its default of retention."""
    asked = ConfigResource("TOPIC", topic, ["cleanup.policy"])
    found = admin.describe_configs([asked], config_filter="all")["topic"][topic]
    # Nothing is found for a user who may not see the settings of a topic that was made for it.
    if not found or found["cleanup.policy"]["value"] == "compact":
        return
    wanted = ConfigResource("TOPIC", topic, config.COMPACTED_TOPIC)
    outcome = admin.alter_configs([wanted], raise_on_unknown=False)["topic"][topic]
    if outcome != "OK":
        raise StateError(
            f"retention would delete live records of {topic}, and Kafka refused to change that "
            f"({outcome}): set the topic's cleanup.policy to compact"
        )
    log.warning("The topic %s is now compacted: retention would have deleted live records.", topic)
