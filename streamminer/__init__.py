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
    from streamminer.baskets import Baskets as Baskets
    from streamminer.client import Client as Client
    from streamminer.errors import BudgetError as BudgetError
    from streamminer.errors import InputError as InputError
    from streamminer.errors import StreamminerError as StreamminerError
    from streamminer.itemsets import Itemset as Itemset
    from streamminer.itemsets import Itemsets as Itemsets
    from streamminer.library.batch import frequent_itemsets as frequent_itemsets
    from streamminer.library.batch import mine as mine
    from streamminer.library.drifting import compare as compare
    from streamminer.library.reading import read_baskets as read_baskets
    from streamminer.library.recommending import evaluate as evaluate
    from streamminer.library.stream import StreamMiner as StreamMiner
    from streamminer.recommend import Recommendation as Recommendation
    from streamminer.rules import Result as Result
    from streamminer.rules import Rule as Rule
    from streamminer.rules import Rules as Rules
    from streamminer.sources.simulation import simulate as simulate

# Each name is imported when it is first used: `streamminer --help` has no use for Numba, nor
# `sm.mine` for drift.
_NAMES = {
    "baskets": ["Baskets"],
    "client": ["Client"],
    "errors": ["BudgetError", "InputError", "StreamminerError"],
    "itemsets": ["Itemset", "Itemsets"],
    "library.batch": ["frequent_itemsets", "mine"],
    "library.drifting": ["compare"],
    "library.reading": ["read_baskets"],
    "library.recommending": ["evaluate"],
    "library.stream": ["StreamMiner"],
    "recommend": ["Recommendation"],
    "rules": ["Result", "Rule", "Rules"],
    "sources.simulation": ["simulate"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}


def _look_up(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _MODULES:
        return getattr(import_module(f"streamminer.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # Or a type checker would take any misspelt name for one of these.
    __getattr__ = _look_up


def __dir__() -> list[str]:
    return sorted(_MODULES)
