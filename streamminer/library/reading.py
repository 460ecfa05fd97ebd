"""Baskets from whatever a caller has: a file, a data frame or lists."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from os import PathLike
from typing import Any

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.settings import FileSettings, ItemSettings, parse
from streamminer.sources.files import MessageFile, Receipts, is_frame, read_file, read_frame
from streamminer.sources.items import ItemRules
from streamminer.times import SECOND_US, to_us
from streamminer.window.ledger import Ledger

log = logging.getLogger(__name__)

_LATEST_S = 1e11  # The year 5138: a larger number is in milliseconds by mistake.


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(FileSettings, ItemSettings):
    """The keywords of ``read_baskets``."""


def read_baskets(source: Any, **settings: Any) -> Baskets:
    """Read a file of any shape, or a data frame, as baskets.

    Shape and columns are recognised, and logged at level INFO. Where that is not enough, name them
    with ``basket_column``, ``item_column``, ``quantity_column`` and the other file settings.
    """
    parsed = parse(ReadingSettings, settings)
    if isinstance(source, str | PathLike):
        with in_keywords():
            source = read_receipts(source, parsed, times=False).baskets
    return ItemRules(parsed).apply(as_baskets(source, parsed))


def as_baskets(source: Any, settings: FileSettings) -> Baskets:
    """Take ``Baskets``, a pandas or Polars frame, or lists."""
    return as_receipts(source, None, settings, times=False).baskets


def as_receipts(source: Any, timestamps: Any, settings: FileSettings, *, times: bool) -> Receipts:
    """The same, with the times that are given, or else a frame's own if ``times`` are wanted."""
    if isinstance(source, str | PathLike):
        raise InputError("expected baskets, not text or a path; read a file with read_baskets")
    if is_frame(source):
        with in_keywords():
            receipts = _noted(read_frame(source, settings, times=times and timestamps is None))
    else:
        baskets = source if isinstance(source, Baskets) else Baskets.from_lists(source)
        receipts = Receipts(baskets, None, None, [])
    if timestamps is None:
        return receipts
    times_us = as_times_us(timestamps, len(receipts.baskets), settings.timezone)
    return receipts._replace(times_us=times_us)


@contextmanager
def in_keywords() -> Iterator[None]:
    """Spell the flags that an error names as Python does: ``shape="onehot"``, ``item_column``."""
    try:
        yield
    except InputError as error:
        text = re.sub(r"(--(?:shape|date-order|decimal)) (\w+)", r'\1="\2"', str(error))
        text = re.sub(r"(?<= )--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), text)
        raise InputError(text) from None


def as_times_us(timestamps: Any, size: int, zone: tzinfo) -> Int64s:
    """Take datetimes or epoch seconds: one for each of ``size`` baskets, or one for all."""
    # NumPy would drop the zone of a pandas or Polars column without a word.
    kind = getattr(timestamps, "dtype", None)
    zoned = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    times = np.asarray(
        list(timestamps) if zoned or isinstance(timestamps, Iterator) else timestamps
    )
    if times.shape not in ((), (size,)):
        raise InputError(f"{size:,} baskets need as many timestamps, or one; got {times.size:,}")
    if times.dtype.kind == "M":
        times = times.astype("M8[us]").astype(object)
    if times.dtype.kind in "iuf" and (abs(times) < _LATEST_S).all():
        return np.broadcast_to(np.rint(times * float(SECOND_US)).astype(np.int64), size)
    times_us = [_time_us(value, at, zone) for at, value in enumerate(times.ravel().tolist())]
    return np.broadcast_to(np.array(times_us, np.int64), size)


def read_receipts(path: Any, settings: FileSettings, *, times: bool) -> Receipts:
    """Read a table, or settle a file of messages. A table's times are read only if asked for."""
    content = read_file(path, settings, times=times)
    return _noted(
        _settled(content, path, settings) if isinstance(content, MessageFile) else content
    )


def _time_us(value: Any, index: int, zone: tzinfo) -> int:
    if isinstance(value, datetime) and value == value:  # pandas' NaT is a datetime too.
        return to_us(value, zone)
    if type(value) in (int, float) and abs(value) < _LATEST_S:
        return round(float(value) * SECOND_US)
    raise InputError(
        f"timestamps has {value!r:.40} at index {index};"
        " each must be a datetime, or seconds (not milliseconds) since 1970"
    )


def _noted(receipts: Receipts) -> Receipts:
    for note in receipts.notes:
        log.info("%s", note)
    return receipts


def _settled(file: MessageFile, path: Any, settings: FileSettings) -> Receipts:
    from streamminer.sources.message_files import decode_lines

    ledger, skipped, timed = Ledger("stored_ns"), 0, False
    segment_ids: dict[str, int] = {"": 0}
    for decoded in decode_lines(file.lines, settings):
        for rejection in decoded.rejections:
            line = file.line_numbers[rejection.offset]
            raise InputError(f"{path}, line {line}: {rejection.explanation}")
        messages, skipped = decoded.messages, skipped + decoded.skipped
        for name in messages.segments:
            segment_ids.setdefault(name, len(segment_ids))
        messages["segment"][:] = messages.segment_ids(segment_ids)
        messages["stored_ns"][:] = messages["offset"]
        timed = timed or not messages["untimed"].all()
        ledger.add(messages, messages.baskets, messages["stored_ns"])
    rows, outcomes = ledger.rows, ledger.outcomes + Counter(skipped=skipped)
    note = f"Read messages: {', '.join(f'{n:,} {what}' for what, n in outcomes.items())}."
    if not rows.size:
        raise InputError(f"{path} holds no baskets. {note}")
    inside, names = rows["inside"], np.array(list(segment_ids), object)
    segments = names[rows["segment"][inside]].tolist() if settings.segment_by else None
    return Receipts(rows.window(), rows["ts_us"][inside] if timed else None, segments, [note])
