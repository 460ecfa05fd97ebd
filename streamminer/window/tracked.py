"""What a rerun found, kept complete and exact as the window slides.

A rerun mines below the threshold and tracks all that it finds. From then on, two things hold:

1. A tracked itemset's count is exact or, if it is marked unsure, too high.
2. An untracked itemset is in at most ``ceiling`` baskets of the window, besides the arrivals.

So an untracked itemset can only be frequent if the arrivals alone hold it ``min_count - ceiling``
times. Mining them at that count, or lower, finds it. It is tracked as unsure, and counted in the
whole window only if that bound reaches the threshold. Once there are enough arrivals, they are
mined at a low count, added to the ceiling and forgotten, so no basket is mined over and over.
When the ceiling nears the threshold, it is time for a rerun.
"""

import dataclasses
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import BudgetError
from streamminer.kernels import in_parallel, threads_for
from streamminer.mining.bitmaps import count_by_bitmaps
from streamminer.mining.frequent import find_frequent
from streamminer.mining.hashtree import HashTree
from streamminer.nodes import ROOT, Nodes
from streamminer.settings import MiningSettings
from streamminer.window.columns import BasketQueue

# Arrivals are forgotten once mined at this multiple of their fair share of the threshold. That
# must come to a count high enough for chance to bring up few itemsets.
_SHARE = 1.3
_QUIET_COUNT = 12
# Past this share of the window, mining the arrivals at every refresh costs more than reruns.
_MOST_ARRIVALS = 0.25


def suits_hash_tree(baskets: int, itemsets: int) -> bool:
    """Whether a batch is counted sooner by the hash tree than by bitmaps, as measured."""
    return baskets <= 40 + itemsets // 750


class Tracked:
    """The itemsets that were frequent, or nearly, at a rerun or among the arrivals since."""

    def __init__(
        self, nodes: Nodes, mined_at: int, min_count: int, settings: MiningSettings
    ) -> None:
        self.tree = HashTree(nodes)
        self._counts = nodes.counts.copy()
        self._items = nodes.items
        self._ceiling = mined_at - 1
        self._share_per_basket = _SHARE * min_count / max(1, int(nodes.counts[ROOT]))
        self._unsure = np.empty(0, np.int64)
        self._arrivals = BasketQueue()
        self._arrivals_ceiling = 0
        # Following costs more than a rerun would once the arrivals have added this many itemsets.
        self._most = 2 * len(nodes) + 10_000
        budget = min(self._most, settings.max_itemsets)
        self._settings = dataclasses.replace(settings, max_itemsets=budget)

    def slide(self, entered: Baskets, left: Baskets) -> None:
        """Add the baskets that entered to every count, and subtract those that left."""
        self._items = entered.items
        self._arrivals.append(entered)
        self._arrivals_ceiling += len(entered)
        self._counts[ROOT] += len(entered) - len(left)
        if suits_hash_tree(max(len(entered), len(left)), self.tree.size):
            self.tree.count(entered, 1, self._counts)
            self.tree.count(left, -1, self._counts)
            return
        tree = self.tree.nodes(self._counts, self._items)
        item_ids = tree.item_ids[tree.parents == ROOT][1:]
        count = partial(count_by_bitmaps, self.tree, np.arange(1, len(tree)), item_ids)
        run = in_parallel if threads_for(len(tree) + 30 * len(entered)) > 1 else map
        gained, lost = run(count, (entered, left))
        self._counts[1:] += gained - lost

    def exact_from(self, min_count: int, window: Callable[[], Baskets]) -> Nodes | None:
        """Give every itemset that reaches a count, among others, or ``None`` if a rerun is due."""
        try:
            if not self._cover(min_count):
                return None
        except BudgetError:
            return None
        nodes = self.tree.nodes(self._counts.copy(), self._items)
        if self._counts[self._unsure].max(initial=0) >= min_count:
            paths = nodes.paths(self._unsure)
            exact = count_by_bitmaps(
                self.tree, self._unsure, np.unique(paths[paths >= 0]), window()
            )
            nodes.counts[self._unsure] = self._counts[self._unsure] = exact
            self._unsure = self._unsure[:0]
        return nodes

    def _cover(self, min_count: int) -> bool:
        """Track whatever the arrivals can have made frequent, if that is still cheap."""
        room = min_count - self._ceiling
        share = math.ceil(self._share_per_basket * len(self._arrivals))
        if share >= _QUIET_COUNT:
            # What is adopted under a ceiling near the threshold would soon need counting.
            if 3 * share > room:
                return False
            self._adopt(share)
            self._ceiling += share - 1
            self._arrivals, self._arrivals_ceiling = BasketQueue(), 0
        elif self._arrivals_ceiling >= room:
            if room < 2 or len(self._arrivals) > _MOST_ARRIVALS * self._counts[ROOT]:
                return False
            # Going lower than needed spares the next few refreshes the work.
            self._adopt(min(room, max(_QUIET_COUNT, room // 4)))
        return self.tree.size <= self._most

    def _adopt(self, count: int) -> None:
        found = find_frequent(self._arrivals.baskets(self._items), count, self._settings)
        self._arrivals_ceiling = count - 1
        old = self.tree.size
        nodes = self.tree.insert(found)
        if self.tree.size > old:
            self._counts = np.resize(self._counts, self.tree.size)
            self._counts[nodes[nodes >= old]] = self._ceiling + found.counts[nodes >= old]
            self._unsure = np.append(self._unsure, np.arange(old, self.tree.size))
