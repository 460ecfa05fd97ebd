"""What reading a file gives."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s


class Receipts(NamedTuple):
    """A table's receipts, one basket each, in the order in which they first appear."""

    baskets: Baskets
    times_us: Int64s | None
    """Each receipt's earliest time, if the table has times and they were asked for."""
    segments: Sequence[str] | None
    """Each receipt's value in the ``segment_by`` column, or ``""`` where it has none."""
    notes: list[str]
    """What was recognised, what was chosen and what was left out."""

    def take(self, rows: Int64s) -> Self:
        """Copy out the receipts at these positions."""
        segments = self.segments
        return self._replace(
            baskets=self.baskets.take(rows),
            times_us=None if self.times_us is None else self.times_us[rows],
            segments=None if segments is None else [segments[row] for row in rows.tolist()],
        )

    def without_empty(self) -> Self:
        """Leave out the receipts with no item, and say how many there were."""
        kept = np.flatnonzero(self.baskets.sizes)
        if len(kept) == len(self.baskets):
            return self
        note = f"Left out {plural(len(self.baskets) - len(kept), 'receipt')} with no item."
        return self.take(kept)._replace(notes=[*self.notes, note])


class MessageFile(NamedTuple):
    """A file of JSON messages, not yet decoded."""

    lines: list[bytes]
    line_numbers: Sequence[int]
    """Where each message stands, from 1: its line, or its place in a JSON array."""


def plural(count: int, noun: str) -> str:
    """Count things in words.

    >>> plural(1, "row"), plural(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[object]) -> str:
    """Join the first few of a file's own words for a message, cut short and on one line."""
    shown = [repr(str(name)[:40])[1:-1] for name in islice(names, 21)]
    return ", ".join([*shown[:20], "..."] if len(shown) > 20 else shown)
