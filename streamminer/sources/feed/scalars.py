"""Columns of values as tills write them, read as names, numbers and flags."""

import math
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np

from streamminer.kernels import Floats, Int64s, Mask
from streamminer.sources.feed.verdicts import Verdicts
from streamminer.sources.limits import MAX_NAME_LENGTH

_NO_NAME = "\ud800"  # A lone surrogate, which no parser lets through.
_EXACT = 2**53
_NO = {"", "0", "f", "false", "n", "no"}


class Names(NamedTuple):
    """Trimmed text in NFC, with ``""`` for a value that is missing or cannot be used."""

    texts: list[str]
    malformed: Mask
    too_long: Mask

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self:
        """Read text and whole numbers.

        >>> Names.of([" tea", 7, 7.0, None]).texts
        ['tea', '7', '7', '']
        """
        try:
            texts = list(map(str.strip, values))
        except TypeError:
            texts = [value.strip() if type(value) is str else _name(value) for value in values]
        malformed, too_long = np.zeros((2, len(texts)), np.bool_)
        plain = "".join(texts).isascii()
        if not plain or max(map(len, texts), default=0) > MAX_NAME_LENGTH:
            malformed = np.array([text is _NO_NAME for text in texts])
            too_long = lengths(texts) > MAX_NAME_LENGTH
            for row in np.flatnonzero(malformed | too_long).tolist():
                texts[row] = ""
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        return cls(texts, malformed, too_long)

    def check(
        self, what: str, verdicts: Verdicts, ids: Any = slice(None), rows: Any = None
    ) -> None:
        """Reject the messages with an unusable name. Message ``rows[i]`` has name ``ids[i]``."""
        malformed, too_long = self.malformed[ids], self.too_long[ids]
        if rows is not None:
            malformed, too_long = rows[malformed], rows[too_long]
        verdicts.reject(malformed, "invalid", f"{what} must be text or a whole number.")
        verdicts.reject(too_long, "too_large", f"{what} is over {MAX_NAME_LENGTH} characters long.")


def lengths(values: Sequence[Any]) -> Int64s:
    """Measure each value."""
    return np.fromiter(map(len, values), np.int64, len(values))


def number(value: Any) -> float:
    """Read a number, also from text. Anything else is NaN."""
    try:
        return math.nan if type(value) is bool else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def numbers(values: Sequence[Any], missing: float) -> Floats:
    """Read a column of numbers, with NaN for what is not a finite one."""
    kinds = set(map(type, values))
    if kinds == {int}:
        with suppress(ValueError):  # Quantities are mostly small and whole.
            return np.frombuffer(bytes(values), np.uint8).astype(np.float64)
    if kinds <= {str, int, float, type(None)}:
        known = {value: missing if value is None else number(value) for value in set(values)}
        read = np.fromiter(map(known.__getitem__, values), np.float64, len(values))
    else:
        read = np.array([missing if value is None else number(value) for value in values])
    return np.where(np.isinf(read), np.nan, read)


def flags(values: Sequence[Any]) -> Mask:
    """Read yes or no: no is null, false, 0, anything empty, or such a word as ``"false"``."""
    if not any(values):
        return np.zeros(len(values), np.bool_)
    if set(map(type, values)) <= {bool, type(None)}:
        return np.array(values, np.bool_)
    read = [value.strip().lower() not in _NO if type(value) is str else value for value in values]
    return np.fromiter(map(bool, read), np.bool_, len(values))


def spell_flags(values: Sequence[Any]) -> list[Any]:
    """Write true and false as text, for a column in which they are values like any other."""
    return [str(value).lower() if type(value) is bool else value for value in values]


def _name(value: Any) -> str:
    if value is None:
        return ""
    if type(value) is int or (type(value) is float and abs(value) < _EXACT and value % 1 == 0):
        return str(int(value))
    return _NO_NAME
