"""Recognising a table's shape, and handing it to the reader for that shape."""

import re
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files.basket_lines import read_basket_lines
from streamminer.sources.files.basket_rows import (
    MARKS,
    is_list,
    read_lists,
    read_one_hot,
    read_padded,
)
from streamminer.sources.files.details import Details
from streamminer.sources.files.headers import flagged, header_evidence, header_key, named, with_role
from streamminer.sources.files.item_rows import item_position, read_item_rows
from streamminer.sources.files.receipts import Receipts, listed
from streamminer.sources.files.tables import Table
from streamminer.sources.files.text import TITLE_ROWS, Text

Rows = Sequence[Sequence[Any]]

_ENOUGH_ROWS = 5
"""Fewer rows than this can look like a table by chance."""
_ROW_LABEL = re.compile("|id|no|row(id|no|number)?|index|unnamed0")
_LISTING = re.compile(r".*(s|list|set|purchased|bought)")


def read_text(text: Text, settings: FileSettings, *, times: bool) -> Receipts:
    """Read delimited text of any shape."""
    at = _header_row(text, settings)
    names = [] if at is None else without_padding(text.head[at])
    start = 0 if at is None else at + 1
    if _is_basket_lines(text, names, start, settings):
        if settings.segment_by:
            raise InputError("has one basket a line, and no column for --segment-by")
        labelled = bool(names) and _labels(names, [], settings)[:1] == [0]
        return read_basket_lines(text, settings, start, labelled=labelled or _counts(names))
    from streamminer.sources.files.polars_tables import TextTable

    names = names or [str(at + 1) for at in range(max(map(len, text.head), default=1))]
    return read_table(TextTable(text, names, start), settings, times=times)


def read_table(table: Table, settings: FileSettings, *, times: bool) -> Receipts:
    """Read named columns of any shape."""
    names, head, shape = table.names, table.head, settings.shape
    if not names:
        raise InputError("has no columns")
    labels = _labels(names, head, settings)
    cells = sorted(set(range(len(names))) - set(labels))
    if cells and (shape == "onehot" or not (shape or settings.item_column)):
        marked = _marked_columns(names, head)
        if marked or shape:
            return read_one_hot(table, marked or cells, Details(table, settings, times=times))
    item = item_position(table, settings)
    if (listing := _listing(table, item, settings)) is not None:
        return read_lists(table, listing, Details(table, settings, times=times), settings)
    slots = [] if settings.item_column else with_role(names, "slot")
    padded = shape in ("baskets", "numbered") or len(slots) > 1
    if shape == "items" or (not padded and (item is not None or settings.item_column)):
        return read_item_rows(table, settings, times=times)
    cells = slots or [at for at in cells if at or shape != "numbered"]
    if not cells or (
        not padded and _is_tabular([[row[at] for at in cells] for row in head], names)
    ):
        raise InputError(
            f"has no usual item column; pass --item-column and --basket-column with some of:"
            f" {listed(names)}; or pass --shape attributes, onehot or baskets"
        )
    return read_padded(table, cells, Details(table, settings, times=times), settings)


def without_padding(row: list[str]) -> list[str]:
    """Cut the empty cells off the end of a row."""
    return row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)]


def widest_row(text: Text) -> int:
    """Find the first row that is as full as a table's header, below any title."""
    widths = [sum(map(bool, row)) for row in text.head[:TITLE_ROWS]]
    return next(
        (
            at
            for at, width in enumerate(widths)
            if width >= max(widths) - 1 and width > min(1, max(widths) - 1)
        ),
        0,
    )


def _header_row(text: Text, settings: FileSettings) -> int | None:
    rows = text.head[:TITLE_ROWS]
    if not rows:
        return None
    evidence = [header_evidence(row, settings) for row in rows]
    best = evidence.index(max(evidence))
    first = next((at for at, row in enumerate(rows) if any(row)), 0)
    if evidence[best] > 1 and (best == first or not _recurs(rows[best], text.head[:best])):
        return best
    if _is_plain_header(without_padding(rows[first]), text.head[first + 1 :]):
        return first
    if settings.shape in ("baskets", "numbered"):
        return None
    at = widest_row(text)
    names, below = without_padding(rows[at]), [row for row in text.head[at + 1 :] if any(row)]
    if settings.shape in ("onehot", "attributes") or _marked_columns(names, below):
        return at
    if flagged(settings) and not all(map(str.isdecimal, flagged(settings))):
        return at
    if _recurs(names, below) or any(re.fullmatch(r"[-\d.,]+", name) for name in names):
        return None
    return at if settings.shape or flagged(settings) or _is_tabular(below, names) else None


def _is_plain_header(row: list[str], below: Rows) -> bool:
    """Whether a row is ``items`` alone, ``id,items``, or the ``0,1,2`` that pandas writes."""
    if len(row) <= 2 and with_role(row, "item", "slot")[-1:] == [len(row) - 1]:
        return not _recurs(row, below)
    numbers = row[1:] if row[:1] == [""] else row
    counts_up = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
    return counts_up and any(cell and not cell.isdecimal() for other in below for cell in other)


def _recurs(row: Sequence[str], others: Rows) -> bool:
    return not set(filter(None, row)).isdisjoint(cell for other in others for cell in other)


def _is_basket_lines(text: Text, names: list[str], start: int, settings: FileSettings) -> bool:
    rows = [row for row in text.head[start:] if any(row)]
    if not names:
        if settings.shape or flagged(settings):
            return settings.shape in ("baskets", "numbered")
        if _has_ids_and_items(rows):
            raise InputError(
                "has no header, and its first column repeats as receipt ids do; pass"
                " --basket-column 1 --item-column 2, or --shape baskets for one basket a line"
            )
        return True
    if flagged(settings) or settings.shape in ("items", "onehot", "attributes"):
        return False
    if _labels(names, [], settings) not in ([], [0]) or settings.segment_by:
        return False
    overflows = sum(len(without_padding(row)) > len(names) for row in rows)
    listing = len(names) <= 2 and overflows > 0 and _LISTING.fullmatch(header_key(names[-1]))
    slots = len(with_role(names, "slot")) > 1 or names[-2:] == [
        str(len(names) - 2 - (not names[0])),
        str(len(names) - 1 - (not names[0])),
    ]
    alone = len(names) == 1 and overflows > 0
    return bool(settings.shape or listing or alone or slots) and not _marked_columns(names, rows)


def _counts(names: list[str]) -> bool:
    """Whether the first column counts the items in the others: ``Item(s),Item 1,Item 2``."""
    slots = with_role(names, "slot")
    return len(slots) > 1 and slots[0] == 1


def _has_ids_and_items(rows: Rows) -> bool:
    """Whether rows of one width start with a number that repeats, and go on with text."""
    ids = [row[0] for row in rows]
    return (
        len(rows) >= _ENOUGH_ROWS
        and _is_tabular(rows, rows[0])
        and all(re.fullmatch(r"\D{0,4}\d+", cell) for cell in ids)
        and 1 < len(set(ids)) < len(ids)
        and (len(rows[0]) == 2 or any(not cell.isdecimal() for row in rows for cell in row[1:]))
        and sum(first != second for first, second in pairwise(ids)) > 0
    )


def _is_tabular(rows: Rows, names: Sequence[str]) -> bool:
    """Whether each column holds its own kind of value, as no table of baskets does."""
    if len(rows) < 2 or len(names) < 2 or any(len(row) < len(names) for row in rows):
        return False
    columns = [{str(row[at]) for row in rows} - {""} for at in range(min(len(names), 30))]
    filled = sum(str(cell) != "" for row in rows for cell in row[: len(names)])
    if filled < 0.8 * len(rows) * len(names):
        return False
    numeric = [all(re.fullmatch(r"\D{0,4}[-\d.,:/ ]+", cell) for cell in each) for each in columns]
    if any(numeric) and not all(numeric):
        return True
    apart = sum(first.isdisjoint(second) for first, second in combinations(columns, 2))
    if all(numeric):
        return not any(re.fullmatch(r"\D{0,4}\d+", name) for name in names)
    return len(rows) >= _ENOUGH_ROWS and 4 * apart > len(columns) * (len(columns) - 1)


def _labels(names: list[str], head: Rows, settings: FileSettings) -> list[int]:
    """Find the columns that describe a row's basket, and hold none of its items."""
    asked = [*settings.basket_column, *filter(None, [settings.time_column])]
    found = {named(names, name, "--basket-column") for name in asked}
    found.update(with_role(names, "receipt", "customer", "store", "time", "date"))
    if _ROW_LABEL.fullmatch(header_key(names[0])):
        found.add(0)
    return sorted(found)


def _marked_columns(names: list[str], head: Rows) -> list[int]:
    """Find a one-hot table's items: every column but its labels must hold one kind of mark."""
    rows = [row for row in head if len(row) >= len(names)]
    if not rows or len(rows) < len(head) or any(map(is_list, rows[0])):
        return []
    if len(rows) > 2 and header_key(str(rows[-1][0])).endswith("total"):
        rows = rows[:-1]
    words = [{str(cell).lower() for cell in cells} - {""} for cells in zip(*rows, strict=False)]
    for marks in MARKS:
        marked = [at for at, name in enumerate(names) if name and words[at] <= marks.keys()]
        others = set(range(len(names))).difference(marked)
        if (
            not any(words[at] for at in marked)
            or {name.lower() for name in names} <= marks.keys()
            and len(names) < 2
        ):
            continue
        labels = set(_labels(names, head, FileSettings()))
        if len(marked) > 1 and len(words[0]) == len(rows):
            labels.add(0)
        ids = with_role(names, "receipt") + [0] * bool(_ROW_LABEL.fullmatch(header_key(names[0])))
        if others <= labels and not set(with_role(names, "item", "quantity")) & (
            others | set(marked) if ids else others
        ):
            return [at for at in marked if at not in ids]
    return []


def _listing(table: Table, item: int | None, settings: FileSettings) -> int | None:
    """Find the column that lists each row's whole basket."""
    names, head = table.names, table.head
    places = range(len(names)) if not settings.item_column or item is None else [item]
    lists = [at for at in places if any(is_list(row[at]) for row in head)]
    if len(lists) > 1 and item not in lists:
        choices = listed(names[at] for at in lists)
        raise InputError(f"has several columns of lists; pass --item-column with one of: {choices}")
    if lists:
        return item if item in lists else lists[0]
    if item is None or settings.shape == "items" or len(with_role(names, "slot")) > 1:
        return None
    ids = [named(names, name, "--basket-column") for name in settings.basket_column]
    ids = ids or with_role(names, "receipt")[:1]
    several = sum(bool(re.search(r"[,;|]|^[\[{]", str(row[item]))) for row in head)
    one_row_each = len({tuple(row[at] for at in ids) for row in head}) == len(head) or not ids
    plural = _LISTING.fullmatch(header_key(names[item]))
    if one_row_each and (2 * several > len(head) > 1 or (plural and several) or len(names) == 1):
        return item
    return None
