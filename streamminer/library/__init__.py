"""What ``import streamminer`` offers: mining in this process, with no servers."""

from streamminer.baskets import Baskets
from streamminer.errors import BudgetError, InputError, StreamminerError
from streamminer.itemsets import Itemset, Itemsets
from streamminer.library.batch import frequent_itemsets, mine
from streamminer.library.reading import read_baskets
from streamminer.library.stream import StreamMiner
from streamminer.recommend import Recommendation
from streamminer.rules import Result, Rule, Rules

__all__ = [
    "Baskets",
    "BudgetError",
    "InputError",
    "Itemset",
    "Itemsets",
    "Recommendation",
    "Result",
    "Rule",
    "Rules",
    "StreamMiner",
    "StreamminerError",
    "frequent_itemsets",
    "mine",
    "read_baskets",
]
