"""Frequent itemsets as columns: a node of a prefix tree each."""

from dataclasses import fields
from typing import Any, NamedTuple

from streamminer.analysis.order import by_measure
from streamminer.baskets import Item
from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.listing import Listing
from streamminer.settings import FilterSettings
from streamminer.settings.filters import ITEMSET_MEASURES


class Itemset(NamedTuple):
    """A set of items, sorted, and the number of baskets that hold them all."""

    items: tuple[Item, ...]
    count: int  # type: ignore[assignment]


class Itemsets(Listing[Itemset]):
    """Frequent itemsets. Index with a slice, positions, a mask or the name of a column."""

    _ROW, _NOUN = Itemset, "itemset"
    _FIELDS, _SHOWN = Itemset._fields, (*Itemset._fields, "support")

    def _check(self, filters: FilterSettings) -> None:
        usable = for_itemsets(filters)
        for name in (each.name for each in fields(usable)):
            if getattr(usable, name) != getattr(filters, name):
                raise InputError(
                    f"{name}, as given, is for rules; itemsets have no sides, "
                    f"and their measures are {', '.join(ITEMSET_MEASURES)}"
                )

    def _default_order(self) -> Int64s:
        return by_measure("count", self.tree, self._rows)

    def _as_mlxtend(self) -> dict[str, Any]:
        return {"support": self.measure("support"), "itemsets": self._frozensets(self.nodes)}


def for_itemsets(filters: FilterSettings) -> FilterSettings:
    """Leave out the filters that only rules can pass."""
    return FilterSettings(
        where=tuple(each for each in filters.where if each.measure in ITEMSET_MEASURES),
        with_item=filters.with_item,
        without_item=filters.without_item,
        closed=filters.closed,
        maximal=filters.maximal,
        sort_by=filters.sort_by if filters.sort_by in ITEMSET_MEASURES else None,
        top=filters.top,
        measure=tuple(name for name in filters.measure if name in ITEMSET_MEASURES),
    )
