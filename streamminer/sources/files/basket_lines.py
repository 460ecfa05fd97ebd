"""Text of one basket a line."""

import re
from itertools import chain, pairwise

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files.receipts import Receipts, listed, plural
from streamminer.sources.files.spellings import with_one_spelling
from streamminer.sources.files.text import HEAD_ROWS, TITLE_ROWS, Text

_SURE_ROWS = 10  # So many first cells do not count up by chance.
_LABEL = re.compile(r"\s*(\D{0,12}?)(\d{1,18})\s*")
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.*\S)", re.MULTILINE)


def read_basket_lines(
    text: Text, settings: FileSettings, start: int, *, labelled: bool
) -> Receipts:
    """Read each line from ``start`` on as a basket, after its first cell if ``labelled``."""
    notes = ["One basket a line."]
    rows = list(text.rows())
    start = start or _title_rows(rows, notes)
    rows = rows[start:]
    if text.separator == " " and re.search("^[#%@]", text.body, re.MULTILINE):
        rows = [row for row in rows if not row or row[0][:1] not in "#%@"]
    first = None if labelled or settings.shape else _first_numbered(text, rows)
    if labelled or settings.shape == "numbered" or first is not None:
        notes[0] = "One basket a line; its first cell is a number or id, not an item."
        if first:
            notes.append(f"Left out {plural(first, 'line')} above the first number.")
        rows = [row[1:] for row in rows[first:]]
    if text.separator == "," and _all_quoted(rows):
        rows = [row[0].split(",") for row in rows if row]
    baskets = Baskets.from_lists(filter(None, rows))
    if names := dict(_SPMF_NAME.findall(text.preamble)):
        items = [names.get(str(item), item) for item in baskets.items]
        baskets = Baskets.from_ids(baskets.offsets, baskets.item_ids, items)
    if not settings.keep_case:
        baskets = with_one_spelling(baskets, notes)
    return Receipts(baskets, None, None, notes).without_empty()


def _title_rows(rows: list[list[str]], notes: list[str]) -> int:
    """Count the lines of a title: phrases that no basket holds, above an empty line."""
    filled = [[cell for cell in row if cell.strip()] for row in rows[:TITLE_ROWS]]
    end = next((at for at, row in enumerate(filled) if not row), 0)
    title = list(chain.from_iterable(filled[:end]))
    below = filled[end + 1 :]
    is_title = (
        0 < end <= 5
        and len(below) > 1
        and all(below[:2])
        and all(len(row) == 1 or row[0].rstrip().endswith(":") for row in filled[:end])
        and any(" " in cell.strip() for cell in title)
        and set(title).isdisjoint(chain.from_iterable(rows[end:]))
    )
    if not is_title:
        return 0
    notes.append(f"Left out {plural(end, 'line')} of title: {listed(title)}.")
    return end


def _first_numbered(text: Text, rows: list[list[str]]) -> int | None:
    """Find where the numbered lines begin, below any header."""
    numbered = (at for at, row in enumerate(rows[:5]) if row and _LABEL.fullmatch(row[0]))
    first = next(numbered, None)
    if first is None or (any(map(any, rows[:first])) and len(rows) - first < _SURE_ROWS):
        return None
    return first if _numbered(text, rows[first:]) else None


def _numbered(text: Text, rows: list[list[str]]) -> bool:
    """Whether the first cells number the lines: 1, 2, 3, or T100, T200, T300."""
    labels: list[tuple[str, int]] = []
    for row in rows:
        if any(row):
            if not (label := _LABEL.fullmatch(row[0])):
                return False
            if labels and (label[1] != labels[-1][0] or int(label[2]) <= labels[-1][1]):
                return False
            labels.append((label[1], int(label[2])))
    steps = {second - first for (_, first), (_, second) in pairwise(labels)}
    if not steps or not any(row[1:] for row in rows):
        return False
    prefix, counts_up = labels[0][0], steps == {1}
    others = (_LABEL.fullmatch(cell) for row in rows[:HEAD_ROWS] for cell in row[1:])
    if not any(other and other[1] == prefix for other in others):  # No item looks like a label.
        return counts_up or len(labels) >= 5 or prefix != ""
    if len(labels) >= _SURE_ROWS:
        return counts_up or text.separator != " "
    if not counts_up or text.separator == " " or labels[0][1] > 1 or len(labels) < 3:
        return False
    raise InputError(
        "has first cells that count up, and could be row numbers or items;"
        " pass --shape numbered or --shape baskets"
    )


def _all_quoted(rows: list[list[str]]) -> bool:
    """Whether each basket was saved as one cell: ``"bread,milk"``."""
    if any(any(row[1:]) for row in rows):
        return False
    return 2 * sum("," in "".join(row) for row in rows) >= sum(map(any, rows))
