import numpy as np
import pytest

from streamminer.baskets import Baskets
from streamminer.recommend import Tuning, fit, fitting, weights


def first(model, *cart):
    return model.recommend(cart, 1)[0]


def test_scores_are_those_of_a_ridge_regression_on_the_other_items(monkeypatch):
    monkeypatch.setattr(weights, "_SMALLEST_HALF", 1)
    table = np.random.default_rng(0).random((400, 9)) < np.linspace(0.2, 0.6, 9)
    table = table[table.sum(axis=1) >= 2]
    model = fit(
        Baskets.from_lists(map(np.flatnonzero, table)),
        tuning=Tuning(ridge=30, half_life=np.inf, size_power=0, popularity=0),
    )
    for item, score, _ in model.recommend([0, 1], 7):
        others = np.vstack([np.delete(table, item, axis=1), np.sqrt(30) * np.eye(8)])
        solved = np.linalg.lstsq(others, np.append(table[:, item], np.zeros(8)))[0]
        assert score == pytest.approx(solved[:2].sum(), abs=1e-4)


def test_the_model_does_not_depend_on_how_items_are_numbered(shop):
    baskets = shop(1_500)
    renumbered = Baskets.from_lists([["unsold"], *(basket[::-1] for basket in baskets)])[1:]
    models = [fit(each[1_000:], each[:1_000]) for each in (baskets, renumbered)]
    assert models[0].to_bytes() == models[1].to_bytes()


def test_history_decides_what_a_thin_window_cannot():
    window = Baskets.from_lists([["tea", "milk"], ["tea", "nails"], ["tea", "nails"]])
    history = Baskets.from_lists([["tea", "milk"]] * 50 + [["tea", "delisted"]] * 90)
    assert first(fit(window), "tea").item == "nails"
    found = fit(window, history).recommend(["tea"])
    assert [(each.item, each.because.count) for each in found] == [("milk", 1), ("nails", 2)]


def test_changed_habits_outweigh_a_long_history(shop):
    window = Baskets.concat([shop(150, seed=1), shop(600, shift=1, seed=2)])
    history = shop(10_000)
    assert first(fit(window, history, Tuning()), "a3").item == "b3"
    assert first(fit(window, history), "a3").item == "b4"


def test_steady_habits_keep_the_history(shop):
    assert fit(shop(600, seed=1), shop(10_000)).tuning.half_life >= Tuning().half_life


def test_rare_items_among_100_000_find_their_partners(monkeypatch):
    monkeypatch.setattr(fitting, "_DENSE_ITEMS", 50)
    random = np.random.default_rng(0)
    pairs = random.permutation(150_000) % 50_000
    table = np.column_stack(
        [2 * pairs, 2 * pairs + 1, 100_000 + random.integers(300, size=150_000)]
    )
    window = Baskets.from_ids(np.arange(0, table.size + 1, 3), table.ravel(), range(100_300))
    model = fit(window, tuning=Tuning())
    for item in range(0, 100_000, 997):
        found = first(model, item)
        assert (found.item, found.because.count) == (item ^ 1, 3)
    assert len(model.to_bytes()) < 5_000_000


def test_counts_cover_the_whole_window_past_every_bound(shop, monkeypatch):
    monkeypatch.setattr(fitting, "_BLOCK", 16)
    monkeypatch.setattr(fitting, "_MAX_ITEMS", 60)
    wholesale = Baskets.from_lists([["a3", "b3", *range(400)]])
    window = Baskets.concat([shop(250), wholesale, shop(250, seed=1)])
    model = fit(window)
    assert len(model.items) == 60
    assert first(model, "a3").because.count == sum("a3" in basket for basket in window)
