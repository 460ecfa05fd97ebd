"""Periods side by side, in which any rule can be counted."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamminer.baskets import Baskets, Item, item_order, offsets_of
from streamminer.kernels import (
    Floats,
    Int32s,
    Int64s,
    Mask,
    UInt32s,
    Words,
    kernel,
    signed,
    subroutine,
)
from streamminer.mining.ranking import count_items

LONGEST = 3
"""The most items in a rule that is tested."""

_MIN_COUNT = 20
_MOST_ITEMS, _FEWEST_ITEMS = 4_000, 200
_MOST_PAIRS = 20_000
_PAIRS_IN_TRIPLES = 400
_BITMAP_WORDS = 8_000_000


class Tally(NamedTuple):
    """Rules and their counts, with a row for each period and a column for each rule."""

    rules: Int64s
    """For each rule, the bitmaps of its consequent and then its antecedent, padded with 0."""
    counts: Floats
    antecedent_counts: Floats
    baskets: Floats

    def take(self, chosen: Int64s) -> "Tally":
        return Tally(self.rules[chosen], *(column[:, chosen] for column in self[1:]))

    def within(self, kept: Mask) -> "Tally":
        """Count each rule in only the periods that are marked for it."""
        return Tally(self.rules, *(column * kept for column in self[1:]))


class _Cells(NamedTuple):
    """The strata of all periods, one after another. Each starts a new word of the bitmaps."""

    rows: Int64s
    words: Int64s
    periods: Int64s
    weights: Floats


class Panel:
    """The period under test, then its references, each as strata over one list of items.

    References are weighted to the first period's mix of strata, so that a closed day or a busy
    evening changes no share.
    """

    def __init__(self, periods: Sequence[Sequence[Baskets]], watched: Iterable[int] = ()) -> None:
        """Take the commonest items, and those with the ``watched`` ids however rare."""
        strata = [stratum for period in periods for stratum in period]
        sizes = np.array([len(stratum) for stratum in strata])
        self._pool = Baskets.concat(strata)
        self._cells = _Cells(
            offsets_of(sizes),
            offsets_of(-(-sizes // 64)),
            np.arange(len(strata)) // len(periods[0]),
            matching_weights(sizes.reshape(len(periods), -1)).ravel(),
        )
        words = int(self._cells.words[-1])
        counts = self._item_counts = count_items(self._pool)
        room = np.clip(_BITMAP_WORDS // max(words, 1), _FEWEST_ITEMS, _MOST_ITEMS)
        self._min_count = _count_admitting(counts, room)
        chosen = counts >= self._min_count
        chosen[np.fromiter(watched, int)] = True
        item_ids = np.flatnonzero(chosen)
        self._item_ids = np.append(-1, item_ids)
        self._bitmap_of = np.zeros(len(counts), np.uint32)
        self._bitmap_of[item_ids] = np.arange(1, len(item_ids) + 1)
        # Bitmap 0 holds every basket.
        self._bitmaps = np.zeros((len(self._item_ids), words), np.uint64)
        _draw(self._pool.offsets, self._pool.item_ids, self._bitmap_of, self._cells, self._bitmaps)

    def candidates(self, min_share: float, longest: int) -> Tally:
        """Count every item, and the rules that are common in all the periods taken together.

        Choosing rules on one side alone would pick those that were lucky there.
        """
        width = len(self._bitmaps)
        min_count = max(self._min_count, round(min_share * len(self._pool)))
        pairs, counts = self._pairs(min_count)
        triples = pairs[:0]
        if longest == LONGEST:
            min_count = max(min_count, _count_admitting(counts, _PAIRS_IN_TRIPLES))
            triples = self._triples(pairs[counts >= min_count], min_count)
        pairs = pairs[counts >= _count_admitting(counts, _MOST_PAIRS)]
        itemsets = np.vstack([np.outer(np.arange(width), [1, 0, 0]), pairs, triples])
        # Each item of an itemset is the consequent of one rule.
        places = np.flatnonzero(itemsets != 0)
        turned = itemsets.take([0, 1, 2, 1, 0, 2, 2, 0, 1], axis=1).reshape(-1, LONGEST)
        unions, rules = places // LONGEST, turned.take(places, axis=0)
        antecedents, long = rules[:, 1].copy(), rules[:, 2] > 0
        wanted = rules[long, 1] * width + rules[long, 2]
        antecedents[long] = width + np.searchsorted(pairs[:, 0] * width + pairs[:, 1], wanted)
        counted = self._count(itemsets, self._bitmaps[0])
        return _tally(rules, counted, unions, antecedents)

    def tally(self, rule: Sequence[int], without: Sequence[int] = ()) -> Tally:
        """Count one rule, leaving out the baskets that hold all of ``without``."""
        rules = np.array([[*rule, 0, 0][:LONGEST]])
        among = self._bitmaps[0]
        if without:
            among = among & ~np.bitwise_and.reduce(self._bitmaps[list(without)])
        counted = self._count(rules * np.array([[0, 0, 0], [1, 1, 1], [0, 1, 1]]), among)
        return _tally(rules, counted, np.array([1]), np.array([2]))

    def bitmaps(self, item_ids: Int32s) -> tuple[int, ...]:
        """Give the number of each item's bitmap."""
        return tuple(self._bitmap_of[item_ids].tolist())

    def items(self, bitmaps: Iterable[int]) -> tuple[Item, ...]:
        """Give the sorted items of some bitmaps."""
        items = (self._pool.items[self._item_ids[at]] for at in bitmaps if at)
        return tuple(sorted(items, key=item_order))

    def _pairs(self, min_count: int) -> tuple[Int64s, Int32s]:
        """Give the frequent pairs in order, as rising bitmap numbers, and their counts."""
        frequent = np.flatnonzero(self._item_counts >= min_count)
        place_of = np.full(len(self._item_counts), -1, np.int32)
        place_of[frequent] = np.arange(size := len(frequent))
        counts, held = np.zeros((size, size), np.int32), np.empty(size + 1, np.uint32)
        _count_pairs(self._pool.offsets, self._pool.item_ids, place_of, held, counts)
        found, bitmaps = np.flatnonzero(counts >= min_count), self._bitmap_of[frequent]
        pairs = np.zeros((len(found), LONGEST), np.int64)
        pairs[:, 0], pairs[:, 1] = bitmaps[found // size], bitmaps[found % size]
        return pairs, counts.take(found)

    def _triples(self, pairs: Int64s, min_count: int) -> Int64s:
        """Give the frequent triples, each of which is made of three frequent pairs."""
        first, second = pairs[:, 0], pairs[:, 1]
        left, right = np.nonzero((first[:, None] == first) & (second[:, None] < second))
        triples = np.column_stack([first[left], second[left], second[right]])
        width = len(self._bitmaps)
        triples = triples[np.isin(second[left] * width + second[right], first * width + second)]
        rows, words, *_ = self._cells
        as_one = _Cells(rows[[0, -1]], words[[0, -1]], np.zeros(1, np.int64), np.ones(1))
        counts = np.zeros((1, len(triples)))
        _count(self._bitmaps, triples, self._bitmaps[0], as_one, counts)
        return triples.compress(counts[0] >= min_count, axis=0)

    def _count(self, itemsets: Int64s, among: Words) -> Floats:
        counts = np.zeros((self._cells.periods[-1] + 1, len(itemsets)))
        _count(self._bitmaps, itemsets, among, self._cells, counts)
        return counts


def matching_weights(sizes: Int64s) -> Floats:
    """Weigh each period's baskets, by stratum, to the mix of the first period.

    A period's weights add up to its effective size (Kish), so its counts vary like plain ones.

    >>> matching_weights(np.array([[50, 0], [80, 70]])).round(6).tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    """
    mix = sizes[0] / sizes[0].sum()
    shares = mix / np.maximum(sizes, 1)
    return np.asarray(shares / (shares * mix).sum(axis=1, keepdims=True))


def _tally(rules: Int64s, counted: Floats, unions: Int64s, antecedents: Int64s) -> Tally:
    counts = counted.take(unions, axis=1)
    baskets = np.broadcast_to(counted[:, :1], counts.shape)
    return Tally(rules, counts, counted.take(antecedents, axis=1), baskets)


def _count_admitting(counts: Int32s, room: int) -> int:
    """The lowest count worth testing that at most ``room`` of these reach."""
    if len(counts) <= room:
        return _MIN_COUNT
    return max(_MIN_COUNT, int(np.partition(counts, -room - 1)[-room - 1]) + 1)


@kernel
def _draw(
    offsets: Int64s, item_ids: Int32s, bitmap_of: UInt32s, cells: _Cells, bitmaps: Words
) -> None:
    for cell in range(len(cells.weights)):
        first = cells.rows[cell]
        for row in range(cells.rows[cell + 1] - first):
            word = np.uint64(cells.words[cell] + (row >> 6))
            bit = np.uint64(1) << np.uint64(row & 63)
            bitmaps[0, word] |= bit
            for at in range(np.uint64(offsets[first + row]), np.uint64(offsets[first + row + 1])):
                bitmaps[bitmap_of[np.uint32(item_ids[at])], word] |= bit


@kernel
def _count_pairs(
    offsets: Int64s, item_ids: Int32s, place_of: Int32s, held: UInt32s, counts: Int32s
) -> None:
    """Count pairs above the diagonal. For so few items, a miner takes longer just to set up."""
    for row in range(len(offsets) - 1):
        size = 0
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            place = held[np.uint64(size)] = place_of[np.uint32(item_ids[at])]
            size += place >= 0
        for later in range(np.uint64(1), np.uint64(size)):
            partners = counts[held[later]]
            for earlier in range(later):
                partners[held[earlier]] += 1
    for high in range(len(counts)):
        for low in range(high):
            if counts[high, low]:
                counts[low, high] += counts[high, low]
                counts[high, low] = 0


@kernel
def _count(bitmaps: Words, itemsets: Int64s, among: Words, cells: _Cells, counts: Floats) -> None:
    for index in range(len(itemsets)):
        one, two = bitmaps[itemsets[index, 0]], bitmaps[itemsets[index, 1]]
        three = bitmaps[itemsets[index, 2]]
        for cell in range(len(cells.weights)):
            count = 0
            for word in range(np.uint64(cells.words[cell]), np.uint64(cells.words[cell + 1])):
                count += _popcount(one[word] & two[word] & three[word] & among[word])
            counts[cells.periods[cell], index] += cells.weights[cell] * count


@subroutine
def _popcount(word: np.uint64) -> int:
    """Count set bits by halves, which LLVM turns into one instruction."""
    twos, fours = np.uint64(0x5555555555555555), np.uint64(0x3333333333333333)
    word -= (word >> np.uint64(1)) & twos
    word = (word & fours) + ((word >> np.uint64(2)) & fours)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return signed((word * np.uint64(0x0101010101010101)) >> np.uint64(56))
