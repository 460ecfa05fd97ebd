"""Drive a monitor as the miner does, with a dictionary in place of Redis."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from streamminer.baskets import Baskets
from streamminer.drift import Dated, DriftMonitor
from streamminer.settings import parse
from streamminer.settings.drift import DriftSettings
from streamminer.sources.simulation import simulate
from streamminer.times import DAY_US, to_us

MONDAY_US = to_us(datetime(2025, 1, 6, tzinfo=UTC))


def feed(*changes, days=28, baskets_per_day=4_000, **options):
    receipts, _ = simulate(days=days, baskets_per_day=baskets_per_day, changes=changes, **options)
    return Dated(receipts.baskets, receipts.times_us)


def dated(lists, times_us):
    times_us = np.broadcast_to(np.array(times_us, np.int64), len(lists))
    return Dated(Baskets.from_lists(lists), times_us)


def take(baskets, rows):
    return Dated(baskets.baskets.take(rows), baskets.times_us[rows])


def days_of(baskets):
    return (baskets.times_us - MONDAY_US) / DAY_US


def new_monitor(blobs=None, zone="UTC", **settings):
    return DriftMonitor("all", parse(DriftSettings, settings), ZoneInfo(zone), blobs)


def watch(baskets, **options):
    monitor = new_monitor(**options)
    monitor.follow(baskets)
    monitor.advance(int(baskets.times_us.max()) + DAY_US)
    return monitor


def save(monitor, blobs):
    changes = monitor.changes()
    assert not changes.blobs.keys() & changes.removed
    blobs.update(changes.blobs)
    for name in changes.removed:
        blobs.pop(name, None)
    return blobs


def story(monitor):
    return [(alert.state, alert.kind, str(alert.rule)) for alert in monitor.outbox]
