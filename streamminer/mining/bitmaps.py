"""Counting known itemsets in many baskets at once, by AND and popcount."""

from typing import NamedTuple

import numpy as np

from streamminer.baskets import Baskets
from streamminer.instructions import LINE_WORDS, aligned_words, common_bits
from streamminer.kernels import Int32s, Int64s, UInt32s, Words, kernel, subroutine
from streamminer.mining.hashtree import HashTree
from streamminer.mining.search import MAX_DEPTH
from streamminer.nodes import ROOT

# Baskets are taken a block at a time: long enough to pay for the walk, short enough for the cache.
_BLOCK_WORDS = 256
_MOST_BITMAP_WORDS = 4_000_000


class _Board(NamedTuple):
    rows: UInt32s  # each item's row of `bitmaps`; row 0 takes the items of no itemset
    bitmaps: Words
    prefixes: Words  # the bitmaps of the itemsets along one path, by length
    path: Int64s  # and their nodes


def count_by_bitmaps(tree: HashTree, nodes: Int64s, item_ids: Int32s, baskets: Baskets) -> Int32s:
    """Count the baskets that hold each of some itemsets, whose items are among ``item_ids``."""
    height = len(item_ids) + 1
    words = min(len(baskets) // 64, _BLOCK_WORDS, _MOST_BITMAP_WORDS // height)
    words += LINE_WORDS - words % LINE_WORDS
    board = _Board(
        np.zeros(len(baskets.items), np.uint32),
        aligned_words(height, words),
        aligned_words(MAX_DEPTH + 1, words),
        np.zeros(MAX_DEPTH + 1, np.int64),
    )
    board.rows[item_ids] = np.arange(1, height)
    board.prefixes[0] = ~np.uint64(0)
    table, counts = tree.table, np.zeros(len(nodes), np.int32)
    for first in range(0, len(baskets), 64 * words):
        board.bitmaps.fill(0)
        _draw(baskets.offsets[first : first + 64 * words + 1], baskets.item_ids, board)
        _count(table.parents, table.item_ids, table.link_starts, nodes, board, counts)
    return counts


@kernel
def _draw(offsets: Int64s, item_ids: Int32s, board: _Board) -> None:
    for basket in range(len(offsets) - 1):
        word, bit = np.uint64(basket >> 6), np.uint64(1) << np.uint64(basket & 63)
        for at in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            board.bitmaps[board.rows[np.uint32(item_ids[at])], word] |= bit


@kernel
def _count(
    parents: Int32s, item_ids: Int32s, starts: Int64s, nodes: Int64s, board: _Board, counts: Int32s
) -> None:
    held, length = ROOT, 0
    for index in range(len(nodes)):
        node = np.uint64(nodes[index])
        if parents[node] != held:
            held = parents[node]
            length = starts[held + 1] - starts[held]
            _draw_path(parents, item_ids, held, length, board)
        prefix, bitmap = (
            board.prefixes[length],
            board.bitmaps[board.rows[np.uint32(item_ids[node])]],
        )
        counts[index] += common_bits(prefix, bitmap, len(prefix))
    for length in range(len(board.path)):
        board.path[length] = ROOT


@subroutine
def _draw_path(parents: Int32s, item_ids: Int32s, node: int, length: int, board: _Board) -> None:
    """Make ``prefixes`` hold the path to a node, keeping what it shares with the last one."""
    shared = length
    while board.path[shared] != node:
        board.path[shared], node = node, parents[node]
        shared -= 1
    for level in range(shared + 1, length + 1):
        prefix, above = board.prefixes[level], board.prefixes[level - 1]
        bitmap = board.bitmaps[board.rows[item_ids[board.path[level]]]]
        for word in range(len(prefix)):
            prefix[word] = above[word] & bitmap[word]
