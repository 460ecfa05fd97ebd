"""The strong rules of counted itemsets, by exact comparisons."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from streamminer.errors import BudgetError
from streamminer.itemsets import Itemsets
from streamminer.kernels import Int32s, Int64s, Mask, in_parallel, kernel, signed, threads_for
from streamminer.links import Table, find_child
from streamminer.mining.hashtree import HashTree
from streamminer.mining.search import MAX_DEPTH
from streamminer.nodes import ROOT
from streamminer.rules import Rules
from streamminer.settings import MiningSettings

_LARGEST_COUNT = 2**31
_ROUNDING = 1e-12
# min_lift can turn down nearly every confident rule, so the work needs a bound of its own.
_STEPS_PER_RULE = 50


class _Bar(NamedTuple):
    """What a rule must reach. The confidence is exact; the lift is a shade too low."""

    confidence_above: int
    confidence_below: int
    lift: float
    max_consequent: int
    max_steps: int


def strong_rules(tree: HashTree, itemsets: Itemsets, settings: MiningSettings) -> Rules:
    """Split frequent itemsets into all their strong rules, or raise ``BudgetError``."""
    budget = settings.max_rules
    confidence = _round_up(Fraction(settings.min_confidence))
    bar = _Bar(
        confidence.numerator,
        confidence.denominator,
        float(settings.min_lift or 0) * (1 - _ROUNDING),
        settings.max_consequent or _LARGEST_COUNT,
        budget * (_STEPS_PER_RULE if settings.min_lift else 1),
    )

    def split(nodes: Int64s) -> Int32s:
        rules = np.empty((min(budget, 8 * len(nodes)), 3), np.int32)
        path = np.empty((MAX_DEPTH + 1, 4), np.int64)
        size = _split(tree.table, itemsets.tree.counts, nodes, bar, path, rules)
        _check_budget(size, budget)
        if size > len(rules):
            rules = np.empty((size, 3), np.int32)
            _split(tree.table, itemsets.tree.counts, nodes, bar, path, rules)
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


_ANTECEDENT, _CONSEQUENT, _NEXT, _ITEM = 0, 1, 2, 3


@kernel
def _split(
    table: Table, counts: Int32s, itemsets: Int64s, bar: _Bar, path: Int64s, rules: Int32s
) -> int:
    """Write rules while there is room, and say how many there are, or -1 past ``max_steps``.

    Items move to the consequent one by one. That lowers confidence, so a failure is final.
    """
    starts, links = table.link_starts, table.links
    size = steps = 0
    for itemset in itemsets:
        count, length = counts[itemset], starts[itemset + 1] - starts[itemset]
        most = count * bar.confidence_below
        depth, spelled = 0, False
        antecedent, consequent, place = itemset, signed(ROOT), 0
        while True:
            if place == length or depth + 1 == length or depth == bar.max_consequent:
                if depth == 0:
                    break
                depth -= 1
                antecedent, consequent = path[depth, _ANTECEDENT], path[depth, _CONSEQUENT]
                place = path[depth, _NEXT]
                continue
            smaller = links[np.uint64(starts[np.uint64(antecedent)] + place - depth)]
            place += 1
            if counts[smaller] * bar.confidence_above > most:
                continue
            if not spelled:
                node, spelled = itemset, True
                for above in range(length - 1, -1, -1):
                    path[above, _ITEM], node = table.item_ids[node], table.parents[node]
            path[depth, _ANTECEDENT], path[depth, _CONSEQUENT] = antecedent, consequent
            path[depth, _NEXT] = place
            depth += 1
            antecedent, consequent = smaller, find_child(table, consequent, path[place - 1, _ITEM])
            steps += 1
            if steps > bar.max_steps:
                return -1
            if count * counts[ROOT] >= bar.lift * counts[smaller] * counts[consequent]:
                if size < len(rules):
                    rules[size, 0], rules[size, 1], rules[size, 2] = smaller, consequent, itemset
                size += 1
    return size
