"""A capped, uniform sample of one hour's baskets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from streamminer.baskets import Baskets, Item
from streamminer.kernels import Int64s, Mask, UInt32s

_ALL_DRAWS = 2**32
_GOLDEN = np.uint32(2_654_435_769)
# Small pages are left as they came until a sample has so many, so most writes hold only the new.
_SMALL_PAGE, _LOOSE_PAGES = 100, 10


class Page(NamedTuple):
    """Sampled baskets, in the history's ids and without its list of items."""

    baskets: Baskets
    times_us: Int64s
    draws: UInt32s
    """A basket is in the sample at a rate if its draw is below that share of all draws."""

    @classmethod
    def concat(cls, pages: Sequence[Self]) -> Self:
        baskets, times_us, draws = zip(*pages, strict=True)
        return cls(Baskets.concat(baskets), np.concatenate(times_us), np.concatenate(draws))

    def take(self, rows: Int64s) -> Self:
        return type(self)(self.baskets.take(rows), self.times_us[rows], self.draws[rows])

    def at_rate(self, rate: float) -> Self:
        if rate >= 1:
            return self
        rows = drawn(self.draws, rate)
        return self if len(rows) == len(self.draws) else self.take(rows)


class Sample:
    """A few pages, which merge with those of like size, so that a write stays small."""

    __slots__ = ("pages", "seen")

    def __init__(self) -> None:
        self.pages: list[Page] = []
        self.seen = 0
        """How many baskets have arrived, sampled or not."""

    def rate(self, cap: int) -> float:
        """The share of arrivals that comes to at most about ``cap`` baskets."""
        return cap / max(cap, self.seen)

    def draw(self, arrivals: int) -> UInt32s:
        """Number the next arrivals. Steps of the golden ratio spread evenly over any rhythm."""
        self.seen += arrivals
        return np.arange(self.seen - arrivals, self.seen).astype(np.uint32) * _GOLDEN

    def append(self, page: Page, cap: int) -> None:
        """Add a page that the cap admits. Only the last differs then, having absorbed any."""
        size, first = len(page.draws), len(self.pages)
        self.pages.append(page)
        if size > _SMALL_PAGE or first >= _LOOSE_PAGES:
            while first and len(self.pages[first - 1].draws) <= max(2 * size, _SMALL_PAGE):
                first -= 1
                size += len(self.pages[first].draws)
            if first < len(self.pages) - 1:
                self.merge(cap, first)

    def merge(self, cap: int, first: int = 0) -> None:
        """Make one page of those from ``first`` on, without what the cap no longer admits."""
        pages = self.pages[first:]
        merged = Page.concat(pages) if len(pages) > 1 else pages[0]
        self.pages[first:] = [merged.at_rate(self.rate(cap))]


def drawn(draws: UInt32s, rate: float) -> Int64s:
    """The positions of the draws that a sample at some rate holds."""
    return (draws <= int(rate * (_ALL_DRAWS - 1))).nonzero()[0]


def fingerprints(baskets: Baskets, items: Sequence[Item], times_us: Int64s) -> Int64s:
    """Hash each basket's time and items, whatever their ids. Good within this process only."""
    baskets = replace(baskets, items=items).compact()
    hashes = np.fromiter(map(hash, map(str, baskets.items)), np.int64, len(baskets.items))
    sums = np.append(0, np.cumsum(hashes[baskets.item_ids]))
    return np.asarray(np.diff(sums[baskets.offsets]) + times_us)


def paired(these: Int64s, those: Int64s) -> Mask:
    """Mark the values that have a partner among others, each of which serves once.

    >>> paired(np.array([7, 5, 7, 7]), np.array([7, 7, 9])).tolist()
    [True, False, True, False]
    """
    order, those = np.argsort(these, kind="stable"), np.sort(those)
    values = these[order]
    earlier_twins = np.arange(len(values)) - np.searchsorted(values, values)
    partners = np.searchsorted(those, values, "right") - np.searchsorted(those, values)
    marks = np.empty(len(these), np.bool_)
    marks[order] = earlier_twins < partners
    return marks
