"""Ways around a tree of itemsets: down to a child by hashing, and across to every subset."""

from typing import NamedTuple

import numpy as np

from streamminer.kernels import Int32s, Int64s, UInt32s, Words, kernel, signed, subroutine
from streamminer.nodes import ROOT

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


def index(parents: Int32s, item_ids: Int32s, size: int, capacity: int) -> Table:
    """Hash and link a tree's first ``size`` nodes, in a table with room for ``capacity``."""
    table = Table(
        np.resize(parents, capacity),
        np.resize(item_ids, capacity),
        np.zeros(capacity, np.uint64),
        np.zeros(capacity + 1, np.int64),
        np.empty(0, np.uint32),
        np.zeros(2 << capacity.bit_length(), np.uint32),
    )
    _enter_all(table, size)
    return linked(table, 1, size)


def linked(table: Table, first: int, size: int) -> Table:
    """Link the nodes from ``first`` to ``size`` to their subsets, which must be in the table."""
    needed = _measure_links(table, first, size)
    if needed > len(table.links):
        table = table._replace(links=np.resize(table.links, needed * 5 // 4))
    _link(table, first, size)
    return table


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
def find_child(table: Table, parent: int, item_id: int) -> int:
    """Find a child, or else give the root."""
    return signed(table.slots[_slot(table, parent, item_id)])


@subroutine
def enter_child(table: Table, node: int) -> None:
    """Make a node, whose parent and item are set, one that ``find_child`` finds."""
    parent, item_id = signed(table.parents[node]), signed(table.item_ids[node])
    table.slots[_slot(table, parent, item_id)] = node
    table.branches[parent] |= _ONE << np.uint64(item_id & 63)


@kernel
def _enter_all(table: Table, size: int) -> None:
    for node in range(1, size):
        enter_child(table, node)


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
            links[at] = find_child(table, signed(links[link]), signed(table.item_ids[node]))
            at += _ONE
        links[at] = parent
