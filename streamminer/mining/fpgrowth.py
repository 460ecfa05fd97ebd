"""FP-growth (Han, Pei and Yin, 2000), for dense data, where baskets share long prefixes.

The baskets become one prefix tree, commonest item first. An itemset's extensions come from the
tree of the paths above its nodes. An item that lies on all those paths is a perfect extension:
it changes no count, so its itemsets are copied instead of counted.
"""

from typing import NamedTuple

import numpy as np

from streamminer.instructions import fetch_add, highest_bit
from streamminer.kernels import UInt32s, Words, kernel, signed, subroutine
from streamminer.mining.ranking import Ranked
from streamminer.mining.search import MAX_DEPTH, NEXT_RANK, TOTAL, Found, Job

_ONE = np.uint64(1)

# Columns of a node. A tree's root comes first, then its nodes grouped by header, commonest first.
_PARENT, _COUNT, _HEADER = 0, 1, 2
_WEIGHT = 3  # how many of the baskets being projected pass through it
_IMAGE = 4  # its node in the projection
_NEWEST_CHILD = 5

# Columns of a header, which stands for one item of one tree. A perfect extension has no nodes.
_RANK, _SUPPORT, _FIRST_NODE, _END_NODE = 0, 1, 2, 3
_PROJECTED = 4  # its support among the baskets being projected, then its header there, or 0

# Columns of a frame: a tree on the path of the search.
_OWNER, _ROOT, _FIRST_HEADER, _NEXT_HEADER, _END_HEADER, _TOP = 0, 1, 2, 3, 4, 5


class _Forest(NamedTuple):
    """The whole tree, and stacked after it the projections on the current path."""

    nodes: UInt32s
    headers: UInt32s
    frames: UInt32s
    touched: Words  # a bit for each node above those being projected
    visited: UInt32s  # the same nodes, last first


class FpGrowth:
    """One run of FP-growth, on any number of threads."""

    def __init__(self, ranked: Ranked) -> None:
        self._headers = np.zeros((len(ranked.item_ids), 5), np.uint32)
        nodes = np.empty((len(ranked.places), 6), np.uint32)
        self.size = _plant(ranked, np.zeros(len(ranked.ranks), np.uint32), nodes, self._headers)
        """The number of nodes in the tree."""
        self._nodes = nodes[: self.size]

    def __call__(self, job: Job, found: Found) -> None:
        size, ranks = self.size, len(self._headers)
        # A projection has a path for each node of its item, and is no larger than its source.
        widest = int((self._headers[:, _END_NODE] - self._headers[:, _FIRST_NODE]).max())
        capacity = size + min(size, 1 + widest * ranks) * min(MAX_DEPTH, ranks, job.max_length)
        forest = _Forest(
            np.empty((capacity, 6), np.uint32),
            np.empty((ranks * (MAX_DEPTH + 2), 5), np.uint32),
            np.zeros((MAX_DEPTH + 2, 6), np.uint32),
            np.zeros(capacity // 64 + 1, np.uint64),
            np.empty(size, np.uint32),
        )
        forest.nodes[:size], forest.headers[:ranks] = self._nodes, self._headers
        forest.frames[0] = 0, 0, 1, 1, ranks, size
        _grow(job, forest, found)


@subroutine
def _pass_through(
    nodes: UInt32s, headers: UInt32s, size: int, parent: int, header: int, count: int
) -> int:
    """Count baskets into a parent's child for a header. If it has none, the child is ``size``.

    Headers are added one after the other, so only the newest child can be the one.
    """
    child = signed(nodes[parent, _NEWEST_CHILD])
    if nodes[child, _HEADER] != header:
        child = nodes[parent, _NEWEST_CHILD] = size
        _start_node(nodes, child, parent, header)
        if headers[header, _END_NODE] == 0:
            headers[header, _FIRST_NODE] = child
        headers[header, _END_NODE] = child + 1
    nodes[child, _COUNT] += count
    return child


@subroutine
def _start_node(nodes: UInt32s, node: int, parent: int, header: int) -> None:
    nodes[node, _PARENT], nodes[node, _HEADER] = parent, header
    nodes[node, _COUNT] = nodes[node, _WEIGHT] = nodes[node, _NEWEST_CHILD] = 0


@kernel
def _plant(ranked: Ranked, node_at: UInt32s, nodes: UInt32s, headers: UInt32s) -> int:
    """Build the whole tree, a rank at a time, and say how many nodes it has."""
    nothing = signed(0)
    _start_node(nodes, nothing, nothing, nothing)
    size = nothing + 1
    for rank in range(1, len(headers)):
        start, end = ranked.starts[rank], ranked.starts[rank + 1]
        headers[rank, _RANK], headers[rank, _SUPPORT] = rank, end - start
        for entry in range(np.uint64(start), np.uint64(end)):
            place = ranked.places[entry]
            parent = signed(node_at[place + 1])
            child = node_at[place] = _pass_through(nodes, headers, size, parent, rank, nothing + 1)
            size += child == size
    return size


@kernel
def _grow(job: Job, forest: _Forest, found: Found) -> None:
    size = 0
    top = forest.frames[0]
    while job.counters[TOTAL] <= job.budget:
        # The rarest items have the largest branches here, so they go first.
        rank = top[_END_HEADER] - 1 - fetch_add(job.counters, NEXT_RANK, 1)
        if rank < 1:
            return
        start = size
        top[_OWNER], top[_NEXT_HEADER] = start, rank
        size = _grow_branch(size, job, forest, found)
        fetch_add(job.counters, TOTAL, size - start)
        found.spans[rank, 0], found.spans[rank, 1] = start, size


@subroutine
def _grow_branch(size: int, job: Job, forest: _Forest, found: Found) -> int:
    depth = 0
    while size <= job.budget:
        frame = forest.frames[depth]
        header = forest.headers[frame[_NEXT_HEADER]]
        node, owner = size, signed(frame[_OWNER])
        found.steps_back[node] = node - owner
        found.ranks[node], found.counts[node] = header[_RANK], header[_SUPPORT]
        size += 1
        if header[_END_NODE] == 0:
            size += node - owner - 1
            if size <= job.budget:
                _copy_run(found, owner + 1, node)
        elif frame[_NEXT_HEADER] > frame[_FIRST_HEADER] and depth + 1 < job.max_length:
            forest.frames[depth + 1, _OWNER] = node
            _project(depth, job, forest)
            depth += 1
        # Headers are taken commonest first, so every subset comes before the depth that it needs.
        frame[_NEXT_HEADER] += 1
        while depth and forest.frames[depth, _NEXT_HEADER] == forest.frames[depth, _END_HEADER]:
            depth -= 1
        if depth == 0:
            break
    return size


@subroutine
def _copy_run(found: Found, start: int, end: int) -> None:
    """Repeat the itemsets from ``start`` to ``end`` as descendants of the one at ``end``."""
    for column in (found.steps_back, found.ranks, found.counts):
        source, target = column[start:end], column[end + 1 :]
        for at in range(len(source)):
            target[at] = source[at]


@subroutine
def _project(depth: int, job: Job, forest: _Forest) -> None:
    """Stack the tree of the paths above the nodes of this frame's next header."""
    nodes, headers = forest.nodes, forest.headers
    frame, projection = forest.frames[depth], forest.frames[depth + 1]
    visited = _weigh_paths(frame, forest)
    _choose_headers(frame, projection, job.max_length - depth - 1, job, headers)
    root = signed(frame[_TOP])
    _start_node(nodes, root, root, signed(0))
    nodes[frame[_ROOT], _IMAGE], nodes[frame[_ROOT], _WEIGHT] = root, 0
    size = root + 1
    for at in range(visited - 1, -1, -1):
        node = forest.visited[at]
        image = signed(nodes[nodes[node, _PARENT], _IMAGE])
        header = signed(headers[nodes[node, _HEADER], _PROJECTED])
        if header:
            weight = signed(nodes[node, _WEIGHT])
            image = _pass_through(nodes, headers, size, image, header, weight)
            size += image == size
        nodes[node, _IMAGE], nodes[node, _WEIGHT] = image, 0
    projection[_ROOT], projection[_TOP] = root, size


@subroutine
def _weigh_paths(frame: UInt32s, forest: _Forest) -> int:
    """Carry the next header's counts up to the root, and say how many nodes lie on the way."""
    nodes, headers, touched = forest.nodes, forest.headers, forest.touched
    for header in range(frame[_FIRST_HEADER], frame[_NEXT_HEADER]):
        headers[header, _PROJECTED] = 0
    own = headers[frame[_NEXT_HEADER]]
    for node in range(own[_FIRST_NODE], own[_END_NODE]):
        parent = nodes[node, _PARENT]
        nodes[parent, _WEIGHT] += nodes[node, _COUNT]
        touched[parent >> 6] |= _ONE << np.uint64(parent & 63)
    visited = 0
    for word in range(own[_FIRST_NODE] >> 6, (frame[_ROOT] >> 6) - 1, -1):
        while touched[word]:
            above = np.uint32(64 * word + highest_bit(touched[word]))
            touched[word] ^= _ONE << np.uint64(above & 63)
            if above != frame[_ROOT]:
                forest.visited[visited] = above
                visited += 1
                parent, weight = nodes[above, _PARENT], nodes[above, _WEIGHT]
                nodes[parent, _WEIGHT] += weight
                headers[nodes[above, _HEADER], _PROJECTED] += weight
                touched[parent >> 6] |= _ONE << np.uint64(parent & 63)
    return visited


@subroutine
def _choose_headers(
    frame: UInt32s, projection: UInt32s, room: int, job: Job, headers: UInt32s
) -> None:
    """Give the projection a header for each item that is still frequent."""
    baskets = headers[frame[_NEXT_HEADER], _SUPPORT]
    # A copy cannot stop at max_length, so nothing is perfect until the limit is out of reach.
    may_copy = frame[_NEXT_HEADER] - frame[_FIRST_HEADER] <= room
    new = projection[_FIRST_HEADER] = projection[_NEXT_HEADER] = signed(frame[_END_HEADER])
    for old in range(frame[_FIRST_HEADER], frame[_NEXT_HEADER]):
        support = headers[old, _PROJECTED] if headers[old, _END_NODE] else baskets
        headers[old, _PROJECTED] = 0
        if support >= job.min_count:
            headers[new, _RANK], headers[new, _SUPPORT] = headers[old, _RANK], support
            headers[new, _FIRST_NODE] = headers[new, _END_NODE] = 0
            if support < baskets or not may_copy:
                headers[old, _PROJECTED] = new
            new += 1
    projection[_END_HEADER] = new
