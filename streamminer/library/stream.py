"""A sliding window in this process."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

import numpy as np

from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.library.reading import ReadingSettings, as_baskets
from streamminer.mining.support import Support
from streamminer.recommend import Recommendation, Recommender
from streamminer.rules import Result
from streamminer.settings import WindowSettings, parse
from streamminer.sources.items import ItemRules
from streamminer.times import SECOND_US, to_us
from streamminer.window.counts import SlidingCounts
from streamminer.window.rows import Rows

_FEW_ROWS = 100_000
_LATEST_S = 1e11  # The year 5138: a larger number is in milliseconds by mistake.


@dataclass(frozen=True, kw_only=True)
class StreamSettings(ReadingSettings, WindowSettings):
    """The keywords of ``StreamMiner``."""


class StreamMiner:
    """Exact rules over the last so many baskets, or so much time. It needs no server.

    The keywords are those of ``mine``, with ``window`` and ``rerun``. Use it from one thread.

    >>> miner = StreamMiner(window=2, min_support=1, min_confidence=1)
    >>> miner.add([["tea"], ["bread", "milk"], ["bread", "milk", "jam"]])
    >>> sorted(rule[:3] for rule in miner.refresh().rules)
    [(('bread',), ('milk',), 2), (('milk',), ('bread',), 2)]
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = parse(StreamSettings, settings)
        self._items = ItemRules(self._settings)
        self._rows = Rows("position")
        self._counts = SlidingCounts(self._rows.window, self._settings, 0)
        self._support = Support(self._settings)
        self._added = 0
        self._result: Result | None = None
        self._recommender: Recommender | None = None

    def add(self, baskets: Any, timestamps: Any = None) -> None:
        """Add ``Baskets``, lists or a data frame, with a time each or one time for all.

        Times are datetimes or epoch seconds, taken at face value: the newest ends the window.
        Without any, baskets are as of now.
        """
        given = as_baskets(baskets, self._settings)
        positions = _times_us(timestamps, len(given), self._settings.timezone)
        counted = self._items.count(given)
        if counted is not given:
            kept = np.flatnonzero((counted.sizes > 0) | (given.sizes == 0))
            counted, positions = counted.take(kept), positions[kept]
        if not len(counted):
            return
        rows, window = self._rows, self._settings.window
        if window.timed:
            edge = int(positions.max()) - window.length
        else:
            positions = np.arange(self._added + 1, self._added + 1 + len(counted))
            edge = int(positions[-1]) - window.length
        self._added += len(counted)
        rows.raise_edge(edge)
        rows.validate(rows.append(rows.vocabulary.encode(counted), positions, position=positions))
        self._result = None
        if rows.changed > max(rows.size, _FEW_ROWS):  # Free memory even if nobody refreshes.
            self._follow()

    def refresh(self) -> Result:
        """Give what ``mine`` would for the baskets now in the window."""
        if self._result is None:
            self._follow()
            self._counts.tick(time.monotonic())
            self._result = self._support.mine(self._counts.mine, self._rows.size)
            self._recommender = None
        return self._result

    def recommend(self, cart: Any, limit: int = 5) -> list[Recommendation]:
        """Suggest items for a cart, best first, from the window as it is now."""
        result = self.refresh()
        self._recommender = self._recommender or Recommender(result)
        return self._recommender.recommend(cart, limit)

    def _follow(self) -> None:
        rows = self._rows
        change = rows.changes()
        self._counts.slide(rows.baskets(change.entered), rows.baskets(change.left))
        rows.forget()
        rows.sweep()


def _times_us(timestamps: Any, size: int, zone: tzinfo) -> Int64s:
    if timestamps is None:
        return np.full(size, time.time_ns() // 1_000)
    # NumPy would drop the zone of a pandas or Polars column without a word.
    kind = getattr(timestamps, "dtype", None)
    zoned = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    times = np.asarray(
        list(timestamps) if zoned or isinstance(timestamps, Iterator) else timestamps
    )
    if times.shape not in ((), (size,)):
        raise InputError(f"{size:,} baskets need as many timestamps, or one; got {times.size:,}")
    if times.dtype.kind == "M":
        times = times.astype("M8[us]").astype(object)
    if times.dtype.kind in "iuf" and (abs(times) < _LATEST_S).all():
        return np.broadcast_to(np.rint(times * float(SECOND_US)).astype(np.int64), size)
    moments = times.ravel().tolist()
    if not all(isinstance(moment, datetime) and moment == moment for moment in moments):
        raise InputError("timestamps must all be datetimes, or all be seconds since 1970")
    return np.broadcast_to(np.array([to_us(moment, zone) for moment in moments], np.int64), size)
