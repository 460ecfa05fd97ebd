"""Apriori (Agrawal and Srikant, 1994), one item's branch at a time.

Within the baskets that hold the item, pairs are counted with one accumulator. Each frequent
partner then gets a bitmap over those baskets alone. A longer candidate joins two frequent
itemsets that differ in their last item, is pruned if those two items are an infrequent pair, and
is otherwise counted by AND and popcount. Looking up its longer subsets would cost more than that.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.instructions import (
    LANES,
    LINE_WORDS,
    aligned_words,
    common_bits,
    copy_to_zero,
    fetch_add,
    highest_bit,
    prefetch,
)
from streamminer.kernels import Int64s, UInt32s, Words, kernel, subroutine
from streamminer.mining.ranking import Ranked
from streamminer.mining.search import MAX_DEPTH, NEXT_RANK, TOTAL, Found, Job

JOINED, PRUNED, FREQUENT = 0, 1, 2
"""The columns of the tally, which has a row for each length of itemset from 2."""

# Infrequent pairs are remembered among this many of the commonest items, to stay in the cache.
_PRUNING_RANKS = 2048
_PREFETCH_AHEAD = 48
_ONE = np.uint64(1)


class _Branch(NamedTuple):
    tails: NDArray[Any]  # what follows the item in each of its baskets, each ending in 0
    block_ends: Int64s  # where each 64 of those baskets end
    pair_counts: UInt32s  # by rank
    reached: Words  # a bit for each rank whose pair count has reached the minimum
    partners: UInt32s  # those ranks, rarest first
    block_bits: Words  # by rank, which baskets of one block hold it
    bitmaps: Words  # a bitmap for each partner
    prefixes: Words  # a bitmap for each itemset on the path being extended
    cursors: Int64s  # for each depth, the next itemset to extend
    ends: Int64s  # and the end of its siblings
    tally: Int64s


class Apriori:
    """One run of Apriori, on any number of threads."""

    def __init__(self, ranked: Ranked) -> None:
        self._ranked = ranked
        rows = min(len(ranked.item_ids), _PRUNING_RANKS)
        # Threads read this while others write it. That is safe, since a set bit is always true.
        self._infrequent = np.zeros((rows, rows // 64 + 1), np.uint64)
        self.tallies: list[Int64s] = []

    def __call__(self, job: Job, found: Found) -> None:
        ranked, ranks = self._ranked, len(self._ranked.item_ids)
        words = int(ranked.starts[min(2, ranks)]) // 64 + LINE_WORDS
        branch = _Branch(
            np.empty_like(ranked.ranks),
            np.empty(words, np.int64),
            np.zeros(ranks, np.uint32),
            np.zeros(ranks // 64 + 1, np.uint64),
            np.empty(ranks, np.uint32),
            np.empty(ranks, np.uint64),
            # Partners are commoner than the item, so their bits are fewer than all occurrences.
            aligned_words(len(ranked.places) // 64 + LINE_WORDS * ranks),
            aligned_words(words * MAX_DEPTH),
            np.empty(MAX_DEPTH, np.int64),
            np.empty(MAX_DEPTH, np.int64),
            np.zeros((MAX_DEPTH + 2, 3), np.int64),
        )
        _grow(ranked, job, self._infrequent, branch, found)
        self.tallies.append(branch.tally)


@kernel
def _grow(ranked: Ranked, job: Job, infrequent: Words, branch: _Branch, found: Found) -> None:
    size = 0
    while job.counters[TOTAL] <= job.budget:
        rank = 1 + fetch_add(job.counters, NEXT_RANK, 1)
        if rank >= len(ranked.item_ids):
            return
        start = size
        places = ranked.places[ranked.starts[rank] : ranked.starts[rank + 1]]
        found.steps_back[start], found.ranks[start], found.counts[start] = 0, rank, len(places)
        size += 1
        if job.max_length > 1:
            length = _gather_tails(ranked.ranks, places, branch)
            partners = _count_pairs(rank, length, job, infrequent, branch, found, start)
            size += partners
            if job.max_length > 2 and partners > 1:
                words = _draw_bitmaps(partners, (len(places) + 63) // 64, branch)
                size = _extend(start + 1, size, words, job, infrequent, branch, found)
        fetch_add(job.counters, TOTAL, size - start)
        if size > job.budget:
            return
        for node in range(start + 1, size):  # Until now they were numbered as partners.
            found.ranks[node] = branch.partners[found.ranks[node]]
        found.spans[rank, 0], found.spans[rank, 1] = start, size


@subroutine
def _gather_tails(ranks: NDArray[Any], places: UInt32s, branch: _Branch) -> int:
    """Line the tails up, so that the loops over them have no branch to mispredict."""
    length = 0
    for basket in range(len(places)):
        coming = places[min(basket + _PREFETCH_AHEAD, len(places) - 1)]
        prefetch(ranks, coming + 1)
        prefetch(ranks, coming + LANES)  # A copy nearly always spans two cache lines.
        place, copied = places[basket] + 1, LANES
        while copied == LANES:
            copied = copy_to_zero(ranks, place, branch.tails, length)
            place += copied
            length += copied
        length += 1
        branch.block_ends[basket >> 6] = length
    return length


@subroutine
def _count_pairs(
    rank: int, length: int, job: Job, infrequent: Words, branch: _Branch, found: Found, start: int
) -> int:
    """Add the item's frequent pairs after ``start``, and say how many there are."""
    tails, counts, reached = branch.tails, branch.pair_counts, branch.reached
    for at in range(length):
        other = tails[at]
        count = counts[other] = counts[other] + 1
        if count == job.min_count:
            reached[other >> 6] |= _ONE << np.uint64(other & 63)
    reached[0] &= ~_ONE
    partners = 0
    for word in range(rank // 64, -1, -1):
        bits, reached[word] = reached[word], 0
        if rank < len(infrequent):
            infrequent[rank, word] = ~bits
        while bits:
            partner = branch.partners[partners] = 64 * word + highest_bit(bits)
            bits ^= _ONE << np.uint64(partner & 63)
            node = start + 1 + partners
            found.steps_back[node], found.ranks[node] = node - start, partners
            found.counts[node] = counts[partner]
            partners += 1
    if rank < 16 * length:  # Filling is that much quicker than hopping about.
        for other in range(rank):
            counts[other] = 0
    else:
        for at in range(length):
            counts[tails[at]] = 0
    branch.tally[0, JOINED] += rank - 1
    branch.tally[0, FREQUENT] += partners
    return partners


@subroutine
def _draw_bitmaps(partners: int, blocks: int, branch: _Branch) -> int:
    """Draw each partner's bitmap, and say how many words each has."""
    words = blocks + -blocks % LINE_WORDS
    tails, bits = branch.tails, branch.block_bits
    for partner in range(partners):
        bits[branch.partners[partner]] = 0
        for word in range(LINE_WORDS):
            branch.bitmaps[np.uint64((partner + 1) * words - 1 - word)] = 0
    start = 0
    for word in range(blocks):
        bit, end = _ONE, branch.block_ends[word]
        for at in range(np.uint64(start), np.uint64(end)):
            other = tails[at]
            bits[other] |= bit
            bit <<= np.uint64(other == 0)
        start = end
        for partner in range(partners):
            rank = branch.partners[partner]
            branch.bitmaps[np.uint64(partner * words + word)] = bits[rank]
            bits[rank] = 0
    return words


@subroutine
def _extend(
    first: int, size: int, words: int, job: Job, infrequent: Words, branch: _Branch, found: Found
) -> int:
    """Find every frequent itemset above the pairs from ``first``, depth first."""
    depth = 0
    branch.cursors[0], branch.ends[0] = first, size
    while depth >= 0 and size <= job.budget:
        node, end = branch.cursors[depth], branch.ends[depth]
        if node + 1 >= end:
            depth -= 1
            continue
        branch.cursors[depth] += 1
        last = found.ranks[node]
        own = branch.bitmaps[last * words :]
        above = branch.prefixes[(depth - 1) * words :] if depth else own
        prefix = branch.prefixes[depth * words :]
        for word in range(words):
            prefix[word] = above[word] & own[word]
        # Row 0 is clear, and stands in for the items that have no row.
        rank = branch.partners[last]
        unpaired, reach = (infrequent[rank], -1) if rank < len(infrequent) else (infrequent[0], 0)
        children, pruned = size, 0
        for sibling in range(np.uint64(node + 1), np.uint64(end)):
            partner = found.ranks[sibling]
            other = branch.partners[partner] & reach
            if unpaired[np.uint64(other >> 6)] >> np.uint64(other & 63) & _ONE:
                pruned += 1
                continue
            count = common_bits(prefix, branch.bitmaps[partner * words :], words)
            child = np.uint64(size)
            found.steps_back[child], found.ranks[child] = size - node, partner
            found.counts[child] = count
            size += count >= job.min_count
        branch.tally[depth + 1, JOINED] += end - node - 1
        branch.tally[depth + 1, PRUNED] += pruned
        branch.tally[depth + 1, FREQUENT] += size - children
        if size - children > 1 and depth + 3 < job.max_length:
            depth += 1
            if depth == MAX_DEPTH:
                return first + job.budget
            branch.cursors[depth], branch.ends[depth] = children, size
    return size
