"""What a table says about each receipt besides its items: its time, segment and attributes."""

from collections.abc import Sequence

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.kernels import Int32s, Int64s
from streamminer.settings.files import FileSettings
from streamminer.sources.bins import Bins, parse_bins
from streamminer.sources.calendar import OF_TIME
from streamminer.sources.files.attributes import attribute_items, calendar_items, with_items
from streamminer.sources.files.headers import named, position, with_role
from streamminer.sources.files.receipts import Receipts, listed
from streamminer.sources.files.row_times import earliest, row_times, time_positions
from streamminer.sources.files.tables import BLANK, Column, Table


class Details:
    """The columns that describe receipts, read in one pass with those that hold their items."""

    def __init__(self, table: Table, settings: FileSettings, *, times: bool) -> None:
        names = table.names
        self._table = table
        self._settings = settings
        self._columns: dict[int, Column] = {}
        self.time_positions = time_positions(table, settings)
        self._calendar = [
            name for name in settings.attribute if name in OF_TIME and position(names, name) is None
        ]
        if self._calendar and not self.time_positions:
            raise InputError(f"has no times for {self._calendar[0]}; pass --time-column")
        self._times = times
        self._timed = self.time_positions if times or self._calendar else []
        self._segment = _segment_position(names, settings.segment_by)
        plain = [name for name in settings.attribute if name not in self._calendar]
        self.attributes: dict[int, Bins | None] = {
            named(names, name, "--attribute"): None for name in plain
        }
        for name, bins in parse_bins(settings.bin).items():
            self.attributes[named(names, name, "--bin")] = bins
        self._has_plain = bool(plain)

    @property
    def named_positions(self) -> list[int]:
        """The columns that the settings name as details."""
        timed = self.time_positions if self._settings.time_column else []
        return [*timed, *self._segment, *self.attributes]

    def add_other_attributes(self, ids: list[int]) -> None:
        """Take every column but ids and times as an attribute, unless the settings chose some."""
        if not self._has_plain:
            labels = {*ids, *self.time_positions, *self._segment}
            names = enumerate(self._table.names)
            others = (at for at, name in names if name and at not in labels)
            self.attributes = dict.fromkeys(others) | self.attributes

    def read_with(self, positions: Sequence[int], rough: Sequence[int] = ()) -> dict[int, Column]:
        """Read these columns along with the details."""
        needed = [*positions, *self._timed, *self._segment, *self.attributes]
        if wanted := list(dict.fromkeys([*needed, *rough])):
            columns = self._table.columns(wanted, set(rough).difference(needed))
            self._columns = dict(zip(wanted, columns, strict=True))
        return self._columns

    def added_to(
        self, baskets: Baskets, receipts: Int32s, notes: list[str], *, to_empty: bool = False
    ) -> Receipts:
        """Describe baskets, given the one that each row belongs to, or ``BLANK``.

        A basket with no item gets attributes only if ``to_empty``.
        """
        times_us = self._times_us(receipts, len(baskets), notes) if self._timed else None
        segments = self._segments(receipts, len(baskets)) if self._segment else None
        if self.attributes or self._calendar:
            if not to_empty:
                receipts = np.where(np.append(baskets.sizes, 0)[receipts] > 0, receipts, BLANK)
            items = self._attribute_items(receipts, times_us, notes)
            baskets = with_items(baskets, receipts, items)
        return Receipts(baskets, times_us if self._times else None, segments, notes)

    def _times_us(self, receipts: Int32s, count: int, notes: list[str]) -> Int64s:
        columns = [self._columns[at] for at in self._timed]
        notes.append(f"Times from {' and '.join(listed([each.name]) for each in columns)}.")
        rows_us = row_times(self._table, columns, self._settings, receipts != BLANK, exact=True)
        return earliest(self._table, rows_us, receipts, count)

    def _segments(self, receipts: Int32s, count: int) -> list[str]:
        column = self._columns[self._segment[0]]
        values = [*column.texts(), ""]
        return [values[code] for code in column.firsts(receipts, count).tolist()]

    def _attribute_items(
        self, receipts: Int32s, times_us: Int64s | None, notes: list[str]
    ) -> list[Column]:
        columns = [
            attribute_items(self._table, self._columns[at], receipts, bins, self._settings, notes)
            for at, bins in self.attributes.items()
        ]
        if times_us is not None:
            zone = self._settings.timezone
            columns += [calendar_items(name, times_us, receipts, zone) for name in self._calendar]
        notes.append(f"Attributes, as column=value: {listed(each.name for each in columns)}.")
        return columns


def _segment_position(names: list[str], wanted: str | None) -> list[int]:
    if wanted is None:
        return []
    if wanted == "store" and position(names, wanted) is None and with_role(names, "store"):
        return with_role(names, "store")[:1]
    return [named(names, wanted, "--segment-by")]
