"""How good the recommendations would have been, on the later part of some baskets."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from streamminer.analysis.measures import Z_95, wilson_low
from streamminer.baskets import Baskets, Item
from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.recommend.fitting import fit
from streamminer.recommend.history import History
from streamminer.recommend.model import Model
from streamminer.recommend.pairs import weigh_pairs
from streamminer.recommend.tuning import hide_one
from streamminer.settings.values import WindowSize

_LATER_SHARE = 0.2
_FEWEST_FOR_RULE = 5

Ranking = Callable[[Sequence[Item], int], list[Item]]
"""Gives at most so many items for a cart, best first."""


class Estimate(NamedTuple):
    """A share, with its 95% interval."""

    value: float
    low: float
    high: float


class Quality(NamedTuple):
    """How one ranking did."""

    ranking: str
    hit_rate: Estimate
    """The share of lists that held the hidden item."""
    mrr: Estimate
    """The mean of 1 / the hidden item's place, a miss counting 0."""
    coverage: Estimate
    """The share of all the items sold that were offered at least once."""


class Report(NamedTuple):
    """The model beside best sellers and highest confidence, on the same trials."""

    trials: int
    limit: int
    qualities: list[Quality]


def evaluate(
    baskets: Baskets,
    times_us: Int64s | None,
    window: WindowSize,
    *,
    limit: int = 5,
    refits: int = 5,
    max_trials: int = 10_000,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Report:
    """Replay baskets in time order, and look for one hidden item in each of the last fifth.

    Without times, baskets are in order already and a time window holds them all. ``progress``
    hears how many of the refits are done.
    """
    if min(limit, refits, max_trials) < 1:
        raise InputError("the limit, the refits and the trials must each be at least 1")
    if times_us is not None:
        order = np.argsort(times_us, kind="stable")
        baskets, times_us = baskets.take(order), times_us[order]
    cuts = np.linspace(len(baskets) * (1 - _LATER_SHARE), len(baskets), refits + 1).astype(int)
    history, window_start, tuning = History(), 0, None
    hidden: list[Item] = []
    offered: dict[str, list[list[Item]]] = {}
    for done, (start, end) in enumerate(pairwise(cuts.tolist())):
        progress(done, refits)
        last_start, window_start = window_start, _window_start(start, times_us, window)
        history.add(baskets[last_start:window_start])
        in_window = baskets[window_start:start]
        trials = _sample(baskets[start:end], math.ceil(max_trials / refits))
        carts, hidden_ids = hide_one(trials, seed=done)
        hidden += [baskets.items[item_id] for item_id in hidden_ids.tolist()]
        model = fit(in_window, history.baskets(), tuning)
        tuning = model.tuning  # As in the service, whose refits mostly keep theirs.
        for name, rank in _rankings(in_window, model).items():
            offered.setdefault(name, []).extend(rank(cart, limit) for cart in carts)
    progress(refits, refits)
    if not hidden:
        raise InputError("nothing to evaluate: no basket in the last fifth has two or more items")
    items_sold = int(np.count_nonzero(np.bincount(baskets.item_ids)))
    qualities = [_quality(name, lists, hidden, items_sold) for name, lists in offered.items()]
    return Report(len(hidden), limit, qualities)


def _window_start(end: int, times_us: Int64s | None, window: WindowSize) -> int:
    if not window.timed:
        return max(0, end - window.length)
    if times_us is None or not end:
        return 0
    return int(np.searchsorted(times_us, times_us[end - 1] - window.length, "right"))


def _sample(baskets: Baskets, size: int) -> Baskets:
    rows = np.flatnonzero(baskets.sizes >= 2)
    return baskets.take(np.random.default_rng(0).permutation(rows)[:size])


def _rankings(window: Baskets, model: Model) -> dict[str, Ranking]:
    rules = _pair_rules(window)

    def best_sellers(cart: Sequence[Item], limit: int) -> list[Item]:
        return [each.item for each in model.recommend([], limit, barred=cart)]

    def highest_confidence(cart: Sequence[Item], limit: int) -> list[Item]:
        met = sorted(chain.from_iterable(rules.get(item, ()) for item in cart), key=_by_confidence)
        items = dict.fromkeys([*(item for item, _ in met), *best_sellers(cart, limit)])
        return list(islice((item for item in items if item not in cart), limit))

    return {
        "streamminer": lambda cart, limit: [each.item for each in model.recommend(cart, limit)],
        "best sellers": best_sellers,
        "highest confidence": highest_confidence,
    }


def _pair_rules(window: Baskets) -> dict[Item, list[tuple[Item, float]]]:
    """Give each item's likeliest consequents, with their confidence."""
    pairs, items = weigh_pairs(window, np.ones(len(window)), 0), window.items
    rules: dict[Item, list[tuple[Item, float]]] = {}
    for row, place in np.argwhere(pairs.shared >= _FEWEST_FOR_RULE).tolist():
        confidence = float(pairs.shared[row, place] / pairs.totals[row])
        rules.setdefault(items[row], []).append((items[pairs.partners[row, place]], confidence))
    return rules


def _by_confidence(rule: tuple[Item, float]) -> float:
    return -rule[1]


def _quality(name: str, lists: list[list[Item]], hidden: list[Item], items_sold: int) -> Quality:
    trials = zip(lists, hidden, strict=True)
    places = [items.index(item) + 1 for items, item in trials if item in items]
    hit_rate = _wilson(len(places), len(lists))
    mrr = _wilson(sum(1 / place for place in places), len(lists))
    return Quality(name, hit_rate, mrr, _coverage(lists, items_sold))


def _wilson(total: float, trials: int) -> Estimate:
    """Wilson's interval, which errs on the wide side for outcomes between 0 and 1."""
    hits, misses = wilson_low(np.array([total, trials - total]), trials).tolist()
    return _share(total / trials, hits, 1 - misses)


def _coverage(lists: list[list[Item]], items_sold: int) -> Estimate:
    """A jackknife's interval: leaving out a list loses the items that it alone offered."""
    offers = Counter(chain.from_iterable(lists))
    losses = [sum(offers[item] == 1 for item in items) for items in lists]
    value = len(offers) / items_sold
    margin = Z_95 * math.sqrt(np.var(losses) * (len(lists) - 1)) / items_sold
    return _share(value, value - margin, value + margin)


def _share(value: float, low: float, high: float) -> Estimate:
    return Estimate(value, min(value, max(low, 0.0)), max(value, min(high, 1.0)))
