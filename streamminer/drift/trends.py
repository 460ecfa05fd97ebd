"""Any rule's confidence over time, from a segment's stored samples."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from streamminer.analysis.measures import FORMULAS, Counts
from streamminer.baskets import Baskets, Item, clean_item
from streamminer.drift.blobs import unpack
from streamminer.drift.history import History
from streamminer.drift.monitor import Head
from streamminer.drift.periods import SCALES, Period, Scale, hour_iso
from streamminer.errors import InputError
from streamminer.kernels import Int32s, Mask


class Point(NamedTuple):
    """A rule in one period. Its confidence and 95% interval are ``None`` without an antecedent."""

    start: str
    end: str
    baskets: int
    """The size of the sample that was counted: every basket, unless an hour was very busy."""
    count: int  # type: ignore[assignment]
    antecedent_count: int
    confidence: float | None
    confidence_low: float | None
    confidence_high: float | None


class Trends:
    """A segment's history, decoded once for any number of questions."""

    def __init__(self, blobs: Mapping[str, bytes]) -> None:
        head = next(unpack(blobs, "head", Head), Head("UTC"))
        self._zone = ZoneInfo(head.zone)
        self._history = History(self._zone, blobs, head.closed)

    def of(
        self, antecedent: Iterable[Item], consequent: Iterable[Item], period: Scale = "day"
    ) -> list[Point]:
        """Count a rule in each period that has baskets, oldest first, the unfinished one too."""
        lengths = {scale: length for length, scale in SCALES.items()}
        if period not in lengths:
            raise InputError(f"period must be one of {', '.join(lengths)}")
        left, right = (
            self._history.vocabulary.find(list(map(clean_item, side)))
            for side in (antecedent, consequent)
        )
        periods = {Period.holding(hour, lengths[period]) for hour in self._history.samples}
        return [self._point(each, left, right) for each in sorted(periods)]

    def _point(self, period: Period, antecedent: Int32s, consequent: Int32s) -> Point:
        baskets = self._history.baskets(period.hours)
        held = _holding(baskets, antecedent)
        count, trials = int((held & _holding(baskets, consequent)).sum()), int(held.sum())
        counts = Counts(np.array([count]), np.array([trials]), np.array([count]), len(baskets))
        confidence, low, high = (
            float(FORMULAS[name](counts)[0]) if trials else None for name in Point._fields[-3:]
        )
        start, end = hour_iso(period.start, self._zone), hour_iso(period.end, self._zone)
        return Point(start, end, len(baskets), count, trials, confidence, low, high)


def _holding(baskets: Baskets, item_ids: Int32s) -> Mask:
    held = np.ones(len(baskets), np.bool_)
    for item_id in item_ids.tolist():
        places = np.flatnonzero(baskets.item_ids == item_id)
        held &= np.diff(np.searchsorted(places, baskets.offsets)) > 0
    return held
