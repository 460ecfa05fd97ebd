"""Times as spreadsheets and tills write them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

from streamminer.times import from_us

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 年]{1,2}"
    r"(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月]{1,2}"
    r"(\d{1,4})(?!\d)日?[t, ]*(?:at )?(.*)"
)
_CLOCK = re.compile(
    r"(\d{1,2})[:.](\d\d)(?:[:.](\d\d)([.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)? ?([-+]\d\d(?::?\d\d)?)?"
)
_NUMBER = re.compile(r"\d+([.,]\d*)?")
_DAY_FRACTION = re.compile(r"0(\.\d{3,})?|0\.\d")
_SERIAL_ZERO = datetime.fromisoformat("1899-12-30")
_EARLIEST_US, _LATEST_US = 1e14, 1e16  # 1973 and 2286: other numbers are not times.


def open_orders(values: Iterable[Any]) -> list[str]:
    """The orders of day and month that some dates leave open.

    >>> open_orders(["01-02-2015"]), open_orders(["01-02-2015", "13-02-2015"])
    (['dmy', 'mdy'], ['dmy'])
    """
    orders = ["dmy"]
    for value in values:
        found = _DATE.fullmatch(_plain(value)) if isinstance(value, str) else None
        if found and len(found[1]) <= 2 and f"{found[1]}{found[2]}".isdecimal():
            first, second = int(found[1]), int(found[2])
            if max(first, second) > 12:
                return ["dmy" if first > 12 else "mdy"]
            if first != second:
                orders = ["dmy", "mdy"]
    return orders


def to_moment(value: Any, order: str) -> datetime:
    """Read a date, with or without a time of day. Raises ``ValueError`` for anything else.

    >>> print(to_moment("1/31/24 2:05 PM", "mdy"), "=", to_moment("31 Jan 2024 14:05", "dmy"))
    2024-01-31 14:05:00 = 2024-01-31 14:05:00
    """
    text = str(value)
    if _NUMBER.fullmatch(text):
        return _from_number(text.replace(",", "."))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        found = _DATE.fullmatch(_plain(text))
    if not found:
        raise ValueError(text)
    day = _to_date(found[1], found[2], found[3], order)
    return datetime.combine(day, to_clock(found[4]) if found[4] else time())


def to_clock(value: Any) -> time:
    """Read a time of day. Raises ``ValueError`` for anything else."""
    text = _plain(str(value))
    if _DAY_FRACTION.fullmatch(text):  # As a spreadsheet keeps it.
        return (_SERIAL_ZERO + timedelta(seconds=round(float(text) * 86_400))).time()
    if not (found := _CLOCK.fullmatch(text)):
        raise ValueError(text)
    hour, minute, second, fraction, half, utc, offset = found.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    zone = offset or (utc and "Z")
    return time.fromisoformat(f"{hours:02}:{minute}:{second or '00'}{fraction}{zone}")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text[:100]).lower().split())


@lru_cache(maxsize=1_024)
def _to_date(first: str, second: str, third: str, order: str) -> date:
    if first.isalpha():
        order = "mdy"
    elif len(first) > 2:
        order = "ymd"
    elif second.isalpha() and order == "mdy":
        order = "dmy"
    parts = dict(zip(order, (first, second, third), strict=True))
    month = _MONTHS.index(parts["m"][:3]) + 1 if parts["m"].isalpha() else int(parts["m"])
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year >= 69 else 2000
    elif len(parts["y"]) != 4:
        raise ValueError(parts["y"])
    return date(year, month, int(parts["d"]))


def _from_number(text: str) -> datetime:
    amount = float(text)
    if 20_000 <= amount < 80_000:  # A spreadsheet's days, from 1954 to 2119.
        return _SERIAL_ZERO + timedelta(seconds=round(amount * 86_400))
    from streamminer.sources.feed.timestamps import times_us

    time_us = times_us([text], UTC)[0]
    if not _EARLIEST_US < time_us < _LATEST_US:
        raise ValueError(text)
    is_compact = len(text) in (8, 14)  # 20240131 names no zone, unlike seconds since 1970.
    return from_us(int(time_us)).replace(tzinfo=None if is_compact else UTC)
