"""Results as a notebook handles them."""

import copy
import pickle

import numpy as np
import pytest
from scipy.sparse import csr_matrix

import streamminer as sm

BASKETS = [["tea", "milk", "jam"]] * 3 + [["tea", "milk"], ["tea"], ["bread"]]


@pytest.fixture
def result():
    return sm.mine(BASKETS, min_count=2)


def test_a_column_is_had_by_its_name(result):
    rules, itemsets = result.rules, result.itemsets
    for name in sm.Rule._fields:
        assert rules[name].tolist() == [getattr(rule, name) for rule in rules]
    assert rules["leverage"].tolist() == rules.measure("leverage").tolist()
    assert list(itemsets[itemsets["count"] > 4]) == [(("tea",), 5)]
    assert itemsets["items"].shape == (7,)
    with pytest.raises(sm.InputError, match="did you mean lift"):
        rules["lfit"]


def test_rules_are_a_sequence(result):
    assert list(reversed(result.rules)) == list(result.rules)[::-1]
    assert result.rules.index(result.rules[-1]) == len(result.rules) - 1
    assert repr(result.rules[:1]).endswith("<1 rule>")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_of_a_result_can_be_filtered_like_the_original(result, clone):
    closed = list(result.rules.filter(closed=True))
    assert list(clone(result).rules.filter(closed=True)) == closed != []


def test_a_path_may_start_at_home(result, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    result.rules.write("~/rules.jsonl")
    assert len((tmp_path / "rules.jsonl").read_text().splitlines()) == len(result.rules)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda _: sm.frequent_itemsets(BASKETS, use_colnames=True), "leave it out"),
        (lambda _: sm.mine(BASKETS, metric="lift", min_threshold=1), "min_lift"),
        (lambda _: sm.mine(csr_matrix(np.eye(2))), "data frame"),
        (lambda result: result.rules.filter(min_lift=1.2), "where='lift>=1.2'"),
    ],
)
def test_a_habit_from_another_library_is_told_what_works(result, mistake, advice):
    with pytest.raises(sm.InputError, match=advice):
        mistake(result)


def test_an_error_about_a_file_names_keywords_and_not_flags(tmp_path):
    path = tmp_path / "sales--new.csv"
    path.write_text("id,ware\n1,tea\n1,jam\n")
    with pytest.raises(sm.InputError, match=r'sales--new.* pass item_column .* shape="onehot"'):
        sm.read_baskets(path)
