"""Drift: false alerts, changes found and cost, beside threshold crossing, a plain test and ADWIN.

Every feed is made of The Complete Journey's receipts, by category. The other methods watch the
strong two-item rules (1% and 30%), comparing each period with the one before.
"""

import importlib.util
import time
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import click
import numpy as np

from benchmarks.rows import table
from streamminer.baskets import Baskets, offsets_of
from streamminer.drift import Dated, DriftMonitor
from streamminer.settings.drift import DriftSettings
from streamminer.sources.journey import read_journey
from streamminer.times import DAY_US, HOUR_US, SECOND_US, to_us

WEEK_US = 7 * DAY_US
MONDAY_US = to_us(datetime(2017, 1, 2, tzinfo=UTC))
PIPELINE_RATE = 300_000
MIN_SUPPORT, MIN_CONFIDENCE = 0.01, 0.3
# ADWIN takes a Python call for each basket and rule, so its alerts are scaled up from a few rules.
ADWIN_RULES = 12
# The other methods are slow, and their figures settle early.
BASELINE_SEEDS = 5


class Row(NamedTuple):
    """Our figure, and those of the other methods."""

    work: str
    form: str
    values: list
    target: str = ""
    met: bool = True

    def cells(self):
        ours, *theirs = (
            "n/a" if np.isnan(each) else self.form.format(each) for each in self.values
        )
        names = "crossing / p < 0.05 / ADWIN" if theirs else ""
        target = self.target if self.met else f"{self.target}, **missed**"
        return [self.work, ours, names, " / ".join(theirs), "", target, ""]


class Alarm(NamedTuple):
    time_us: int
    items: frozenset
    weight: float = 1


def run(quick, seeds=20):
    seeds = range(2 if quick else seeds)
    for per_day, weeks in ((8_000, 6), (430, 26)):
        yield _no_change(seeds, per_day, weeks)
    for change in ("a common rule halves", "a new pair appears", "an item disappears"):
        yield from _planted(seeds, change)
    yield from _stock_out(seeds)
    rates = [_total(each) / 52 for each in _alarms(_journey(), 0, WEEK_US)]
    yield Row("Complete Journey, alerts a week", "{:.1f}", rates, "≤ 3", rates[0] <= 3)
    yield _journey_halved(range(3 * len(seeds)))
    yield from _costs(quick)


def _total(alarms):
    return np.nan if alarms is None else sum(alarm.weight for alarm in alarms)


def _no_change(seeds, per_day, weeks):
    counts = []
    for seed in seeds:
        feed = _resampled(np.random.default_rng(seed), per_day, 7 * weeks)
        period_us = DAY_US if per_day > 1_000 else WEEK_US
        counts.append([_total(each) / weeks for each in _alarms(feed, seed, period_us)])
    rates = _means(counts)
    work = f"No change, {per_day:,} a day, alerts a week"
    return Row(work, "{:.2f}", rates, "≤ 1", rates[0] <= 1)


def _planted(seeds, change):
    found, counts, named = [], [], []
    for seed in seeds:
        random = np.random.default_rng(seed)
        feed = _resampled(random, 8_000, 28)
        start_us = MONDAY_US + int(random.uniform(15, 22) * DAY_US)
        if "rule" in change:
            feed, items = _halve_rule(random, feed, start_us)
        elif "pair" in change:
            feed, items = _add_pair(random, feed, start_us)
        else:
            feed, items = _remove_item(feed, _by_sales()[random.integers(60)], start_us)
        alarms = _alarms(feed, seed, DAY_US, items)
        found.append([_found(each, items, start_us, 2 * DAY_US) for each in alarms])
        counts.append(
            sum(bool(items & each.items) and each.time_us > start_us for each in alarms[0])
        )
        named.append(any(items == each.items for each in alarms[0]))
    shares, work = _means(found), f"8,000 a day, {change}"
    yield Row(f"{work}, found in 2 days", "{:.0%}", shares, "≥ 90%", shares[0] >= 0.9)
    yield Row("the same, alerts a cause", "{:.2f}", [np.mean(counts)], "≤ 3", max(counts) <= 3)
    yield Row("the same, the right cause named", "{:.0%}", [np.mean(named)])


def _stock_out(seeds):
    found, delays_h = [], []
    for seed in seeds:
        random = np.random.default_rng(seed)
        feed = _resampled(random, 200_000, 8)
        start_us = int(random.choice(feed.times_us[-200_000:]))  # When shoppers come.
        feed = Dated(*map(_join, feed, _resampled(random, 200_000, 1, MONDAY_US + 8 * DAY_US)))
        feed, items = _remove_item(feed, _by_sales()[random.integers(5)], start_us)
        alarms = [_ours(feed), None, None, None]
        if seed < BASELINE_SEEDS:
            recent = _between(feed, start_us - 12 * HOUR_US, start_us + 3 * HOUR_US)
            alarms[1:] = _baselines(recent, HOUR_US, items)
        found.append([_found(each, items, start_us, 2 * HOUR_US) for each in alarms])
        times_us = [each.time_us for each in alarms[0] if each.items == items]
        delays_h.append((min(times_us, default=np.inf) - start_us) / HOUR_US)
    shares, work = _means(found), "200,000 a day, a best seller runs out, found in 2 hours"
    yield Row(work, "{:.0%}", shares, "100%", shares[0] == 1)
    yield Row("the same, the longest wait", "{:.1f} h", [max(delays_h)])


def _journey_halved(seeds):
    found = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        start_us = MONDAY_US + int(random.uniform(8, 49) * WEEK_US)
        recent = _between(_journey(), start_us - 13 * WEEK_US, start_us + 3 * WEEK_US)
        feed, items = _halve_rule(random, recent, start_us)
        alarms = _alarms(feed, seed // 3, WEEK_US, items)
        found.append([_found(each, items, start_us, 2 * WEEK_US) for each in alarms])
    shares, work = _means(found), "Complete Journey, a common rule halves, found in 2 weeks"
    return Row(work, "{:.0%}", shares, "≥ 80%", shares[0] >= 0.8)


def _costs(quick):
    """Give the monitor's time as a share of a pipeline's at ``PIPELINE_RATE``, writes included."""
    random = np.random.default_rng(0)
    live = _resampled(random, 200_000, 2 if quick else 15).baskets
    times_us = MONDAY_US + np.arange(len(live)) * SECOND_US // PIPELINE_RATE
    share = _cost(Dated(live, times_us), PIPELINE_RATE)
    yield Row("Cost, live at 300,000 a second", "{:.1%}", [share], "< 10%", share < 0.1)
    for per_day, days in ((1_000_000, 8), (200_000, 35), (8_000, 56)):
        share = _cost(_resampled(random, per_day, 2 if quick else days), PIPELINE_RATE)
        work = f"Cost, catching up on {per_day:,} a day"
        yield Row(work, "{:.1%}", [share], "< 10%", share < 0.1)


def _cost(feed, batch):
    monitor, started = _monitor(), time.process_time()
    for first in range(0, len(feed.baskets), batch):
        part = Dated(*(column[first : first + batch] for column in feed))
        monitor.follow(part)
        monitor.advance(int(part.times_us[-1]))
        monitor.changes()
    return (time.process_time() - started) * PIPELINE_RATE / len(feed.baskets)


@cache
def _journey():
    receipts = read_journey("category")
    return Dated(receipts.baskets, receipts.times_us)


@cache
def _by_sales():
    return np.argsort(-np.bincount(_journey().baskets.item_ids), kind="stable")


def _resampled(random, per_day, days, start_us=MONDAY_US):
    """Draw real baskets, at their real times of day. Weekends are busier, and fond of beer."""
    baskets, times_us = _journey()
    beer = _holding(baskets, baskets.items.index("BEERS/ALES"))
    at_weekend = (times_us - MONDAY_US) % WEEK_US >= 5 * DAY_US
    pools = (
        np.flatnonzero(~at_weekend),
        np.repeat(np.arange(len(beer)), at_weekend * (1 + 2 * beer)),
    )
    rows, times = [], []
    for day_us in start_us + DAY_US * np.arange(days):
        weekend = int((day_us - MONDAY_US) % WEEK_US >= 5 * DAY_US)
        drawn = random.choice(pools[weekend], int(per_day * (0.9, 1.25)[weekend]))
        moments_us = times_us[drawn] % DAY_US // HOUR_US * HOUR_US
        moments_us += random.integers(HOUR_US, size=len(drawn))
        order = np.argsort(moments_us)
        rows.append(drawn[order])
        times.append(day_us + moments_us[order])
    return Dated(baskets.take(np.concatenate(rows)), np.concatenate(times))


def _join(first, second):
    return (Baskets.concat if isinstance(first, Baskets) else np.concatenate)([first, second])


def _between(feed, start_us, end_us):
    first, last = np.searchsorted(feed.times_us, [start_us, end_us])
    return Dated(*(column[first:last] for column in feed))


def _holding(baskets, item):
    return np.diff(np.searchsorted(np.flatnonzero(baskets.item_ids == item), baskets.offsets)) > 0


def _without(baskets, item, chosen):
    gone = (baskets.item_ids == item) & np.repeat(chosen, baskets.sizes)
    offsets = baskets.offsets - np.searchsorted(np.flatnonzero(gone), baskets.offsets)
    return Baskets(offsets, baskets.item_ids[~gone], baskets.items)


def _names(*items):
    return frozenset(_journey().baskets.items[item] for item in items)


def _remove_item(feed, item, start_us):
    baskets = _without(feed.baskets, item, feed.times_us >= start_us)
    return Dated(baskets, feed.times_us), _names(item)


def _halve_rule(random, feed, start_us):
    antecedent, consequent = random.choice(_common_rules())
    chosen = (feed.times_us >= start_us) & _holding(feed.baskets, antecedent)
    baskets = _without(feed.baskets, consequent, chosen & (random.random(len(chosen)) < 0.5))
    return Dated(baskets, feed.times_us), _names(antecedent, consequent)


def _add_pair(random, feed, start_us):
    pair = random.choice(_by_sales()[30:200], 2, replace=False)
    chosen = (feed.times_us >= start_us) & (random.random(len(feed.baskets)) < 0.03)
    rest = _without(_without(feed.baskets, pair[0], chosen), pair[1], chosen)
    places = np.repeat(rest.offsets[:-1][chosen], 2)
    item_ids = np.insert(rest.item_ids, places, np.tile(pair, chosen.sum()))
    baskets = Baskets(offsets_of(rest.sizes + 2 * chosen), item_ids, rest.items)
    return Dated(baskets, feed.times_us), _names(*pair)


@cache
def _common_rules():
    """The strong rules that are in at least 4% of baskets."""
    baskets = _journey().baskets[:50_000]
    counts = _pair_counts(baskets)
    return _by_sales()[np.argwhere(_strong(counts, len(baskets)) & (counts >= 0.04 * len(baskets)))]


def _pair_counts(baskets):
    """Count the pairs of the 200 best sellers, with each one's own count on the diagonal."""
    columns = np.full(len(baskets.items), 200)
    columns[_by_sales()[:200]] = np.arange(200)
    held = np.zeros((len(baskets), 201), np.float32)
    held[np.repeat(np.arange(len(baskets)), baskets.sizes), columns[baskets.item_ids]] = 1
    return (held.T @ held)[:200, :200]


def _strong(counts, baskets):
    floor = np.maximum(max(1, MIN_SUPPORT * baskets), MIN_CONFIDENCE * counts.diagonal()[:, None])
    return (counts >= floor) & ~np.eye(len(counts), dtype=bool)


def _monitor():
    return DriftMonitor("all", DriftSettings(), ZoneInfo("UTC"))


def _opened(feed):
    monitor = _monitor()
    monitor.follow(feed)
    monitor.advance(int(feed.times_us[-1]))
    return [alert for alert in monitor.outbox if alert.state == "opened"]


def _ours(feed):
    """Time each alert by when it is sent, ten minutes after its period."""
    return [
        Alarm(to_us(datetime.fromisoformat(alert.at)) + HOUR_US // 6, frozenset(alert.rule.items))
        for alert in _opened(feed)
    ]


def _alarms(feed, seed, period_us, items=None):
    others = _baselines(feed, period_us, items) if seed < BASELINE_SEEDS else [None] * 3
    return [_ours(feed), *others]


def _baselines(feed, period_us, items):
    first_us = feed.times_us[0] - (feed.times_us[0] - MONDAY_US) % period_us + period_us
    ends_us = np.arange(first_us, feed.times_us[-1], period_us)
    periods = [_between(feed, *bounds).baskets for bounds in pairwise(ends_us)]
    counted = [(counts := _pair_counts(each), _strong(counts, len(each))) for each in periods]
    crossing, plain = [], []
    for end_us, ((old, was), (new, now)) in zip(ends_us[2:], pairwise(counted), strict=True):
        before, after = old.diagonal()[:, None] + 1e-9, new.diagonal()[:, None] + 1e-9
        share = (old + new) / (before + after)
        variance = share * (1 - share) * (1 / before + 1 / after)
        differs = (new / after - old / before) ** 2 > 1.96**2 * variance
        for alarms, moved in ((crossing, was != now), (plain, (was | now) & differs)):
            alarms += [Alarm(end_us, _names(*rule)) for rule in _by_sales()[np.argwhere(moved)]]
    return [crossing, plain, _adwin(feed, _by_sales()[np.argwhere(counted[0][1])], items)]


def _adwin(feed, rules, items):
    """Watch the rules that were strong at first: a few at random, or those of a planted change."""
    if not importlib.util.find_spec("river"):
        return None
    from river.drift import ADWIN

    chosen = np.random.default_rng(0).permutation(rules)
    chosen = [rule for rule in chosen if not items or items <= _names(*rule)][:ADWIN_RULES]
    alarms = []
    for antecedent, consequent in chosen:
        held, detector = _holding(feed.baskets, antecedent), ADWIN()
        hits = _holding(feed.baskets, consequent)[held].tolist()
        for time_us, hit in zip(feed.times_us[held].tolist(), hits, strict=True):
            detector.update(hit)
            if detector.drift_detected:
                weight = len(rules) / len(chosen)
                alarms.append(Alarm(time_us, _names(antecedent, consequent), weight))
    return alarms


def _found(alarms, items, start_us, within_us):
    """Whether an alarm's own rule holds the changed items, in time."""
    if alarms is None:
        return np.nan
    return any(0 < each.time_us - start_us <= within_us and items <= each.items for each in alarms)


def _means(rows):
    return np.ma.masked_invalid(np.array(rows, float)).mean(axis=0).filled(np.nan).tolist()


@click.command()
@click.option("--seeds", type=click.IntRange(1), default=20, help="Feeds for each row.")
@click.option("--alerts", is_flag=True, help="List The Complete Journey's alerts instead.")
def main(seeds, alerts):
    """Measure the drift monitor against its targets."""
    if alerts:
        for alert in _opened(_journey()):
            print(alert.at[:10], alert.summary, f"({len(alert.related)} related)")
        return
    rows = []
    for row in run(False, seeds):
        rows.append(row)
        click.echo(f"{row.work}: {row.cells()[1]}", err=True)
    print(table(rows))


if __name__ == "__main__":
    main()
