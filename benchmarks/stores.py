"""A chain of stores under a steady feed: how old a sale can be before its store shows it."""

import json
import time

import numpy as np

from benchmarks import data, service
from benchmarks.rows import Figure, Row

_RATE = 5_000
_TARGET_S = 10
_SUPPORTS = {"`auto` support": None, "1% support": 0.01}


def run(quick):
    stores, size, seconds = (20, 200_000, 4) if quick else (500, 5_000_000, 30)
    service.warm_up()
    pipeline = service.Pipeline("stores")
    sent = pipeline.load(service.sales(np.arange(size), stores=stores))
    # Reruns come far more often than by default, so that every segment has one while it is timed.
    settings = {
        "segment_by": "store",
        "window": service.window_of(size),
        "rerun": f"{seconds // 2}s",
    }
    for name, support in _SUPPORTS.items():
        with pipeline.running("run", min_support=support or "auto", **settings):
            # A new sale in each store tells this run's generations from those of the last.
            sent += pipeline.load(service.sales(sent + np.arange(stores), stores=stores))
            pipeline.wait_for_rules(sent - 1, stores)
            delays, lags = _trade(pipeline, sent, seconds, stores)
            sent += _RATE * seconds
            peak = pipeline.peak_mb()
            pipeline.stop()
        pipeline.check(np.arange(sent - size, sent), stores, support)
        work = f"{stores} stores, window of {data.short(size)}, {_RATE:,} a second, {name}"
        ours = Figure("streamminer", max(delays), peak)
        yield Row(
            f"{work}: the longest wait of a sale for its store", "s", ours, max_value=_TARGET_S
        )
        for part, lag in zip(("first", "last"), np.array_split(lags, 2), strict=True):
            ours = Figure("streamminer", lag.mean())
            yield Row(f"the same: mean lag in the {part} half", "s", ours, max_value=_TARGET_S)
    stored = Figure("streamminer", pipeline.redis_mb() / stores)
    yield Row("Redis for each store, with its share of the log", "MB", stored)


def _trade(pipeline, first, seconds, stores):
    """Send sales, and give two ages at each generation: its oldest new sale's, and its newest's."""
    last, delays, lags, shown = first + _RATE * seconds - 1, [], [], {}
    with pipeline.follow("status") as statuses:

        def listen(timeout_s):
            for record in statuses.consume(10_000, timeout_s):
                status = json.loads(record.value())
                before = shown.get(status["segment"], first - 1)
                if (end := service.number_at(status["window_end"])) > before:
                    due = first + _RATE * (time.monotonic() - started)
                    delays.append((due - before - 1) / _RATE)
                    lags.append((due - end) / _RATE)
                    shown[status["segment"]] = end

        def is_over():
            listen(0.05)
            return len(shown) > stores and min(shown.values()) > last - stores

        for number in pipeline.trade(first, _RATE, seconds, stores=stores):
            if number == first:
                started = time.monotonic()
            listen(0)
        pipeline.wait_for(is_over, "every store's last sales")
    pipeline.wait_for_rules(last, stores)
    return delays, lags
