"""A file through the loops of the service, step by step in event time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.miner import Miner
from streamminer.ports import Broker, Store
from streamminer.settings import Settings
from streamminer.sources.message_files import NO_WALL_CLOCK_US, Script, decode_lines
from streamminer.window.clock import LEAP_US, WITNESSES


class Replay:
    """Drives ingest and the miner by hand, on a broker and a store that nobody else uses."""

    def __init__(
        self, broker: Broker, store: Store, settings: Settings, *, models: bool = False
    ) -> None:
        """With ``models``, recommendation models are fitted and stored as in the service."""
        settings = replace(settings, drift_webhook=None)  # Nothing in a file is news.
        self._broker, self._settings = broker, settings
        # One partition keeps the file's order.
        broker.create(settings.topic("transactions"), partitions=1)
        self._ingest = Ingest(broker, store, settings, lambda: 1_000 * NO_WALL_CLOCK_US)
        self.miner = Miner(broker, store, settings, horizon_us=NO_WALL_CLOCK_US, models=models)

    def run(self, script: Script) -> Iterator[int]:
        """Send a script, with a refresh after each step. Give the records sent so far each time."""
        opening = self._opening(script)
        for step in script.steps(self._settings.refresh):
            self._broker.publish(self._settings.topic("transactions"), script.records[step])
            if step.stop < opening:
                continue
            while self._ingest.step():
                pass
            while self.miner.read(ended=step.stop == len(script.records)):
                pass
            self.miner.refresh()
            yield step.stop
        self.miner.finish_models()

    def _opening(self, script: Script) -> int:
        """How many records must be read at once, so that no wrong clock among them goes first."""
        lines = [record.value or b"" for record in script.records[:WITNESSES]]
        for messages, _, _ in decode_lines(lines, self._settings):
            times_us = messages["ts_us"][messages.baskets.sizes > 0]
            if self._settings.window.timed and (abs(np.diff(times_us)) > LEAP_US).any():
                return len(lines)
        return 0
