"""What a table says about each receipt besides its items: its time, segment and attributes."""

from collections.abc import Sequence

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int32s
from streamminer.settings.files import FileSettings
from streamminer.sources.files.headers import named, position, with_role
from streamminer.sources.files.receipts import Receipts, listed
from streamminer.sources.files.row_times import earliest, row_times, time_positions
from streamminer.sources.files.tables import Column, Table


class Details:
    """The columns that describe receipts, read in one pass with those that hold their items."""

    def __init__(self, table: Table, settings: FileSettings, *, times: bool) -> None:
        self._table = table
        self._settings = settings
        self.time_positions = time_positions(table, settings)
        self._timed = self.time_positions if times else []
        self._segment = _segment_position(table.names, settings.segment_by)
        self._columns: dict[int, Column] = {}

    @property
    def positions(self) -> list[int]:
        """The columns that are needed."""
        return self._timed + self._segment

    def read_with(self, positions: Sequence[int]) -> dict[int, Column]:
        """Read these columns along with the details."""
        if wanted := list(dict.fromkeys([*positions, *self.positions])):
            self._columns = dict(zip(wanted, self._table.columns(wanted), strict=True))
        return self._columns

    def added_to(self, baskets: Baskets, receipts: Int32s, notes: list[str]) -> Receipts:
        """Describe baskets, given the one that each row belongs to, or a negative number."""
        times_us = segments = None
        if timed := [self._columns[at] for at in self._timed]:
            notes.append(f"Times from {' and '.join(listed([each.name]) for each in timed)}.")
            rows_us = row_times(self._table, timed, self._settings, receipts >= 0, exact=True)
            has_rows = np.bincount(receipts + 1, minlength=len(baskets) + 1)[1:] > 0
            times_us = earliest(self._table, rows_us, receipts, has_rows)
        for at in self._segment:
            column = self._columns[at]
            values = [*(as_text(value) for value in column.values), ""]
            segments = [values[code] for code in column.firsts(receipts, len(baskets)).tolist()]
        return Receipts(baskets, times_us, segments, notes)


def as_text(value: object) -> str:
    """Write a cell as it would be typed: 12, even where its column holds floats."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _segment_position(names: list[str], wanted: str | None) -> list[int]:
    if wanted is None:
        return []
    if wanted == "store" and position(names, wanted) is None and with_role(names, "store"):
        return with_role(names, "store")[:1]
    return [named(names, wanted, "--segment-by")]
