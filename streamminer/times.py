"""Time as streamminer counts it: whole microseconds since 1970 UTC."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from fractions import Fraction
from typing import Self

SECOND_US = 1_000_000
HOUR_US = 3_600 * SECOND_US
DAY_US = 24 * HOUR_US

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS_US = {"d": DAY_US, "h": HOUR_US, "m": 60 * SECOND_US, "s": SECOND_US, "ms": 1_000}
_LONGEST_US = 36_500 * DAY_US


class Duration(int):
    """A length of time in microseconds, which reads and prints as people write it.

    >>> Duration.parse("90m") == 90 * 60 * SECOND_US
    True
    >>> print(Duration.parse("2w"))
    14d
    """

    @classmethod
    def parse(cls, value: object) -> Self:
        """Read ``"7d"``, ``"1.5h"`` and the like, or a ``timedelta``."""
        units = {**_UNITS_US, "w": 7 * DAY_US}
        match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(ms|[smhdw])\s*", str(value))
        if isinstance(value, timedelta):
            length_us = value // _MICROSECOND
        elif match:
            length_us = int(Fraction(match[1]) * units[match[2]])
        else:
            raise ValueError("expected a length of time such as 500ms, 30s, 90m, 12h, 7d or 4w")
        if not 0 < length_us <= _LONGEST_US:
            raise ValueError("expected a length of time above zero and within 100 years")
        return cls(length_us)

    @property
    def seconds(self) -> float:
        return self / SECOND_US

    def __str__(self) -> str:
        whole = (f"{self // us}{unit}" for unit, us in _UNITS_US.items() if self % us == 0)
        return next(whole, f"{self / 1_000}ms")


def to_us(moment: datetime, zone: tzinfo = UTC) -> int:
    """Count the microseconds to a moment, which is in ``zone`` if it names none."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    return (moment - _EPOCH) // _MICROSECOND


def from_us(time_us: int) -> datetime:
    """Give a time back as a ``datetime`` in UTC."""
    return _EPOCH + int(time_us) * _MICROSECOND


def to_iso(time_us: int) -> str:
    """Write a time as ISO 8601.

    >>> to_iso(DAY_US)
    '1970-01-02T00:00:00Z'
    """
    return from_us(time_us).isoformat().replace("+00:00", "Z")
