"""Finding the earlier messages that a new one may have to be settled with.

The rows of one store and id form a chain, newest first, whose head a hash table holds. A till
that restarts its numbering makes long chains, so a walk stops at the first message that can have
nothing to do with any before it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.kernels import Int32s, Int64s, Mask, kernel, subroutine
from streamminer.messages import LINE, VOID
from streamminer.times import HOUR_US
from streamminer.window.rows import Rows

COLUMNS = {"steps_back": np.int32, "reach_us": np.int64}
"""What chains add to each row: where the row before it is, and how far past its own time it or
an earlier one can bear on other messages."""

_ANY_TIME_US = 2**60


class _Links(NamedTuple):
    receipt: Int64s
    kind: NDArray[np.uint8]
    untimed: Mask
    ts_us: Int64s
    steps_back: Int32s
    reach_us: Int64s
    heads: Int32s  # open addressing: 1 + a chain's newest row, or 0


class Chains:
    """An index of rows by receipt."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._heads = np.zeros(1, np.int32)

    def link(self, first: int) -> tuple[Int64s, Int64s]:
        """Link the rows from ``first`` on, and give those to be settled, each with its chain.

        A new row that is not among them is a sale that stands alone.
        """
        if 3 * len(self._rows) > 2 * len(self._heads):
            self.rebuild(first)
        _link(self._links(), first, len(self._rows))
        room = 4 * (len(self._rows) - first)
        while True:
            gathered = np.empty((2, room), np.int64)
            room = _gather(self._links(), first, gathered)
            if room <= gathered.shape[1]:
                return gathered[0, :room], gathered[1, :room]

    def rebuild(self, end: int) -> None:
        """Index the rows up to ``end`` again, as is needed once their numbers have changed."""
        self._heads = np.zeros(1 << (2 * len(self._rows)).bit_length(), np.int32)
        _link(self._links(), 0, end)

    def _links(self) -> _Links:
        return _Links._make([*(self._rows[name] for name in _Links._fields[:-1]), self._heads])


@subroutine
def _slot(links: _Links, receipt: int) -> int:
    slot = receipt & (len(links.heads) - 1)
    while links.heads[slot] and links.receipt[links.heads[slot] - 1] != receipt:
        slot = (slot + 1) & (len(links.heads) - 1)
    return slot


@kernel
def _link(links: _Links, first: int, end: int) -> None:
    for row in range(first, end):
        if links.receipt[row] == 0:
            continue
        slot = _slot(links, links.receipt[row])
        before, links.heads[slot] = links.heads[slot] - 1, row + 1
        reach_us = HOUR_US if links.kind[row] == LINE else 0
        if links.kind[row] == VOID and links.untimed[row]:
            reach_us = _ANY_TIME_US  # It goes by sending, whatever the till's time.
        steps_back = 0
        if before >= 0:
            steps_back = row - before
            reach_us = max(
                reach_us, links.ts_us[before] + links.reach_us[before] - links.ts_us[row]
            )
        if links.steps_back[row] != steps_back or links.reach_us[row] != reach_us:
            links.steps_back[row], links.reach_us[row] = steps_back, reach_us


@kernel
def _gather(links: _Links, first: int, gathered: Int64s) -> int:
    """Write rows and their chains while there is room, and say how many there are."""
    size = 0
    for head in range(first, len(links.receipt)):
        if links.receipt[head] == 0 or links.heads[_slot(links, links.receipt[head])] != head + 1:
            continue
        row, start, earliest_us, untimed = head, size, links.ts_us[head], False
        while True:
            if size < gathered.shape[1]:
                gathered[0, size], gathered[1, size] = row, head
            size += 1
            earliest_us = min(earliest_us, links.ts_us[row])
            untimed |= links.untimed[row]
            before = row - links.steps_back[row]
            if before == row:
                break
            clear = links.ts_us[row] == earliest_us > links.ts_us[before] + links.reach_us[before]
            if clear and before < first and not untimed and links.kind[row] != VOID:
                break
            row = before
        if size == start + 1 and links.kind[head] != LINE:
            size = start
    return size
