"""Rows that a till marks as refunded, voided, or as no item at all."""

import re
from collections.abc import Hashable

import numpy as np

from streamminer.kernels import Floats, Int32s
from streamminer.sources.files.headers import header_key, with_role
from streamminer.sources.files.receipts import listed, plural
from streamminer.sources.files.tables import BLANK, Column, Table

_REFUND = re.compile("(refund|return)(ed)?")
_VOID = re.compile("void(ed)?|cancell?ed")
_NO = {"", "0", "f", "false", "n", "no", "na", "none", "null"}


def status_positions(table: Table, item: int) -> list[int]:
    """Find the columns that may say that a row is no purchase."""
    likely = (at for at in with_role(table.names, "status", "cancelled", "void") if at != item)
    return [at for at in likely if all(isinstance(row[at], Hashable) for row in table.head)]


def signs(columns: list[Column], receipts: Int32s, notes: list[str]) -> Floats | None:
    """Give each row 1 for a purchase, -1 for a refund and 0 otherwise, unless all are purchases."""
    found = None
    for column in columns:
        by_value = _signs_by_value(column)
        if min(by_value, default=1) == 1:
            continue
        codes = column.codes
        if not with_role([column.name], "void"):  # An order's status may be on its first row only.
            firsts = np.append(column.firsts(receipts, int(receipts.max()) + 1), BLANK)
            codes = np.where(codes == BLANK, firsts[receipts], codes)
        by_row = np.array([*by_value, 1.0])[codes]
        rows = plural(int(np.count_nonzero(by_row < 1)), "row")
        notes.append(f"Going by {listed([column.name])}, took {rows} as no purchase.")
        found = by_row if found is None else np.minimum(found, by_row)
    return found


def _signs_by_value(column: Column) -> list[int]:
    words = list(map(header_key, column.texts()))
    if not with_role([column.name], "status"):
        return [int(word in _NO) for word in words]
    # Lightspeed puts a sale's lines between a row that sums them up and rows for its payments.
    framing = ("sale", "payment") if "saleline" in words else ()
    return [
        -1 if _REFUND.fullmatch(word) else int(not _VOID.fullmatch(word) and word not in framing)
        for word in words
    ]
