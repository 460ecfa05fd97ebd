"""Dictionary encoding: each value's number, and the distinct values in order of appearance."""

import secrets
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from operator import itemgetter
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamminer.kernels import Int32s, Int64s, UInt32s, Words, kernel, signed, subroutine

Numbered = tuple[Int32s, list[Any]]

DROPPED = -1
"""The number of a value that is to be left out."""

# Chosen afresh, so that no feed's names can always collide. It never shows in a result.
_MULTIPLIER = np.uint64(secrets.randbits(64) | 1)
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_LONGEST_CODE = 14
_FEW_VALUES = 200
_BLOCK = 8_192
_FULL = -1
_ONE, _HALF_WORD = np.uint64(1), np.uint64(32)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing.


def number_values(values: Sequence[Any], blank: str | None = None) -> Numbered:
    """Number any hashable values, except that ``blank`` is ``DROPPED``."""
    ids: defaultdict[Any, int] = defaultdict(count().__next__)
    if blank is not None:
        ids[blank] = DROPPED
    numbered = np.empty(len(values), np.int32)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        # These two loops run in C, without a call for each value.
        found = itemgetter(*block)(ids) if len(block) > 1 else [ids[block[0]]]
        packed = Struct(f"{len(block)}i").pack(*found)
        numbered[start : start + _BLOCK] = np.frombuffer(packed, np.int32)
    return numbered, list(ids)[blank is not None :]


def number_items(values: Sequence[Any]) -> Numbered:
    """Number any hashable values by the quickest way for their kind."""
    if len(values) < _FEW_VALUES:
        return number_values(values)
    # The kernel reads every byte, so it beats a dictionary on codes and loses on long names.
    codes = all(isinstance(value, str) and len(value) <= _LONGEST_CODE for value in values[:50])
    return _number_integers(values) or (codes and number_texts(values)) or number_values(values)


def _number_integers(values: Sequence[Any]) -> Numbered | None:
    try:
        ids, firsts = number_keys(np.asarray(array("q", values)))
    except (TypeError, OverflowError):
        return None
    return ids, list(map(values.__getitem__, firsts.tolist()))


def number_texts(values: Sequence[Any]) -> Numbered | None:
    """Number texts in a kernel, or give ``None`` unless all are text without a NUL.

    >>> number_texts(["tea", "jam", "tea"])
    (array([0, 1, 0], dtype=int32), ['tea', 'jam'])
    """
    try:
        joined = "\0".join(values).encode(errors="surrogatepass") + bytes(8)
    except TypeError:
        return None
    # The eight bytes from every position, so that texts are read a word at a time.
    words: Words = np.ndarray(len(joined) - 7, "<u8", joined, strides=1)
    keys, starts = np.empty((2, len(values)), np.int64)
    if _hash_texts(words, _MULTIPLIER, keys, starts) != len(words):
        return None
    ids, firsts = number_keys(keys)
    if _any_differs(words, starts, starts[firsts], ids):
        return number_values(values)
    return ids, list(map(values.__getitem__, firsts.tolist()))


def number_keys(keys: NDArray[Any]) -> tuple[Int32s, Int32s]:
    """Number integer keys by first appearance, and give the row where each number first stands.

    >>> [part.tolist() for part in number_keys(np.array([70, 70, 5, 70, 9]))]
    [[0, 0, 1, 0, 2], [0, 2, 4]]
    """
    keys = np.ascontiguousarray(keys, np.int64).view()
    keys.flags.writeable = False  # One kernel then serves Polars' read-only arrays too.
    codes, first_rows = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    bits, distinct = 7, _FULL
    while distinct == _FULL:  # A small hash table stays in the cache, so it is tried first.
        bits = min(bits + 6, len(keys).bit_length() + 1)
        slots, seen = np.zeros(1 << bits, np.uint32), np.empty((1 << bits) // 2 + 1, np.int64)
        distinct = _number(keys, slots, seen, 64 - bits, codes, first_rows)
    return codes, first_rows[:distinct]


@kernel
def _number(
    keys: Int64s, slots: UInt32s, seen: Int64s, shift: int, codes: Int32s, first_rows: Int32s
) -> int:
    # A slot holds a number from 1, whose key is in `seen`. Unsigned indexes need no wrapping.
    distinct = number = np.uint32(0)
    key = 0
    for row in range(len(keys)):
        if not row or keys[row] != key:
            key = keys[row]
            slot = np.uint64(key) * _GOLDEN >> np.uint64(shift)
            while slots[slot] and seen[slots[slot]] != key:
                slot = (slot + _ONE) & np.uint64(len(slots) - 1)
            number = slots[slot]
            if not number:
                if 2 * distinct == len(slots):
                    return _FULL
                first_rows[distinct] = row
                slots[slot] = number = distinct = np.uint32(distinct + 1)
                seen[number] = key
        codes[row] = number - 1
    return signed(distinct)


@subroutine
def _before_zero(word: np.uint64) -> np.uint64:
    """Mask the bytes of a word that come before its first zero, or all of them."""
    zeros = (word - _LOW_BITS) & ~word & _HIGH_BITS
    return ((zeros & (~zeros + _ONE)) >> np.uint64(7)) - _ONE


@kernel
def _hash_texts(words: Words, multiplier: np.uint64, keys: Int64s, starts: Int64s) -> int:
    """Hash and locate NUL-ended texts, and say where the last one ends."""
    at = np.uint64(0)
    for index in range(len(keys)):
        starts[index], mixed, size = at, multiplier, np.uint64(8)
        while size == 8:
            mask = _before_zero(words[at])
            mixed = (mixed ^ words[at] & mask) * multiplier
            mixed ^= mixed >> _HALF_WORD
            size = (mask & _LOW_BITS) * _LOW_BITS >> np.uint64(56)  # Counts the mask's bytes.
            at += size
        keys[index] = mixed
        at += _ONE
    return signed(at)


@kernel
def _any_differs(words: Words, starts: Int64s, first_starts: Int64s, ids: Int32s) -> bool:
    """Whether two different texts got one number, which a collision of hashes would cause."""
    for index in range(len(ids)):
        at, first = np.uint64(starts[index]), np.uint64(first_starts[np.uint32(ids[index])])
        while True:
            mask = _before_zero(words[at])
            # The mask is widened by a byte, so that one text cannot go on past the other's end.
            if (words[at] ^ words[first]) & (mask << np.uint64(8) | np.uint64(255)):
                return True
            if ~mask:
                break
            at, first = at + np.uint64(8), first + np.uint64(8)
    return False
