"""Counting the tracked itemsets in a batch: the method that is chosen, beside the other."""

import numpy as np

from benchmarks import answers, data
from benchmarks.rows import Row
from benchmarks.timing import best_time, isolated
from streamminer.mining.bitmaps import count_by_bitmaps
from streamminer.mining.frequent import find_frequent
from streamminer.mining.hashtree import HashTree
from streamminer.nodes import ROOT
from streamminer.settings import MiningSettings
from streamminer.window.tracked import suits_hash_tree

_BATCHES = (1, 10, 30, 100, 300, 1_000, 10_000)


def run(quick):
    journey = data.load("Journey types")
    for support in (0.003,) if quick else (0.003, 0.0006):
        yield from isolated(_compare, journey, support)


def _compare(baskets, support):
    nodes = find_frequent(baskets, round(support * len(baskets)), MiningSettings())
    tree, item_ids = HashTree(nodes), nodes.item_ids[nodes.parents == ROOT][1:]

    def by_tree(batch, counts):
        tree.count(batch, 1, counts)

    def by_bitmaps(batch, counts):
        counts[1:] += count_by_bitmaps(tree, np.arange(1, tree.size), item_ids, batch)

    rows = []
    for size in _BATCHES:
        # Baskets differ widely in cost, so a small batch is timed as the mean of many.
        batches = [baskets[start : start + size] for start in range(0, max(1_000, size), size)]
        figures = [
            _time("hash tree", by_tree, batches, tree),
            _time("bitmaps", by_bitmaps, batches, tree),
        ]
        answers.check_figures(f"a batch of {size}", *figures)
        chosen, other = figures if suits_hash_tree(size, tree.size) else figures[::-1]
        work = f"{tree.size:,} itemsets, batch of {size:,}: {chosen.name}"
        rows.append(Row(work, "s", chosen, other))
    return rows


def _time(name, count, batches, tree):
    def work():
        counts = np.zeros(tree.size, np.int32)
        for batch in batches:
            count(batch, counts)
        return counts[1:]

    figure = best_time(
        name, work, lambda found: {"counts": answers.digest(enumerate(found.tolist()))}
    )
    return figure._replace(value=figure.value / len(batches), peak_mb=None)
