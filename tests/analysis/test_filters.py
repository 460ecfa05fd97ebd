import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamminer as sm
from tests import naive, strategies

SHOP = [["Tea", "milk", 7]] * 3 + [["Tea", "milk"]] * 2 + [["Tea", "oat milk"]] * 2 + [[7]] * 18


def sides(rules):
    return {rule[:2] for rule in rules}


def slid(baskets, **settings):
    """A result whose tree also holds itemsets that are not frequent."""
    miner = sm.StreamMiner(window=len(baskets) or 1, **settings)
    for batch in (baskets[::-2] * 2, baskets[:-3], baskets[-3:]):
        miner.add(batch)
        result = miner.refresh()
    return result


@given(strategies.baskets, st.integers(1, 5), st.sampled_from([sm.mine, slid]))
def test_closed_and_maximal_agree_with_brute_force(baskets, min_count, mine):
    result = mine(baskets, min_count=min_count)
    counts = naive.itemsets(baskets, min_count)
    above = {a: [n for b, n in counts.items() if set(a) < set(b)] for a in counts}
    for name, expected in [
        ("closed", {items for items in counts if counts[items] not in above[items]}),
        ("maximal", {items for items in counts if not above[items]}),
    ]:
        assert {each.items for each in result.itemsets.filter(**{name: True})} == expected
        assert sides(result.rules.filter(**{name: True})) == {
            (left, right)
            for left, right in sides(result.rules)
            if (*sorted(left + right),) in expected
        }


@given(strategies.baskets, st.integers(1, 5), strategies.shares, st.sampled_from([sm.mine, slid]))
def test_non_redundant_agrees_with_brute_force(baskets, min_count, min_confidence, mine):
    rules = mine(baskets, min_count=min_count, min_confidence=min_confidence).rules[::3]
    counts = naive.itemsets(baskets, min_count)

    def confidence(left, right):
        return Fraction(counts[(*sorted(left + right),)], counts[left])

    assert sides(rules.filter(non_redundant=True)) == {
        (left, right)
        for left, right in sides(rules)
        if all(
            confidence(part, right) < confidence(left, right)
            for part in naive.subsets(left, range(1, len(left)))
        )
    }


def test_groceries_has_the_non_redundant_rules_of_arules(datasets):
    baskets = sm.read_baskets(datasets / "baskets/groceries.csv")
    rules = sm.mine(baskets, min_support=0.001, min_confidence=0.8, max_consequent=1).rules
    assert (len(rules), len(rules.filter(non_redundant=True))) == (410, 392)


@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({}, lambda rule: True),
        ({"where": "support>=0.2"}, lambda rule: rule.count >= 5),
        ({"where": ["Count = 3", "confidence>60%"]}, lambda r: r.count == 3 and r.confidence > 0.6),
        ({"where": "leverage<-0.01"}, lambda rule: rule.lift < 1),
        ({"where": "length!=2"}, lambda rule: len(rule.antecedent + rule.consequent) == 3),
        ({"with_item": ["tea ", 7]}, lambda rule: {"Tea", 7} <= {*rule[0], *rule[1]}),
        ({"with_antecedent": "7"}, lambda rule: 7 in rule.antecedent),
        ({"with_consequent": "*milk"}, lambda rule: {"milk", "oat milk"} & {*rule.consequent}),
        ({"with_consequent": "caviar"}, lambda rule: False),
        ({"without_item": {"milk", 7}}, lambda rule: "oat milk" in rule[0] + rule[1]),
        ({"without_antecedent": "TEA"}, lambda rule: "Tea" not in rule.antecedent),
        ({"without_consequent": 7}, lambda rule: 7 not in rule.consequent),
    ],
)
def test_a_filter_is_the_same_as_a_keyword_and_as_a_method(filters, passes):
    rules = sm.mine(SHOP, min_count=1, min_confidence=0).rules
    expected = sides(filter(passes, rules))
    assert sides(rules.filter(**filters)) == expected
    assert sides(sm.mine(SHOP, min_count=1, min_confidence=0, **filters).rules) == expected


def test_a_rule_exactly_on_a_bound_meets_it():
    assert len(sm.frequent_itemsets(SHOP, min_count=1, where="support=0.28")) == 1


def test_top_comes_after_the_other_filters():
    result = sm.mine(SHOP, min_count=1, without_item="oat*", sort_by="lift", top=3)
    everything = sm.mine(SHOP, min_count=1, without_item="oat*").rules
    assert result.rules.lift.tolist() == sorted(everything.lift)[:-4:-1]
    assert [each.count for each in result.itemsets] == [21, 7, 5]


@pytest.mark.parametrize("baskets", [[], [["a"]], [["a"], ["b"]]])
def test_every_filter_takes_a_result_with_no_rules(baskets):
    filters = {"closed": True, "non_redundant": True, "fdr": 0.05, "with_item": "a", "top": 1}
    for sort_by in (None, "p_value", "support"):
        assert not sm.mine(baskets, min_count=1, where="lift>1", sort_by=sort_by, **filters).rules


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"where": "lift"}, "such as 'lift>=2'"),
        ({"where": "lfit>2"}, "did you mean lift"),
        ({"where": "lift>2 and count>5"}, "one number after >"),
        ({"sort_by": "price"}, "choose from count, support"),
        ({"where": "lift>2"}, "where, as given, is for rules"),
        ({"non_redundant": True}, "non_redundant, as given, is for rules"),
    ],
)
def test_a_filter_that_cannot_apply_is_refused(filters, message):
    with pytest.raises(sm.InputError, match=message):
        sm.frequent_itemsets(SHOP, min_count=1, **filters)


def independent(seed):
    return [np.flatnonzero(row) for row in np.random.default_rng(seed).random((1_000, 200)) < 0.02]


def test_chance_alone_seldom_gives_a_significant_rule():
    found = [
        sm.mine(independent(seed), min_count=4, min_confidence=0.1).rules for seed in range(30)
    ]
    assert all((rules.measure("p_value") < 0.01).sum() > 10 for rules in found)
    assert sum(bool(rules.filter(fdr=0.05)) for rules in found) <= 3


@pytest.mark.parametrize("mine", [sm.mine, slid])
def test_a_planted_rule_is_significant(mine):
    baskets = independent(0) + [[1, 2]] * 15
    rules = mine(baskets, min_count=4, min_confidence=0.1).rules
    assert sides(rules.filter(fdr=0.05)) == {((1,), (2,)), ((2,), (1,))}


def test_significance_counts_every_pair_of_frequent_items_once():
    rules = sm.mine([["a", "b"]] * 5 + [["c"], ["d"]] * 5, min_count=2).rules
    needed = 4 * 4 / 2 * 2 / 3003  # Eight pairs share half of the rate; p is 1 / C(15, 5).
    assert [len(rules.filter(fdr=needed * factor)) for factor in (0.99, 1.01)] == [0, 2]


def test_each_further_discovery_raises_the_bar_and_each_further_item_halves_it():
    rules = sm.mine([["a", "b", "c"]] * 5 + [["d"]] * 10, min_count=2).rules
    # All have p = 1 / C(15, 5). Of 8 and 12 pairs of sides, 3 and 3 make rules of 2 and 3 items.
    short, long = 8 * 2 / 3003 / 3, 12 * 4 / 3003 / 6
    rates = (short * 0.99, short * 1.01, long * 0.99, long * 1.01)
    assert [len(rules.filter(fdr=rate)) for rate in rates] == [0, 6, 6, 12]


@pytest.fixture
def across_levels(tmp_path):
    (tmp_path / "catalog.csv").write_text(
        "sku,name,aisle,floor\nr1,Rye,Bread,Food\nw1,White,Bread,Food\nb1,Beer,Drinks,Bar\n"
    )
    baskets = [["R1", "b1"], ["w1", "b1"], ["R1", "w1", "b1"], ["new"]]
    settings = {"catalog": tmp_path / "catalog.csv", "min_count": 1, "min_confidence": 0}
    return lambda **more: sm.mine(baskets, **settings, **more)


def test_rules_across_levels_never_restate_the_hierarchy(across_levels):
    result = across_levels(also_level=["aisle", "floor"])
    counts = naive.as_counts(result.rules)
    assert counts[("aisle=Bread",), ("b1",)] == counts[("floor=Bar",), ("floor=Food",)] == 3
    bread = [(), ("R1",), ("w1",), ("R1", "w1"), ("aisle=Bread",), ("floor=Food",)]
    beer = [(), ("b1",), ("aisle=Drinks",), ("floor=Bar",)]
    expected = {(*sorted(a + b),) for a in bread for b in beer} - {()} | {("new",)}
    assert set(naive.as_counts(result.itemsets)) == expected
    assert {(*sorted(left + right),) for left, right in counts} <= expected


def test_a_result_keeps_its_catalog_for_later_filters(across_levels):
    itemsets = pickle.loads(pickle.dumps(across_levels(also_level="aisle"))).itemsets
    assert {each.items for each in itemsets.filter(with_item="beer", maximal=True)} == {
        ("R1", "b1", "w1"),
        ("aisle=Bread", "b1"),
    }


def test_levels_combine_with_a_level_and_with_ignore(across_levels):
    result = across_levels(level="aisle", also_level="floor", ignore="floor=bar")
    assert naive.as_counts(result.itemsets) == {("Bread",): 3, ("floor=Food",): 3, ("new",): 1}


def test_a_rule_is_redundant_even_if_only_a_much_shorter_one_is_as_confident():
    baskets = [[*"abcx"], [*"abc"], [*"ab"], [*"ac"], [*"bc"], *[[*"ax"]] * 5]
    result = sm.mine(baskets, min_count=1, min_confidence=0.5)
    rule = ("a", "b", "c"), ("x",)
    assert rule in naive.as_counts(result.rules)
    assert rule not in naive.as_counts(result.rules.filter(non_redundant=True))
