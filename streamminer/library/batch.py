"""Mining a fixed set of baskets."""

from dataclasses import dataclass
from typing import Any

from streamminer.itemsets import Itemsets
from streamminer.library.reading import ReadingSettings, as_baskets
from streamminer.mining.batch import mine_baskets, mine_itemsets
from streamminer.rules import Result
from streamminer.settings import FilterSettings, MiningSettings, parse
from streamminer.sources.items import ItemRules


@dataclass(frozen=True, kw_only=True)
class BatchSettings(FilterSettings, ReadingSettings, MiningSettings):
    """The keywords of ``mine`` and ``frequent_itemsets``."""


def mine(baskets: Any, **settings: Any) -> Result:
    """Find every frequent itemset and strong rule of ``Baskets``, lists or a data frame.

    The keywords are settings: ``min_support`` or ``min_count``, ``min_confidence``, ``min_lift``,
    ``max_length``, ``max_consequent``, the filters and others. Raises ``BudgetError``, naming a
    support that fits, instead of running out of memory.

    >>> result = mine([[1, 2], [1, 2], [1], [3]], min_support=0.5, min_confidence=0.9)
    >>> result.min_count, result.rules[0][:3]
    (2, ((2,), (1,), 2))
    """
    parsed = parse(BatchSettings, settings)
    items = ItemRules(parsed)
    result = mine_baskets(items.apply(as_baskets(baskets, parsed)), parsed)
    return result.filtered(parsed, items.catalog)


def frequent_itemsets(baskets: Any, **settings: Any) -> Itemsets:
    """Find every frequent itemset, and no rules. The arguments are those of ``mine``.

    >>> list(frequent_itemsets([["tea", "milk"], ["tea"]], min_support=1))
    [Itemset(items=('tea',), count=2)]
    """
    parsed = parse(BatchSettings, settings)
    items = ItemRules(parsed)
    itemsets, _ = mine_itemsets(items.apply(as_baskets(baskets, parsed)), parsed)
    return itemsets.filtered(parsed, items.catalog)
