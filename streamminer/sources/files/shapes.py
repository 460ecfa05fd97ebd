"""Handing named columns to the reader for their shape."""

import re

from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files.basket_rows import read_attributes, read_lists, read_padded
from streamminer.sources.files.details import Details
from streamminer.sources.files.headers import named, with_role
from streamminer.sources.files.item_rows import item_position, read_item_rows
from streamminer.sources.files.one_hot import read_one_hot
from streamminer.sources.files.receipts import Receipts, listed
from streamminer.sources.files.recognition import (
    id_columns,
    is_list,
    is_plural,
    is_tabular,
    label_columns,
    marked_columns,
    refuse_unnamed_item_rows,
    repeats_marks,
    slot_columns,
)
from streamminer.sources.files.tables import BLANK, Table

_SEVERAL = re.compile(r"[,;|]|^[\[{]")
_FEW_ROWS = 50


def read_table(table: Table, settings: FileSettings, *, times: bool) -> Receipts:
    """Read named columns of any shape."""
    names, shape = table.names, settings.shape
    if not names:
        raise InputError("has no columns")
    details = Details(table, settings, times=times)
    asked_ids = [named(names, name, "--basket-column") for name in settings.basket_column]
    item = item_position(table, settings)
    slots = [] if settings.item_column else slot_columns(names)
    listing = _listing(table, None if slots else item, asked_ids, settings)

    if shape == "attributes" or (not shape and _wants_attributes(table, details, item, settings)):
        return read_attributes(table, details, [*asked_ids, *id_columns(names)])
    if shape == "items":
        return read_item_rows(table, details, settings)
    described = [*asked_ids, *details.named_positions, *[0] * (shape == "numbered")]
    labels = {*described, *label_columns(names)}
    cells = [at for at in range(len(names)) if at not in labels]
    if shape == "onehot" or not (shape or settings.item_column):
        marked = marked_columns(names, table.head, described) or (cells if shape else [])
        if marked:
            return read_one_hot(table, marked, details)
    if listing is not None:
        return read_lists(table, listing, details, settings)
    if item is not None and not (shape or slots):
        return read_item_rows(table, details, settings)
    if slots and not shape:
        refuse_unnamed_item_rows([[row[at] for at in slots] for row in table.head])
    if cells and (shape or slots or _could_be_padded(table, cells, asked_ids)):
        return read_padded(table, [at for at in slots or cells if at in cells], details, settings)
    raise InputError(
        f"has no item column; pass --item-column with one of: {listed(names)};"
        " or pass --shape attributes, --shape onehot or --shape baskets"
    )


def _wants_attributes(
    table: Table, details: Details, item: int | None, settings: FileSettings
) -> bool:
    """Whether columns were named as attributes, in a table that has no items to add them to."""
    if not details.attributes or settings.item_column or slot_columns(table.names):
        return False
    has_receipts = settings.basket_column or with_role(table.names, "receipt")
    has_visits = with_role(table.names, "customer") and details.time_positions
    has_lists = any(is_list(cell) for row in table.head[:1] for cell in row)
    return not has_lists and (item is None or not (has_receipts or has_visits))


def _could_be_padded(table: Table, cells: list[int], asked_ids: list[int]) -> bool:
    rows = [[row[at] for at in cells] for row in table.head]
    return (
        (len(cells) > 1 or len(table.names) == 1)
        and _has_one_row_each(table, asked_ids or id_columns(table.names))
        and not is_tabular([table.names[at] for at in cells], rows)
        and not repeats_marks(rows)
    )


def _has_one_row_each(table: Table, ids: list[int]) -> bool:
    keys = {tuple(str(row[at]) for at in ids) for row in table.head}
    return not ids or len(keys) == len(table.head)


def _listing(
    table: Table, item: int | None, asked_ids: list[int], settings: FileSettings
) -> int | None:
    """Find the column that lists each row's whole basket."""
    names, head = table.names, table.head
    places = [item] if settings.item_column and item is not None else range(len(names))
    lists = [at for at in places if any(is_list(row[at]) for row in head)]
    if item is None and len(lists) > 1:
        choices = listed(names[at] for at in lists)
        raise InputError(f"has several columns of lists; pass --item-column with one of: {choices}")
    if item is None or item in lists:
        return lists[0] if item is None and lists else item
    ids = asked_ids or with_role(names, "receipt")[:1]
    several = sum(bool(_SEVERAL.search(str(row[item]))) for row in head)
    is_listed = 2 * several > len(head) > 1 or (several > 0 and is_plural(names[item]))
    if not ids and not is_plural(names[item]) and with_role(names, "customer"):
        return None
    is_listed = is_listed and _has_one_row_each(table, ids)
    return item if len(names) == 1 or (is_listed and _lists_throughout(table, item, ids)) else None


def _lists_throughout(table: Table, item: int, ids: list[int]) -> bool:
    """Rows sorted by item begin like lists too, if the first name is ``Apples, red``."""
    if not ids or len(table.head) < _FEW_ROWS:
        return True
    cells, key = table.columns([item, ids[0]])
    several = sum(bool(_SEVERAL.search(str(cell))) for cell in cells.values)
    return 2 * several > len(cells.values) or len(key.values) == (key.codes != BLANK).sum()
