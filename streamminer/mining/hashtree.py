"""The hash tree: itemsets that can be looked up, grown and counted in baskets."""

from collections.abc import Sequence

import numpy as np

from streamminer.baskets import Baskets, Item
from streamminer.kernels import Int32s, Int64s, kernel, signed, subroutine
from streamminer.links import Table, enter_child, find_child, index, linked
from streamminer.mining.search import MAX_DEPTH
from streamminer.nodes import ROOT, Nodes

_ONE = np.uint64(1)


class HashTree:
    """A growing family of itemsets, with every subset of each. A node never changes its number.

    Items lie along a path by their counts in the first ``Nodes``, as ``find_frequent`` has them.
    """

    def __init__(self, nodes: Nodes) -> None:
        self.size = len(nodes)
        singles = np.flatnonzero(nodes.parents == ROOT)[1:]
        self._weights = np.zeros(len(nodes.items), np.int64)
        self._weights[nodes.item_ids[singles]] = nodes.counts[singles]
        self.table = index(nodes.parents, nodes.item_ids, self.size, self.size)

    def nodes(self, counts: Int32s, items: Sequence[Item]) -> Nodes:
        """Give the itemsets as they are now, with these counts."""
        return Nodes(
            self.table.parents[: self.size], self.table.item_ids[: self.size], counts, items
        )

    def find(self, other: Nodes) -> Int32s:
        """Give the node here of each of another tree's, or -1."""
        nodes = np.full(len(other), -1, np.int32)
        nodes[ROOT] = ROOT
        self._locate(other, nodes, create=False)
        return nodes

    def insert(self, other: Nodes) -> Int32s:
        """Add the itemsets of another tree that are missing, and give the node of each."""
        missing = int(np.count_nonzero((nodes := self.find(other)) < 0))
        if not missing:
            return nodes
        old = self.size
        if old + missing > len(self.table.parents):
            self.table = index(
                self.table.parents, self.table.item_ids, old, (old + missing) * 5 // 4
            )
        self._locate(other, nodes, create=True)
        self.size += missing
        self.table = linked(self.table, old, self.size)
        return nodes

    def count(self, baskets: Baskets, step: int, counts: Int32s) -> None:
        """Add ``step`` to each itemset's count for every basket that holds it."""
        longest = int(baskets.sizes.max(initial=0))
        matched = np.empty((MAX_DEPTH + 1, longest + 2), np.int32)
        order = self._order(len(baskets.items))
        _count(self.table, order, baskets.offsets, baskets.item_ids, step, matched, counts)

    def _locate(self, other: Nodes, nodes: Int32s, *, create: bool) -> None:
        order, moved = self._order(len(other.items)), np.empty(MAX_DEPTH + 1, np.int32)
        size = self.size if create else 0
        _locate(self.table, order, size, other.parents, other.item_ids, moved, nodes)

    def _order(self, n_items: int) -> Int64s:
        if len(self._weights) < n_items:
            self._weights = np.pad(self._weights, (0, n_items))
        return self._weights


@subroutine
def _precedes(order: Int64s, item_id: int, other: int) -> bool:
    return bool((order[item_id] << 32 | item_id) < (order[other] << 32 | other))


@kernel
def _locate(
    table: Table,
    order: Int64s,
    size: int,
    parents: Int32s,
    item_ids: Int32s,
    moved: Int32s,
    nodes: Int32s,
) -> None:
    """Fill in ``nodes`` by following another tree's paths. Unless ``size`` is 0, grow to fit."""
    for other in range(len(parents)):
        if nodes[other] >= 0:
            continue
        node, item_id, behind = signed(nodes[parents[other]]), item_ids[other], 0
        while node > ROOT and _precedes(order, item_id, table.item_ids[node]):
            moved[behind], node = table.item_ids[node], table.parents[node]
            behind += 1
        moved[behind] = item_id
        while node >= 0 and behind >= 0:
            child = find_child(table, node, signed(moved[behind]))
            if child == ROOT and size:
                child, table.parents[size], table.item_ids[size] = size, node, moved[behind]
                enter_child(table, child)
                size += 1
            node = child if child else -1
            behind -= 1
        nodes[other] = node


@kernel
def _count(
    table: Table,
    order: Int64s,
    offsets: Int64s,
    item_ids: Int32s,
    step: int,
    matched: Int32s,
    counts: Int32s,
) -> None:
    """Walk down from each basket. A row of ``matched`` is a cursor, an end and sibling nodes."""
    for basket in range(len(offsets) - 1):
        _match_items(table, order, item_ids[offsets[basket] : offsets[basket + 1]], matched[0])
        depth = 0
        while depth >= 0:
            siblings = matched[depth]
            if siblings[0] == siblings[1]:
                depth -= 1
                continue
            node = np.uint32(siblings[siblings[0]])
            siblings[0] += 1
            counts[node] += step
            if table.branches[node] != 0:
                depth += 1
                _match_children(table, signed(node), siblings, matched[depth])


@subroutine
def _match_items(table: Table, order: Int64s, basket: Int32s, singles: Int32s) -> None:
    """List the nodes of a basket's items, in the order of a path."""
    end = 2
    for item_id in basket:
        node, at = find_child(table, signed(ROOT), signed(item_id)), end
        if node != ROOT:
            while at > 2 and _precedes(order, item_id, table.item_ids[singles[at - 1]]):
                singles[at] = singles[at - 1]
                at -= 1
            singles[at] = node
            end += 1
    singles[0], singles[1] = 2, end


@subroutine
def _match_children(table: Table, node: int, siblings: Int32s, children: Int32s) -> None:
    """List a node's children in a basket. Each has the item of a later sibling in it."""
    branches, end = table.branches[node], 2
    for sibling in siblings[siblings[0] : siblings[1]]:
        item_id = signed(table.item_ids[np.uint32(sibling)])
        if branches >> np.uint64(item_id & 63) & _ONE:
            child = children[end] = find_child(table, node, item_id)
            end += child != ROOT
    children[0], children[1] = 2, end
