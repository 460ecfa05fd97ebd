"""Numbers as spreadsheets and tills write them."""

import math
import re
import unicodedata
from typing import Any

import numpy as np

from streamminer.errors import InputError
from streamminer.kernels import Floats
from streamminer.sources.files.tables import Column, Table, cell_error

_SIGNED = re.compile(r"\((.+)\)|(.+)-|-(.+)")
_MAGNITUDES = {
    mark: re.compile(
        rf"\+?[$€£¥]? ?(\d{{1,3}}(?:[{group} ']\d{{3}})+|\d*)(?:[{point}](\d*))?([eE][-+]?\d+)?"
        r" ?(?:[$€£¥%]|[^\W\d_]{1,6}\.?)?"
    )
    for mark, point, group in [("point", ".", ","), ("comma", ",", ".")]
}


def to_number(value: Any, decimal: str) -> float:
    """Read a number, or give NaN.

    >>> [to_number(text, "point") for text in ("1,200.5", "(3)", "3-", "−2 kg", "many")]
    [1200.5, -3.0, -3.0, -2.0, nan]
    """
    if type(value) is str and value.isascii() and value.isdecimal() and len(value) < 20:
        return float(value)
    text = unicodedata.normalize("NFKC", str(value)).replace("−", "-")
    signed = _SIGNED.fullmatch(text)
    found = _MAGNITUDES[decimal].fullmatch(signed[signed.lastindex or 0] if signed else text)
    if not found or not (found[1] or found[2]):
        return math.nan
    whole = re.sub(r"\D", "", found[1])
    size = float(f"0{whole}.{found[2] or 0}{found[3] or ''}")
    return math.nan if math.isinf(size) else -size if signed else size


def readings(table: Table, column: Column, decimal: str | None) -> list[Floats]:
    """Give each row's number (NaN if blank): twice if 1,500 could be read either way."""
    values = list(column.values)
    if not re.search("[.,]", "".join(value for value in values if isinstance(value, str))):
        decimal = "point"
    marks = [decimal] if decimal else ["point", "comma"]
    tried = [np.array([to_number(value, mark) for value in values]) for mark in marks]
    whole = [numbers for numbers in tried if not np.isnan(numbers).any()]
    if not whole:
        code = max(int(np.isnan(numbers).argmax()) for numbers in tried)
        raise InputError(cell_error(table, column, code, "which is not a number"))
    if np.array_equal(whole[0], whole[-1]):
        del whole[1:]
    return [np.append(numbers, np.nan)[column.codes] for numbers in whole]


def undecided(table: Table, column: Column) -> InputError:
    """The error for a column whose two readings give different baskets."""
    code = next(at for at, value in enumerate(column.values) if re.search("[.,]", str(value)))
    problem = "which can be read two ways; pass --decimal point or --decimal comma"
    return InputError(cell_error(table, column, code, problem))
