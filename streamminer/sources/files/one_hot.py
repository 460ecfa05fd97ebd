"""Tables with a column for each item."""

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.kernels import Int64s, Mask
from streamminer.sources.files.details import Details
from streamminer.sources.files.grouping import gather
from streamminer.sources.files.numbers import to_number
from streamminer.sources.files.receipts import Receipts, plural
from streamminer.sources.files.recognition import MARKS, totals_row
from streamminer.sources.files.tables import (
    BLANK,
    Column,
    Table,
    cell_error,
    other_columns,
    stack_marks,
)

_ANY_MARK = {word: held for marks in MARKS for word, held in marks.items()}


def read_one_hot(table: Table, positions: list[int], details: Details) -> Receipts:
    """Read each row as a basket, even one with no mark. Any number above 0 is a mark."""
    notes = [f"One-hot table of {plural(len(positions), 'item')}{other_columns(table, positions)}."]
    if marks := table.marks(positions):
        details.read_with([])
        rows, places, count = marks
        receipts = np.arange(count, dtype=np.int32)
    else:
        columns = details.read_with([0, *positions])
        cells = [columns[at] for at in positions]
        kept = _basket_rows(table, cells) & ~totals_row(columns[0], notes)
        receipts = np.where(kept, np.cumsum(kept) - 1, BLANK).astype(np.int32)
        rows, places, _ = stack_marks([_marked_rows(table, each.only(kept)) for each in cells], 0)
        rows, count = receipts[rows].astype(np.int64), int(kept.sum())
    items = [table.labels[at] for at in positions]
    marked = gather(rows, count, places, items)
    baskets = Baskets.from_ids(marked.offsets, marked.item_ids, items)
    return details.added_to(baskets, receipts, notes)


def _marked_rows(table: Table, column: Column) -> Int64s:
    held = []
    for code, value in enumerate(column.values):
        word = str(value).lower()
        amount = _ANY_MARK.get(word, to_number(word, "comma" if "," in word else "point"))
        if np.isnan(amount):
            raise InputError(cell_error(table, column, code, "where a one-hot table has 0 or 1"))
        held.append(amount > 0)
    return np.flatnonzero(np.array([*held, False])[column.codes])


def _basket_rows(table: Table, columns: list[Column]) -> Mask:
    """Tell baskets from a file's empty rows."""
    kept: Mask = np.logical_or.reduce([column.codes != BLANK for column in columns])
    empty_lines = None if kept.all() else table.empty_lines()
    if empty_lines is None:
        return np.ones_like(kept)
    words = {str(value).lower() for column in columns for value in column.values}
    if all(_ANY_MARK.get(word, True) for word in words):  # An empty cell is its way to say no.
        kept[: len(empty_lines)] = ~empty_lines[: len(kept)]
    return kept
