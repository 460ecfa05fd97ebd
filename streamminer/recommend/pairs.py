"""How often items share a basket, counted one item at a time over the baskets that hold it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Baskets, offsets_of
from streamminer.instructions import prefetch
from streamminer.kernels import Floats, Int32s, Int64s, kernel, signed, subroutine

PARTNERS = 24

_BASKETS_AHEAD = 8


class Pairs(NamedTuple):
    """Sums of the weights of the baskets that hold two items."""

    gram: Floats
    """For all pairs of the first, dense, items."""
    totals: Floats
    """For each item alone."""
    partners: Int32s
    """For each item, its heaviest partners outside ``gram``."""
    shared: NDArray[np.float32]
    """For each of those partners. Zero marks an unused place."""


class _Index(NamedTuple):
    offsets: Int64s
    item_ids: Int32s
    starts: Int64s
    holders: Int32s
    """The baskets that hold item ``i`` are ``holders[starts[i]:starts[i + 1]]``."""


def weigh_pairs(baskets: Baskets, weights: Floats, dense: int) -> Pairs:
    """Sum positive basket weights by pair, in memory that is linear beyond the dense items."""
    size = len(baskets.items)
    partners, shared = np.zeros((size, PARTNERS), np.int32), np.zeros((size, PARTNERS), np.float32)
    pairs = Pairs(np.zeros((dense, dense)), np.zeros(size), partners, shared)
    _weigh(_index(baskets), weights, np.zeros(size), np.empty(size + 1, np.int32), pairs)
    return pairs


def count_pairs(baskets: Baskets, starts: Int64s, partners: Int32s) -> Int32s:
    """Count the baskets that hold item ``i`` with each of ``partners[starts[i]:starts[i + 1]]``."""
    counts = np.zeros(len(partners), np.int32)
    _count(_index(baskets), starts, partners, np.zeros(len(baskets.items), np.int64), counts)
    return counts


def _index(baskets: Baskets) -> _Index:
    starts = offsets_of(np.bincount(baskets.item_ids, minlength=len(baskets.items)))
    index = _Index(baskets.offsets, baskets.item_ids, starts, np.empty_like(baskets.item_ids))
    _invert(index, starts.copy())
    return index


@kernel
def _invert(index: _Index, places: Int64s) -> None:
    for basket in range(len(index.offsets) - 1):
        for item in index.item_ids[index.offsets[basket] : index.offsets[basket + 1]]:
            index.holders[places[item]] = basket
            places[item] += 1


@subroutine
def _holder_ahead(index: _Index, at: int) -> int:
    return signed(index.holders[min(at + _BASKETS_AHEAD, len(index.holders) - 1)])


@subroutine
def _holder(index: _Index, at: int) -> int:
    """Give one holder. Later ones lie all over memory, so they are sent for now."""
    prefetch(index.offsets, _holder_ahead(index, at + _BASKETS_AHEAD))
    prefetch(index.item_ids, index.offsets[_holder_ahead(index, at)])
    return signed(index.holders[at])


@kernel
def _weigh(index: _Index, weights: Floats, sums: Floats, met: Int32s, pairs: Pairs) -> None:
    for item in range(len(sums)):
        n_met = 0
        for at in range(index.starts[item], index.starts[item + 1]):
            prefetch(weights, _holder_ahead(index, at))
            basket = _holder(index, at)
            weight = weights[basket]
            for other in index.item_ids[index.offsets[basket] : index.offsets[basket + 1]]:
                met[np.uint64(n_met)] = other
                n_met += sums[np.uint32(other)] == 0
                sums[np.uint32(other)] += weight
        pairs.totals[item] = sums[item]
        for other in met[:n_met]:
            if max(item, other) < len(pairs.gram):
                pairs.gram[item, other] = sums[other]
            elif other != item:
                _offer(pairs.partners[item], pairs.shared[item], other, np.float32(sums[other]))
            sums[other] = 0


@subroutine
def _offer(partners: Int32s, shared: NDArray[np.float32], item: int, weight: np.float32) -> None:
    """Insert a partner in order of weight, and then of id."""
    at = len(partners)
    while at and (
        weight > shared[at - 1] or (weight == shared[at - 1] and item < partners[at - 1])
    ):
        at -= 1
        if at + 1 < len(partners):
            partners[at + 1], shared[at + 1] = partners[at], shared[at]
        partners[at], shared[at] = item, weight


@kernel
def _count(index: _Index, starts: Int64s, partners: Int32s, sums: Int64s, counts: Int32s) -> None:
    for item in range(len(sums)):
        for link in range(starts[item], starts[item + 1]):
            sums[partners[link]] = 0
        for at in range(index.starts[item], index.starts[item + 1]):
            basket = _holder(index, at)
            for other in index.item_ids[index.offsets[basket] : index.offsets[basket + 1]]:
                sums[np.uint32(other)] += 1
        for link in range(starts[item], starts[item + 1]):
            counts[link] = sums[partners[link]]
