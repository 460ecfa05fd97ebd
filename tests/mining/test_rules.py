from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamminer as sm
from streamminer.mining import strong
from tests import naive, strategies


@given(
    strategies.baskets,
    strategies.shares,
    strategies.shares | st.just(0),
    st.sampled_from([None, 1, 1.25, 2]),
    st.none() | st.integers(1, 3),
    strategies.algorithms,
)
def test_rules_are_those_of_brute_force(
    baskets, support, confidence, lift, max_consequent, algorithm
):
    result = sm.mine(
        baskets,
        min_support=support,
        min_confidence=confidence,
        min_lift=lift,
        max_consequent=max_consequent,
        algorithm=algorithm,
    )
    counts = naive.itemsets(baskets, naive.min_count(support, len(baskets)))
    expected = naive.rules(counts, len(baskets), confidence, lift or 0, max_consequent)
    assert naive.as_counts(result.rules) == expected
    for antecedent, consequent, count, *measures in result.rules[:20]:
        share = count / counts[antecedent]
        lift = share * len(baskets) / counts[consequent]
        assert measures == pytest.approx([count / len(baskets), share, lift])


@pytest.mark.parametrize(("nudge", "kept"), [(-1, True), (0, True), (1, False)])
@pytest.mark.parametrize("setting", ["min_confidence", "min_lift"])
def test_thresholds_are_exact_far_beyond_floating_point(setting, nudge, kept):
    baskets = [["a", "b"]] * 7 + [["a"]] * 18 + [["c"]] * 5
    exact = Fraction(7, 25) if setting == "min_confidence" else Fraction(6, 5)
    settings = {"min_confidence": 0, setting: exact + Fraction(nudge, 10**30)}
    rules = naive.as_counts(sm.mine(baskets, min_count=1, **settings).rules)
    assert ((("a",), ("b",)) in rules) is kept


@pytest.mark.parametrize(
    ("file", "support", "confidence", "answer"),
    [
        ("baskets/groceries.csv", 0.001, 0.8, (9_835, 13_492, 413, 410)),
        ("baskets/groceries.csv", 0.001, 0.5, (9_835, 13_492, 5_829, 5_668)),
        ("baskets/groceries.csv", 0.005, 0.5, (9_835, 1_001, 120, 120)),
        ("baskets/groceries.csv", 0.006, 0.25, (9_835, 747, 467, 463)),
        ("baskets/store_data.csv", 0.005, 0.3, (7_501, 725, 261, 261)),
        ("baskets/onehot.csv", 0.1, 0.5, (999, 169, 97, 97)),
        ("lines/BreadBasket_DMS.csv", 0.005, 0.3, (9_465, 114, 35, 35)),
        ("lines/Groceries_dataset.csv", 0.001, 0.1, (14_963, 750, 131, 131)),
        ("lines/online_retail.csv.gz", 0.01, 0.5, (20_728, 1_866, 831, 781)),
    ],
)
def test_known_answers(datasets, file, support, confidence, answer):
    baskets = sm.read_baskets(datasets / file, ignore="NONE")
    result = sm.mine(baskets, min_support=support, min_confidence=confidence)
    single = sum(len(rule.consequent) == 1 for rule in result.rules)
    assert (result.n_baskets, len(result.itemsets), len(result.rules), single) == answer


def test_threads_share_one_budget_of_rules(monkeypatch):
    monkeypatch.setattr(strong, "threads_for", lambda steps: 3)
    assert len(set(sm.mine([range(5)], min_count=1, max_rules=180).rules)) == 180
    with pytest.raises(sm.BudgetError, match="max_rules"):
        sm.mine([range(5)], min_count=1, max_rules=179)
