"""Tables of one basket a row: one-hot, padded, or with a list in a cell."""

import ast
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.kernels import Int32s, Int64s
from streamminer.settings.files import FileSettings
from streamminer.sources.files.details import Details
from streamminer.sources.files.grouping import gather
from streamminer.sources.files.headers import header_key
from streamminer.sources.files.numbers import to_number
from streamminer.sources.files.receipts import Receipts, listed, plural
from streamminer.sources.files.spellings import as_items, with_one_spelling
from streamminer.sources.files.tables import BLANK, Column, Table, cell_error, stack_marks

MARKS = [
    {"1": True, "1.0": True, "0": False, "0.0": False, "?": False},
    {"true": True, "false": False},
    {"t": True, "f": False, "?": False},
    {"yes": True, "no": False},
    {"y": True, "n": False},
    {"x": True},
]
"""The ways in which a one-hot table says that a basket holds an item, or does not."""

_ANY_MARK = {word: held for marks in MARKS for word, held in marks.items()}


def read_one_hot(table: Table, positions: list[int], details: Details) -> Receipts:
    """Read a column for each item. Every row is a basket, even one with no mark."""
    notes = [f"One-hot table of {plural(len(positions), 'item')}{_except(table, positions)}."]
    marks = table.marks(positions)
    labels = [at for at in range(len(table.names))[:1] if at not in positions]
    columns = details.read_with([] if marks else positions + labels)
    rows, places, height = marks or _text_marks(table, [columns[at] for at in positions])
    kept = np.ones(height, np.bool_)
    if not marks:
        kept = _basket_rows(table, [columns[at] for at in labels + positions], bool(labels), notes)
    receipts = np.where(kept, np.cumsum(kept) - 1, BLANK).astype(np.int32)
    labelled = getattr(table, "labels", table.names)
    items = [labelled[at] for at in positions]
    raw = gather(rows if marks else receipts[rows], int(kept.sum()), places.astype(np.int32), items)
    return details.added_to(Baskets.from_ids(raw.offsets, raw.item_ids, items), receipts, notes)


def read_padded(
    table: Table, positions: list[int], details: Details, settings: FileSettings
) -> Receipts:
    """Read a row's cells as its items."""
    notes = [f"One basket a row{_except(table, positions)}."]
    columns = details.read_with(positions)
    items = as_items(
        stacked([columns[at] for at in positions]), notes, keep_case=settings.keep_case
    )
    rows = np.arange(len(columns[positions[0]].codes), dtype=np.int32)
    baskets = gather(np.tile(rows, len(positions)), len(rows), items.codes, items.values)
    return _filled(baskets, details, notes)


def read_lists(table: Table, position: int, details: Details, settings: FileSettings) -> Receipts:
    """Read a column that holds a list in each cell, or text such as ``bread, milk``."""
    notes = [f"One basket a row, listed in {listed([table.names[position]])}."]
    if any(is_list(row[position]) for row in table.head):
        details.read_with([])
        baskets = table.lists(position)
        return details.added_to(baskets, np.arange(len(baskets), dtype=np.int32), notes)
    column = details.read_with([position])[position]
    cells = list(map(str, column.values))
    separator = max(",;|", key=lambda mark: sum(mark in cell for cell in cells))
    distinct = Baskets.from_lists([*(_split(cell, separator) for cell in cells), ()])
    baskets = distinct.take(
        np.where(column.codes == BLANK, len(cells), column.codes.astype(np.int64))
    )
    if not settings.keep_case:
        baskets = with_one_spelling(baskets, notes)
    return _filled(baskets, details, notes)


def is_list(cell: Any) -> bool:
    """Whether a frame's cell holds several items."""
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def stacked(columns: Sequence[Column]) -> Column:
    """Put columns end to end."""
    values: list[Any] = []
    codes: list[Int32s] = []
    for column in columns:
        codes.append(np.where(column.codes == BLANK, BLANK, column.codes + len(values)))
        values.extend(column.values)
    return Column("", np.concatenate(codes), values).merged(values)


def _filled(baskets: Baskets, details: Details, notes: list[str]) -> Receipts:
    rows = np.where(baskets.sizes > 0, np.arange(len(baskets)), BLANK).astype(np.int32)
    return details.added_to(baskets, rows, notes).without_empty()


def _except(table: Table, positions: list[int]) -> str:
    others = sorted(set(range(len(table.names))) - set(positions))
    names = [table.names[at] or f"column {at + 1}" for at in others]
    return f"; not items: {listed(names)}" if names else ""


def _split(cell: str, separator: str) -> list[Any]:
    if re.match(r"[\[({]\s*['\"]", cell):
        try:
            return list(ast.literal_eval(cell))
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            raise InputError(f"has a list that cannot be read: {listed([cell])}") from None
    return (cell[1:-1] if cell[0] + cell[-1] in ("[]", "{}") else cell).split(separator)


def _text_marks(table: Table, columns: list[Column]) -> tuple[Int64s, Int64s, int]:
    rows = []
    for column in columns:
        held = [_is_held(table, column, code) for code in range(len(column.values))]
        rows.append(np.flatnonzero(np.array([*held, False])[column.codes]))
    return stack_marks(rows, len(columns[0].codes))


def _is_held(table: Table, column: Column, code: int) -> bool:
    word = str(column.values[code]).lower()
    amount = _ANY_MARK.get(word, to_number(word, "comma" if "," in word else "point"))
    if np.isnan(amount):
        raise InputError(cell_error(table, column, code, "where a one-hot table has 0 or 1"))
    return amount > 0


def _basket_rows(table: Table, columns: list[Column], labelled: bool, notes: list[str]) -> Any:
    """Tell baskets from a file's empty rows, and from a row of totals."""
    kept = np.logical_or.reduce([column.codes != BLANK for column in columns])
    empty_lines = None if kept.all() else table.empty_lines()
    words = {str(value).lower() for column in columns for value in column.values}
    if empty_lines is None:
        kept[:] = True
    elif all(_ANY_MARK.get(word, True) for word in words):  # Blank is its way to say no.
        kept[: len(empty_lines)] = ~empty_lines[: len(kept)]
    for code, label in enumerate(columns[0].values if labelled else []):
        if isinstance(label, str) and len(label) > 4 and header_key(label).endswith("total"):
            kept &= columns[0].codes != code
            notes.append(f"Left out the row of totals, {listed([label])}.")
    return kept
