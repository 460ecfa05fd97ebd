"""Mining a fixed set of baskets."""

from functools import partial

import numpy as np

from streamminer.baskets import Baskets
from streamminer.itemsets import Itemsets
from streamminer.mining.frequent import find_frequent
from streamminer.mining.hashtree import HashTree
from streamminer.mining.strong import strong_rules
from streamminer.mining.support import Support, fixed_count, mine_or_refuse
from streamminer.rules import Result
from streamminer.settings import MiningSettings


def mine_baskets(baskets: Baskets, settings: MiningSettings) -> Result:
    """Find every frequent itemset and strong rule."""
    return Support(settings).mine(partial(mine_at, baskets), len(baskets))


def mine_itemsets(baskets: Baskets, settings: MiningSettings) -> tuple[Itemsets, int]:
    """Find every frequent itemset, and say at which count. Only ``auto`` looks at rules."""
    min_count = fixed_count(settings, len(baskets))
    if min_count is None:
        result = mine_baskets(baskets, settings)
        return result.itemsets, result.min_count
    mine = partial(_itemsets_at, baskets, settings=settings)
    return mine_or_refuse(mine, min_count, len(baskets)), min_count


def _itemsets_at(baskets: Baskets, min_count: int, settings: MiningSettings) -> Itemsets:
    nodes = find_frequent(baskets, min_count, settings)
    return Itemsets(nodes, np.arange(1, len(nodes)))


def mine_at(baskets: Baskets, min_count: int, settings: MiningSettings) -> Result:
    """Mine at one count, or raise ``BudgetError``."""
    itemsets = _itemsets_at(baskets, min_count, settings)
    rules = strong_rules(HashTree(itemsets.tree), itemsets, settings)
    return Result(len(baskets), min_count, itemsets, rules)
