import numpy as np
import pytest

import streamminer as sm
from streamminer.library import backlog, recommending
from streamminer.recommend import History, fit

CART = ["diapers", "pasta"]


@pytest.fixture(scope="module")
def baskets():
    return sm.simulate(days=1, baskets_per_day=1_500).receipts.baskets[:1_200]


@pytest.mark.parametrize("step", [1, 170, 1_200])
def test_it_learns_from_the_window_and_all_that_has_left_however_it_came(baskets, step):
    miner, history = sm.StreamMiner(window=100, min_support=0.2), History()
    for start in range(0, len(baskets), step):
        miner.add(list(baskets[start : start + step]))
        miner.refresh()
    history.add(baskets[:-100])
    assert miner.recommend(CART) == fit(baskets[-100:], history.baskets()).recommend(CART)
    assert miner.recommend(CART) != fit(baskets[-100:]).recommend(CART)


def test_it_learns_in_the_order_of_time(baskets):
    shuffled, miner = (
        np.random.default_rng(0).permutation(len(baskets)),
        sm.StreamMiner(window="300s"),
    )
    miner.add(baskets.take(shuffled), shuffled)
    assert miner.recommend(CART) == fit(baskets[-300:], baskets[:-300]).recommend(CART)


def test_the_history_is_bounded_while_ever_new_items_come_and_go(monkeypatch):
    monkeypatch.setattr(recommending, "MAX_LINES", 5_000)
    monkeypatch.setattr(backlog, "_BLOCK_RUNS", 3)
    miner, seen = sm.StreamMiner(window=1_000, min_count=2), []
    for day in range(50):
        seen += [(f"{day}+{at}", f"{day}-{at}") for at in range(1_000)]
        miner.add(seen[-1_000:])
        miner.refresh()
    held = list(miner._model._history.joined())
    assert 2_500 <= len(held) <= 5_000
    assert held == seen[-1_000 - len(held) : -1_000]


def test_a_small_window_is_fitted_again_after_any_change():
    miner = sm.StreamMiner(window=500)
    assert miner.recommend(["tea"]) == []
    for count in (1, 2):
        miner.add([["tea", "milk"]] + [["jam"]] * 400 * (count == 1))
        assert miner.recommend(["tea"])[0].because.count == count


def test_a_slow_fit_waits_for_a_twentieth_of_the_window_or_for_rerun(monkeypatch):
    monkeypatch.setattr(recommending, "_QUICK_S", 0)
    miner, counts = sm.StreamMiner(window=100_000, rerun="5m"), []
    for now_s, added in [(0, 10_000), (1, 500), (2, 1), (3, 1), (302, 0)]:
        monkeypatch.setattr("time.monotonic", lambda now_s=now_s: now_s)
        miner.add([["tea", "milk"]] * added)
        counts.append(miner.recommend(["tea"])[0].because.count)
    assert counts == [10_000, 10_000, 10_501, 10_501, 10_502]


def test_a_cart_counts_as_baskets_do_and_no_category_is_offered(tmp_path):
    (catalog := tmp_path / "catalog.csv").write_text(
        "item,kind,aisle\n1,tea,hot\n2,milk,cold\n3,jam,sweet"
    )
    miner = sm.StreamMiner(catalog=catalog, level="kind", also_level="aisle")
    miner.add([[1, 2], [1, 2], [3]])
    assert [each.item for each in miner.recommend([1])] == ["milk", "jam"]
    assert [each.item for each in miner.recommend([1], exclude=["milk"])] == ["jam"]
    with pytest.raises(sm.InputError, match="list of items"):
        miner.recommend("tea")
