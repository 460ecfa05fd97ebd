"""Noticing records that a deposed miner sent late, and did not live to report."""

import time
from collections.abc import Iterable, Iterator, Mapping

from streamminer.pipeline.miner.records import read_live_rules
from streamminer.pipeline.miner.segment import SegmentMiner
from streamminer.ports import Broker, Record
from streamminer.settings import Settings
from streamminer.times import SECOND_US

_LOOK_EVERY_US = 10 * SECOND_US
# Beside other miners the topic always grows. Each second of reading it buys this many without.
_REST_PER_READING = 50


class Audit:
    """Watches the rules topic from one takeover on.

    A takeover sends every rule with a later generation than any that a deposed miner has. So a late
    rule shows by its generation, and a late tombstone by the number of rules.
    """

    def __init__(self, broker: Broker, settings: Settings, now_us: int) -> None:
        """It must be made before the takeover reads the topic."""
        self._broker, self._settings = broker, settings
        self._expected_end = self._end()
        """Where the topic ends if nobody else has written."""
        self._first_generations: dict[str, int] = {}
        self._due_us = now_us + _LOOK_EVERY_US

    def counting(self, records: Iterable[Record]) -> Iterator[Record]:
        """Pass on the records that this miner sends."""
        for record in records:
            self._expected_end += 1
            yield record

    def rest_after(self, reading_s: float) -> None:
        """Put off the next look, after a reading of the topic that took this long."""
        self._due_us += int(_REST_PER_READING * reading_s * SECOND_US)

    def finds_strays(self, segments: Mapping[str, SegmentMiner], now_us: int) -> bool:
        """Say, if a look is due, whether the topic differs from what these segments have sent."""
        for name in segments.keys() - self._first_generations.keys():
            self._first_generations[name] = segments[name].writer.generation
        if now_us < self._due_us or not segments:
            return False
        self._due_us = now_us + _LOOK_EVERY_US
        if (end := self._end()) == self._expected_end:
            return False
        started_s = time.monotonic()
        live = read_live_rules(self._broker, self._settings, segments.__contains__)
        self.rest_after(time.monotonic() - started_s)
        self._expected_end = end
        return any(
            len(rules := live.get(name, {})) != segment.writer.checkpoint.rules
            or any(generation < self._first_generations[name] for generation in rules.values())
            for name, segment in segments.items()
        )

    def _end(self) -> int:
        topic = self._broker.describe(self._settings.topic("rules"))
        return sum(extent.end for extent in topic.partitions)
