"""Files as input messages, and the pace at which they would have been sent."""

import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamminer.kernels import Int64s
from streamminer.messages import VOID
from streamminer.ports import Batch, Record
from streamminer.settings import FeedSettings
from streamminer.sources.feed import Decoded, Decoder
from streamminer.sources.files import MessageFile, Receipts
from streamminer.times import DAY_US

NO_WALL_CLOCK_US = 47_000 * DAY_US
"""A file is read in its own time, so nothing in it lies in the future. This is the year 2098."""

_LINES_AT_A_TIME = 2_000
_FOLLOWERS = 50


class Script(NamedTuple):
    """Input records in the order in which they are to be sent."""

    records: Sequence[Record]
    times_us: Int64s
    """When each is due, in event time. It never goes back, and is 0 where a file has no times."""

    def steps(self, length_us: int) -> Iterator[slice]:
        """Cut the records at each multiple of a length of time."""
        cuts = 1 + np.flatnonzero(np.diff((self.times_us - 1) // length_us))
        return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(self.records)]))


class _Sales(Sequence[Record]):
    """Receipts as records, each written only when it is asked for: the columns are far smaller."""

    def __init__(self, receipts: Receipts, segment_field: str, numbered: bool) -> None:
        self._receipts, self._segment_field, self._numbered = receipts, segment_field, numbered

    def __len__(self) -> int:
        return len(self._receipts.baskets)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        return self._records(rows) if isinstance(rows, range) else self._records([rows])[0]

    def _records(self, rows: Sequence[int]) -> list[Record]:
        columns = sales_columns(self._receipts, rows, self._segment_field, numbered=self._numbered)
        sales = zip(*columns.values(), strict=True)
        # Without times, only their order tells receipts apart, and one key keeps it.
        key = None if "ts" in columns else b"untimed"
        return [
            Record(key, msgspec.json.encode(dict(zip(columns, each, strict=True))))
            for each in sales
        ]


def sales_columns(
    receipts: Receipts, rows: Sequence[int], segment_field: str, *, numbered: bool
) -> dict[str, Sequence[Any]]:
    """Give each field of the sales that some receipts are, with their places as ids if wanted."""
    baskets, times_us, segments, _ = receipts.take(np.array(rows, np.int64))
    columns: dict[str, Sequence[Any]] = {"id": rows} if numbered else {}
    if segments is not None:
        columns[segment_field] = segments
    if times_us is not None:
        columns["ts"] = np.datetime_as_string(times_us.astype("M8[us]"), timezone="UTC").tolist()
    items = list(map(baskets.items.__getitem__, baskets.item_ids.tolist()))
    columns["items"] = [items[start:end] for start, end in pairwise(baskets.offsets.tolist())]
    return columns


def script_of_receipts(receipts: Receipts, segment_field: str, *, numbered: bool = False) -> Script:
    """Write receipts as plain sales, in time order, with their places as ids if ``numbered``."""
    if receipts.times_us is not None:
        receipts = receipts.take(np.argsort(receipts.times_us, kind="stable"))
    sales, times_us = _Sales(receipts, segment_field, numbered), receipts.times_us
    return Script(sales, np.zeros(len(sales), np.int64) if times_us is None else times_us)


def script_of_messages(file: MessageFile, settings: FeedSettings) -> Script:
    """Keep messages as they are, keyed by receipt so that Kafka keeps each one's in order."""
    receipts, times_us = np.zeros((2, len(file.lines)), np.int64)
    for messages, _, _ in decode_lines(file.lines, settings):
        receipts[messages["offset"]] = messages["receipt"]
        timed = ~messages["untimed"] & (messages["kind"] != VOID)
        times_us[messages["offset"][timed]] = messages["ts_us"][timed]
    keys = (b"%d" % receipt if receipt else None for receipt in receipts.tolist())
    return Script(list(map(Record, keys, file.lines)), _without_wrong_clocks(times_us))


def decode_lines(lines: Sequence[bytes], settings: FeedSettings) -> Iterator[Decoded]:
    """Decode a file's lines as if they were sent now, with their places as offsets."""
    decoder, now_ms = Decoder(settings), time.time_ns() // 1_000_000
    for start in range(0, len(lines), _LINES_AT_A_TIME):
        values = lines[start : start + _LINES_AT_A_TIME]
        end = start + len(values)
        batch = Batch(0, start, end, end, range(start, end), [now_ms] * len(values), values)
        yield decoder.decode(batch, NO_WALL_CLOCK_US)


def _without_wrong_clocks(times_us: Int64s) -> Int64s:
    """Give the running time, passing over lines that are far ahead of those that follow."""
    import polars as pl

    timed = np.flatnonzero(times_us)
    if len(timed):
        times = pl.Series(times_us[timed])
        following = times.reverse().rolling_median(_FOLLOWERS, min_samples=1).reverse()
        times_us[timed[(times > following + DAY_US).to_numpy()]] = 0
        times_us[0] = times_us[0] or times_us[times_us != 0][0]
    return np.maximum.accumulate(times_us)
