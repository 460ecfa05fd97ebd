"""The last generation of the whole feed, and of the segments that are in use."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import NamedTuple

from streamminer.errors import UnavailableError
from streamminer.pipeline.lookups.answers import Stamp
from streamminer.pipeline.lookups.offers import Stock, best_sellers
from streamminer.pipeline.state.checkpoint import Checkpoint
from streamminer.pipeline.state.stored import read_model, read_segments
from streamminer.ports import ALL, Store

log = logging.getLogger(__name__)

MOST_SEGMENTS = 2_000
IDLE_S = 600
"""A segment that nobody has asked for in this long is let go."""

_NAMES_S = 2
_READERS = 2
# How long a request waits for a segment that is held but old, and for one that is not held.
_PATIENCE_S, _FIRST_PATIENCE_S = 0.25, 2.0


class Generation(NamedTuple):
    """All that a look-up needs of a segment, replaced as one."""

    stamp: Stamp
    checkpoint: Checkpoint
    stock: Stock


@dataclass
class _Held:
    generation: Generation | None = None
    asked_s: float = -math.inf
    """When it was last sent for."""
    reading: Future[None] | None = None
    wait_until_s: float = -math.inf
    failing: bool = False


class Generations:
    """Only the whole feed is polled. Requests send for a segment, so an idle one costs nothing."""

    def __init__(self, store: Store, now_s: Callable[[], float] = time.monotonic) -> None:
        self._store, self._now_s = store, now_s
        self.whole: Generation | None = None
        self.names: dict[str, None] = {}
        """The segments that have been published, in order."""
        self.away = False
        self._held: dict[str, _Held] = {}
        self._names_s = -math.inf
        self._polling, self._holding = threading.Lock(), threading.Lock()
        self._readers = ThreadPoolExecutor(_READERS, "streamminer-segments")

    def poll(self) -> None:
        """Take the whole feed's last generation, and now and then the names of the segments."""
        with self._polling:
            try:
                last, whole = self.whole, self._read(ALL, self.whole)
                changed = whole and (not last or last.stamp != whole.stamp)
                if changed or (whole and self._now_s() > self._names_s + _NAMES_S):
                    self._read_names()
            except UnavailableError:
                self.away = True
                raise
            self.whole, self.away = whole or last, False

    def send_for(self, name: str, within_s: float) -> float:
        """Have a segment read in the background, and give the seconds that it is worth waiting.

        Reading starts at half of ``within_s``, so a segment in steady use never makes one wait.
        """
        held, now_s = self._held.get(name), self._now_s()
        if not held or now_s > held.asked_s + within_s / 2:
            if self.away or name == ALL or name not in self.names:
                return 0
            held = self._start_reading(name, now_s, within_s)
        waiting = now_s < held.wait_until_s and held.reading and not held.reading.done()
        return held.wait_until_s - now_s if waiting else 0

    def segment(self, name: str, within_s: float) -> Generation | None:
        """Give a segment as it was within some seconds, or as last read if the store is slow."""
        wait_s, held = self.send_for(name, within_s), self._held.get(name)
        if wait_s and held and held.reading:
            wait([held.reading], wait_s)
        return held.generation if held else None

    def close(self) -> None:
        """Stop reading segments."""
        self._readers.shutdown(cancel_futures=True)

    def _start_reading(self, name: str, now_s: float, within_s: float) -> _Held:
        with self._holding:
            held = self._held.get(name) or _Held()
            if not held.reading or held.reading.done():
                held.reading = self._readers.submit(self._refresh, name, held)
                if now_s > held.asked_s + within_s:
                    patience_s = _PATIENCE_S if held.generation else _FIRST_PATIENCE_S
                    held.wait_until_s = now_s + patience_s
            held.asked_s, self._held[name] = now_s, held
            if len(self._held) > MOST_SEGMENTS:
                del self._held[min(self._held, key=lambda each: self._held[each].asked_s)]
            return held

    def _refresh(self, name: str, held: _Held) -> None:
        try:
            held.generation = self._read(name, held.generation) or held.generation
            held.failing = False
        except UnavailableError:
            pass  # The poll tells of that, once for all segments.
        except Exception as error:
            if not held.failing:
                log.warning("Segment %r cannot be read, so its answers age: %s", name, error)
            held.failing = True

    def _read_names(self) -> None:
        self.names = dict.fromkeys([ALL, *read_segments(self._store)])
        self._names_s = self._now_s()
        with self._holding:
            self._held = {
                name: held
                for name, held in self._held.items()
                if name in self.names and self._names_s < held.asked_s + IDLE_S
            }

    def _read(self, name: str, last: Generation | None) -> Generation | None:
        if not (stored := self._store.read_segment(name, counts=False)):
            return None
        checkpoint, window = Checkpoint.decode(stored.checkpoint), stored.window
        stamp = Stamp(name, int(window["generation"]), window["end"] or None, checkpoint.written_us)
        # Until its first model, the whole feed offers each generation's best sellers.
        version = checkpoint.model_version or (stamp.generation if name == ALL else "")
        stock, unavailable = last.stock if last else None, self._store.unavailable(name)
        if not stock or stock.version != version:
            model = read_model(self._store, name)
            model = model or (best_sellers(self._store) if name == ALL else None)
            stock = Stock(version, model, unavailable)
        elif stock.unavailable != unavailable:
            stock = Stock(version, stock.model, unavailable)
        return Generation(stamp, checkpoint, stock)
