"""How each itemset and rule compares with those that are shorter or longer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamminer.kernels import Floats, Int32s, Int64s, Mask, UInt32s, kernel, signed, subroutine
from streamminer.links import Table, index
from streamminer.nodes import ROOT, Nodes

_STACK = 64 * 64  # Each of up to 64 items dropped leaves fewer than 64 parts waiting.


class Lattice:
    """The nodes that reach a count, linked to their subsets that are one item shorter."""

    def __init__(self, tree: Nodes, min_count: int) -> None:
        self._tree = tree
        self._table = index(tree.parents, tree.item_ids, len(tree), len(tree))
        lengths = np.diff(self._table.link_starts) * (tree.counts >= min_count)
        self.levels = [np.flatnonzero(lengths == each) for each in range(1, lengths.max() + 1)]
        """The nodes of one item, of two, and so on."""

    def subsets(self, length: int) -> UInt32s:
        """A row for each node of a level."""
        starts = self._table.link_starts[self.levels[length - 1], None]
        return np.asarray(self._table.links[starts + np.arange(length)])

    def with_supersets(self, marked: Mask) -> Mask:
        """Mark every superset of a marked node too."""
        marked = marked.copy()
        for length, level in enumerate(self.levels, 1):
            marked[level] |= marked[self.subsets(length)].any(axis=1)
        return marked

    def highest_superset_counts(self, among: Mask) -> Int32s:
        """For each node, the highest count of a superset among some nodes, or else 0."""
        highest, counts = np.zeros_like(self._tree.counts), self._tree.counts * among
        for length, level in enumerate(self.levels, 1):
            np.maximum.at(highest, self.subsets(length).ravel(), counts[level].repeat(length))
        return highest

    def gains(self, rules: NDArray[Any]) -> Floats:
        """Each rule's lift over the highest lift of the rules one item shorter, and over 1."""
        gains = np.empty(len(rules))
        _gains(self._table, self._tree.counts, np.ascontiguousarray(rules), gains)
        return gains

    def redundant(self, rules: NDArray[Any]) -> Mask:
        """Mark the rules for which part of the antecedent gives at least the same confidence."""
        marks, stack = np.empty(len(rules), np.bool_), np.empty((_STACK, 3), np.int64)
        _mark_redundant(self._table, self._tree.counts, np.ascontiguousarray(rules), stack, marks)
        return marks


@subroutine
def _without(table: Table, node: int, item_id: int) -> int:
    """Find a node's subset that lacks an item. Links are in the order of the path."""
    link, node = table.link_starts[node + 1] - 1, signed(node)
    while table.item_ids[node] != item_id:
        link, node = link - 1, table.parents[node]
    return signed(table.links[link])


@kernel
def _gains(table: Table, counts: Int32s, rules: Int32s, gains: Floats) -> None:
    for rule in range(len(rules)):
        left, right, union = rules[rule, 0], rules[rule, 1], rules[rule, 2]
        best = 1 / counts[ROOT]
        for side, other in ((left, right), (right, left)):
            node = side
            while node != ROOT:
                item_id, node = table.item_ids[node], table.parents[node]
                shorter, part = _without(table, union, item_id), _without(table, side, item_id)
                best = max(best, counts[shorter] / (float(counts[other]) * counts[part]))
        gains[rule] = counts[union] / (float(counts[left]) * counts[right]) / best


@kernel
def _mark_redundant(
    table: Table, counts: Int32s, rules: Int32s, stack: Int64s, marks: Mask
) -> None:
    for rule in range(len(rules)):
        marks[rule] = _is_redundant(table, counts, rules[rule, 0], rules[rule, 2], stack)


@subroutine
def _is_redundant(table: Table, counts: Int32s, left: int, union: int, stack: Int64s) -> bool:
    """Try every part of the antecedent once, by dropping items from the end of its path."""
    union_count, left_count = signed(counts[union]), signed(counts[left])
    stack[0, 0], stack[0, 1], stack[0, 2] = left, union, left
    size = 1
    while size:
        size -= 1
        node, whole, droppable = stack[size, 0], stack[size, 1], stack[size, 2]
        while droppable != ROOT:
            item_id, droppable = table.item_ids[droppable], table.parents[droppable]
            part, shorter = _without(table, node, item_id), _without(table, whole, item_id)
            if part != ROOT:
                if counts[shorter] * left_count >= counts[part] * union_count:
                    return True
                stack[size, 0], stack[size, 1], stack[size, 2] = part, shorter, droppable
                size += 1
    return False
