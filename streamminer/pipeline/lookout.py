"""Keeping the lag true while ingest is not looking at Kafka."""

import logging
import time

from streamminer.errors import StreamminerError, UnavailableError
from streamminer.ports import Broker, Store

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 5.0


class Lookout:
    """Runs beside a miner, and notes where the input topic ends.

    Otherwise only ingest does, so that with every worker dead the lag would stay at 0.
    """

    def __init__(self, broker: Broker, store: Store) -> None:
        self._broker, self._store = broker, store
        self._look_at_s = time.monotonic() + _LOOK_EVERY_S
        self._refused = False

    def step(self, timeout_s: float) -> bool:
        """Look, if that is due. No error here is a reason to stop mining."""
        if time.monotonic() >= self._look_at_s:
            self.look()
            self._look_at_s = time.monotonic() + _LOOK_EVERY_S
        time.sleep(timeout_s)
        return False

    def look(self) -> None:
        """Raise each log's ``topic_end``, unless the topic is not the one that was read."""
        try:
            facts = self._store.facts()
            topic = self._broker.describe(facts["input_topic"]) if "topic_id" in facts else None
            if topic and topic.id == facts["topic_id"]:
                for partition, extent in enumerate(topic.partitions):
                    self._store.note_end(partition, extent.end)
        except UnavailableError:
            pass  # The miner meets the same outage, and reports it.
        except StreamminerError as error:
            if not self._refused:
                log.warning("The lag will not rise while ingest is down: %s", error)
            self._refused = True

    def close(self) -> None:
        """Hold nothing."""
