import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from streamminer.baskets import Baskets
from streamminer.drift import compare
from streamminer.drift.panel import Panel
from streamminer.drift.statistics import Table, dispersion, p_value
from streamminer.errors import InputError
from streamminer.sources.simulation import Change, Planted
from tests.drift.monitoring import feed


def day(*rules, seed):
    changes = (Change(rule, 0) for rule in rules)
    return feed(*changes, days=1, baskets_per_day=20_000, stores=200, seed=seed).baskets


def test_two_samples_of_one_feed_rarely_differ():
    assert sum(len(compare(day(seed=seed), day(seed=seed + 10))) for seed in range(10)) <= 1


@pytest.mark.parametrize(
    ("planted", "kind", "rule"),
    [
        (Planted(("diapers",), "beer", 0.3), "weakened", "diapers ⇒ beer"),
        (Planted((), "milk", 0), "vanished", "milk"),
        (Planted((), "tea", 0.3), "strengthened", "tea"),
        (Planted((), "kimchi", 0.02), "emerged", "kimchi"),
        (Planted(("ham",), "honey", 0.6), "emerged", "ham ⇒ honey"),
        (Planted(("bread", "eggs"), "cheese", 0.9), "strengthened", "bread, eggs ⇒ cheese"),
    ],
)
def test_one_change_is_one_finding_that_names_it(planted, kind, rule):
    found = compare(day(seed=0), day(planted, seed=1))
    assert [(each.kind, str(each.rule)) for each in found] == [(kind, rule)]


def test_integer_items_stay_integers():
    (found,) = compare(Baskets.from_lists([[1, 2], [1]] * 100), Baskets.from_lists([[1]] * 100))
    assert (found.consequent, found.before.count, found.after.count) == ((2,), 100, 0)


def test_few_baskets_show_nothing_and_none_are_refused():
    tea, jam = Baskets.from_lists([["tea"]]), Baskets.from_lists([["jam"], []])
    assert compare(tea, jam) == []
    with pytest.raises(InputError, match="no basket comes after"):
        compare(tea, tea[:0])


def test_huge_like_baskets_do_not_explode():
    orders = Baskets.from_lists([range(1_000)] * 30)
    assert compare(orders, orders) == []


def test_the_panel_counts_as_sets_do():
    periods = [feed(days=1, baskets_per_day=700, seed=seed).baskets for seed in (0, 1)]
    both = Baskets.concat(periods)
    panel = Panel([[both[: len(periods[0])]], [both[len(periods[0]) :]]])
    tally = panel.candidates(0, 3)
    assert set(np.count_nonzero(tally.rules, axis=1)) == {1, 2, 3}
    for row, period in enumerate(periods):
        sets = list(map(set, period))
        for side, counts in ((0, tally.counts), (1, tally.antecedent_counts)):
            itemsets = [set(panel.items(rule[side:])) for rule in tally.rules.tolist()]
            assert counts[row] == pytest.approx(
                [sum(map(each.issubset, sets)) for each in itemsets]
            )


@pytest.mark.parametrize("longest", [2, 3])
def test_the_panel_finds_every_common_itemset_once(longest):
    baskets = feed(days=1, baskets_per_day=1_500).baskets
    panel = Panel([[baskets[:700]], [baskets[700:]]])
    found = Counter(panel.items(rule) for rule in panel.candidates(0.025, longest).rules.tolist())
    counts = Counter(
        itemset
        for basket in baskets
        for length in range(2, longest + 1)
        for itemset in combinations(basket, length)
    )
    common = {each: len(each) for each in counts if counts[each] >= round(0.025 * len(baskets))}
    assert max(common.values()) == longest
    assert {each: rules for each, rules in found.items() if len(each) > 1} == common


@pytest.mark.parametrize(
    "table", [(260, 400, 30, 100), (0, 4_000, 12, 1_000), (80, 8_000, 0, 2_000), (90, 900, 60, 300)]
)
def test_p_values_are_near_those_of_fishers_exact_test(table):
    hits_before, before, hits_after, after = table
    hits = hits_before + hits_after
    ways = [math.comb(after, k) * math.comb(before, hits - k) for k in range(hits + 1)]
    tail = min(sum(ways[: hits_after + 1]), sum(ways[hits_after:])) / sum(ways)
    ours = p_value(Table(*np.array(table, float)[:, None]).deviance()[0])
    assert 0.5 < ours / (2 * tail) < 10


def test_a_rule_that_varies_from_week_to_week_is_given_more_room():
    hits = np.array([[0, 0], [500, 400], [510, 600], [490, 400], [500, 600]], float)
    steady, erratic = dispersion(hits, np.full(hits.shape, 1_000.0), np.ones(2))
    assert (steady, erratic) == (1, pytest.approx((4 * 100**2 / 250 + 2) / 5))
