"""The strong rules of counted itemsets, by exact comparisons."""

from fractions import Fraction

import numpy as np

from streamminer.errors import BudgetError
from streamminer.itemsets import Itemsets
from streamminer.kernels import Int32s, Int64s, Mask, in_parallel, threads_for
from streamminer.mining.hashtree import Bar, HashTree
from streamminer.rules import Rules
from streamminer.settings import MiningSettings

_LARGEST_COUNT = 2**31
_ROUNDING = 1e-12
# min_lift can turn down nearly every confident rule, so the work needs a bound of its own.
_STEPS_PER_RULE = 50


def strong_rules(tree: HashTree, itemsets: Itemsets, settings: MiningSettings) -> Rules:
    """Split frequent itemsets into all their strong rules, or raise ``BudgetError``."""
    budget = settings.max_rules
    confidence = _round_up(Fraction(settings.min_confidence))
    bar = Bar(
        confidence.numerator,
        confidence.denominator,
        float(settings.min_lift or 0) * (1 - _ROUNDING),
        settings.max_consequent or _LARGEST_COUNT,
        budget * (_STEPS_PER_RULE if settings.min_lift else 1),
    )

    def split(nodes: Int64s) -> Int32s:
        rules = np.empty((min(budget, 8 * len(nodes)), 3), np.int32)
        size = tree.split(itemsets.tree.counts, nodes, bar, rules)
        _check_budget(size, budget)
        if size > len(rules):
            rules = np.empty((size, 3), np.int32)
            tree.split(itemsets.tree.counts, nodes, bar, rules)
        return rules[:size]

    parts = in_parallel(split, np.array_split(itemsets.nodes, threads_for(len(itemsets))))
    _check_budget(sum(map(len, parts)), budget)
    rules = Rules(itemsets.tree, np.concatenate(parts))
    return _reaching_lift(rules, settings.min_lift) if settings.min_lift else rules


def _check_budget(rules: int, budget: int) -> None:
    if not 0 <= rules <= budget:
        raise BudgetError(f"more than {budget:,} rules (max_rules)")


def _round_up(threshold: Fraction) -> Fraction:
    """Give the least ratio of two counts that reaches a threshold, so products fit 64 bits."""
    near = threshold.limit_denominator(_LARGEST_COUNT)
    if near >= threshold:
        return near
    # Its right neighbour c/d in the Farey sequence has b*c - a*d = 1, with d as large as allowed.
    a, b = near.as_integer_ratio()
    d = _LARGEST_COUNT - (_LARGEST_COUNT + pow(a, -1, b)) % b
    return Fraction((1 + a * d) // b, d)


def _reaching_lift(rules: Rules, threshold: Fraction) -> Rules:
    """Decide with whole numbers the rules that floating point leaves in doubt."""
    reaches: Mask = rules.lift > float(threshold) * (1 + _ROUNDING)
    doubtful = rules[~reaches]
    observed = (doubtful.counts * doubtful.n_baskets).astype(object)
    expected = (doubtful.antecedent_counts * doubtful.consequent_counts).astype(object)
    reaches[~reaches] = observed * threshold.denominator >= expected * threshold.numerator
    return rules[reaches]
