"""Tables of one basket a row: padded, with a list in a cell, or of attributes."""

import ast
import re
from collections import Counter
from typing import Any

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files.details import Details
from streamminer.sources.files.grouping import gather
from streamminer.sources.files.receipts import Receipts, listed
from streamminer.sources.files.recognition import is_list, totals_row
from streamminer.sources.files.refunds import signs, status_positions
from streamminer.sources.files.spellings import as_items, with_one_spelling
from streamminer.sources.files.tables import BLANK, Table, other_columns, stacked

_COUNT = re.compile(r"^\d+ ?[xX\u00d7] +| [xX\u00d7] ?\d+$")


def read_padded(
    table: Table, positions: list[int], details: Details, settings: FileSettings
) -> Receipts:
    """Read a row's cells as its items."""
    notes = [f"One basket a row{other_columns(table, positions)}."]
    columns = details.read_with(positions)
    cells = stacked([columns[at] for at in positions])
    items = as_items(cells, notes, keep_case=settings.keep_case)
    rows = np.arange(len(columns[positions[0]].codes), dtype=np.int32)
    baskets = gather(np.tile(rows, len(positions)), len(rows), items.codes, items.values)
    return _described(baskets, details, notes).without_empty()


def read_lists(table: Table, position: int, details: Details, settings: FileSettings) -> Receipts:
    """Read a column that holds a list in each cell, or text such as ``bread, milk``."""
    notes = [f"One basket a row, listed in {listed([table.names[position]])}."]
    if any(is_list(row[position]) for row in table.head):
        details.read_with([])
        baskets = table.lists(position)  # An empty list counts too, and so needs its time.
        return details.added_to(baskets, np.arange(len(baskets), dtype=np.int32), notes)
    statuses = status_positions(table, position)
    columns = details.read_with([position, *statuses])
    column, rows = columns[position], np.arange(len(columns[position].codes), dtype=np.int32)
    if (signed := signs([columns[at] for at in statuses], rows, notes)) is not None:
        column = column.only(signed > 0)
    cells = list(map(str, column.values))
    separator = max(",;|", key=lambda mark: sum(mark in cell for cell in cells))
    distinct = Baskets.from_lists([(), *(_split(cell, separator) for cell in cells)])
    baskets = _without_counts(distinct, notes).take(column.codes.astype(np.int64) - BLANK)
    if not settings.keep_case:
        baskets = with_one_spelling(baskets, notes)
    return _described(baskets, details, notes).without_empty()


def read_attributes(table: Table, details: Details, ids: list[int]) -> Receipts:
    """Read each cell as the item ``column=value``."""
    details.add_other_attributes(ids)
    if not details.attributes:
        raise InputError("has no column of attributes")
    columns = details.read_with(ids[:1])
    filled = np.logical_or.reduce([columns[at].codes != BLANK for at in details.attributes])
    notes = ["A table of attributes, one basket a row."]
    if ids:
        filled &= ~totals_row(columns[ids[0]].only(filled), notes)
    rows = np.where(filled, np.arange(len(filled)), BLANK).astype(np.int32)
    baskets = Baskets(np.zeros(len(rows) + 1, np.int64), np.empty(0, np.int32), [])
    return details.added_to(baskets, rows, notes, to_empty=True).without_empty()


def _described(baskets: Baskets, details: Details, notes: list[str]) -> Receipts:
    rows = np.where(baskets.sizes > 0, np.arange(len(baskets)), BLANK).astype(np.int32)
    return details.added_to(baskets, rows, notes)


def _without_counts(baskets: Baskets, notes: list[str]) -> Baskets:
    """Read ``2 x tea`` as tea, if tea also comes alone or with another count."""
    bare = [_COUNT.sub("", item) if isinstance(item, str) else item for item in baskets.items]
    forms = Counter(bare)
    if len(forms) == len(bare):
        return baskets
    pairs = zip(bare, baskets.items, strict=True)
    items = [name if forms[name] > 1 else item for name, item in pairs]
    notes.append("Read counts such as 2 x as no part of an item's name.")
    return Baskets.from_ids(baskets.offsets, baskets.item_ids, items)


def _split(cell: str, separator: str) -> list[Any]:
    if not re.match(r"[\[({]\s*['\"]", cell):
        return (cell[1:-1] if cell[0] + cell[-1] in ("[]", "{}") else cell).split(separator)
    try:
        items = ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        items = None
    if not is_list(items):
        raise InputError(f"has a list that cannot be read: {listed([cell])}")
    return list(items)
