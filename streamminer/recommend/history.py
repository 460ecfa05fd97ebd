"""The latest baskets that have left the window, for a model to learn from."""

from collections.abc import Mapping

import numpy as np

from streamminer.baskets import Baskets, offsets_of
from streamminer.recommend.packing import pack, require, unpack

MAX_LINES = 3_000_000
"""How much is learned from, in lines: a line is one item of one basket."""

_LARGEST_BASKET = 300
_BLOCKS = 16
_KINDS = ("<u2", "<i4")


def instructive(baskets: Baskets, max_lines: int = MAX_LINES) -> Baskets:
    """Give the latest baskets that show what goes together, up to a number of lines.

    A basket of one item shows nothing, and one of hundreds costs much and shows little.
    """
    sizes = baskets.sizes
    rows = np.flatnonzero((sizes >= 2) & (sizes <= _LARGEST_BASKET))[::-1][:max_lines]
    return baskets.take(rows[np.cumsum(sizes[rows]) <= max_lines][::-1])


class History:
    """Holds the same baskets however they were split between calls of ``add``.

    >>> history = History(max_lines=4)
    >>> history.add(Baskets.from_lists([["a", "b"], ["b", "c"], ["alone"], ["c", "d"]]))
    >>> list(History(history.blobs, max_lines=4).baskets())
    [('b', 'c'), ('c', 'd')]
    """

    def __init__(self, blobs: Mapping[str, bytes] | None = None, max_lines: int = MAX_LINES):
        self._max_lines = max_lines
        self._blocks = sorted((_span(key), blob) for key, blob in (blobs or {}).items())

    @property
    def blobs(self) -> dict[str, bytes]:
        """Everything held. A key's blob never changes: write the new keys, and delete the gone."""
        return {f"{start}-{end}": blob for (start, end), blob in self._blocks}

    def add(self, baskets: Baskets) -> None:
        """Take the next baskets that have left the window, oldest first."""
        added = instructive(baskets, self._max_lines + _LARGEST_BASKET)
        if not len(added):
            return
        blocks, parts = self._blocks, [added.compact()]
        start = blocks[-1][0][1] if blocks else 0
        end = start + len(added.item_ids)
        # Small blocks merge like a binary counter's digits, so a basket is rewritten only rarely.
        while blocks and start - blocks[-1][0][0] < min(
            2 * (end - start), self._max_lines // _BLOCKS
        ):
            (start, _), blob = blocks.pop()
            parts.insert(0, _decode(blob))
        blocks.append(((start, end), _encode(Baskets.concat(parts))))
        while end - blocks[0][0][1] >= self._max_lines:
            del blocks[0]

    def baskets(self) -> Baskets:
        """Give the baskets held, oldest first, with an item list of their own."""
        parts = [_decode(blob) for _, blob in self._blocks] or [Baskets.from_lists([])]
        return instructive(Baskets.concat(parts), self._max_lines)


def _span(key: str) -> tuple[int, int]:
    start, _, end = key.partition("-")
    require(start.isdecimal() and end.isdecimal())
    return int(start), int(end)


def _encode(baskets: Baskets) -> bytes:
    return pack(baskets.items, (baskets.sizes, baskets.item_ids), _KINDS)


def _decode(blob: bytes) -> Baskets:
    items, (sizes, item_ids) = unpack(blob, _KINDS)
    require(sizes.sum() == len(item_ids) and ((item_ids >= 0) & (item_ids < len(items))).all())
    return Baskets(offsets_of(sizes), item_ids, items)
