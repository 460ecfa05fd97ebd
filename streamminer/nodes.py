"""Itemsets as a prefix tree: each is a node, one item longer than its parent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Item, item_order
from streamminer.kernels import Int32s, Int64s

ROOT = 0
"""The node of the empty itemset."""


@dataclass(frozen=True, eq=False, slots=True)
class Nodes:
    """Counted itemsets, with every subset of each. A parent comes before its children."""

    parents: Int32s
    item_ids: Int32s
    counts: Int32s
    """The root's count is the number of baskets."""
    items: Sequence[Item]

    def __len__(self) -> int:
        return len(self.parents)

    def distinct(self, nodes: NDArray[Any]) -> tuple[Int64s, Int64s]:
        """Each of some nodes once, and the place there of every one."""
        if 16 * nodes.size < len(self):
            return np.unique(nodes, return_inverse=True)
        places = np.zeros(len(self), np.int64)
        places[nodes] = 1
        distinct = np.flatnonzero(places)
        places[distinct] = np.arange(len(distinct))
        return distinct, places[nodes]

    def lengths(self, nodes: NDArray[Any]) -> Int64s:
        """The number of items of some nodes."""
        distinct, places = self.distinct(nodes)
        return np.asarray((self.paths(distinct) >= 0).sum(axis=1)[places])

    def paths(self, nodes: NDArray[Any]) -> Int32s:
        """The item ids of some nodes, a row each, padded on the right with -1."""
        columns = []
        while nodes.any():
            columns.append(self.item_ids[nodes])
            nodes = self.parents[nodes]
        return np.array(columns, np.int32).reshape(len(columns), len(nodes)).T

    def tuples(self, nodes: NDArray[Any]) -> list[tuple[Item, ...]]:
        """The sorted items of some nodes."""
        distinct, places = self.distinct(nodes)
        rows, items = self.sorted_paths(distinct)
        names = np.array([*items, None], object)
        lengths = (rows < len(items)).sum(axis=1)
        tuples = np.empty(len(distinct), object)
        for length in np.flatnonzero(np.bincount(lengths)):
            chosen = lengths == length
            columns = names[rows[chosen, :length].T].tolist()
            tuples[chosen] = np.fromiter(zip(*columns, strict=True), object, chosen.sum())
        return cast(list[tuple[Item, ...]], tuples[places].tolist())

    def sorted_paths(self, nodes: NDArray[Any]) -> tuple[Int32s, list[Item]]:
        """Like ``paths``, as rising indices into a sorted list of items, padded with its length."""
        paths = self.paths(nodes)
        used = np.flatnonzero(np.bincount(paths[paths >= 0])).tolist()
        used.sort(key=lambda item_id: item_order(self.items[item_id]))
        places = np.full(max(used, default=0) + 2, len(used), np.int32)
        places[used] = np.arange(len(used))
        return np.sort(places[paths], axis=1), [self.items[item_id] for item_id in used]
