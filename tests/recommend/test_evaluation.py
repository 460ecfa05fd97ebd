import numpy as np
import pytest

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.recommend import evaluate, evaluation, fit
from streamminer.settings.values import WindowSize
from streamminer.times import HOUR_US

DAY = WindowSize.parse("1d")


def test_the_measures_are_those_worked_out_by_hand():
    earlier = [["tea", "milk"]] * 10 + [["soap"]] * 390
    later = [["tea", "milk"]] * 50 + [["new", "newer"]] * 50
    report = evaluate(Baskets.from_lists(earlier + later), None, DAY, limit=2, refits=1)
    ours, best_sellers, confidence = report.qualities
    assert report.trials == 100
    assert ours.hit_rate == pytest.approx((0.5, 0.4038, 0.5962), abs=1e-4)
    assert [each.mrr.value for each in (ours, best_sellers, confidence)] == [0.5, 0.25, 0.5]
    assert ours.coverage == (0.6, 0.6, 0.6)


def test_the_model_beats_best_sellers_where_items_go_together(shop):
    heard = []
    report = evaluate(
        shop(2_000),
        None,
        WindowSize.parse(500),
        max_trials=300,
        progress=lambda *a: heard.append(a),
    )
    ours, best_sellers, _ = report.qualities
    assert ours.hit_rate.low > best_sellers.hit_rate.high
    assert ours.coverage.low > best_sellers.coverage.high
    assert report.trials == 300
    assert heard == [(done, 5) for done in range(6)]


def test_pairs_that_exist_only_in_the_future_are_never_found():
    # Each pair fills one stretch between refits, so a model that saw one basket of it would score.
    lists = [[f"a{hour // 20}", f"b{hour // 20}"] for hour in range(500)]
    shuffled = np.random.default_rng(0).permutation(500)
    report = evaluate(Baskets.from_lists(lists).take(shuffled), shuffled * HOUR_US, DAY)
    assert [each.hit_rate.value for each in report.qualities] == [0, 0, 0]
    sooner = evaluate(Baskets.from_lists(lists), None, DAY, refits=10)
    assert sooner.qualities[0].hit_rate.value == 0.5


@pytest.mark.parametrize("window", [DAY, WindowSize.parse(24)])
def test_each_fit_gets_the_window_and_what_has_left_it(window, monkeypatch):
    fits = []
    monkeypatch.setattr(evaluation, "fit", lambda *parts: fits.append(parts) or fit(*parts))
    lists = [(hour, "x") for hour in range(100)]
    evaluate(Baskets.from_lists(lists), np.arange(100) * HOUR_US, window, refits=2)
    assert [list(map(list, parts[:2])) for parts in fits] == [
        [lists[56:80], lists[:56]],
        [lists[66:90], lists[:66]],
    ]


@pytest.mark.parametrize("lists", [[], [["tea"]] * 9])
def test_baskets_with_nothing_to_hide_are_refused(lists):
    with pytest.raises(InputError, match="two or more items"):
        evaluate(Baskets.from_lists(lists), np.arange(len(lists)), DAY)
