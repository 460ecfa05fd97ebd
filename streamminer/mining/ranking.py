"""The first step of either algorithm: rank the frequent items, and index where each occurs."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Baskets, offsets_of
from streamminer.errors import InputError
from streamminer.instructions import LANES
from streamminer.kernels import Int32s, Int64s, UInt32s, in_parallel, kernel, threads_for

# So many items are sorted at a time that their baskets stay in the cache.
_BLOCK_ITEMS = 40_000


class Ranked(NamedTuple):
    """Baskets cut down to their frequent items, which are ranked from 1, the commonest."""

    ranks: NDArray[Any]
    """Each basket's ranks from the rarest to the commonest, then a 0."""
    places: UInt32s
    """Where each rank stands in ``ranks``, from ``starts[rank]`` to ``starts[rank + 1]``."""
    starts: Int64s
    item_ids: Int32s
    """The item of each rank."""


def count_items(baskets: Baskets) -> Int32s:
    """Count the baskets that hold each item."""
    return _count_part(baskets, (0, len(baskets)))


def rank(baskets: Baskets, min_count: int) -> tuple[Ranked, Int32s]:
    """Rank the items that reach a count, by count and then id. Also give every item's count."""
    if len(baskets.item_ids) + len(baskets) >= 2**31:
        raise InputError("too much to mine at once: baskets and items together pass 2 billion")
    threads = threads_for(len(baskets.item_ids) // 4)
    parts = list(pairwise(len(baskets) * part // threads for part in range(threads + 1)))
    part_counts = np.array(in_parallel(lambda part: _count_part(baskets, part), parts))
    counts = part_counts.sum(axis=0, dtype=np.int32)

    frequent = np.flatnonzero(counts >= min_count)
    by_rank = frequent[np.argsort(counts[frequent], kind="stable")[::-1]]
    rank_of = np.zeros(len(counts), np.uint32)
    rank_of[by_rank] = np.arange(1, len(by_rank) + 1)
    shares = np.zeros((threads, len(by_rank) + 1), np.int64)
    shares[:, 1:] = part_counts[:, by_rank]

    starts = offsets_of(shares.sum(axis=0))
    ranked = Ranked(
        np.empty(
            starts[-1] + len(baskets) + LANES, np.uint16 if len(by_rank) < 2**16 else np.uint32
        ),
        np.empty(starts[-1] + 16 * (threads + 1), np.uint32),
        starts,
        np.append(-1, by_rank).astype(np.int32),
    )
    # Each thread has its own stretch of `ranks`, and of each rank's `places`.
    cursors = (starts[:-1] + shares.cumsum(axis=0) - shares).astype(np.uint32)
    cursors[:, 0] = starts[-1] + 16 * np.arange(1, threads + 1)  # a bin for infrequent items
    first_places = offsets_of(shares.sum(axis=1))

    def sort_part(part: int) -> None:
        first, end = parts[part]
        block_items = max(_BLOCK_ITEMS, 8 * len(by_rank))
        block = 1 + block_items * len(baskets) // (len(baskets.item_ids) + len(baskets) + 1)
        scratch = _Block(cursors[part].copy(), cursors[part].copy(), np.empty(block, np.uint32))
        offsets = baskets.offsets[first : end + 1]
        _sort(offsets, baskets.item_ids, rank_of, first_places[part] + first, scratch, ranked)

    in_parallel(sort_part, range(threads))
    return ranked, counts


def _count_part(baskets: Baskets, part: tuple[int, int]) -> Int32s:
    counts = np.zeros(len(baskets.items), np.int32)
    add_counts(baskets.item_ids[baskets.offsets[part[0]] : baskets.offsets[part[1]]], 1, counts)
    return counts


@kernel
def add_counts(item_ids: Int32s, step: int, counts: Int32s) -> None:
    """Add ``step`` to an item's count for each time that it occurs."""
    for at in range(len(item_ids)):
        counts[np.uint32(item_ids[at])] += step


class _Block(NamedTuple):
    cursors: UInt32s  # for each rank, its next free entry of `places`
    done: UInt32s  # the same, before this block
    tails: UInt32s  # for each basket of the block, its next free entry of `ranks`


@kernel
def _sort(
    offsets: Int64s, item_ids: Int32s, rank_of: UInt32s, place: int, block: _Block, ranked: Ranked
) -> None:
    """Sort without comparing: list each rank's baskets, then deal the ranks back out in order."""
    cursors, done, tails = block
    ranks, places = ranked.ranks, ranked.places
    for first in range(0, len(offsets) - 1, len(tails)):
        for basket in range(min(len(tails), len(offsets) - 1 - first)):
            tails[basket] = place
            start, end = offsets[first + basket], offsets[first + basket + 1]
            for at in range(np.uint64(start), np.uint64(end)):
                rank = rank_of[np.uint32(item_ids[at])]
                places[cursors[rank]] = basket
                cursors[rank] += rank != 0
                place += rank != 0
            ranks[place] = 0
            place += 1
        for rank in range(len(cursors) - 1, 0, -1):
            for entry in range(done[rank], cursors[rank]):
                basket = places[entry]
                tail = places[entry] = tails[basket]
                ranks[tail] = rank
                tails[basket] = tail + 1
            done[rank] = cursors[rank]
