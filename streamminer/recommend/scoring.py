"""The best items for a cart, by the sum of the weights that link the cart's items to them."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Baskets
from streamminer.kernels import Floats, Int32s, Int64s, Mask, kernel, signed, subroutine

# An item's state for a cart. Each holds the bits of those before it, so OR can only raise it.
_UNMET, _MET, _HAS_RULE, _BARRED = 0, 1, 3, 7
# The columns of a list of the best items.
_ITEM, _SCORE, _ANTECEDENT, _COUNT, _ANTECEDENT_COUNT, _ITEM_COUNT = range(6)
# In choosing a reason, a rule's confidence is taken as if it had failed this many more times.
_DOUBT = 5


class Links(NamedTuple):
    """Item ``i`` has links ``starts[i]`` to ``starts[i + 1]``, in order of their consequents."""

    starts: Int64s
    consequents: Int32s
    weights: NDArray[np.int16]
    """Integers, so that a sum is the same in any order."""
    counts: Int32s
    """The window's baskets that hold both ends of a link."""
    item_counts: Int32s


class Query(NamedTuple):
    """How to rank."""

    allowed: Mask
    popularity: float
    """What each basket that holds an item adds to its score."""
    min_count: int
    """An item needs a rule from the cart with at least this count."""


class _Sums(NamedTuple):
    weights: Int64s
    states: NDArray[np.uint8]
    met: Int32s


class _Scratch(threading.local):
    """A thread's sums, shared by all models. Kernels leave them zeroed."""

    sums = _Sums(np.zeros(0, np.int64), np.zeros(0, np.uint8), np.zeros(0, np.int32))

    def holding(self, size: int) -> _Sums:
        if len(self.sums.met) <= size:
            self.sums = _Sums._make(np.zeros(size + 1, array.dtype) for array in self.sums)
        return self.sums


_scratch = _Scratch()


def best_items(
    links: Links, query: Query, cart: list[int], barred: list[int], limit: int
) -> list[list[int]]:
    """Give rows of item, score, antecedent, and the counts of the rule, antecedent and item."""
    size = len(links.item_counts)
    best = np.empty((min(limit, size), 6), np.int64)
    ids = np.array(cart + barred, np.int32)
    # Numba takes plain tuples a microsecond sooner than named ones.
    plain = links[:], query[:], _scratch.holding(size)[:]
    found = _rank_and_explain(plain, ids, len(cart), best)
    return best[:found].tolist()  # type: ignore[no-any-return]


def ranks_of(links: Links, query: Query, carts: Baskets, hidden: Int32s, limit: int) -> Floats:
    """Give the place of each cart's hidden item, from 1, or infinity if it is past the limit."""
    ranks, sums = np.full(len(carts), np.inf), _scratch.holding(len(links.item_counts))
    best = np.empty((limit, 2), np.int64)
    _rank_hidden(links, query, (carts.offsets, carts.item_ids, hidden), sums, best, ranks)
    return ranks


@kernel
def _rank_and_explain(plain: Any, ids: Int32s, cart_size: int, best: Int64s) -> int:
    links, query, sums = Links(*plain[0]), Query(*plain[1]), _Sums(*plain[2])
    found = _rank(links, query, ids[:cart_size], ids, sums, best)
    for place in range(found):
        row, top = best[place], 0.0
        for item in ids[:cart_size]:
            count, item_count = _count_of(links, item, row[_ITEM]), links.item_counts[item]
            if count >= query.min_count and count / (item_count + _DOUBT) > top:
                top = count / (item_count + _DOUBT)
                row[_ANTECEDENT], row[_COUNT], row[_ANTECEDENT_COUNT] = item, count, item_count
        row[_ITEM_COUNT] = links.item_counts[row[_ITEM]]
    return found


@kernel
def _rank_hidden(
    links: Links,
    query: Query,
    trials: tuple[Int64s, Int32s, Int32s],
    sums: _Sums,
    best: Int64s,
    ranks: Floats,
) -> None:
    offsets, item_ids, hidden = trials
    for trial in range(len(hidden)):
        cart = item_ids[offsets[trial] : offsets[trial + 1]]
        for place in range(_rank(links, query, cart, cart, sums, best)):
            if best[place, _ITEM] == hidden[trial]:
                ranks[trial] = place + 1


@subroutine
def _rank(
    links: Links, query: Query, cart: Int32s, barred: Int32s, sums: _Sums, best: Int64s
) -> int:
    """Fill ``best`` with items and scores, and say how many there are."""
    n_met = found = 0
    for item in barred:
        sums.states[item] = _BARRED
    for item in cart:
        for link in range(np.uint64(links.starts[item]), np.uint64(links.starts[item + 1])):
            other = sums.met[np.uint64(n_met)] = np.uint32(links.consequents[link])
            n_met += sums.states[other] == _UNMET
            sums.states[other] |= _HAS_RULE if links.counts[link] >= query.min_count else _MET
            sums.weights[other] += links.weights[link]
    least = 1  # Few items reach the end of a full list, so the rest are passed over at once.
    for at in range(n_met):
        item = np.uint32(sums.met[at])
        score = sums.weights[item] + int(query.popularity * links.item_counts[item])
        if score >= least and sums.states[item] == _HAS_RULE and query.allowed[item]:
            _insert(best, found, signed(item), score)
            found = min(found + 1, len(best))
            if 0 < found == len(best):
                least = best[found - 1, _SCORE]
        sums.weights[item] = sums.states[item] = 0
    for item in barred:
        sums.weights[item] = sums.states[item] = 0
    return found


@subroutine
def _insert(best: Int64s, at: int, item: int, score: int) -> None:
    """Insert an item in order of score, and then of id. The last of a full list falls off."""
    while at and (
        score > best[at - 1, _SCORE]
        or (score == best[at - 1, _SCORE] and item < best[at - 1, _ITEM])
    ):
        if at < len(best):
            best[at, _ITEM], best[at, _SCORE] = best[at - 1, _ITEM], best[at - 1, _SCORE]
        at -= 1
    if at < len(best):
        best[at, _ITEM], best[at, _SCORE] = item, score


@subroutine
def _count_of(links: Links, antecedent: int, consequent: int) -> int:
    """Find a link's count by bisection, or give 0."""
    low, high = links.starts[antecedent], links.starts[antecedent + 1]
    while low < high:
        middle = (low + high) // 2
        if links.consequents[middle] == consequent:
            return int(links.counts[middle])
        if links.consequents[middle] < consequent:
            low = middle + 1
        else:
            high = middle
    return 0
