"""Hit rate at 5 beside a tuned EASE and best sellers, and the time of one look-up.

Every contender learns once, from the first 80% of the baskets, and looks for one hidden item in
each later basket.
"""

import importlib.util
import os
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.rows import Figure, Row, Skipped
from benchmarks.timing import timed
from streamminer.recommend import History, fit
from streamminer.settings import FileSettings, WindowSettings, parse
from streamminer.sources.files import read_file
from streamminer.sources.journey import read_journey

_LEVELS = {"Journey types": "type", "Journey products": "product", "Journey categories": "category"}
_FILES = {"Online Retail": "lines/online_retail.csv.gz", "the bakery": "lines/BreadBasket_DMS.csv"}
_LIMIT = 5
_TRIALS = 20_000
_RIDGES = (3, 10, 30, 100, 300, 1_000, 3_000)


class _HitRow(Row):
    @property
    def ratio(self):
        return self.ours.value / self.theirs.value


def run(quick):
    for name in [*_LEVELS, *_FILES]:
        if name in _FILES and not os.environ.get("STREAMMINER_DATASETS"):
            yield Skipped(f"hit rate at 5, {name}", data.NO_DATASETS)
            continue
        baskets, times_us = (column[-5_000:] if quick else column for column in _read(name))
        cut = len(baskets) * 4 // 5
        model = _fit_as_the_service_does(baskets[:cut], times_us[:cut])
        earlier, later = list(baskets[:cut]), list(baskets[cut:])
        yield from _hit_rates(name, model, earlier, _trials(later), 500 if quick else 4_000)
        if name == "Journey types":
            carts = [basket[:10] for basket in later if len(basket) >= 10]
            yield from _look_ups(model, baskets[:cut], carts, 0.01 if quick else 0.001)


def _read(name):
    if name in _LEVELS:
        return read_journey(_LEVELS[name])[:2]
    path = Path(os.environ["STREAMMINER_DATASETS"], _FILES[name])
    receipts = read_file(path, parse(FileSettings, {}), times=True)
    baskets, times_us, *_ = receipts.take(np.argsort(receipts.times_us, kind="stable"))
    # The bakery's till writes NONE for no item.
    return baskets.from_lists([set(basket) - {"NONE"} for basket in baskets]), times_us


def _fit_as_the_service_does(baskets, times_us):
    length_us = parse(WindowSettings, {}).window.length
    edge = int(np.searchsorted(times_us, times_us[-1] - length_us, "right"))
    history = History()
    history.add(baskets[:edge])
    return fit(baskets[edge:], history.baskets())


def _trials(baskets):
    """Give pairs of a cart and its hidden item, a basket at most once."""
    random = np.random.default_rng(1)
    usable = [basket for basket in baskets if len(basket) >= 2]
    chosen = [usable[at] for at in random.permutation(len(usable))[:_TRIALS]]
    places = random.integers(list(map(len, chosen)))
    return [(b[:at] + b[at + 1 :], b[at]) for b, at in zip(chosen, places, strict=True)]


def _hit_rates(name, model, earlier, trials, n_items):
    ours = np.array(
        [item in [each.item for each in model.recommend(cart, _LIMIT)] for cart, item in trials]
    )
    cut = len(earlier) * 9 // 10
    tuning, held_out = _Ease(earlier[:cut], n_items), _trials(earlier[cut:])
    ridge = max(_RIDGES, key=lambda ridge: tuning.hits(held_out, ridge).mean())
    ease = _Ease(earlier, n_items)
    peers = {f"EASE, ridge {ridge:,}": ease.hits(trials, ridge), "best sellers": ease.hits(trials)}
    figures = {peer: Figure(peer, 100 * hits.mean()) for peer, hits in peers.items()}
    best = max(figures.values(), key=lambda figure: figure.value)
    # The target is to be no lower, within the 95% interval of the paired difference.
    margin = 100 * 1.96 * (ours * 1.0 - peers[best.name]).std() / np.sqrt(len(trials))
    figure = Figure("streamminer", 100 * ours.mean())
    yield _HitRow(f"hit rate at 5, {name}", "%", figure, best, 1 - margin / best.value)
    for other in figures.values():
        if other is not best:
            yield _HitRow("the same", "%", figure, other, 2 if name == "Journey types" else None)


class _Ease:
    """The model of Steck (2019) as published, on the commonest items. It shares no code of ours."""

    def __init__(self, baskets, n_items):
        items, counts = np.unique([item for each in baskets for item in each], return_counts=True)
        commonest = items[np.argsort(-counts, kind="stable")[:n_items]].tolist()
        self.columns = {item: column for column, item in enumerate(commonest)}
        self.gram = np.zeros((len(commonest), len(commonest)))
        for basket in baskets:
            columns = self._columns(basket)
            self.gram[np.ix_(columns, columns)] += 1

    def hits(self, trials, ridge=None):
        """Say which hidden items are found. Without a ridge, rank by sales."""
        sales = self.gram.diagonal() / self.gram.max()
        if ridge:
            inverse = np.linalg.inv(self.gram + ridge * np.eye(len(self.gram)))
            weights = -inverse / inverse.diagonal()
        found = []
        for cart, item in trials:
            columns = self._columns(cart)
            scores = weights[columns].sum(axis=0) if ridge and columns else sales.copy()
            scores[columns] = -np.inf
            found.append(
                self.columns.get(item) in np.argpartition(-scores, _LIMIT)[:_LIMIT].tolist()
            )
        return np.array(found)

    def _columns(self, items):
        return [self.columns[item] for item in items if item in self.columns]


def _look_ups(model, baskets, carts, support):
    seconds = _seconds(model.recommend, carts)
    ours = Figure("streamminer", 1e6 * np.median(seconds))
    work = "one look-up, 10-item cart"
    if importlib.util.find_spec("rusket"):
        import rusket

        job = data.Job.of(baskets, support)
        miner = rusket.FPGrowth.from_transactions(job.lists(job.items), min_support=support)
        theirs = 1e6 * np.median(_seconds(miner.recommend_for_cart, carts[:30]))
        rules = len(miner.association_rules(metric="lift", min_threshold=1.0))
        yield Row(f"{work}, median", "µs", ours, Figure(f"rusket, {rules:,} rules", theirs), 100)
    else:
        yield Skipped(f"{work}, beside rusket", "rusket is not installed")
    p99 = Figure("streamminer", 1e6 * np.percentile(seconds, 99))
    yield Row(f"{work}, p99", "µs", p99, max_value=1_000)


def _seconds(recommend, carts):
    recommend(list(carts[0]), _LIMIT)
    return [timed(partial(recommend, list(cart), _LIMIT))[0] for cart in carts]
