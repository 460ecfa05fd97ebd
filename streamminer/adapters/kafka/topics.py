"""Creating topics, and asking what they hold."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.clients import Pool, calling, open_client
from streamminer.errors import StateError
from streamminer.ports import Extent, Topic

log = logging.getLogger(__name__)


class Topics:
    """A cluster's topics. Ends are last stable offsets: no open transaction lies below one."""

    def __init__(self, servers: str) -> None:
        self._servers = servers
        self._admins: Pool[Any] = Pool(lambda: open_client(KafkaAdminClient, config.admin(servers)))

    def create(self, topic: str, partitions: int, compacted: bool) -> None:
        """Create a topic unless it exists, and wait until each partition has a leader."""
        configs = config.COMPACTED_TOPIC if compacted else {}
        with self._admin(topic) as admin:
            # Looking first lets a user who may not create topics use those made for it.
            if not _metadata(admin, topic):
                with suppress(errors.TopicAlreadyExistsError):
                    admin.create_topics({topic: {"num_partitions": partitions, "configs": configs}})
            admin.wait_for_topics([topic], config.REQUEST_TIMEOUT_MS)
            if compacted:
                _compact(admin, topic)
        self.describe(topic)  # waits for the leaders themselves to hear of it

    def require(self, topic: str) -> tuple[str, int]:
        """Give the id of a topic and how many partitions it has."""
        with self._admin(topic) as admin:
            found = _metadata(admin, topic)
        if not found:
            raise StateError(f"the topic {topic} does not exist on Kafka at {self._servers}")
        return str(found["topic_id"]), len(found["partitions"])

    def describe(self, topic: str, isolation: str = "read_committed") -> Topic:
        """Look up a topic's id and extents."""
        topic_id, count = self.require(topic)
        numbers = range(count)
        firsts = self._offsets(topic, dict.fromkeys(numbers, OffsetSpec.EARLIEST), isolation)
        ends = self._offsets(topic, dict.fromkeys(numbers, OffsetSpec.LATEST), isolation)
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

    def close(self) -> None:
        """Release the connections."""
        self._admins.close()

    def _offsets(
        self, topic: str, questions: Mapping[int, int], isolation: str = "read_committed"
    ) -> dict[int, int]:
        asked = {TopicPartition(topic, number): spec for number, spec in questions.items()}
        with self._admin(topic) as admin:
            answers = _list_offsets(admin, asked, isolation)
        return {where.partition: answer.offset for where, answer in answers.items()}

    @contextmanager
    def _admin(self, topic: str) -> Iterator[Any]:
        with calling(self._servers, topic), self._admins.borrow() as admin:
            yield admin


def _metadata(admin: Any, topic: str) -> Any:
    (found,) = admin.describe_topics([topic])
    error = errors.for_code(found["error_code"])
    if error is errors.UnknownTopicOrPartitionError:
        return None
    if error is not errors.NoError:
        raise error(topic)
    return found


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


def _list_offsets(admin: Any, asked: Mapping[Any, int], isolation: str) -> Any:
    # A new leader is named in the metadata a moment before it can answer.
    deadline = time.monotonic() + config.CONNECT_TIMEOUT_MS / 1000
    while True:
        try:
            return admin.list_partition_offsets(asked, isolation)
        except (errors.UnknownTopicOrPartitionError, errors.OffsetNotAvailableError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)
