"""Drift in this process: between two sets of baskets, or along a stream."""

from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from streamminer import drift
from streamminer.baskets import Baskets
from streamminer.catalog import spelling_key
from streamminer.drift import Dated, DriftMonitor, Finding
from streamminer.kernels import Int64s
from streamminer.library.backlog import Backlog, joined
from streamminer.library.reading import ReadingSettings, as_baskets
from streamminer.ports import ALL
from streamminer.settings import DriftSettings, Settings, parse
from streamminer.sources.items import ItemRules

BACKLOG_LINES = 5_000_000


def compare(before: Any, after: Any, **settings: Any) -> list[Finding]:
    """Find what differs between two sets of baskets: one finding a cause, the clearest first.

    Each is ``Baskets``, lists or a data frame, and the keywords are those of ``read_baskets``.

    >>> usual = [["tea", "milk"], ["tea"], ["bread", "milk"], ["bread", "jam"]] * 50
    >>> no_milk = [["tea"], ["tea"], ["bread"], ["bread", "jam"]] * 50
    >>> [each.summary for each in compare(usual, no_milk)]
    ['milk vanished, from 50% to 0.0% of baskets.']
    """
    parsed = parse(ReadingSettings, settings)
    return compare_baskets(as_baskets(before, parsed), as_baskets(after, parsed), parsed)


def compare_baskets(
    before: Baskets, after: Baskets, settings: ReadingSettings | Settings
) -> list[Finding]:
    """Like ``compare``, with settings that are already parsed."""
    if not settings.keep_case:  # Two exports may spell an item in two ways, which is no change.
        known = {*before.items}
        usual = {spelling_key(item): item for item in before.items}
        items = [x if x in known else usual.get(spelling_key(x), x) for x in after.items]
        after = Baskets.from_ids(after.offsets, after.item_ids, items)
    return drift.compare(*map(ItemRules(settings).apply, (before, after)))


class LazyMonitor:
    """A drift monitor that does no work until it is first asked, and in large steps after that."""

    def __init__(self, settings: DriftSettings, zone: ZoneInfo) -> None:
        self._monitor = DriftMonitor(ALL, settings, zone)
        self._backlog = Backlog(_joined, _lines)
        self._wanted = False

    def add(self, baskets: Baskets, times_us: Int64s) -> None:
        """Put by some baskets with their times."""
        self._backlog.add(Dated(baskets, times_us))
        if self._wanted and self._backlog.lines > BACKLOG_LINES:
            self.caught_up()
        self._backlog.keep_last(BACKLOG_LINES)

    def caught_up(self) -> DriftMonitor:
        """Give the monitor, once it has tested every period that the newest basket has closed."""
        monitor, self._wanted = self._monitor, True
        if self._backlog:
            dated, self._backlog = self._backlog.joined(), Backlog(_joined, _lines)
            monitor.follow(dated)
            monitor.advance(int(dated.times_us.max()))
            monitor.acknowledge(len(monitor.outbox))
        return monitor


def _joined(runs: Sequence[Dated]) -> Dated:
    baskets, times_us = zip(*runs, strict=True)
    return Dated(joined(baskets), np.concatenate(times_us))


def _lines(run: Dated) -> int:
    return max(len(run.baskets.item_ids), len(run.baskets))
