import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamminer as sm
from streamminer.analysis.subsets import Lattice
from tests import naive, strategies


def shop(*habits):
    """Baskets in which each habit, and a bag in most, come independently of all else."""
    random = np.random.default_rng(0)
    habits = [*habits, (["bag"], 0.6)]
    return [
        [item for items, chance in habits if random.random() < chance for item in items]
        for _ in range(5_000)
    ]


def top(baskets, k):
    return [rule[:2] for rule in sm.mine(baskets, min_count=10, top=k).rules]


@given(strategies.baskets, st.sampled_from([None, "lift", "p_value"]))
def test_an_order_keeps_every_rule_and_ignores_ids_and_algorithm(baskets, sort_by):
    settings = {"min_count": 2, "min_confidence": 0.6, "sort_by": sort_by}
    rules = sm.mine(baskets, algorithm="apriori", **settings).rules
    others = sm.mine([each[::-1] for each in baskets[::-1]], algorithm="fpgrowth", **settings).rules
    assert list(rules.in_order()) == list(others.in_order())
    assert sorted(rules.in_order()) == sorted(rules)


def test_mirror_images_and_padded_rules_come_after_a_weaker_finding():
    baskets = shop(
        (["gin", "tonic"], 0.2), (["tonic"], 0.1), (["ham", "eggs"], 0.01), (["eggs"], 0.3)
    )
    assert top(baskets, 2) == [(("gin",), ("tonic",)), (("ham",), ("eggs",))]


def test_a_longer_rule_that_adds_something_is_told_once():
    alone = [([item], 0.1) for item in "abc"]
    baskets = shop((["a", "b", "c"], 0.02), *alone, (["x", "y"], 0.005), (["y"], 0.3))
    assert [sorted(left + right) for left, right in top(baskets, 2)] == [list("abc"), list("xy")]


def test_one_consequent_does_not_fill_the_list():
    cereals = [([f"cereal {number}", "milk"], 0.03) for number in range(8)]
    baskets = shop(*cereals, (["ham", "eggs"], 0.015), (["eggs"], 0.2))
    assert (("ham",), ("eggs",)) in top(baskets, 4)


def test_rules_with_no_lift_come_last():
    lifted = sm.mine(shop((["a", "b"], 0.1), (["c"], 0.5)), min_count=10).rules.in_order().lift > 1
    assert 0 < lifted.sum() < len(lifted)
    assert lifted[: lifted.sum()].all()


def test_a_chosen_order_stays():
    rules = sm.mine(shop((["a", "b"], 0.1)), min_count=10).rules
    chosen = rules[np.argsort(rules.lift)].filter(with_item="a")
    assert list(chosen.in_order()) == list(chosen) != list(rules.filter(with_item="a").in_order())


def test_a_gain_is_the_lift_over_that_of_the_best_shorter_rule_and_over_one():
    baskets = np.random.default_rng(0).integers(6, size=(60, 4)).tolist()
    counts = {frozenset(items): count for items, count in naive.itemsets(baskets, 1).items()}
    counts[frozenset()] = len(baskets)

    def lift(left, right):
        return counts[left | right] * len(baskets) / (counts[left] * counts[right])

    def gain(left, right):
        shorter = (lift(left - {item}, right - {item}) for item in left | right)
        return lift(left, right) / max(1, *shorter)

    rules = sm.mine(baskets, min_count=1, min_confidence=0).rules
    expected = [gain(frozenset(rule.antecedent), frozenset(rule.consequent)) for rule in rules]
    assert Lattice(rules.tree, 1).gains(rules.nodes) == pytest.approx(expected)
