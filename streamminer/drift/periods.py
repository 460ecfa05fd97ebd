"""Hours, days and weeks by the shop's own wall clock, counted in hours since 1970."""

from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np

from streamminer.kernels import Int64s
from streamminer.times import HOUR_US, SECOND_US, from_us, to_iso, to_us

HOUR, DAY, WEEK = 1, 24, 168

Scale = Literal["hour", "day", "week"]
SCALES: dict[int, Scale] = {HOUR: "hour", DAY: "day", WEEK: "week"}

_MONDAY = 4 * DAY  # 1970 began on a Thursday.


class Period(NamedTuple):
    """A run of hours. Periods sort by their ends, and then from short to long."""

    end: int
    length: int

    @classmethod
    def holding(cls, hour: int, length: int) -> Self:
        """The hour, the day, or the week from Monday, that an hour lies in."""
        return cls(hour - (hour - _MONDAY) % length + length, length)

    @property
    def start(self) -> int:
        return self.end - self.length

    @property
    def hours(self) -> range:
        return range(self.start, self.end)

    @property
    def at_weekend(self) -> bool:
        return (self.start - _MONDAY) % WEEK >= 5 * DAY

    def strata(self) -> list[range]:
        """The parts that have habits of their own: a week's days, or a day's hours."""
        step = DAY if self.length == WEEK else HOUR
        return [range(first, first + step) for first in self.hours[::step]]

    def earlier(self, step: int, count: int) -> list["Period"]:
        """The same period one step before, two steps before, and so on."""
        return [Period(self.end - step * back, self.length) for back in range(1, count + 1)]

    def overlap(self, start: int, end: int) -> int:
        """The number of its hours that lie from ``start`` up to ``end``."""
        return max(0, min(self.end, end) - max(self.start, start))


def local_hour(time_us: int, zone: tzinfo) -> int:
    """The hour that a moment lies in."""
    return (time_us + _offset_us(time_us // HOUR_US, zone)) // HOUR_US


def by_hour(times_us: Int64s, zone: tzinfo) -> dict[int, Int64s]:
    """Group the positions of some moments by the hours that they lie in, both in order.

    >>> from zoneinfo import ZoneInfo
    >>> by_hour(np.array([0, 3, 1]) * HOUR_US // 4, ZoneInfo("Asia/Kolkata"))
    {5: array([0, 2]), 6: array([1])}
    """
    if not len(times_us):
        return {}
    first, last = int(times_us[times_us.argmin()]), int(times_us[times_us.argmax()])
    hour = local_hour(first, zone)
    if first // HOUR_US == last // HOUR_US and hour == local_hour(last, zone):
        return {hour: np.arange(len(times_us))}  # As with nearly every batch of a live feed.
    starts, utc_hours = _runs(times_us // HOUR_US)
    distinct, places = np.unique(utc_hours, return_inverse=True)
    offsets_us = np.array([_offset_us(each, zone) for each in distinct.tolist()])
    hours = (times_us + offsets_us[places].repeat(np.diff(starts))) // HOUR_US
    order = np.argsort(hours, kind="stable")
    starts, hours = _runs(hours[order])
    runs = zip(hours.tolist(), pairwise(starts.tolist()), strict=True)
    return {hour: order[start:end] for hour, (start, end) in runs}


def hour_iso(hour: int, zone: tzinfo) -> str:
    """When an hour begins, as ISO 8601.

    >>> from zoneinfo import ZoneInfo
    >>> hour_iso(DAY, ZoneInfo("Asia/Kolkata"))
    '1970-01-01T18:30:00Z'
    """
    return to_iso(to_us(datetime(1970, 1, 1, tzinfo=zone) + timedelta(hours=hour)))


def _runs(values: Int64s) -> tuple[Int64s, Int64s]:
    """Give the bounds of the runs of equal values, and the value of each."""
    bounds = np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1, len(values)]
    return bounds, values[bounds[:-1]]


@lru_cache(4 * WEEK)  # Each of a chain's stores asks for the same hours.
def _offset_us(utc_hour: int, zone: tzinfo) -> int:
    # A till's wrong year can lie outside what a datetime holds.
    offset = from_us(min(max(utc_hour, 0), 10**7) * HOUR_US).astimezone(zone).utcoffset()
    return int((offset or timedelta()).total_seconds()) * SECOND_US
