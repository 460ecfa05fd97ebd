"""The frequent itemsets and strong rules of a window, refreshed without mining it all again."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import BudgetError
from streamminer.itemsets import Itemsets
from streamminer.mining.frequent import find_frequent
from streamminer.mining.hashtree import HashTree
from streamminer.mining.strong import strong_rules
from streamminer.nodes import Nodes
from streamminer.rules import Result
from streamminer.settings import MiningSettings
from streamminer.window.tracked import Tracked

# A rerun mines this far below the threshold, unless that multiplies the itemsets too much.
_MARGIN = 0.35
_MOST_GROWTH = 6
_FEW_ITEMSETS = 300_000
# A change of this share of the window costs more to follow than a rerun.
_LARGE_CHANGE = 0.5


class SlidingCounts:
    """Follows one window, and always gives what mining it from scratch would."""

    tree: HashTree
    """The tree that the nodes of the last result belong to."""

    def __init__(self, window: Callable[[], Baskets], rerun_every_s: float, n_baskets: int) -> None:
        self.n_baskets = n_baskets
        self.reruns = 0
        self.rerun_s = 0.0
        """How long the last rerun took."""
        self._window = window
        self._every_s = rerun_every_s
        self._tracked: Tracked | None = None
        self._margin = _MARGIN
        self._frequent = 0
        self._changed = False
        self._rerun_at_s = self._now_s = 0.0

    def slide(self, entered: Baskets, left: Baskets) -> None:
        """Follow a change of the window."""
        moved = len(entered) + len(left)
        if moved > _LARGE_CHANGE * self.n_baskets:
            self._tracked = None
        self.n_baskets += len(entered) - len(left)
        self._changed = self._changed or moved > 0
        if self._tracked and moved:
            self._tracked.slide(entered, left)

    @property
    def rerun_due_s(self) -> float:
        """When the periodic rerun is due, which is never for a window that has not changed."""
        return self._rerun_at_s if self._changed else math.inf

    def tick(self, now_s: float, *, may_rerun: bool = True) -> None:
        """Tell the time, so that a changed window gets its periodic rerun."""
        self._now_s = now_s
        if may_rerun and now_s >= self.rerun_due_s:
            self._tracked = None

    def mine(self, min_count: int, settings: MiningSettings) -> Result:
        """Give the window's result at any count, or raise ``BudgetError``."""
        nodes = self._tracked.exact_from(min_count, self._window) if self._tracked else None
        nodes = nodes or self._rerun(min_count, settings)
        itemsets = Itemsets(nodes, np.flatnonzero(nodes.counts[1:] >= min_count) + 1)
        if len(itemsets) > settings.max_itemsets:
            raise BudgetError(f"more than {settings.max_itemsets:,} itemsets (max_itemsets)")
        assert self._tracked
        rules = strong_rules(self._tracked.tree, itemsets, settings)
        self.tree, self._frequent = self._tracked.tree, len(itemsets)
        return Result(self.n_baskets, min_count, itemsets, rules)

    def _rerun(self, min_count: int, settings: MiningSettings) -> Nodes:
        started_s, window = time.perf_counter(), self._window()
        mined_at = min_count - int(self._margin * min_count)
        budget = min(settings.max_itemsets, max(_FEW_ITEMSETS, _MOST_GROWTH * self._frequent))
        nodes = None
        if mined_at < min_count:
            with suppress(BudgetError):
                nodes = find_frequent(window, mined_at, replace(settings, max_itemsets=budget))
        too_wide = mined_at < min_count and not nodes
        if not nodes:
            nodes, mined_at = find_frequent(window, min_count, settings), min_count
        self._margin = min(_MARGIN, self._margin * (0.5 if too_wide else 1.25))
        self._tracked = Tracked(nodes, mined_at, min_count, settings)
        self._changed, self._rerun_at_s = False, self._now_s + self._every_s
        self.reruns += 1
        self.rerun_s = time.perf_counter() - started_s
        return nodes
