"""Numbers cut into labelled intervals, so that they can be mined as items."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamminer.errors import InputError

MAX_INTERVALS = 100


class Bins(NamedTuple):
    """How one column is cut. Each interval holds its lower edge, and not its upper.

    >>> bins = Bins.parse("age=18,30,50")
    >>> bins.labels()
    ['<18', '[18,30)', '[30,50)', '50+']
    >>> bins.intervals(np.array([17.9, 18, 50, np.nan])).tolist()
    [0, 1, 3, -1]
    >>> Bins.parse("price=2").fitted(np.array([1.0, 2, 3, 4])).labels()
    ['<3', '3+']
    """

    column: str
    edges: tuple[float, ...] = ()
    quantiles: int = 0
    """The number of equally full intervals, while the edges are still to be fitted."""

    @classmethod
    def parse(cls, spec: str) -> Self:
        """Read ``age=18,30,50`` as edges, ``price=4`` as quartiles, ``price=4.0`` as one edge."""
        column, _, cuts = (part.strip() for part in spec.rpartition("="))
        try:
            edges = tuple(map(float, cuts.removesuffix(",").split(",")))
        except ValueError:
            edges = ()
        if not column or not edges or not all(map(math.isfinite, edges)):
            raise InputError(f"bin {spec}: expected edges (age=18,30,50) or quantiles (price=4)")
        if cuts.isdecimal():
            if not 2 <= edges[0] <= MAX_INTERVALS:
                raise InputError(
                    f"bin {spec}: expected 2 to {MAX_INTERVALS} quantiles;"
                    f" for one edge, write {column}={cuts}.0"
                )
            return cls(column, quantiles=int(edges[0]))
        if len(edges) >= MAX_INTERVALS or any(low >= high for low, high in pairwise(edges)):
            raise InputError(f"bin {spec}: expected fewer than {MAX_INTERVALS} edges, rising")
        return cls(column, edges)

    def fitted(self, values: NDArray[np.float64]) -> Self:
        """Turn quantiles into edges, each one of the values. Ties give fewer intervals."""
        if not self.quantiles:
            return self
        ordered = np.sort(values[np.isfinite(values)])
        if not len(ordered):
            raise InputError(f"bin {self.column}={self.quantiles}: the column holds no number")
        edges = ordered[np.arange(1, self.quantiles) * len(ordered) // self.quantiles]
        # A cut at the least value would leave nothing below it: cut just above its ties.
        least_useful = ordered[min(np.searchsorted(ordered, ordered[0], "right"), len(ordered) - 1)]
        return type(self)(self.column, tuple(np.unique(np.maximum(edges, least_useful)).tolist()))

    def labels(self) -> list[str]:
        """Name the intervals, from the lowest. An item is ``column=label``."""
        edges = [repr(edge + 0.0).removesuffix(".0") for edge in self.edges]
        inner = [f"[{low},{high})" for low, high in pairwise(edges)]
        return [f"<{edges[0]}", *inner, f"{edges[-1]}+"]

    def intervals(self, values: NDArray[np.float64]) -> NDArray[np.int64]:
        """Give each value's index in ``labels()``, or -1 for NaN."""
        return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values, "right"))


def parse_bins(specs: Iterable[str]) -> dict[str, Bins]:
    """Read the ``bin`` setting, by column."""
    by_column: dict[str, Bins] = {}
    for bins in map(Bins.parse, specs):
        if by_column.setdefault(bins.column, bins) != bins:
            raise InputError(f"bin is given twice for {bins.column}; list its edges in one")
    return by_column
