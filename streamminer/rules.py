"""Association rules as columns: three nodes each, from whose counts every measure follows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from streamminer.analysis.measures import measure
from streamminer.analysis.order import by_interest
from streamminer.baskets import Item
from streamminer.catalog import Catalog
from streamminer.itemsets import Itemsets, for_itemsets
from streamminer.kernels import Floats, Int64s
from streamminer.listing import Listing
from streamminer.settings import FilterSettings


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


class Rules(Listing[Rule]):
    """Strong rules. Index with a slice, positions, a mask or the name of a column.

    ``nodes`` has a row for each rule: the nodes of its antecedent, its consequent and their union.
    """

    _ROW, _NOUN, _SHOWN = Rule, "rule", Rule._fields
    _FIELDS = (
        *("antecedent", "consequent", "count", "antecedent_count", "consequent_count", "baskets"),
        *("support", "confidence", "lift"),
    )

    @property
    def antecedent_counts(self) -> Int64s:
        """How many baskets hold each antecedent."""
        return np.asarray(self.tree.counts[self.nodes[:, 0]], np.int64)

    @property
    def consequent_counts(self) -> Int64s:
        """How many baskets hold each consequent."""
        return np.asarray(self.tree.counts[self.nodes[:, 1]], np.int64)

    @property
    def support(self) -> Floats:
        """The share of all baskets that hold both sides of each."""
        return measure("support", self.tree, self.nodes)

    @property
    def confidence(self) -> Floats:
        """The share of each antecedent's baskets that hold the consequent."""
        return measure("confidence", self.tree, self.nodes)

    @property
    def lift(self) -> Floats:
        """Each confidence over the consequent's share of all baskets."""
        return measure("lift", self.tree, self.nodes)

    def _in_words(self) -> dict[str, list[str]]:
        sentence = "{2:.0%} of baskets with {0} also have {1}, against {3:.1%} of all baskets."
        sides = (
            [" + ".join(map(self.catalog.name, side)) for side in column]
            for column in self._arrays("antecedent", "consequent").values()
        )
        shares = self.confidence, self.measure("consequent_support")
        return {"summary": list(map(sentence.format, *sides, *shares))}

    def _default_order(self) -> Int64s:
        return by_interest(self.tree, self.nodes)

    def _as_mlxtend(self) -> dict[str, Any]:
        return {
            "antecedents": self._frozensets(self.nodes[:, 0]),
            "consequents": self._frozensets(self.nodes[:, 1]),
            "antecedent support": self.measure("antecedent_support"),
            "consequent support": self.measure("consequent_support"),
            **self._arrays("support", "confidence", "lift"),
            "representativity": np.ones(len(self)),  # The share of baskets with no missing value.
            **self._arrays("leverage", "conviction", "zhangs_metric", "jaccard"),
            **self._arrays("certainty", "kulczynski"),
        }


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Result:
    """Every frequent itemset and strong rule of some baskets, exact for ``min_count``."""

    n_baskets: int
    min_count: int
    itemsets: Itemsets
    rules: Rules

    def __post_init__(self) -> None:
        for name in ("itemsets", "rules"):
            object.__setattr__(self, name, replace(getattr(self, name), min_count=self.min_count))

    def filtered(self, filters: FilterSettings, catalog: Catalog | None = None) -> "Result":
        """Filter the rules, and the itemsets by those of the filters that apply to them."""
        itemsets = self.itemsets.filtered(for_itemsets(filters), catalog)
        return replace(self, itemsets=itemsets, rules=self.rules.filtered(filters, catalog))

    def __repr__(self) -> str:
        found = f"{len(self.itemsets):,} itemsets and {len(self.rules):,} rules"
        return f"<{found} in at least {self.min_count:,} of {self.n_baskets:,} baskets>"
