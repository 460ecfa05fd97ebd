"""What the readers need from a table, whether it is a file, a pandas frame or a Polars one."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int32s, Int64s, Mask
from streamminer.numbering import DROPPED, number_values
from streamminer.sources.files.receipts import listed

BLANK = DROPPED


class Column(NamedTuple):
    """A column's distinct values, and for each row the place of its own among them, or ``BLANK``.

    Work that is done on each value is thus done once, however many rows hold it.
    """

    name: str
    codes: Int32s
    values: Sequence[Any]

    def recoded(self, mapping: Any, values: Sequence[Any]) -> Self:
        """Give each value the code that ``mapping`` has for it."""
        codes = np.append(mapping, BLANK).astype(np.int32)[self.codes]
        return self._replace(codes=codes, values=values)

    def merged(self, values: list[Any]) -> Self:
        """Put these in place of the values: equal ones become one, and ``""`` becomes blank."""
        if "" not in values and len(set(values)) == len(values):
            return self._replace(values=values)
        return self.recoded(*number_values(values, blank=""))

    def repeated_header(self) -> Mask | None:
        """Mark the cells that hold the column's own name, if any can."""
        if self.name not in self.values:
            return None
        return np.asarray(self.codes == list(self.values).index(self.name))

    def only(self, rows: Mask) -> Self:
        """Blank the other rows, and forget the values, such as totals, that only they hold."""
        if rows.all():
            return self
        column = self._replace(codes=np.where(rows, self.codes, BLANK))
        counted = zip(self.values, column.counts().tolist(), strict=True)
        return column.merged([value if count else "" for value, count in counted])

    def counts(self) -> Int64s:
        """The number of rows that hold each value."""
        return np.bincount(self.codes - BLANK, minlength=len(self.values) + 1)[1:]

    def texts(self) -> list[str]:
        """Write the values as they would be typed: 12, even in a column of floats."""
        return list(map(as_text, self.values))

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))

    def firsts(self, receipts: Int32s, count: int) -> Int32s:
        """The code of the first value that each receipt's rows hold, or ``BLANK``."""
        rows = np.flatnonzero((self.codes != BLANK) & (receipts >= 0))
        first_rows = np.full(count, len(receipts))
        np.minimum.at(first_rows, receipts[rows], rows)
        codes: Int32s = np.append(self.codes, np.int32(BLANK))[first_rows]
        return codes


class Table(Protocol):
    """Named columns of equal length."""

    names: list[str]
    labels: list[Any]
    """The names as they were given, which in pandas may be integers."""
    head: list[list[Any]]
    """The first rows, to recognise the shape from. A missing value is ``""``."""
    first_row: int
    """The number by which its user knows the first row."""

    def columns(self, positions: Sequence[int], rough: Collection[int] = ()) -> list[Column]:
        """Read some columns, and trim their text.

        Those in ``rough`` are only looked at for changes, and may be read with less care.
        """

    def lists(self, position: int) -> Baskets:
        """Read a column of lists."""

    def marks(self, positions: Sequence[int]) -> tuple[Int64s, Int64s, int] | None:
        """Find the cells above 0, if these columns hold only numbers and booleans.

        Gives each one's row and its place in ``positions``, and then the number of rows.
        """

    def empty_lines(self) -> Mask | None:
        """Tell a file's empty lines from its rows of empty cells."""


def head_rows(columns: int) -> int:
    """How many rows of a frame to look at: fewer of a wide one."""
    return max(5, min(200, 10_000 // max(1, columns)))


def as_text(cell: object) -> str:
    """Write a cell as text. A whole number that was held as a float loses its ``.0``."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def other_columns(table: Table, positions: Sequence[int]) -> str:
    """End a note by naming the columns that were not read as items."""
    others = sorted(set(range(len(table.names))).difference(positions))
    names = [table.names[at] or f"column {at + 1}" for at in others]
    return f"; not items: {listed(names)}" if names else ""


def cell_error(table: Table, column: Column, code: int, problem: str) -> str:
    """Say where a value first stands, and what is wrong with it."""
    row = table.first_row + column.first_row(code)
    return f"row {row:,} has {str(column.values[code])[:40]!r} in {column.name}, {problem}"


def trimmed(name: str, codes: Int32s, values: list[Any]) -> Column:
    """Make a column of values that may be text."""
    try:
        stripped = list(map(str.strip, values))
    except TypeError:
        stripped = [value.strip() if isinstance(value, str) else value for value in values]
    column = Column(name, codes, values)
    return column if stripped == values and "" not in values else column.merged(stripped)


def stacked(columns: Sequence[Column]) -> Column:
    """Put columns end to end."""
    values: list[Any] = []
    codes: list[Int32s] = []
    for column in columns:
        codes.append(np.where(column.codes == BLANK, BLANK, column.codes + len(values)))
        values.extend(column.values)
    return Column("", np.concatenate(codes), values).merged(values)


def stack_marks(rows: list[Any], height: int) -> tuple[Int64s, Int64s, int]:
    """Turn the marked rows of each column into what ``Table.marks`` gives."""
    return np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows))), height
