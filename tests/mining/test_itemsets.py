import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamminer as sm
from streamminer.mining.frequent import Level, explain
from streamminer.settings import MiningSettings
from tests import naive, strategies

ALGORITHMS = ["apriori", "fpgrowth"]
NINE = [
    ["Books", "CD", "DVD"],
    ["CD", "Games"],
    ["CD", "DVD"],
    ["Books", "CD", "Games"],
    ["Books", "DVD"],
    ["CD", "DVD"],
    ["Books", "DVD"],
    ["Books", "CD", "DVD", "Video"],
    ["Books", "CD", "DVD"],
]


@given(strategies.baskets, st.integers(1, 6), st.none() | st.integers(1, 5), strategies.algorithms)
def test_itemsets_are_those_of_brute_force(baskets, min_count, max_length, algorithm):
    found = sm.frequent_itemsets(
        baskets, min_count=min_count, max_length=max_length, algorithm=algorithm
    )
    assert naive.as_counts(found) == naive.itemsets(baskets, min_count, max_length)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("n_items", "skew"), [(40, 1.0), (3_000, 0.6)])
def test_threads_and_blocks_change_nothing(algorithm, n_items, skew):
    random = np.random.default_rng(n_items)
    weights = 1 / np.arange(1, n_items + 1) ** skew
    drawn = random.choice(n_items, (30_000, 6), p=weights / weights.sum())
    baskets = [row[: random.integers(7)] for row in drawn.tolist()] + drawn[:20_000].tolist()
    found = sm.frequent_itemsets(baskets, min_count=3, algorithm=algorithm)
    assert naive.as_counts(found) == naive.itemsets(baskets, 3)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_long_baskets_are_counted_whole(algorithm):
    baskets = [range(100), range(50, 150), range(0, 150, 2), range(31), range(32), range(33)]
    found = sm.frequent_itemsets(baskets, min_count=2, max_length=3, algorithm=algorithm)
    assert naive.as_counts(found) == naive.itemsets(baskets, 2, 3)


def test_more_frequent_items_than_sixteen_bits_hold():
    baskets = [[item, item + 1] for item in range(70_000)]
    found = sm.frequent_itemsets(baskets, min_count=1)
    assert naive.as_counts(found) == naive.itemsets(baskets, 1)


def test_a_sample_chooses_the_algorithm_and_all_baskets_are_mined():
    found = sm.frequent_itemsets(NINE * 1_200, min_count=1)
    expected = {items: 1_200 * count for items, count in naive.itemsets(NINE, 1).items()}
    assert naive.as_counts(found) == expected


def test_seven_of_twenty_five_meet_a_support_of_0_28():
    assert 0.28 * 25 > 7
    result = sm.mine([["a", "b"]] * 7 + [["c"]] * 18, min_support=0.28)
    assert result.min_count == 7
    assert naive.as_counts(result.itemsets)["a", "b"] == 7


def test_the_nine_basket_example():
    result = sm.mine(NINE, min_count=3)
    assert sorted(len(itemset.items) for itemset in result.itemsets) == [1, 1, 1, 2, 2, 2, 3]
    rule = next(rule for rule in result.rules if rule[:2] == (("Books",), ("DVD",)))
    assert (rule.support, rule.confidence) == (5 / 9, 5 / 6)


def test_explain_reports_each_level():
    levels = explain(sm.Baskets.from_lists(NINE), 3, MiningSettings())
    assert levels == [Level(1, 5, 0, 5, 3), Level(2, 3, 0, 3, 3), Level(3, 1, 0, 1, 1)]


def test_a_candidate_with_an_infrequent_pair_is_pruned_uncounted():
    baskets = [["rare", "a"]] * 2 + [["rare", "b"]] * 2 + [["a"], ["b"]] * 5
    assert explain(sm.Baskets.from_lists(baskets), 2, MiningSettings())[2] == Level(3, 1, 1, 0, 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("file", "support", "n_baskets", "n_itemsets"),
    [
        ("retail", 0.001, 88_162, 7_589),
        ("retail", 0.0001, 88_162, 240_852),
        ("T10I4D100K", 0.0005, 100_000, 53_385),
        ("chess", 0.5, 3_196, 1_272_932),
        ("mushroom", 0.1, 8_124, 574_431),
        ("connect", 0.85, 67_557, 142_127),
    ],
)
def test_known_answers_of_the_fimi_sets(datasets, algorithm, file, support, n_baskets, n_itemsets):
    with gzip.open(datasets / "fimi" / f"{file}.dat.gz", "rt") as lines:
        baskets = sm.Baskets.from_lists(line.split() for line in lines)
    assert len(baskets) == n_baskets
    assert (
        len(sm.frequent_itemsets(baskets, min_support=support, algorithm=algorithm)) == n_itemsets
    )
