"""Finding the header of delimited text, and telling a table from one basket a line."""

import re
from collections.abc import Sequence
from itertools import chain
from statistics import mode

from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files.basket_lines import read_basket_lines
from streamminer.sources.files.headers import flagged, header_evidence, with_role
from streamminer.sources.files.receipts import Receipts, plural
from streamminer.sources.files.recognition import (
    MARKS,
    Rows,
    id_columns,
    is_plural,
    is_tabular,
    label_columns,
    marked_columns,
    refuse_unnamed_item_rows,
    repeats_marks,
    slot_columns,
)
from streamminer.sources.files.shapes import read_table
from streamminer.sources.files.tables import Table
from streamminer.sources.files.text import HEAD_ROWS, TITLE_ROWS, Text

_LINE_SHAPES = "baskets", "numbered"


def read_text(text: Text, settings: FileSettings, *, times: bool) -> Receipts:
    """Read delimited text of any shape."""
    header = _header_row(text, settings)
    names, start = ([], 0) if header is None else (_unpadded(text.head[header]), header + 1)
    if _is_basket_lines(names, _filled(text.head[start:]), settings):
        # A header's first column may hold ids, or the count of items that some exports give.
        labelled = id_columns(names) == [0] or slot_columns(names)[:1] == [1]
        receipts = read_basket_lines(text, settings, start, labelled=labelled)
    else:
        receipts = read_table(as_table(text, header), settings, times=times)
    if above := len(_filled(text.head[: header or 0])):
        receipts.notes.append(f"Left out {plural(above, 'line')} above the header.")
    if comments := len(re.findall(r"^[ \t]*(?:[#%]|@(?![A-Z]{4}))", text.preamble, re.MULTILINE)):
        receipts.notes.append(f"Left out {plural(comments, 'line')} of comment at the top.")
    return receipts


def as_table(text: Text, header: int | None) -> Table:
    """Take the rows below a header as a table. With no header, columns go by their numbers."""
    from streamminer.sources.files.polars_tables import TextTable

    if header is None:
        return TextTable(text, [str(at + 1) for at in range(max(map(len, text.head)))], 0)
    return TextTable(text, _unpadded(text.head[header]), header + 1)


def first_full_row(text: Text) -> int:
    """Find the first row that is as wide as most are, which a title is not."""
    widths = [len(_unpadded(row)) for row in text.head]
    usual = mode([width for width in reversed(widths) if width > 1] or [1])
    return next((at for at, width in enumerate(widths[:TITLE_ROWS]) if width >= usual), 0)


def _header_row(text: Text, settings: FileSettings) -> int | None:
    rows = text.head[:TITLE_ROWS]
    evidence = [
        0 if _lists_numbered_items(text, row) else header_evidence(row, settings) for row in rows
    ]
    best = evidence.index(max(evidence))
    if evidence[best] > 1 and (with_role(rows[best], "item", "slot") or _is_apart(text, best)):
        return best
    first = next((at for at, row in enumerate(rows) if any(row)), 0)
    for at in first, first_full_row(text):
        if _is_bare_header(text, at) and not _lists_numbered_items(text, rows[at]):
            return at
    if settings.shape in _LINE_SHAPES:
        return None
    at = first_full_row(text)
    names, below = _unpadded(rows[at]), _filled(text.head[at + 1 :])
    if marked_columns(names, below):
        return _one_hot_header(names, at, settings)
    wanted = [name for name in flagged(settings) if not name.isdecimal()]
    if wanted or settings.shape in ("onehot", "attributes"):
        return at
    if not _is_apart(text, at) or any(re.fullmatch(r"\D{0,4}[-\d.,]+", name) for name in names):
        return None
    return at if is_tabular(names, below) else None


def _lists_numbered_items(text: Text, row: list[str]) -> bool:
    """Whether ``item7,item2`` or ``SKU1,SKU2`` is a basket, though headers are spelled so too."""
    row = _unpadded(row)
    if not (slots := with_role(row, "slot")) or label_columns(row):
        return False
    others = [other for other in map(_unpadded, text.head) if other != row]
    cells = dict.fromkeys(chain.from_iterable(others))
    if not with_role(list(cells)[:HEAD_ROWS], "slot"):
        return False
    numbers = [re.sub(r"\D", "", row[at]).lstrip("0") or "0" for at in slots]
    first = int(numbers[0] != "0")
    return (
        numbers != [str(first + at) for at in range(len(slots))]
        or row != _unpadded(next(other for other in text.head if with_role(other, "slot")))
        or len(row) < max(2, *map(len, others))
        or not cells.keys().isdisjoint(row)
    )


def _one_hot_header(names: list[str], at: int, settings: FileSettings) -> int | None:
    if settings.shape or not any({name.lower() for name in names} <= set(each) for each in MARKS):
        return at
    if len(names) > 2:
        raise InputError("holds marks such as 0 and 1, but no header that names their items")
    return None


def _is_bare_header(text: Text, at: int) -> bool:
    """Whether a row is ``items`` alone, ``id,items``, or the ``0,1,2`` that pandas writes."""
    row = _unpadded(text.head[at])
    if len(row) <= 2 and with_role(row, "item", "slot")[-1:] == [len(row) - 1]:
        return _is_apart(text, at)
    below = (cell for other in text.head[at + 1 :] for cell in other[1:] if cell)
    is_numbered = bool(slot_columns(row)) and row[-1].isdecimal()
    return is_numbered and (row[0] == "" or not any(map(str.isdecimal, below)))


def _is_apart(text: Text, at: int) -> bool:
    """Whether no other row has any of this row's cells."""
    others = (cell for row in (*text.head[:at], *text.head[at + 1 :]) for cell in row)
    return set(filter(None, text.head[at])).isdisjoint(others)


def _is_basket_lines(names: list[str], rows: Rows, settings: FileSettings) -> bool:
    if flagged(settings) or settings.shape not in (None, *_LINE_SHAPES):
        return False
    if not names and not settings.shape:
        refuse_unnamed_item_rows(rows)
        if repeats_marks(rows):
            raise InputError(
                "looks like a one-hot table, but has cells other than 0 and 1 below its first"
                " row; pass --shape onehot, or --shape baskets if each line lists items"
            )
    if label_columns(names) != id_columns(names[:1]):
        return False
    if settings.shape or not names:
        return True
    if slot_columns(names):
        return not marked_columns(names, rows)
    longer = any(len(_unpadded(row)) > len(names) for row in rows)
    return longer and (len(names) == 1 or (len(names) == 2 and is_plural(names[1])))


def _unpadded(row: Sequence[str]) -> list[str]:
    return list(row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)])


def _filled(rows: list[list[str]]) -> list[list[str]]:
    return [row for row in rows if any(row)]
