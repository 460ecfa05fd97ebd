"""Baskets that are put by for work that may never be asked for."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Generic, TypeVar

from streamminer.baskets import Baskets

Run = TypeVar("Run")

_BLOCK_RUNS = 256
_BLOCK_LINES = 200_000


class Backlog(Generic[Run]):
    """Runs of baskets, oldest first. Small runs are joined now and then, to save memory."""

    def __init__(self, join: Callable[[Sequence[Run]], Run], lines: Callable[[Run], int]) -> None:
        self.lines = 0
        """The size of all but the newest few runs."""
        self._join, self._size = join, lines
        self._blocks: deque[Run] = deque()
        self._loose: list[Run] = []
        self._loose_lines = 0

    def __bool__(self) -> bool:
        return bool(self._blocks or self._loose)

    def add(self, run: Run) -> None:
        self._loose.append(run)
        self._loose_lines += self._size(run)
        if len(self._loose) >= _BLOCK_RUNS or self._loose_lines >= _BLOCK_LINES:
            block = self._join(self._loose)
            self._loose, self._loose_lines = [], 0
            if self._size(block):
                self._blocks.append(block)
                self.lines += self._size(block)

    def keep_last(self, lines: int) -> None:
        """Drop old runs, for as long as at least so many lines are left."""
        while self._blocks and self.lines - self._size(self._blocks[0]) >= lines:
            self.lines -= self._size(self._blocks.popleft())

    def joined(self) -> Run:
        """Give all that it holds, which must be something, as one run."""
        return self._join([*self._blocks, *self._loose])


def joined(parts: Sequence[Baskets]) -> Baskets:
    """Like ``Baskets.concat``, but quick for many parts that share a few long lists of items."""
    if len(parts) == 1:
        return parts[0]
    runs = groupby(parts, lambda part: id(part.items))
    return Baskets.concat([Baskets.concat(list(run)) for _, run in runs])
