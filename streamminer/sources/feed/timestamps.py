"""A message's time, in the spellings that tills use."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from streamminer.kernels import Floats

UNTIMED = -math.inf

_EPOCH_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{6})?")
_UTC_SUFFIX = re.compile(r" ?(UTC|GMT|Z)$")
_ZONE_NAME = re.compile(r"(Z|[-+]\d\d:\d\d)\[[^]]+\]$")
_LONGEST = 100
_ZONE, _AFTER_YEAR = attrgetter("tzinfo"), itemgetter(4)


def times_us(values: Sequence[Any], zone: tzinfo) -> Floats:
    """Read a column of times, with ``UNTIMED`` for none and NaN for one that is unreadable.

    Floats hold whole microseconds exactly until the year 2106.
    """
    if (seconds := _usual_seconds(values, zone)) is not None:
        return np.rint(seconds * 1e6)
    texts = [value for value in values if type(value) is str]
    if texts and len(texts) < len(values):  # Those without a time need not slow the others.
        read = iter(times_us(texts, zone).tolist())
        return np.rint([next(read) if type(v) is str else _time_us(v, zone) for v in values])
    return np.rint([_time_us(value, zone) for value in values])


def _usual_seconds(values: Sequence[Any], zone: tzinfo) -> Floats | None:
    """Read a column in loops that run in C, if all of it is ISO 8601 with or without zones."""
    try:
        moments = list(map(datetime.fromisoformat, values))
    except (TypeError, ValueError):
        return None
    zones = set(map(_ZONE, moments))
    if zones == {None}:
        moments = list(map(datetime.combine, moments, map(datetime.time, moments), repeat(zone)))
    # Digits alone can look like a date, and be an epoch number.
    if (None in zones and len(zones) > 1) or set(map(_AFTER_YEAR, values)) != {"-"}:
        return None
    return np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments))


def _time_us(value: Any, zone: tzinfo) -> float:
    if type(value) is int or type(value) is float:
        return _epoch_us(value)
    if value is None:
        return UNTIMED
    if type(value) is str and len(value) < _LONGEST:
        return _text_us(value.strip().upper(), zone)
    return value.timestamp() * 1e6 if type(value) is datetime else math.nan


def _epoch_us(count: float) -> float:
    """Tell the unit by size: 10**11 is the year 5138 in seconds, and 1973 in milliseconds."""
    size = abs(count)
    if size < 1e11:
        return count * 1e6
    if size < 1e14:
        return count * 1e3
    if size < 1e17:
        return count
    return count // 1000 if size < 1e20 else math.nan


def _text_us(text: str, zone: tzinfo) -> float:
    if not text:
        return UNTIMED
    if compact := _COMPACT.fullmatch(text):
        text = f"{compact[1]}T{compact[2] or '00'}"
    elif epoch := _EPOCH_NUMBER.fullmatch(text):
        return _epoch_us(float(text) if epoch[1] else int(text))
    try:
        moment = datetime.fromisoformat(_UTC_SUFFIX.sub("Z", _ZONE_NAME.sub(r"\1", text)))
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * 1e6
