"""Dictionary encoding: each value's number, and the distinct values in order of appearance."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import DROPPED
from streamminer.kernels import Int32s, Int64s, kernel

Numbered = tuple[Int32s, list[Any]]

# Chosen afresh, so that no feed's names can always collide. It never shows in a result.
_MULTIPLIER = np.uint64(secrets.randbits(64) | 1)


def number_values(values: Sequence[Any], blank: str | None = None) -> Numbered:
    """Number any hashable values, except that ``blank`` is ``DROPPED``."""
    ids: defaultdict[Any, int] = defaultdict(count().__next__)
    if blank is not None:
        ids[blank] = DROPPED
    numbered = np.fromiter(map(ids.__getitem__, values), np.int32, len(values))
    return numbered, list(ids)[blank is not None :]


def number_texts(values: Sequence[Any]) -> Numbered | None:
    """Do the same at twice the speed, or give ``None`` unless all are text without a NUL.

    >>> number_texts(["tea", "jam", "tea"])
    (array([0, 1, 0], dtype=int32), ['tea', 'jam'])
    """
    try:
        joined = np.frombuffer(("\0".join(values) + "\0").encode(), np.uint8)
    except TypeError:
        return None
    if len(joined) - np.count_nonzero(joined) != len(values):
        return None
    table_bits = len(values).bit_length() + 1
    table = np.zeros(1 << table_bits, np.int32)
    ids, firsts = np.empty((2, len(values)), np.int32)
    starts = np.empty(len(values), np.int64)
    distinct = _number(joined, _MULTIPLIER, np.uint64(64 - table_bits), table, ids, firsts, starts)
    return ids, list(map(values.__getitem__, firsts[:distinct].tolist()))


@kernel
def _number(
    joined: NDArray[np.uint8],
    multiplier: np.uint64,
    shift: np.uint64,
    table: Int32s,
    ids: Int32s,
    firsts: Int32s,
    starts: Int64s,
) -> int:
    """Look each NUL-ended text up in an open-addressed table that holds 1 + its number."""
    distinct = end = 0
    for index in range(len(ids)):
        start, mixed = end, multiplier
        while joined[np.uint64(end)]:
            mixed = (mixed ^ joined[np.uint64(end)]) * multiplier
            end += 1
        end += 1
        slot = np.int64(((mixed ^ mixed >> np.uint64(32)) * multiplier) >> shift)
        while table[slot]:
            at, other = start, starts[table[slot] - 1]
            while at < end and joined[np.uint64(at)] == joined[np.uint64(other)]:
                at, other = at + 1, other + 1
            if at == end:
                break
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot]:
            firsts[distinct], starts[distinct] = index, start
            distinct = table[slot] = distinct + 1
        ids[index] = table[slot] - 1
    return distinct
