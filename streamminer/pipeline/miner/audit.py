"""Noticing records that a deposed miner sent late, and did not live to report."""

import time
from collections.abc import Mapping

from streamminer.pipeline.miner.records import read_generations
from streamminer.pipeline.miner.segment import SegmentMiner
from streamminer.ports import Broker
from streamminer.settings import Settings
from streamminer.times import HOUR_US, SECOND_US

_LOOK_EVERY_US = 10 * SECOND_US
# A second of reading the topic is paid for with this many of the wall clock.
_COST = 50


class Audit:
    """Watches the rules topic from one takeover on.

    A takeover sends every rule with a later generation than any that a deposed miner has. So a late
    rule shows by its generation, and a late tombstone by the number of rules.
    """

    def __init__(self, broker: Broker, settings: Settings, now_us: int) -> None:
        """It must be made before the takeover reads the topic."""
        self._broker, self._settings = broker, settings
        self.expected_end = self._end()
        """Where the topic ends if nobody else has written. Its owner adds what it sends."""
        self._first_generations: dict[str, int] = {}
        self._began_us, self._due_us = now_us, now_us + _LOOK_EVERY_US

    def finds_strays(self, segments: Mapping[str, SegmentMiner], now_us: int) -> bool:
        """Say, if a look is due, whether the topic differs from what these segments have sent."""
        for name in segments.keys() - self._first_generations.keys():
            self._first_generations[name] = segments[name].writer.generation
        if now_us < self._due_us:
            return False
        self._due_us = now_us + _LOOK_EVERY_US
        if (end := self._end()) == self.expected_end:
            return False
        started_s, live = time.monotonic(), read_generations(self._broker, self._settings)
        # Other shards' miners write all the time, and late records get less likely by the minute.
        cost_us = int(_COST * SECOND_US * (time.monotonic() - started_s))
        self._due_us += max(cost_us, min(now_us - self._began_us, HOUR_US))
        self.expected_end = end
        return any(
            len(generations := live.get(name, [])) != segment.writer.checkpoint.rules
            or any(each < self._first_generations[name] for each in generations)
            for name, segment in segments.items()
        )

    def _end(self) -> int:
        topic = self._broker.describe(self._settings.topic("rules"))
        return sum(extent.end for extent in topic.partitions)
