"""Every itemset that reaches a count, by whichever algorithm suits the data."""

from typing import NamedTuple

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import threads_for
from streamminer.mining.apriori import FREQUENT, JOINED, PRUNED, Apriori
from streamminer.mining.fpgrowth import FpGrowth
from streamminer.mining.ranking import Ranked, rank
from streamminer.mining.search import Job, search
from streamminer.nodes import ROOT, Nodes
from streamminer.settings import MiningSettings

# FP-growth wins where its tree is small for how much the baskets vary. That takes dense baskets
# or few items, and only then is a tree planted to find out, on a sample.
_DENSE = 0.25
_FEW_ITEMS = 32
_SAMPLE = 2_500
_COMPACT = 0.22


class Level(NamedTuple):
    """What Apriori did for itemsets of one length."""

    length: int
    joined: int
    pruned: int
    counted: int
    frequent: int


def find_frequent(baskets: Baskets, min_count: int, settings: MiningSettings) -> Nodes:
    """Find the itemsets of at least ``min_count`` baskets, or raise ``BudgetError``.

    Along a path, items go from the rarest to the commonest, and by id where counts are equal.

    >>> nodes = find_frequent(Baskets.from_lists([[1, 2], [1, 2, 3], [1]]), 2, MiningSettings())
    >>> nodes.tuples(np.arange(1, len(nodes))), nodes.counts[1:].tolist()
    ([(1,), (2,), (1, 2)], [3, 2, 2])
    """
    ranked, _ = rank(baskets, min_count)
    if settings.algorithm == "auto":
        grow = _choose(baskets, min_count, ranked)
    else:
        grow = FpGrowth(ranked) if settings.algorithm == "fpgrowth" else Apriori(ranked)
    threads = threads_for(4 * len(ranked.places))
    parents, item_ids, counts = search(grow, ranked, _job(min_count, settings), threads)
    counts[ROOT] = len(baskets)
    return Nodes(parents, item_ids, counts, baskets.items)


def explain(baskets: Baskets, min_count: int, settings: MiningSettings) -> list[Level]:
    """Run Apriori and report each level. It uses one thread, so that pruning is repeatable."""
    ranked, counts = rank(baskets, min_count)
    apriori = Apriori(ranked)
    search(apriori, ranked, _job(min_count, settings), threads=1)
    items = int(np.count_nonzero(counts))
    levels = [Level(1, items, 0, items, len(ranked.item_ids) - 1)]
    for length, row in enumerate(apriori.tallies[0].tolist(), 2):
        if row[JOINED]:
            counted = row[JOINED] - row[PRUNED]
            levels.append(Level(length, row[JOINED], row[PRUNED], counted, row[FREQUENT]))
    return levels


def _job(min_count: int, settings: MiningSettings) -> Job:
    max_length = settings.max_length or 2**31
    return Job(min_count, max_length, settings.max_itemsets, np.zeros(2, np.int64))


def _choose(baskets: Baskets, min_count: int, ranked: Ranked) -> Apriori | FpGrowth:
    items = len(ranked.item_ids) - 1
    density = ranked.starts[-1] / max(1, len(baskets) * items)
    if density < _DENSE and items > _FEW_ITEMS:
        return Apriori(ranked)
    stride = 1 if len(baskets) < 4 * _SAMPLE else len(baskets) // _SAMPLE
    sample = ranked if stride == 1 else rank(baskets[::stride], 1 + min_count // stride)[0]
    planted = FpGrowth(sample)
    if planted.size > _COMPACT * (1 - density) * sample.starts[-1]:
        return Apriori(ranked)
    return planted if stride == 1 else FpGrowth(ranked)
