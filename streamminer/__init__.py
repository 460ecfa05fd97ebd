"""Exact association rules, from a file, a data frame or a sliding window.

>>> import streamminer as sm
>>> result = sm.mine([["bread", "milk"], ["bread"], ["tea"]], min_count=1, min_confidence=1)
>>> list(result.rules)
[Rule(antecedent=('milk',), consequent=('bread',), count=1,
      support=0.33..., confidence=1.0, lift=1.5)]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamminer.library import *  # noqa: F403

__all__ = [  # noqa: F405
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


def __getattr__(name: str) -> Any:
    # Numba takes long to import, and `streamminer --help` has no use for it.
    if name in __all__:
        return getattr(import_module("streamminer.library"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
