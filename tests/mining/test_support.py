import re
from functools import partial

import numpy as np
import pytest

import streamminer as sm
from streamminer.mining.batch import mine_at
from streamminer.mining.support import Support
from streamminer.settings import MiningSettings, parse

WHOLESALE = [list(range(60)), *([0, 1, 2 + shopper % 3] for shopper in range(39))]
LADDER = [0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001]


def shop(size, seed=0):
    weights = 1 / np.arange(1, 61)
    return np.random.default_rng(seed).choice(60, (size, 6), p=weights / weights.sum()).tolist()


@pytest.mark.parametrize("algorithm", ["apriori", "fpgrowth"])
@pytest.mark.parametrize("call", [sm.mine, sm.frequent_itemsets])
def test_an_explosion_is_refused_with_a_support_that_fits(call, algorithm):
    with pytest.raises(sm.BudgetError, match="itemsets") as refusal:
        call(WHOLESALE, min_support=0.01, algorithm=algorithm)
    assert refusal.value.min_count == 2
    support = re.search(r"min_support ([\d.]+)", str(refusal.value))[1]
    assert sm.mine(WHOLESALE, min_support=support).min_count == 2


@pytest.mark.parametrize("algorithm", ["apriori", "fpgrowth"])
@pytest.mark.parametrize(("setting", "size"), [("max_itemsets", 31), ("max_rules", 180)])
def test_a_budget_is_met_exactly(setting, size, algorithm):
    mine = partial(sm.mine, [range(5)], min_count=1, algorithm=algorithm)
    result = mine(**{setting: size})
    assert (len(result.itemsets), len(result.rules)) == (31, 180)
    with pytest.raises(sm.BudgetError, match=f"{setting}.*no support fits"):
        mine(**{setting: size - 1})


def test_rules_that_min_lift_turns_down_are_bounded_too():
    with pytest.raises(sm.BudgetError):
        sm.mine([range(14)], min_count=1, min_lift=2, max_rules=1_000)


def test_the_service_settles_on_the_lowest_count_that_fits_and_comes_back():
    settings = parse(MiningSettings, {"min_count": 2, "max_itemsets": 300})
    support, crowded = Support(settings), sm.Baskets.from_lists(shop(2_000))
    result = support.mine_within_budget(partial(mine_at, crowded), len(crowded))
    assert support.raised_from == 2
    assert (
        len(result.itemsets)
        <= 300
        < len(sm.frequent_itemsets(crowded, min_count=result.min_count - 1))
    )
    assert support.mine_within_budget(partial(mine_at, crowded[:10]), 10).min_count == 2
    assert support.raised_from is None


def test_auto_is_the_highest_step_that_gives_500_rules():
    baskets = shop(5_000)
    results = (sm.mine(baskets, min_support=step) for step in LADDER)
    assert sm.mine(baskets).min_count == next(
        each.min_count for each in results if len(each.rules) >= 500
    )


@pytest.mark.parametrize("baskets", [[], [["a", "b"]] * 3, [["a", "b"]] * 1_000])
def test_auto_never_goes_below_a_count_of_five(baskets):
    assert sm.mine(baskets, min_support="auto").min_count == 5


def test_auto_steps_back_from_an_explosion():
    result = sm.mine([range(60)] * 6 + [[0, 1]] * 94)
    assert (result.min_count, len(result.rules)) == (7, 2)


def test_auto_on_a_stream_stays_until_the_rules_are_too_few():
    miner = sm.StreamMiner(window=5_000)
    miner.add(shop(5_000))
    chosen = miner.refresh().min_count
    thinner = [basket[:5] for basket in shop(5_000, seed=1)]
    miner.add(thinner)
    assert 100 <= len(miner.refresh().rules) < 500
    assert miner.refresh().min_count == chosen > sm.mine(thinner).min_count
    thinnest = [basket[:3] for basket in thinner]
    miner.add(thinnest)
    assert miner.refresh().min_count == sm.mine(thinnest).min_count < chosen
