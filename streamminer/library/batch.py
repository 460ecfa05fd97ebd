"""Mining a fixed set of baskets."""

from dataclasses import dataclass
from typing import Any

from streamminer.errors import InputError
from streamminer.itemsets import Itemsets
from streamminer.library.reading import ReadingSettings, as_baskets
from streamminer.mining.batch import mine_baskets, mine_itemsets
from streamminer.rules import Result
from streamminer.settings import FilterSettings, MiningSettings, parse
from streamminer.sources.items import ItemRules

_THRESHOLD = "set min_confidence or min_lift, or a condition such as where='leverage>=0.01'"
_FROM_MLXTEND = {
    "use_colnames": "leave it out, since items always keep their names",
    "metric": _THRESHOLD,
    "min_threshold": _THRESHOLD,
}


@dataclass(frozen=True, kw_only=True)
class BatchSettings(FilterSettings, ReadingSettings, MiningSettings):
    """The keywords of ``mine`` and ``frequent_itemsets``."""


def mine(baskets: Any, **settings: Any) -> Result:
    """Find every frequent itemset and strong rule of ``Baskets``, lists or a data frame.

    The keywords are settings. The main ones:

    - ``min_support`` (0.01, "1%") or ``min_count``; by default, one that gives some 500 rules
    - ``min_confidence``, by default 0.3, and ``min_lift``
    - ``max_length`` and ``max_consequent``: the most items in a rule, and on its right side
    - ``ignore``: items to leave out
    - those of ``Rules.filter``, such as ``where``, ``maximal``, ``sort_by`` and ``top``

    Raises ``BudgetError``, naming a support that fits, instead of running out of memory.

    >>> result = mine([[1, 2], [1, 2], [1], [3]], min_support=0.5, min_confidence=0.9)
    >>> result.min_count, result.rules[0][:3]
    (2, ((2,), (1,), 2))
    """
    parsed = _parsed(settings)
    items = ItemRules(parsed)
    result = mine_baskets(items.apply(as_baskets(baskets, parsed)), parsed)
    return result.filtered(parsed, items.catalog)


def frequent_itemsets(baskets: Any, **settings: Any) -> Itemsets:
    """Find every frequent itemset, and no rules. The arguments are those of ``mine``.

    >>> list(frequent_itemsets([["tea", "milk"], ["tea"]], min_support=1))
    [Itemset(items=('tea',), count=2)]
    """
    parsed = _parsed(settings)
    items = ItemRules(parsed)
    itemsets, _ = mine_itemsets(items.apply(as_baskets(baskets, parsed)), parsed)
    return itemsets.filtered(parsed, items.catalog)


def _parsed(settings: dict[str, Any]) -> BatchSettings:
    for name, advice in _FROM_MLXTEND.items():
        if name in settings:
            raise InputError(f"{name} is mlxtend's keyword; here, {advice}")
    return parse(BatchSettings, settings)
