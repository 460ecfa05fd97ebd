"""The window's baskets, in order of arrival, and its lower edge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import ref

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamminer.baskets import Baskets, Item
from streamminer.kernels import Int64s
from streamminer.mining.ranking import count_items
from streamminer.window.columns import BasketQueue, Column
from streamminer.window.vocabulary import Vocabulary

NO_EDGE = -(2**62)
"""Below every position."""

_BLOCK = 1024
_NEVER = 2**63 - 1


class Change(NamedTuple):
    """The rows that have entered and left the window. One row may have done both."""

    entered: Int64s
    voided: Int64s
    """Those that were cancelled or replaced."""
    expired: Int64s
    """Those that the edge has passed."""

    @property
    def left(self) -> Int64s:
        return np.concatenate([self.voided, self.expired])


@dataclass(frozen=True, eq=False)
class Loan:
    """Some rows' baskets, which any thread may copy out a slice at a time."""

    pool: Baskets
    rows: Int64s

    @property
    def items(self) -> Sequence[Item]:
        return self.pool.items

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, run: slice) -> Baskets:
        return self.pool.take(self.rows[run])


class Rows:
    """Rows of a basket and a position: its time, or its place in the order of storing.

    A row is in the window while it is valid and its position is above the edge. Positions come
    only roughly in order, so each block of rows notes its lowest one that is still inside. Moving
    the edge then costs in proportion to what leaves, whatever the window's size.
    """

    def __init__(self, position: str, **columns: DTypeLike) -> None:
        self.position = position
        self.vocabulary = Vocabulary()
        self.edge = NO_EDGE
        self.floor = NO_EDGE
        """The highest ``needed_until`` among the rows that have been freed."""
        self.freed = 0
        """How many rows have been freed, which is how far the others' numbers have fallen."""
        self.size = 0
        """The number of baskets in the window."""
        dtypes = {position: np.int64, "inside": np.bool_, **columns}
        self._columns = {name: Column(dtype) for name, dtype in dtypes.items()}
        self._baskets = BasketQueue()
        self._lowest, self._highest = Column(np.int64), Column(np.int64)
        self._entered: list[Int64s] = []
        self._voided: list[Int64s] = []
        self._expired: list[Int64s] = []
        self.changed = 0
        """How many rows ``changes`` would give."""
        self._loans: set[ref[Loan]] = set()  # A WeakSet cannot be pickled, even when empty.

    def __len__(self) -> int:
        return len(self._baskets)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column].values

    @property
    def positions(self) -> Int64s:
        return self[self.position]

    def append(self, baskets: Baskets, needed_until: Int64s, **columns: NDArray[Any]) -> Int64s:
        """Add rows that are not yet valid, and give their numbers. Other columns are zero.

        A row can be freed once the edge has passed its ``needed_until``.
        """
        first = len(self)
        self._baskets.append(baskets)
        for name, column in self._columns.items():
            if name in columns:
                column.append(columns[name])
            else:
                column.pad(len(baskets))
        new_blocks = -(-len(self) // _BLOCK) - len(self._lowest)
        self._lowest.append(np.full(new_blocks, _NEVER))
        self._highest.append(np.full(new_blocks, NO_EDGE))
        rows = np.arange(first, len(self))
        np.maximum.at(self._highest.values, rows // _BLOCK, needed_until)
        return rows

    def validate(self, rows: Int64s) -> None:
        """Let rows into the window, unless they are there already or below the edge."""
        rows = rows[~self["inside"][rows] & (self.positions[rows] > self.edge)]
        np.minimum.at(self._lowest.values, rows // _BLOCK, self.positions[rows])
        self["inside"][rows] = True
        self.size += len(rows)
        self._note(self._entered, rows)

    def pass_through(self, rows: Int64s) -> None:
        """Note new rows that lie below the edge as having entered and expired."""
        rows = rows[self.positions[rows] <= self.edge]
        self._note(self._entered, rows)
        self._note(self._expired, rows)

    def invalidate(self, rows: Int64s) -> None:
        """Take rows out of the window, if they are in it."""
        self._take_out(rows[self["inside"][rows]], self._voided)

    def raise_edge(self, edge: int) -> None:
        """Expire the rows at or below a position. The edge never moves back."""
        if edge <= self.edge:
            return
        self.edge = edge
        blocks = np.flatnonzero(self._lowest.values <= edge)
        if len(blocks):
            rows, positions = self._scan(blocks)
            leaving = positions <= edge
            self._take_out(rows[leaving], self._expired)
            positions[leaving] = _NEVER
            starts = np.arange(0, len(rows), _BLOCK)
            self._lowest.values[blocks] = np.minimum.reduceat(positions, starts)

    def keep_last(self, count: int) -> None:
        """Raise the edge until at most this many baskets are left."""
        excess = self.size - count
        if excess <= 0:
            return
        # Some of the lowest blocks give a bound; the blocks under that bound give the answer.
        lowest, blocks, bound = self._lowest.values, excess // _BLOCK + 2, _NEVER
        while bound == _NEVER:
            limit = np.partition(lowest, last := min(blocks, len(lowest)) - 1)[last]
            bound = self._nth_lowest(min(int(limit), _NEVER - 1), excess)
            blocks *= 2
        self.raise_edge(bound if bound <= limit else self._nth_lowest(bound, excess))

    def changes(self) -> Change:
        """Take what has entered and left since the last call."""
        none = np.empty(0, np.int64)
        noted = self._entered, self._voided, self._expired
        self._entered, self._voided, self._expired, self.changed = [], [], [], 0
        return Change(*(np.concatenate([none, *runs]) for runs in noted))

    def baskets(self, rows: Int64s) -> Baskets:
        """Copy out the baskets of some rows."""
        return self._all_baskets().take(rows)

    def in_order(self, rows: Int64s) -> Int64s:
        """Sort some rows by their positions."""
        return rows[np.argsort(self.positions[rows], kind="stable")]

    def oldest_first(self, rows: Int64s) -> Baskets:
        """Copy out the baskets of some rows, in the order of their positions."""
        return self.baskets(self.in_order(rows))

    def lend(self, rows: Int64s) -> Loan:
        """Give the baskets of some rows without a copy. No row is freed while the loan lives."""
        loan = Loan(self._all_baskets(), rows)
        self._loans.add(ref(loan, self._loans.discard))
        return loan

    def window(self) -> Baskets:
        """Give the baskets in the window. They are good until a change."""
        inside = self["inside"]
        first = int(inside.argmax()) if len(inside) else 0
        if not inside[first:].all():
            return self.baskets(np.flatnonzero(inside))
        return self._all_baskets()[first:]

    def oldest_row(self) -> int:
        """Give the row with the lowest position in a window that is not empty."""
        lowest = self._lowest.values
        while True:
            block = np.array([lowest.argmin()])
            rows, positions = self._scan(block)
            if lowest[block] == positions.min():
                return int(rows[positions.argmin()])
            lowest[block] = positions.min()  # Its lowest row had been invalidated.

    def forget(self, margin: int = 0, spare_rows: int = 0) -> bool:
        """Free leading rows that are ``margin`` below the edge, once there are enough of them.

        If it does, the other rows get new numbers, so ``changes`` must have been taken first.
        """
        needed = np.append(self._highest.values[:-1] > self.edge - margin, True)
        blocks = int(needed.argmax()) - spare_rows // _BLOCK
        if blocks <= len(needed) // 8 or self._loans:
            return False
        self.freed += blocks * _BLOCK
        self.floor = max(self.floor, int(self._highest.values[:blocks].max()))
        self._baskets.drop(blocks * _BLOCK)
        for column in self._columns.values():
            column.drop(blocks * _BLOCK)
        self._lowest.drop(blocks)
        self._highest.drop(blocks)
        return True

    def sweep(self, *, now: bool = False) -> None:
        """Free the ids of items that no row holds any more: ``now``, or once that is worth it."""
        if now or self.vocabulary.wants_sweep:
            self.vocabulary.sweep(count_items(self._all_baskets()) > 0)

    def _take_out(self, rows: Int64s, changes: list[Int64s]) -> None:
        self["inside"][rows] = False
        self.size -= len(rows)
        self._note(changes, rows)

    def _note(self, changes: list[Int64s], rows: Int64s) -> None:
        if len(rows):
            changes.append(rows)
            self.changed += len(rows)

    def _all_baskets(self) -> Baskets:
        return self._baskets.baskets(self.vocabulary.items)

    def _scan(self, blocks: Int64s) -> tuple[Int64s, Int64s]:
        """Give the rows of some blocks, with the positions of those that are inside."""
        rows = (blocks[:, None] * _BLOCK + np.arange(_BLOCK)).ravel()
        rows = rows[: np.searchsorted(rows, len(self))]
        return rows, np.where(self["inside"][rows], self.positions[rows], _NEVER)

    def _nth_lowest(self, limit: int, n: int) -> int:
        _, positions = self._scan(np.flatnonzero(self._lowest.values <= limit))
        return int(np.partition(positions, n - 1)[n - 1]) if n <= len(positions) else _NEVER
