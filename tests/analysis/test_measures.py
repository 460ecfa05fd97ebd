import json

import numpy as np
import pandas as pd
import pytest
from mlxtend.frequent_patterns import apriori, association_rules
from scipy import stats

import streamminer as sm
from streamminer.analysis.fisher import log_p_values
from streamminer.analysis.measures import FORMULAS, Counts
from streamminer.settings.filters import MEASURES


@pytest.fixture(scope="module")
def marks():
    chances = np.random.default_rng(1).random((200, 6)) < [0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    frame = pd.DataFrame(chances, columns=list("abcdef"))
    return frame.assign(b=frame.a | frame.b, c=frame.c & ~frame.d)


@pytest.fixture(scope="module")
def result(marks):
    return sm.mine(marks, min_support=0.0525, min_confidence=0.2111)


def by_sets(frame, *names):
    keys = [tuple(tuple(sorted(side)) for side in row) for row in frame[list(names)].to_numpy()]
    return frame.iloc[sorted(range(len(keys)), key=keys.__getitem__)].reset_index(drop=True)


def test_frames_equal_those_of_mlxtend(marks, result):
    itemsets = apriori(marks, min_support=0.0525, use_colnames=True)
    rules = association_rules(itemsets, min_threshold=0.2111)
    assert np.isinf(rules.conviction).any()
    for ours, theirs, names in [
        (result.itemsets, itemsets, ["itemsets"]),
        (result.rules, rules, ["antecedents", "consequents"]),
    ]:
        frame = ours.to_pandas(mlxtend=True)
        assert type(frame[names[0]][0]) is frozenset
        pd.testing.assert_frame_equal(by_sets(frame, *names), by_sets(theirs, *names))


def test_statistics_equal_those_of_scipy(marks, result):
    for rule in result.rules[::3].to_pandas(*MEASURES).to_dict("records"):
        left, right = (marks[list(rule[side])].all(axis=1) for side in ("antecedent", "consequent"))
        table = stats.contingency.crosstab(~left, ~right).count
        wilson = stats.binomtest(table[0, 0], left.sum()).proportion_ci(method="wilson")
        expected = {
            "p_value": stats.fisher_exact(table, alternative="greater").pvalue,
            "odds_ratio": stats.contingency.odds_ratio(table, kind="sample").statistic,
            "chi_squared": stats.chi2_contingency(table, correction=False).statistic,
            "confidence_low": wilson.low,
            "confidence_high": wilson.high,
            "cosine": (left & right).sum() / np.linalg.norm(left) / np.linalg.norm(right),
            "imbalance_ratio": abs(left.sum() - right.sum()) / (left | right).sum(),
            "length": len(rule["antecedent"] + rule["consequent"]),
            "consequent_length": len(rule["consequent"]),
        }
        assert {name: rule[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("n", [2, 9, 500, 150_000, 10_000_000])
def test_p_values_hold_in_both_tails_of_any_window(n):
    random = np.random.default_rng(n)
    left, right = np.ceil(n ** random.random((2, 100))).astype(np.int64)
    mean = left * right / n
    both = np.rint(mean + random.normal(0, 4, 100) * np.sqrt(mean + 1)).astype(np.int64)
    both = both.clip(np.maximum(1, left + right - n), np.minimum(left, right))
    expected = stats.hypergeom.sf(both - 1, n, left, right)
    assert np.exp(log_p_values(both, left, right, n)) == pytest.approx(expected, rel=1e-6, abs=0)


def test_p_values_too_small_for_a_float_still_sort():
    baskets = [["a", "b"]] * 2_000 + [["y", "z"]] * 3_000 + [[]] * 9_000
    rules = sm.mine(baskets, min_count=1, sort_by="p_value").rules
    assert not rules.measure("p_value").any()
    assert [rule.count for rule in rules] == [3_000, 3_000, 2_000, 2_000]


@pytest.mark.parametrize("cells", [(0.01, 0.02, 0.05, 0.92), (0.3, 0.1, 0.3, 0.3)])
def test_the_interval_of_lift_holds_the_truth_95_times_in_100(cells):
    both, left, right, _ = np.random.default_rng(0).multinomial(5_000, cells, 20_000).T
    counts = Counts(both, both + left, both + right, 5_000)
    lift = cells[0] / (cells[0] + cells[1]) / (cells[0] + cells[2])
    held = (FORMULAS["lift_low"](counts) <= lift) & (lift <= FORMULAS["lift_high"](counts))
    assert held.mean() == pytest.approx(0.95, abs=0.006)


def test_an_item_in_every_basket_is_independent_of_all_others():
    rules = sm.mine([["bag", "box", "tea"], ["bag", "box"]], min_count=1, min_confidence=0).rules
    ones = "lift", "lift_low", "lift_high", "odds_ratio", "conviction", "p_value"
    zeros = "leverage", "certainty", "zhangs_metric", "chi_squared"
    assert np.array([rules.measure(name) for name in ones]) == pytest.approx(1)
    assert np.array([rules.measure(name) for name in zeros]) == pytest.approx(0)


def test_a_rule_with_no_exception_is_null_in_json_where_it_is_infinite(tmp_path):
    rules = sm.mine([["a", "b"], ["b"], ["c"]], min_count=1, min_confidence=1).rules
    assert rules.measure("conviction").tolist() == [np.inf]
    rules.write(tmp_path / "rules.json", *MEASURES)
    (rule,) = json.loads((tmp_path / "rules.json").read_text(), parse_constant=pytest.fail)
    assert {name for name in rule if rule[name] is None} == {"conviction", "odds_ratio"}
    assert rule["confidence_high"] == 1
