"""A segment's recent past: a sample of each hour's baskets."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import tzinfo
from itertools import accumulate, pairwise, zip_longest
from typing import Any

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from streamminer.baskets import Baskets, Item, offsets_of
from streamminer.drift.blobs import Changes, pack, unpack
from streamminer.drift.periods import DAY, WEEK, Period, by_hour
from streamminer.drift.samples import Page, Sample, drawn, fingerprints, paired
from streamminer.kernels import Int64s
from streamminer.mining.ranking import add_counts
from streamminer.planes import from_planes, to_planes
from streamminer.window.vocabulary import Vocabulary

KEPT = 13 * WEEK
"""How far back the history goes."""

NO_HOUR = -(2**40)

# Only weeks are compared with what is older than this, and they need fewer baskets an hour.
_RECENT = 4 * WEEK + DAY
_RECENT_CAP, _OLD_CAP = 2_500, 300
_NAME = "sample/{}/{:02}"
_NOTHING = Baskets(np.zeros(1, np.int64), np.empty(0, np.int32), ())


class _StoredPage(msgspec.Struct, array_like=True):
    """Its parts are compressed one by one. Times and draws are kept as their differences."""

    hour: int
    seen: int
    items: bytes
    sizes: bytes
    item_ids: bytes
    times_us: bytes
    draws: bytes


class _Zstd(threading.local):
    """A thread's own: making one costs more than a small page does."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress


_zstd = _Zstd()


class History:
    """Hourly samples under ids of their own, which last as long as some sample holds the item."""

    def __init__(self, zone: tzinfo, blobs: Mapping[str, bytes], hour: int) -> None:
        """Take up stored samples, as of an hour."""
        self.vocabulary = Vocabulary()
        self.samples: dict[int, Sample] = {}
        self.today = hour - hour % DAY
        """The first hour of the day by which samples are aged."""
        self._zone = zone
        self._stored: dict[int, list[Page]] = {}
        """For each hour that has changed, its pages as they were last handed out."""
        for stored in unpack(blobs, "sample/", _StoredPage):
            sample = self.samples.setdefault(stored.hour, Sample())
            sample.pages.append(self._decode(stored))
            sample.seen = stored.seen
        self._loose = {at for at, sample in self.samples.items() if len(sample.pages) > 1}
        """The hours whose pages may have to be made one."""

    def add(self, baskets: Baskets, times_us: Int64s) -> list[int]:
        """Sample some baskets, and give their hours."""
        chosen = []
        for hour, rows in by_hour(times_us, self._zone).items():
            if hour >= self.today - KEPT:
                sample = self._edit(hour)
                draws = sample.draw(len(rows))
                if (rate := sample.rate(self._cap(hour))) < 1:
                    kept = drawn(draws, rate)
                    rows, draws = rows[kept], draws[kept]
                chosen.append((hour, rows, draws))
        runs = self._adopt_runs(baskets, [rows for _, rows, _ in chosen]) if chosen else []
        for (hour, rows, draws), run in zip(chosen, runs, strict=True):
            self.samples[hour].append(Page(run, times_us[rows], draws), self._cap(hour))
            self._loose.add(hour)
        return [hour for hour, _, _ in chosen]

    def remove(self, marks: Int64s, times_us: Int64s) -> None:
        """Take out the baskets with these fingerprints, where they were sampled."""
        for hour, rows in by_hour(times_us, self._zone).items():
            wanted, moments_us = marks[rows], set(times_us[rows].tolist())
            pages = self.samples[hour].pages if hour in self.samples else []
            for index, page in enumerate(pages):
                if moments_us.isdisjoint(page.times_us.tolist()):
                    continue
                held = fingerprints(page.baskets, self.vocabulary.items, page.times_us)
                if (gone := paired(held, wanted)).any():
                    self._edit(hour).pages[index] = page.take(np.flatnonzero(~gone))
                    wanted = wanted[~paired(wanted, held)]

    def seen(self, hours: Iterable[int]) -> int:
        """Count the baskets that have arrived for some hours."""
        return sum(self.samples[hour].seen for hour in hours if hour in self.samples)

    def has_one_time(self, hour: int) -> bool:
        """Whether an hour starts a day, and all its baskets bear the same time."""
        pages = self.samples[hour].pages
        return hour % DAY == 0 and len(np.unique(Page.concat(pages).times_us)) == 1

    def strata(self, period: Period, cap: int) -> list[Baskets]:
        """Sample each stratum of a period, with at most about ``cap`` baskets in all."""
        rate = cap / max(cap, self.seen(period.hours))
        return [self.baskets(hours, rate) for hours in period.strata()]

    def baskets(self, hours: range, rate: float = 1) -> Baskets:
        """Give a uniform sample of some hours, at this rate or the highest that all can give."""
        held = [hour for hour in hours if hour in self.samples]
        rate = min([rate, *(self.samples[hour].rate(self._cap(hour)) for hour in held)])
        parts = [page.at_rate(rate).baskets for hour in held for page in self.samples[hour].pages]
        joined = parts[0] if len(parts) == 1 else Baskets.concat([_NOTHING, *parts])
        return Baskets(joined.offsets, joined.item_ids, self.vocabulary.items)

    def age(self, hour: int) -> None:
        """Tidy the samples that have stopped growing by an hour, and thin and drop old ones."""
        for other in self._loose - {hour, hour + 1}:
            if len(self.samples[other].pages) > 1:
                self._edit(other).merge(self._cap(other))
        self._loose &= {hour, hour + 1}
        before, self.today = self.today, max(self.today, hour - hour % DAY)
        if self.today == before:
            return
        for old in [old for old in self.samples if old < self.today - KEPT]:
            self._drop(old)
        for each, sample in self.samples.items():
            if before - _RECENT <= each < self.today - _RECENT and sample.seen > _OLD_CAP:
                self._edit(each).merge(_OLD_CAP)
        if self.vocabulary.wants_sweep or before // WEEK != self.today // WEEK:
            self._sweep()

    def limit_future(self, hour: int) -> bool:
        """Bound what tills with wrong clocks can leave beyond an hour. Say if any was dropped."""
        if len(self.samples) <= 2 * KEPT:
            return False
        surplus = sorted(each for each in self.samples if each > hour)[KEPT:]
        for ahead in surplus:
            self._drop(ahead)
        return bool(surplus)

    def clear(self) -> None:
        """Drop every sample."""
        for hour in list(self.samples):
            self._drop(hour)

    def changes(self) -> Changes:
        """Take the pages that differ from when this was last called."""
        changes = Changes({}, [])
        for hour, stored in self._stored.items():
            pages = self.samples[hour].pages if hour in self.samples else []
            for index, (page, old) in enumerate(zip_longest(pages, stored)):
                if page is None:
                    changes.removed.append(_NAME.format(hour, index))
                elif page is not old:
                    changes.blobs[_NAME.format(hour, index)] = self._encode(hour, page)
        self._stored = {}
        return changes

    def _cap(self, hour: int) -> int:
        return _RECENT_CAP if hour >= self.today - _RECENT else _OLD_CAP

    def _edit(self, hour: int) -> Sample:
        sample = self.samples.setdefault(hour, Sample())
        self._stored.setdefault(hour, sample.pages.copy())
        return sample

    def _drop(self, hour: int) -> None:
        self._edit(hour)
        del self.samples[hour]
        self._loose.discard(hour)
        if not self._stored[hour]:
            del self._stored[hour]

    def _sweep(self) -> None:
        counts = np.zeros(len(self.vocabulary.items), np.int32)
        for sample in self.samples.values():
            for page in sample.pages:
                add_counts(page.baskets.item_ids, 1, counts)
        self.vocabulary.sweep(counts > 0)

    def _adopt_runs(self, baskets: Baskets, runs: list[Int64s]) -> list[Baskets]:
        """Copy out some runs of rising rows, looking each item up once for them all."""
        if len(runs) == 1:
            chosen = baskets if len(runs[0]) == len(baskets) else baskets.take(runs[0])
            return [self._adopt(chosen.compact())]
        joined = self._adopt(baskets.take(np.concatenate(runs)).compact())
        parts = (joined[start:end] for start, end in pairwise([0, *accumulate(map(len, runs))]))
        return [Baskets(part.offsets, part.item_ids.copy(), ()) for part in parts]

    def _adopt(self, baskets: Baskets) -> Baskets:
        # The offsets are copied, since a view would keep all that it is a part of.
        return Baskets(baskets.offsets.copy(), self.vocabulary.encode(baskets).item_ids, ())

    def _encode(self, hour: int, page: Page) -> bytes:
        baskets = replace(page.baskets, items=self.vocabulary.items).compact()
        columns = (
            baskets.sizes.astype("<u4"),
            baskets.item_ids.astype(_id_type(len(baskets.items))),
            _steps(page.times_us, "<i8"),
            _steps(page.draws, "<u4"),
        )
        parts = msgspec.msgpack.encode(baskets.items), *map(to_planes, columns)
        return pack(_StoredPage(hour, self.samples[hour].seen, *map(_zstd.compress, parts)))

    def _decode(self, stored: _StoredPage) -> Page:
        parts = msgspec.structs.astuple(stored)[2:]
        names, sizes, ids, times, draws = map(zstandard.ZstdDecompressor().decompress, parts)
        items = msgspec.msgpack.decode(names, type=list[Item])
        item_ids = from_planes(ids, _id_type(len(items))).astype(np.int32)
        baskets = Baskets(offsets_of(from_planes(sizes, "<u4")), item_ids, items)
        baskets.check_bounds()
        times_us = from_planes(times, "<i8").cumsum()
        return Page(self._adopt(baskets), times_us, from_planes(draws, "<u4").cumsum(dtype="<u4"))


def _steps(values: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Give each value's difference from the one before, far sooner than ``np.diff`` for a few."""
    steps = values.astype(dtype)
    steps[1:] -= values[:-1]
    return steps


def _id_type(items: int) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type(items).newbyteorder("<")
