"""Recommendations from the strong rules, topped up with best sellers."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain, islice
from typing import Any

import numpy as np

from streamminer.baskets import Baskets, Item
from streamminer.itemsets import ROOT
from streamminer.recommend.model import Because, Recommendation
from streamminer.rules import Result, Rule


class Recommender:
    """Scores an item by the best confidence × log lift among the rules that a cart meets."""

    def __init__(self, result: Result) -> None:
        rules, tree = result.rules, result.itemsets.tree
        self._rules: defaultdict[str, list[Rule]] = defaultdict(list)
        for rule in rules[(tree.parents[rules.consequents] == ROOT) & (rules.lift > 1)]:
            self._rules[str(rule.antecedent[0])].append(rule)
        singles = result.itemsets[np.flatnonzero(tree.parents[result.itemsets.nodes] == ROOT)]
        self._best_sellers = [each.items[0] for each in sorted(singles, key=_by_sales)]

    def recommend(
        self, cart: Iterable[Any], limit: int, unavailable: Collection[str] = ()
    ) -> list[Recommendation]:
        """Suggest items that are neither in the cart nor unavailable, best first."""
        held = set(map(str, Baskets.from_lists([cart]).items))
        met = (rule for item in held for rule in self._rules.get(item, ()))
        best: dict[Item, Recommendation] = {}
        for rule in sorted(met, key=lambda rule: (-_score(rule), str(rule))):
            if held.issuperset(map(str, rule.antecedent)):
                because = Because(rule.antecedent, rule.count, rule.confidence, rule.lift)
                best.setdefault(
                    rule.consequent[0], Recommendation(rule.consequent[0], _score(rule), because)
                )
        fill = (Recommendation(item, 0.0, None) for item in self._best_sellers if item not in best)
        barred = held.union(unavailable)
        return list(
            islice(
                (each for each in chain(best.values(), fill) if str(each.item) not in barred), limit
            )
        )


def _score(rule: Rule) -> float:
    return rule.confidence * math.log(rule.lift)


def _by_sales(itemset: Any) -> tuple[int, str]:
    return -itemset.count, str(itemset.items[0])
