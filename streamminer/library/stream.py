"""A sliding window in this process."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamminer.baskets import Baskets
from streamminer.drift import Status
from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.library.drifting import LazyMonitor
from streamminer.library.reading import ReadingSettings, as_receipts
from streamminer.library.recommending import LazyModel
from streamminer.mining.support import Support
from streamminer.recommend import Recommendation
from streamminer.rules import Result
from streamminer.settings import DriftSettings, FilterSettings, WindowSettings, parse
from streamminer.sources.items import ItemRules, not_emptied
from streamminer.window.counts import SlidingCounts
from streamminer.window.rows import Rows

_FEW_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class StreamSettings(FilterSettings, DriftSettings, ReadingSettings, WindowSettings):
    """The keywords of ``StreamMiner``."""


class StreamMiner:
    """Exact rules over the last so many baskets, or so much time. It needs no server.

    The keywords are those of ``mine``, with ``window``, ``rerun`` and ``drift_budget``. Use it
    from one thread.

    >>> miner = StreamMiner(window=2, min_support=1, min_confidence=1)
    >>> miner.add([["tea"], ["bread", "milk"], ["bread", "milk", "jam"]])
    >>> miner
    <StreamMiner: 2 baskets, window 2>
    >>> sorted(rule[:3] for rule in miner.refresh().rules)
    [(('bread',), ('milk',), 2), (('milk',), ('bread',), 2)]
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = parsed = parse(StreamSettings, settings)
        if parsed.drift_webhook:
            raise InputError("drift_webhook is for the service: here, call drift() for incidents")
        self._filters = not settings.keys().isdisjoint([*vars(FilterSettings()), "catalog"])
        self._items = ItemRules(parsed)
        self._rows = Rows("position")
        self._counts = SlidingCounts(self._rows.window, parsed.rerun.seconds, 0)
        self._support = Support(parsed)
        self._model = LazyModel(self._rows, parsed.rerun.seconds, self._items.catalog)
        self._drift = LazyMonitor(parsed, parsed.timezone)
        self._added, self._dated = 0, False
        self._result: Result | None = None

    def __repr__(self) -> str:
        return f"<StreamMiner: {self._rows.size:,} baskets, window {self._settings.window}>"

    def add(self, baskets: Any, timestamps: Any = None) -> None:
        """Add ``Baskets``, lists or a data frame, with a time each or one time for all.

        Times are datetimes or epoch seconds, taken at face value: the newest ends the window.
        A frame brings its own to a time window. Without any, baskets are as of now.
        """
        wanted = self._settings.window.timed or bool(self._settings.time_column)
        given, times_us, *_ = as_receipts(baskets, timestamps, self._settings, times=wanted)
        dated = times_us is not None
        if times_us is None:
            times_us = np.full(len(given), time.time_ns() // 1_000)
        counted = self._items.count(given)
        if counted is not given:
            kept = not_emptied(given, counted)
            counted, times_us = counted.take(kept), times_us[kept]
        if not len(counted):
            return
        encoded, self._dated = self._rows.vocabulary.encode(counted), self._dated or dated
        if dated and self._settings.drift_budget:
            self._drift.add(encoded, times_us)
        self._enter(encoded, times_us)

    def refresh(self) -> Result:
        """Give what ``mine`` would for the baskets now in the window."""
        if self._result is None:
            self._follow()
            self._counts.tick(time.monotonic())
            self._result = self._support.mine(self._counts.mine, self._rows.size)
            if self._filters:
                self._result = self._result.filtered(self._settings, self._items.catalog)
        return self._result

    def recommend(
        self, cart: Iterable[Any], limit: int = 5, *, exclude: Iterable[Any] = ()
    ) -> list[Recommendation]:
        """Suggest items that are neither in the cart nor excluded, best first.

        This is what fits the model: after any change while that is quick, and otherwise once 5% of
        the window has changed or ``rerun`` has passed.
        """
        if self._rows.changed:
            self._follow()
        if self._items.changes_items:
            (cart,) = self._items.count(Baskets.from_lists([cart]))
        return self._model.current().recommend(cart, limit, barred=exclude)

    def drift(self) -> list[dict[str, Any]]:
        """Give the open and recently closed incidents, newest first, as the API has them.

        It looks at the baskets that were added with timestamps, and at no others.
        """
        if self._added and not self._dated:
            raise InputError("drift compares days and weeks, so add baskets with their timestamps")
        return [each.as_dict() for each in self._drift.caught_up().incidents]

    def drift_status(self) -> Status:
        """Say whether there is enough history to see drift."""
        return self._drift.caught_up().status

    def _enter(self, baskets: Baskets, times_us: Int64s) -> None:
        rows, window, first = self._rows, self._settings.window, self._added + 1
        positions = times_us if window.timed else np.arange(first, first + len(baskets))
        self._added += len(baskets)
        # Even a basket that the same call pushes out goes through the window, to the history.
        rows.validate(rows.append(baskets, positions, position=positions))
        rows.raise_edge(int(positions.max()) - window.length)
        self._result = None
        if rows.changed > max(rows.size, _FEW_ROWS):  # Free memory even if nobody refreshes.
            self._follow()

    def _follow(self) -> None:
        rows = self._rows
        change = rows.changes()
        left = rows.oldest_first(change.left)
        self._counts.slide(rows.baskets(change.entered), left)
        self._model.slide(len(change.entered), left)
        rows.forget()
        rows.sweep()
