"""The two sides of a comparison: files, or periods or segments of one file."""

import logging
import re
from datetime import tzinfo

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.kernels import Mask
from streamminer.library.reading import read_receipts
from streamminer.settings import Settings
from streamminer.sources.files import Receipts
from streamminer.sources.files.receipts import listed, plural
from streamminer.times import to_iso, to_us

log = logging.getLogger(__name__)

_TIME = r"[12]\d{3}(?:-\d\d(?:-\d\d(?:[T ]\d\d(?::\d\d)?)?)?)?"
_PERIOD = re.compile(rf"({_TIME})?\.\.({_TIME})?|({_TIME})")


def read_sides(sides: tuple[str, ...], file: str | None, settings: Settings) -> list[Baskets]:
    """Read two files or, given one ``file``, the two parts of it that the sides name."""
    if file is None:
        found = [read_receipts(side, settings, times=False).baskets for side in sides]
    else:
        receipts = read_receipts(file, settings, times=any(map(_PERIOD.fullmatch, sides)))
        before, after = (_part(side, receipts, file, settings) for side in sides)
        if shared := np.count_nonzero(before & after):
            raise InputError(
                f"{' and '.join(sides)} share {shared:,} baskets; they must share none"
            )
        found = [receipts.baskets.take(np.flatnonzero(part)) for part in (before, after)]
    log.info("Comparing %s with %s.", *(plural(len(baskets), "basket") for baskets in found))
    return found


def _part(side: str, receipts: Receipts, file: str, settings: Settings) -> Mask:
    segments, times_us = receipts.segments or (), receipts.times_us
    if side in segments:
        return np.asarray(np.array(segments, object) == side)
    if not (period := _PERIOD.fullmatch(side)):
        known = listed(sorted({*segments} - {""}))
        advice = f"a {settings.segment_by}: {known}" if known else "set --segment-by for a segment"
        raise InputError(
            f"{side} is no part of {file}; give a period such as 2025-03 or "
            f"2025-03-01..2025-03-14, or {advice}"
        )
    if times_us is None:
        raise InputError(f"{file} has no times to find {side} by; name them with --time-column")
    first, last = period[1] or period[3], period[2] or period[3]
    inside = np.ones(len(times_us), np.bool_)
    if first:
        inside &= times_us >= _start_us(first, 0, settings.timezone)
    if last:
        inside &= times_us < _start_us(last, 1, settings.timezone)
    if not inside.any():
        span = f"{to_iso(int(times_us.min()))} to {to_iso(int(times_us.max()))}"
        raise InputError(f"{file} has no basket in {side}; it runs from {span}")
    return inside


def _start_us(text: str, later: int, zone: tzinfo) -> int:
    """When a year, month, day, hour or minute begins, or the one so many later."""
    try:
        start = np.datetime64(text)
    except ValueError:
        raise InputError(f"{text} is not in the calendar; write a day as 2025-03-31") from None
    start += np.array(later).astype(start.dtype.str.replace("M", "m", 1))  # In its own unit.
    return to_us(start.astype("M8[us]").item(), zone)
