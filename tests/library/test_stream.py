import copy
import pickle
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamminer as sm
from tests import naive, strategies

NOON = datetime(2026, 7, 1, 12, tzinfo=UTC)


def assert_exact(result, window, support, confidence=0.3):
    assert (result.n_baskets, result.min_count) == (
        len(window),
        naive.min_count(support, len(window)),
    )
    counts = naive.itemsets(window, result.min_count)
    assert naive.as_counts(result.itemsets) == counts
    assert naive.as_counts(result.rules) == naive.rules(counts, len(window), confidence)


@given(st.lists(strategies.baskets, max_size=8), st.integers(1, 90), strategies.shares)
def test_every_refresh_of_a_count_window_is_that_of_brute_force(batches, size, support):
    miner, seen = sm.StreamMiner(window=size, min_support=support), []
    for batch in batches:
        miner.add(batch)
        seen += batch
        assert_exact(miner.refresh(), seen[-size:], support)


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 30), st.sets(strategies.items, max_size=4)), max_size=9),
        max_size=15,
    ),
    strategies.shares,
)
def test_every_refresh_of_a_time_window_is_that_of_brute_force(batches, support):
    miner, seen = sm.StreamMiner(window="40s", min_support=support), []
    for step, batch in enumerate(batches):
        batch = [(5 * step + lateness, basket) for lateness, basket in batch]
        miner.add([basket for _, basket in batch], [second for second, _ in batch])
        seen += batch
        end = max((second for second, _ in seen), default=0)
        assert_exact(
            miner.refresh(), [basket for second, basket in seen if second > end - 40], support
        )


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(("support", "step"), [(0.05, 1), (0.05, 7), (0.1, 150), (0.01, 40)])
def test_small_slides_stay_exact_while_habits_change(timed, support, step):
    """Unlike the small windows above, these slide many times between reruns."""
    random = np.random.default_rng(step)
    size, total = 3_000, 3_000 + 250 * step
    weights = 1 / np.arange(1, 26)
    baskets = random.choice(25, (total, 3), p=weights / weights.sum()).tolist()
    for at in range(size, total):  # A new habit rises every so often, with items of its own.
        habit, age = divmod(at - size, 60 * step + 300)
        if random.random() < 0.6 - 0.5 * (age > 400):
            baskets[at] += [100 + habit, 24 - habit, 23 - habit]
    seconds = np.arange(total) - timed * random.integers(0, 200, total)
    miner = sm.StreamMiner(window=f"{size}s" if timed else size, min_support=support)
    whole, start = sm.Baskets.from_lists(baskets), 0
    for end in range(size, total + 1, step):
        miner.add(whole[start:end], seconds[start:end])
        start, inside = end, np.flatnonzero(seconds[:end] > seconds[:end].max() - size)
        result, scratch = miner.refresh(), sm.mine(whole.take(inside), min_support=support)
        assert set(result.itemsets) == set(scratch.itemsets)
        assert set(result.rules) == set(scratch.rules)
    assert_exact(result, [baskets[at] for at in inside], support)
    assert miner._counts.reruns < 125


def test_a_changed_window_is_mined_again_once_rerun_has_passed(monkeypatch):
    miner, reruns = sm.StreamMiner(window=1_000, min_count=500, rerun="5m"), []
    miner.add([["a"]] * 1_000)
    for now_s in (0, 299, 300, 301):
        monkeypatch.setattr("time.monotonic", lambda now_s=now_s: now_s)
        miner.add([["a"]])
        miner.refresh()
        reruns.append(miner._counts.reruns)
    assert reruns == [1, 1, 2, 2]


def test_a_result_keeps_its_meaning_while_ever_new_items_come_and_go():
    miner = sm.StreamMiner(window=1_000, min_count=2)
    miner.add([["tea", "milk"]] * 2)
    first = miner.refresh()
    for day in range(100):
        baskets = [[f"{day}-{at // 2}", f"{day}+{at // 2}"] for at in range(1_000)]
        miner.add(baskets)
        result = miner.refresh()
    assert_exact(result, baskets, 0.002)
    assert_exact(first, [["tea", "milk"]] * 2, 1)
    assert len(miner._rows.vocabulary.items) < 15_000
    assert len(miner._rows) < 5_000


def test_a_refusal_loses_nothing():
    miner = sm.StreamMiner(window=3, min_count=1)
    miner.add([range(60)])
    with pytest.raises(sm.BudgetError, match="no support fits"):
        miner.refresh()
    miner.add([[1, 2]] * 3)
    assert_exact(miner.refresh(), [[1, 2]] * 3, 0.1)


@pytest.mark.parametrize(
    "spell",
    [
        lambda times: times,
        iter,
        lambda times: [time.timestamp() for time in times],
        lambda times: [times[0], times[1].timestamp()],
        lambda times: [(time + timedelta(hours=1)).replace(tzinfo=None) for time in times],
        lambda times: pd.Series(times).dt.tz_convert("Asia/Tokyo"),
        lambda times: pd.Series(times).dt.tz_convert("Europe/London").dt.tz_localize(None),
        pl.Series,
    ],
)
def test_times_in_any_usual_form_mean_the_same(spell):
    miner = sm.StreamMiner(window="1h", min_count=1, timezone="Europe/London")
    miner.add([["end"]], NOON)
    hour = timedelta(hours=1)
    miner.add([["out"], ["in"]], spell([NOON - hour, NOON - hour + timedelta(microseconds=1)]))
    assert set(miner.refresh().itemsets) == {(("end",), 1), (("in",), 1)}


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([1], "2 baskets need as many timestamps"),
        ([1, None], "None at index 1"),
        ([1, float("nan")], "nan at index 1"),
        (["2026-07-01", "2026-07-02"], "'2026-07-01' at index 0"),
        ([1_800_000_000, 1_800_000_000_000], "1800000000000 at index 1"),
        ([NOON, pd.NaT], "NaT at index 1"),
        ([True, False], "True at index 0"),
    ],
)
def test_bad_times_are_named_and_nothing_is_added(times, message):
    miner = sm.StreamMiner(window="1h")
    with pytest.raises(sm.InputError, match=message):
        miner.add([["a"], ["b"]], times)
    assert miner.refresh().n_baskets == 0


def test_a_basket_of_ignored_items_takes_no_place_in_the_window():
    miner = sm.StreamMiner(window=2, min_count=1, ignore="bag")
    miner.add([["tea"], ["milk", "bag"], ["bag"]])
    assert set(miner.refresh().itemsets) == {(("tea",), 1), (("milk",), 1)}


@pytest.mark.parametrize("filters", [{"where": "lift>2"}, {"top": 3}, {"with_item": "BEER"}])
def test_filters_choose_as_they_do_in_mine(filters):
    baskets = sm.simulate(days=1, baskets_per_day=1_000).receipts.baskets
    miner = sm.StreamMiner(window=500, min_count=10, **filters)
    miner.add(baskets)
    kept, mined = miner.refresh(), sm.mine(baskets[-500:], min_count=10, **filters)
    assert (set(kept.rules), set(kept.itemsets)) == (set(mined.rules), set(mined.itemsets))
    assert 0 < len(kept.rules) < len(sm.mine(baskets[-500:], min_count=10).rules)


@pytest.mark.parametrize("restore", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_restored_miner_goes_on_by_itself_to_the_same_results(restore):
    receipts, _ = sm.simulate(days=10, baskets_per_day=2_000, changes=["milk,confidence=0,day=8"])
    baskets, seconds = receipts.baskets, receipts.times_us / 1e6

    def answers(miner, *bounds):
        for start, end in pairwise(bounds):
            miner.add(baskets[start:end], seconds[start:end])
            yield set(miner.refresh().rules), miner.recommend(["diapers"]), miner.drift()

    miner = sm.StreamMiner(window=1_500, min_count=15, ignore="bread")
    list(answers(miner, 0, 9_000, 9_100))
    restored, rest = restore(miner), (9_100, 9_100, 9_150, 9_400, len(baskets))
    expected = list(answers(miner, *rest))
    assert list(answers(restored, *rest)) == expected
    assert all(expected[-1])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("spelled", [str, lambda time: time])
def test_a_frame_brings_its_own_times_to_a_time_window(frame, spelled):
    times = [spelled(NOON + timedelta(days)) for days in (0, 0, 9, 9)]
    sales = frame({"order": [1, 1, 2, 2], "date": times, "item": ["gin", "tonic", "tea", "milk"]})
    dated, given = sm.StreamMiner(window="7d", min_count=1), sm.StreamMiner(window="7d")
    dated.add(sales), given.add(sales, timestamps=NOON)
    assert {rule.antecedent for rule in dated.refresh().rules} == {("tea",), ("milk",)}
    assert given.refresh().n_baskets == 2


def test_dates_that_could_be_read_two_ways_stop_only_a_time_window():
    sales = pd.DataFrame({"order": [1, 2], "date": ["01/02/2026", "01/03/2026"], "item": "tea"})
    sm.StreamMiner(window=10).add(sales)
    with pytest.raises(sm.InputError, match=r'^the data frame: row 0 .* pass date_order="dmy" or'):
        sm.StreamMiner(window="7d").add(sales)


def test_an_empty_list_in_a_frame_has_the_time_of_its_row():
    miner = sm.StreamMiner(window="7d")
    miner.add(pd.DataFrame({"time": [NOON] * 3, "items": [["tea"], [], ["jam"]]}))
    assert miner.refresh().n_baskets == 3
