"""Association rules as columns: three nodes each, from whose counts every measure follows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Item
from streamminer.itemsets import ROOT, Itemsets, Nodes, as_rows, pages
from streamminer.kernels import Int32s, Int64s

Floats = NDArray[np.float64]


class Rule(NamedTuple):
    """Baskets that hold the antecedent tend to hold the consequent too."""

    antecedent: tuple[Item, ...]
    consequent: tuple[Item, ...]
    count: int  # type: ignore[assignment]
    """Baskets that hold both sides."""
    support: float
    """The share of all baskets that hold both sides."""
    confidence: float
    """The share of the antecedent's baskets that hold the consequent."""
    lift: float
    """Confidence over the consequent's share of all baskets: 1 if the sides are independent."""


@dataclass(frozen=True, eq=False, slots=True)
class Rules(Sequence[Rule]):
    """Strong rules. Each measure is an array; index with a slice, positions or a mask."""

    tree: Nodes
    nodes: Int32s
    """A row for each rule: the nodes of its antecedent, its consequent and their union."""

    @property
    def antecedents(self) -> Int32s:
        return self.nodes[:, 0]

    @property
    def consequents(self) -> Int32s:
        return self.nodes[:, 1]

    @property
    def n_baskets(self) -> int:
        return int(self.tree.counts[ROOT])

    @property
    def counts(self) -> Int64s:
        return self.tree.counts[self.nodes[:, 2]].astype(np.int64)

    @property
    def antecedent_counts(self) -> Int64s:
        return self.tree.counts[self.antecedents].astype(np.int64)

    @property
    def consequent_counts(self) -> Int64s:
        return self.tree.counts[self.consequents].astype(np.int64)

    @property
    def support(self) -> Floats:
        return self.counts / self.n_baskets

    @property
    def confidence(self) -> Floats:
        return self.counts / self.antecedent_counts

    @property
    def lift(self) -> Floats:
        return self.counts * self.n_baskets / (self.antecedent_counts * self.consequent_counts)

    def columns(self) -> dict[str, list[Any]]:
        """Every field of every rule as Python values, named as in files, the API and the topic."""
        sides = self.tree.tuples(self.nodes[:, :2].ravel())
        return {
            "antecedent": sides[::2],
            "consequent": sides[1::2],
            "count": self.counts.tolist(),
            "antecedent_count": self.antecedent_counts.tolist(),
            "consequent_count": self.consequent_counts.tolist(),
            "baskets": [self.n_baskets] * len(self),
            "support": self.support.tolist(),
            "confidence": self.confidence.tolist(),
            "lift": self.lift.tolist(),
        }

    def __len__(self) -> int:
        return len(self.nodes)

    def __iter__(self) -> Iterator[Rule]:
        return (row for page in pages(self) for row in as_rows(Rule, page.columns()))

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice | NDArray[np.int64 | np.bool_]) -> "Rules": ...
    def __getitem__(self, index: int | slice | NDArray[np.int64 | np.bool_]) -> "Rule | Rules":
        if isinstance(index, slice | np.ndarray):
            return Rules(self.tree, self.nodes[index])
        return next(iter(self[np.array([index])]))

    def __repr__(self) -> str:
        return f"<{len(self):,} rules>"


@dataclass(frozen=True, eq=False, slots=True)
class Result:
    """Every frequent itemset and strong rule of some baskets, exact for ``min_count``."""

    n_baskets: int
    min_count: int
    itemsets: Itemsets
    rules: Rules
