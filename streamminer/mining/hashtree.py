"""The hash tree: itemsets that can be looked up, grown, counted in baskets and split into rules.

One hash table maps a node and an item to its child. Each node also links to its subsets that are
one item shorter: that is the skeleton on which rules are found. The kernels that probe the table
share this file because Numba's cache sees no edit in another.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamminer.baskets import Baskets, Item
from streamminer.kernels import Int32s, Int64s, UInt32s, Words, kernel, signed, subroutine
from streamminer.mining.search import MAX_DEPTH
from streamminer.nodes import ROOT, Nodes

_ONE = np.uint64(1)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Table(NamedTuple):
    """The arrays of a hash tree, with room to spare."""

    parents: Int32s
    item_ids: Int32s
    branches: Words  # for each node, a bit for each child's item id modulo 64: spares most probes
    link_starts: Int64s
    links: UInt32s  # for each node and each item on its path, the itemset without that item
    slots: UInt32s  # open addressing; the root, which is nobody's child, marks a free slot


class Bar(NamedTuple):
    """What a rule must reach. The confidence is exact; the lift is a shade too low."""

    confidence_above: int
    confidence_below: int
    lift: float
    max_consequent: int
    max_steps: int


class HashTree:
    """A growing family of itemsets, with every subset of each. A node never changes its number.

    Items lie along a path by their counts in the first ``Nodes``, as ``find_frequent`` has them.
    """

    def __init__(self, nodes: Nodes) -> None:
        self.size = len(nodes)
        singles = np.flatnonzero(nodes.parents == ROOT)[1:]
        self._weights = np.zeros(len(nodes.items), np.int64)
        self._weights[nodes.item_ids[singles]] = nodes.counts[singles]
        self._index(nodes.parents, nodes.item_ids, self.size)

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
            self._index(self.table.parents, self.table.item_ids, (old + missing) * 5 // 4)
        self._locate(other, nodes, create=True)
        self.size += missing
        self._link(old)
        return nodes

    def count(self, baskets: Baskets, step: int, counts: Int32s) -> None:
        """Add ``step`` to each itemset's count for every basket that holds it."""
        longest = int(baskets.sizes.max(initial=0))
        matched = np.empty((MAX_DEPTH + 1, longest + 2), np.int32)
        order = self._order(len(baskets.items))
        _count(self.table, order, baskets.offsets, baskets.item_ids, step, matched, counts)

    def split(self, counts: Int32s, itemsets: Int64s, bar: Bar, rules: Int32s) -> int:
        """Write these itemsets' rules while there is room, and say how many there are.

        Gives -1 after ``bar.max_steps`` confident rules, whatever their lift.
        """
        return _split(
            self.table, counts, itemsets, bar, np.empty((MAX_DEPTH + 1, 4), np.int64), rules
        )

    def _index(self, parents: Int32s, item_ids: Int32s, capacity: int) -> None:
        self.table = Table(
            np.resize(parents, capacity),
            np.resize(item_ids, capacity),
            np.zeros(capacity, np.uint64),
            np.zeros(capacity + 1, np.int64),
            np.empty(0, np.uint32),
            np.zeros(2 << capacity.bit_length(), np.uint32),
        )
        _enter_all(self.table, self.size)
        self._link(1)

    def _link(self, first: int) -> None:
        needed = _measure_links(self.table, first, self.size)
        if needed > len(self.table.links):
            self.table = self.table._replace(links=np.resize(self.table.links, needed * 5 // 4))
        _link(self.table, first, self.size)

    def _locate(self, other: Nodes, nodes: Int32s, *, create: bool) -> None:
        order, moved = self._order(len(other.items)), np.empty(MAX_DEPTH + 1, np.int32)
        size = self.size if create else 0
        _locate(self.table, order, size, other.parents, other.item_ids, moved, nodes)

    def _order(self, n_items: int) -> Int64s:
        if len(self._weights) < n_items:
            self._weights = np.pad(self._weights, (0, n_items))
        return self._weights


@subroutine
def _slot(table: Table, parent: int, item_id: int) -> int:
    """Find the slot that holds a child, or else the free one that would."""
    last = np.uint64(len(table.slots) - 1)
    slot = (np.uint64(parent) << np.uint64(32) | np.uint64(item_id)) * _GOLDEN >> np.uint64(32)
    while True:
        slot &= last
        node = table.slots[slot]
        if node == ROOT or (table.parents[node] == parent and table.item_ids[node] == item_id):
            return signed(slot)
        slot += _ONE


@subroutine
def _child(table: Table, parent: int, item_id: int) -> int:
    """Find a child, or else give the root."""
    return signed(table.slots[_slot(table, parent, item_id)])


@subroutine
def _enter(table: Table, node: int) -> None:
    parent, item_id = signed(table.parents[node]), signed(table.item_ids[node])
    table.slots[_slot(table, parent, item_id)] = node
    table.branches[parent] |= _ONE << np.uint64(item_id & 63)


@subroutine
def _precedes(order: Int64s, item_id: int, other: int) -> bool:
    return bool((order[item_id] << 32 | item_id) < (order[other] << 32 | other))


@kernel
def _enter_all(table: Table, size: int) -> None:
    for node in range(1, size):
        _enter(table, node)


@kernel
def _measure_links(table: Table, first: int, size: int) -> int:
    starts = table.link_starts
    for node in range(first, size):
        parent = np.uint32(table.parents[node])
        starts[node + 1] = starts[node] + starts[parent + 1] - starts[parent] + 1
    return int(starts[size])


@kernel
def _link(table: Table, first: int, size: int) -> None:
    starts, links = table.link_starts, table.links
    for node in range(first, size):
        parent, at = np.uint32(table.parents[node]), np.uint64(starts[node])
        for link in range(np.uint64(starts[parent]), np.uint64(starts[parent + 1])):
            links[at] = _child(table, signed(links[link]), signed(table.item_ids[node]))
            at += _ONE
        links[at] = parent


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
            child = _child(table, node, signed(moved[behind]))
            if child == ROOT and size:
                child, table.parents[size], table.item_ids[size] = size, node, moved[behind]
                _enter(table, child)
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
        node, at = _child(table, signed(ROOT), signed(item_id)), end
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
            child = children[end] = _child(table, node, item_id)
            end += child != ROOT
    children[0], children[1] = 2, end


_ANTECEDENT, _CONSEQUENT, _NEXT, _ITEM = 0, 1, 2, 3


@kernel
def _split(
    table: Table, counts: Int32s, itemsets: Int64s, bar: Bar, path: Int64s, rules: Int32s
) -> int:
    """Move items to the consequent one by one. That lowers confidence, so a failure is final."""
    starts, links = table.link_starts, table.links
    size = steps = 0
    for itemset in itemsets:
        count, length = counts[itemset], starts[itemset + 1] - starts[itemset]
        most = count * bar.confidence_below
        depth, spelled = 0, False
        antecedent, consequent, place = itemset, signed(ROOT), 0
        while True:
            if place == length or depth + 1 == length or depth == bar.max_consequent:
                if depth == 0:
                    break
                depth -= 1
                antecedent, consequent = path[depth, _ANTECEDENT], path[depth, _CONSEQUENT]
                place = path[depth, _NEXT]
                continue
            smaller = links[np.uint64(starts[np.uint64(antecedent)] + place - depth)]
            place += 1
            if counts[smaller] * bar.confidence_above > most:
                continue
            if not spelled:
                node, spelled = itemset, True
                for above in range(length - 1, -1, -1):
                    path[above, _ITEM], node = table.item_ids[node], table.parents[node]
            path[depth, _ANTECEDENT], path[depth, _CONSEQUENT] = antecedent, consequent
            path[depth, _NEXT] = place
            depth += 1
            antecedent, consequent = smaller, _child(table, consequent, path[place - 1, _ITEM])
            steps += 1
            if steps > bar.max_steps:
                return -1
            if count * counts[ROOT] >= bar.lift * counts[smaller] * counts[consequent]:
                if size < len(rules):
                    rules[size, 0], rules[size, 1], rules[size, 2] = smaller, consequent, itemset
                size += 1
    return size
