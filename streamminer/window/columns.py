"""Columns that grow at the back and are dropped from the front."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamminer.baskets import Baskets, Item


class Column:
    """A queue of numbers in one array.

    The system hands out zeroed pages only once they are written to, and no run of zeros is ever
    written. So spare room, and a column that a feed has no use for, take no memory.
    """

    def __init__(self, dtype: DTypeLike) -> None:
        self._buffer: NDArray[Any] = np.zeros(0, dtype)
        self._size = 0

    @property
    def values(self) -> NDArray[Any]:
        """A view of the numbers, good until the next change of size."""
        return self._buffer[: self._size]

    def append(self, values: NDArray[Any]) -> None:
        self.pad(len(values))
        if _has_any(values):
            self._buffer[self._size - len(values) : self._size] = values

    def pad(self, count: int) -> None:
        """Append so many zeros."""
        if self._size + count > len(self._buffer):
            self._move(0, 3 * (self._size + count))
        self._size += count

    def drop(self, count: int) -> None:
        """Forget the first ``count`` numbers."""
        left = self._size - count
        if left < len(self._buffer) // 8:
            self._move(count, 2 * left)
        elif _has_any(self.values):
            self._buffer[:left] = self._buffer[count : self._size]
            self._buffer[left : self._size] = 0
        self._size = left

    def _move(self, start: int, capacity: int) -> None:
        kept, self._buffer = self.values[start:], np.zeros(capacity, self._buffer.dtype)
        if _has_any(kept):
            self._buffer[: len(kept)] = kept

    def __len__(self) -> int:
        return self._size


class BasketQueue:
    """A queue of baskets, all in one vocabulary's ids."""

    def __init__(self) -> None:
        self._offsets, self._item_ids = Column(np.int64), Column(np.int32)
        self._offsets.append(np.zeros(1, np.int64))

    def baskets(self, items: Sequence[Item]) -> Baskets:
        """A view of the baskets, good until the next change."""
        return Baskets(self._offsets.values, self._item_ids.values, items)

    def append(self, baskets: Baskets) -> None:
        self._offsets.append(baskets.offsets[1:] + len(self._item_ids))
        self._item_ids.append(baskets.item_ids)

    def drop(self, count: int) -> None:
        """Forget the first ``count`` baskets."""
        items = int(self._offsets.values[count])
        self._item_ids.drop(items)
        self._offsets.drop(count)
        self._offsets.values[:] -= items

    def __len__(self) -> int:
        return len(self._offsets) - 1


def _has_any(values: NDArray[Any]) -> bool:
    return bool(len(values) and (values[-1] or values.any()))
