"""Orders of rules and itemsets. Ties go by the items' names, never by their ids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamminer.analysis.fisher import log_p_values
from streamminer.analysis.measures import FORMULAS, Counts, measure
from streamminer.analysis.subsets import Lattice
from streamminer.baskets import offsets_of
from streamminer.kernels import Floats, Int64s
from streamminer.nodes import Nodes

# Baskets added to a rule's count and to what shorter rules predict, so that a handful is no
# sensation. Long rules have far more chances to be lucky.
_DOUBT = 2
_DOUBT_PER_ITEM = 10


def by_measure(name: str, tree: Nodes, rows: NDArray[Any]) -> Int64s:
    """The best first: the lowest p-value or imbalance, the highest of anything else."""
    if name == "p_value":
        key = log_p_values(*Counts.of(tree, rows))
    else:
        key = measure(name, tree, rows) * (1 if name == "imbalance_ratio" else -1)
    return _sorted(key, _alphabetical(tree, rows))


def by_interest(tree: Nodes, rules: NDArray[Any]) -> Int64s:
    """Surprising, well-supported rules first, with each finding told once.

    1. Findings: each itemset's best split, if it has more lift than every rule one item shorter.
       They go by that gain and their count, marked down for items that better findings hold.
    2. The other rules, by lift and count.
    """
    if not len(rules):
        return np.empty(0, np.int64)
    counts = Counts.of(tree, rules)
    surprise = np.sqrt(counts.both) * np.log(FORMULAS["lift"](counts))
    order = _sorted(-surprise, _sorted(counts.left, _alphabetical(tree, rules)))
    findings = _findings(tree, rules[:, 2], _gains(tree, rules, counts), order)
    others = np.ones(len(rules), np.bool_)
    others[findings] = False
    return np.concatenate([findings, order[others[order]]])


def _gains(tree: Nodes, rules: NDArray[Any], counts: Counts) -> Floats:
    """Weigh how far each rule's count is above what the rules one item shorter predict."""
    expected = counts.both / Lattice(tree, int(counts.both.min())).gains(rules)
    doubt = _DOUBT + _DOUBT_PER_ITEM * (tree.lengths(rules[:, 2]) - 2)
    return np.asarray(np.sqrt(counts.both) * np.log((counts.both + doubt) / (expected + doubt)))


def _findings(tree: Nodes, itemsets: NDArray[Any], gains: Floats, order: Int64s) -> Int64s:
    """Pick each itemset's rule of the highest gain, and rank them. Ties go by ``order``."""
    best = np.zeros(len(tree))
    np.maximum.at(best, itemsets, gains)
    splits = order[((gains > 0) & (gains == best[itemsets]))[order]]
    firsts = np.sort(np.unique(itemsets[splits], return_index=True)[1])
    findings = _sorted(-gains, splits[firsts])
    freshness = _freshness(tree, itemsets[findings])
    return findings[np.argsort(-gains[findings] * freshness, kind="stable")]


def _freshness(tree: Nodes, itemsets: NDArray[Any]) -> Floats:
    """Give 1 for an itemset of new items, and less the more often earlier ones hold its items."""
    paths = tree.paths(itemsets)
    rows, item_ids = np.nonzero(paths >= 0)[0], paths[paths >= 0]
    order = np.argsort(item_ids, kind="stable")
    earlier = np.arange(len(order)) - offsets_of(np.bincount(item_ids))[item_ids[order]]
    return np.asarray(1 / (1 + np.bincount(rows[order], earlier, len(itemsets))))


def _alphabetical(tree: Nodes, rows: NDArray[Any]) -> Int64s:
    """Order by the first side and then the second: the shorter first, and then by items."""
    distinct, places = tree.distinct(rows[:, :2])
    paths, items = tree.sorted_paths(distinct)
    ranks = np.empty(len(distinct), np.int64)
    ranks[np.lexsort([*paths.T[::-1], (paths < len(items)).sum(axis=1)])] = np.arange(len(ranks))
    return np.argsort(ranks[places[:, 0]] * len(ranks) + ranks[places[:, -1]])


def _sorted(key: NDArray[Any], order: Int64s) -> Int64s:
    """Sort some rows by a key, with ties left in the order that they had."""
    return order[np.argsort(key[order], kind="stable")]
