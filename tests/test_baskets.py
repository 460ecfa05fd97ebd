import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import streamminer as sm


def test_items_are_trimmed_composed_and_counted_once():
    baskets = sm.Baskets.from_lists([["caf\u00e9", " cafe\u0301 ", "", None, np.nan, pd.NA], []])
    assert list(baskets) == [("caf\u00e9",), ()]


def test_integers_come_back_as_integers_and_equal_their_text():
    baskets = sm.Baskets.from_lists([[10, np.int64(9), 2.0], ["10", "x", "007", 7]])
    assert list(baskets) == [(2, 9, 10), (7, 10, "007", "x")]
    assert {type(item) for item in next(iter(baskets))} == {int}


def test_any_iterables_will_do():
    assert list(sm.Baskets.from_lists(iter([iter("ab"), {"c"}, np.array([1])]))) == [
        ("a", "b"),
        ("c",),
        (1,),
    ]


@pytest.mark.parametrize(
    "baskets", [["milk"], "milk", [[["milk"]]], [[1.5]], [[True]], [5], 5, [{"a": 1}]]
)
def test_what_is_not_baskets_of_items_is_refused(baskets):
    with pytest.raises(sm.InputError):
        sm.mine(baskets)


@pytest.mark.parametrize(
    ("offsets", "item_ids"),
    [([0, 2], [0]), ([0, 2, 1], [0]), ([0, 1], [1]), ([0, 1], [-1]), ([], [])],
)
def test_arrays_that_do_not_fit_together_are_refused(offsets, item_ids):
    with pytest.raises(sm.InputError):
        sm.Baskets.from_ids(offsets, item_ids, ["a"])


def test_slices_rows_and_joins_keep_the_baskets():
    baskets = sm.Baskets.from_lists([["a"], ["b", "c"], [], ["d"]])
    joined = sm.Baskets.concat([baskets[1:], sm.Baskets.from_lists([["d", "e"]]), baskets[::-3]])
    assert list(joined.take(np.array([0, 1, 3, 5]))) == [("b", "c"), (), ("d", "e"), ("a",)]
    assert (baskets[1], baskets[-1], len(baskets[3:1])) == (("b", "c"), ("d",), 0)
    assert list(baskets.take(np.array([0, 3]))) == [("a",), ("d",)]
    for row in (4, -1):
        with pytest.raises(IndexError):
            baskets.take(np.array([row]))
    with pytest.raises(IndexError):
        baskets[4]


@pytest.mark.parametrize("items", [["a", "a"], ["a", ""]])
def test_tidy_items_may_still_be_repeated_or_blank(items):
    assert list(sm.Baskets.from_ids([0, 2], [0, 1], items)) == [("a",)]


def _count_itemsets(seed):
    baskets = np.random.default_rng(seed).integers(0, 30, (20_000, 5)).tolist()
    return len(sm.frequent_itemsets(baskets, min_count=20))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_mining_works_from_several_threads_and_after_a_fork():
    expected = list(map(_count_itemsets, range(4)))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(_count_itemsets, range(4))) == expected
    child = multiprocessing.get_context("fork").Process(
        target=_count_itemsets, args=(0,), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_a_one_hot_matrix_is_not_mined_as_the_items_0_and_1():
    with pytest.raises(sm.InputError, match="data frame"):
        sm.mine(np.array([[1, 0, 1], [1, 1, 0]]))
    assert list(sm.Baskets.from_lists(np.array([[1, 0, 2]]))) == [(0, 1, 2)]
