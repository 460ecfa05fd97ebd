"""The signs by which the first rows of a table give away its shape."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from streamminer.errors import InputError
from streamminer.kernels import Mask
from streamminer.sources.files.headers import header_key, with_role
from streamminer.sources.files.tables import BLANK, Column

Rows = Sequence[Sequence[Any]]

MARKS = [
    {"1": True, "1.0": True, "0": False, "0.0": False, "?": False},
    {"true": True, "false": False},
    {"t": True, "f": False, "?": False},
    {"yes": True, "no": False},
    {"y": True, "n": False},
    {"x": True},
]
"""The ways in which a one-hot table says that a basket holds an item, or does not."""

_ENOUGH_ROWS = 5  # Fewer can look like a table by chance.
_COMPARED_COLUMNS = 30
_ID = re.compile(r"\D{0,4}\d+")
_FIGURE = re.compile(r"\D{0,4}\d[-\d.,:/ ]*")
_ROW_LABEL = re.compile("|id|no|row(id|no|number)?|index|unnamed0")


def is_list(cell: Any) -> bool:
    """Whether a frame's cell holds several items."""
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def is_total(cell: Any) -> bool:
    """Whether a cell labels a row of totals."""
    return bool(re.fullmatch("(grand|sub)?totals?|sum", header_key(str(cell))))


def totals_row(labels: Column, notes: list[str]) -> Mask:
    """Mark the last row that has a label, if it is a row of totals."""
    rows = np.zeros(len(labels.codes), np.bool_)
    for row in np.flatnonzero(labels.codes != BLANK)[-1:].tolist():
        if is_total(labels.values[labels.codes[row]]):
            notes.append("Left out the row of totals.")
            rows[row] = True
    return rows


def is_plural(name: str) -> bool:
    """Whether a header promises several items, as ``Items`` and ``Product list`` do."""
    return header_key(name).endswith(("s", "list", "set", "purchased", "bought"))


def id_columns(names: Sequence[str]) -> list[int]:
    """Find the columns that number or name a row's basket."""
    first = [0] if names and _ROW_LABEL.fullmatch(header_key(names[0])) else []
    unnamed = [at for at, name in enumerate(names) if not name]
    return sorted({*first, *unnamed, *with_role(names, "receipt")})


def label_columns(names: Sequence[str]) -> list[int]:
    """Find the columns that describe a row's basket, and hold none of its items."""
    return sorted({*id_columns(names), *with_role(names, "customer", "store", "time", "date")})


def slot_columns(names: Sequence[str]) -> list[int]:
    """Find the columns ``Item 1, Item 2`` and so on, or the ``0, 1, 2`` of pandas."""
    labels = set(label_columns(names))
    numbered = [at for at in range(len(names)) if at not in labels]
    if all(names[at] == str(number) for number, at in enumerate(numbered)):
        slots = numbered
    else:
        slots = [at for at in with_role(names, "slot") if at not in labels]
    return slots if len(slots) > 1 else []


def marked_columns(names: Sequence[str], head: Rows, described: Sequence[int] = ()) -> list[int]:
    """Find a one-hot table's items: every column but its labels must hold one kind of mark.

    >>> marked_columns(["id", "tea", "milk"], [["1", "1", "0"], ["2", "1", ""]])
    [1, 2]
    """
    rows = head[:-1] if len(head) > 2 and is_total(head[-1][0]) else head
    if not rows or min(map(len, rows)) < len(names) or any(map(is_list, rows[0])):
        return []
    if len(names) < 5 and with_role(names, "item"):
        return []
    words = [{str(cell).lower() for cell in cells} - {""} for cells in zip(*rows, strict=False)]
    # A shop may well sell tickets or dates: such a header is a label only above other values.
    ids = [at for at in id_columns(names) if not names[at] or len(words[at]) == len(rows)]
    never = {*ids, *described}
    labels = {*never, *label_columns(names)}
    if len(names) > 2 and len(words[0]) == len(rows):
        labels.add(0)
    for marks in MARKS:
        marked = [at for at in range(len(names)) if at not in never and words[at] <= marks.keys()]
        if any(words[at] for at in marked) and len(labels.union(marked)) == len(names):
            return marked
    return []


def repeats_marks(rows: Rows) -> bool:
    """Whether most rows say 0 or false again and again, as no basket of items would."""
    words = set().union(*MARKS)
    marks = [[word for cell in row if (word := str(cell).lower()) in words] for row in rows]
    return 2 * sum(len(set(row)) < len(row) for row in marks) > len(rows)


def is_tabular(names: Sequence[str], rows: Rows) -> bool:
    """Whether each column holds its own kind of value, which is not how baskets are written."""
    if len(rows) < 2 or len(names) < 2 or min(map(len, rows)) < len(names):
        return False
    places = range(min(len(names), _COMPARED_COLUMNS))
    columns = [[str(row[at]) for row in rows if str(row[at])] for at in places]
    if sum(map(len, columns)) < 0.8 * len(rows) * len(columns):
        return False
    numeric = [all(map(_FIGURE.fullmatch, column)) for column in columns if column]
    if all(numeric):
        return not any(map(_ID.fullmatch, names))
    apart = [first.isdisjoint(second) for first, second in combinations(map(set, columns), 2)]
    return any(numeric) or (len(rows) >= _ENOUGH_ROWS and 2 * sum(apart) > len(apart))


def refuse_unnamed_item_rows(rows: Rows) -> None:
    """Stop at what could be one item a row with no header: ``1,bread``, ``1,milk``, ``2,tea``."""
    ids = [str(row[0]) for row in rows]
    if len(rows) < _ENOUGH_ROWS or not 1 < len(set(ids)) < len(ids):
        return
    if len(set(map(len, rows))) > 1 or not all(map(_ID.fullmatch, ids)):
        return
    if is_tabular(list(map(str, rows[0])), rows):
        raise InputError(
            "has no header, and its first column repeats as receipt ids do; pass"
            " --basket-column 1 --item-column 2, or --shape baskets if each row is a basket"
        )
