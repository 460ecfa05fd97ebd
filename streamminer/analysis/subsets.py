"""How each itemset and rule compares with those that are shorter or longer."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import offsets_of
from streamminer.kernels import Floats, Int32s, Int64s, Mask, kernel, subroutine
from streamminer.nodes import ROOT, Nodes

_STACK = 64 * 64


class Links(NamedTuple):
    """For each node and each item on its path, that item and the itemset without it."""

    starts: Int64s
    item_ids: Int32s
    subsets: Int32s


class Lattice:
    """The nodes that reach a count, linked to their subsets that are one item shorter."""

    def __init__(self, tree: Nodes, min_count: int) -> None:
        self._tree = tree
        nodes = np.flatnonzero(tree.counts[1:] >= min_count) + 1
        lengths = np.zeros(len(tree), np.int64)
        lengths[nodes] = tree.lengths(nodes)
        self.levels = [np.flatnonzero(lengths == each) for each in range(1, lengths.max() + 1)]
        """The nodes of one item, of two, and so on."""
        starts = offsets_of(lengths)
        self._links = Links(starts, np.empty(starts[-1], np.int32), np.zeros(starts[-1], np.int32))
        for length in range(1, len(self.levels) + 1):
            self._link(length)

    def subsets(self, length: int) -> Int32s:
        """A row for each node of a level."""
        return self._links.subsets[self._places(self.levels[length - 1], length)]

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
        _gains(self._links, self._tree.counts, np.ascontiguousarray(rules), gains)
        return gains

    def redundant(self, rules: NDArray[Any]) -> Mask:
        """Mark the rules for which part of the antecedent gives at least the same confidence."""
        marks, stack = np.empty(len(rules), np.bool_), np.empty((_STACK, 3), np.int64)
        _mark_redundant(self._links, self._tree.counts, np.ascontiguousarray(rules), stack, marks)
        return marks

    def _places(self, nodes: NDArray[Any], length: int) -> Int64s:
        return self._links.starts[nodes, None] + np.arange(length)

    def _link(self, length: int) -> None:
        """A node's subsets are its parent, and those of its parent with its own item added."""
        tree, links, level = self._tree, self._links, self.levels[length - 1]
        parents, item_ids = tree.parents[level], tree.item_ids[level]
        own, inherited = self._places(level, length), self._places(parents, length - 1)
        links.item_ids[own] = np.column_stack([links.item_ids[inherited], item_ids])
        if length > 1:
            shorter = self.levels[length - 2]
            keys = tree.parents[shorter].astype(np.int64) << 32 | tree.item_ids[shorter]
            wanted = links.subsets[inherited].astype(np.int64) << 32 | item_ids[:, None]
            order = np.argsort(keys)
            found = shorter[order][np.searchsorted(keys[order], wanted)]
            links.subsets[own] = np.column_stack([found, parents])


@subroutine
def _without(links: Links, node: int, item_id: int) -> int:
    at = links.starts[node]
    while links.item_ids[at] != item_id:
        at += 1
    return int(links.subsets[at])


@kernel
def _gains(links: Links, counts: Int32s, rules: Int32s, gains: Floats) -> None:
    for rule in range(len(rules)):
        union, best = rules[rule, 2], 1 / counts[ROOT]
        for side in range(2):
            node, other = rules[rule, side], float(counts[rules[rule, 1 - side]])
            for link in range(links.starts[node], links.starts[node + 1]):
                shorter = _without(links, union, links.item_ids[link])
                best = max(best, counts[shorter] / (other * counts[links.subsets[link]]))
        gains[rule] = (
            counts[union] / (float(counts[rules[rule, 0]]) * counts[rules[rule, 1]]) / best
        )


@kernel
def _mark_redundant(
    links: Links, counts: Int32s, rules: Int32s, stack: Int64s, marks: Mask
) -> None:
    for rule in range(len(rules)):
        marks[rule] = _is_redundant(links, counts, rules[rule, 0], rules[rule, 2], stack)


@subroutine
def _is_redundant(links: Links, counts: Int32s, left: int, union: int, stack: Int64s) -> bool:
    """Try every part of the antecedent once, by dropping items from the end of its path."""
    above, below = np.int64(counts[union]), np.int64(counts[left])
    stack[0, 0], stack[0, 1], stack[0, 2] = left, union, links.starts[left + 1] - links.starts[left]
    size = 1
    while size:
        size -= 1
        node, whole, droppable = stack[size, 0], stack[size, 1], stack[size, 2]
        for place in range(droppable):
            link = links.starts[node] + place
            part, shorter = links.subsets[link], _without(links, whole, links.item_ids[link])
            if part != ROOT:
                if counts[shorter] * below >= counts[part] * above:
                    return True
                stack[size, 0], stack[size, 1], stack[size, 2] = part, shorter, place
                size += 1
    return False
