"""What the readers need from a table, whether it is a file, a pandas frame or a Polars one."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int32s, Int64s, Mask

BLANK = -1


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
        codes: defaultdict[Any, int] = defaultdict(count().__next__, {"": BLANK})
        mapping = np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
        return self.recoded(mapping, list(codes)[1:])

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))

    def firsts(self, receipts: Int32s, count: int) -> Int32s:
        """The code of the first value that each receipt's rows hold, or ``BLANK``."""
        rows = np.flatnonzero((self.codes != BLANK) & (receipts >= 0))
        first_rows = np.full(count, len(receipts))
        np.minimum.at(first_rows, receipts[rows], rows)
        return np.append(self.codes, np.int32(BLANK))[first_rows]


class Table(Protocol):
    """Named columns of equal length."""

    names: list[str]
    head: list[list[Any]]
    """The first rows, to recognise the shape from. A missing value is ``""``."""
    first_row: int
    """The number by which its user knows the first row."""

    def columns(self, positions: Sequence[int]) -> list[Column]:
        """Read some columns. Text is trimmed."""

    def lists(self, position: int) -> Baskets:
        """Read a column of lists."""

    def marks(self, positions: Sequence[int]) -> tuple[Int64s, Int64s, int] | None:
        """Find the cells above 0, if these columns hold only numbers and booleans.

        Gives each one's row and its place in ``positions``, and then the number of rows.
        """

    def empty_lines(self) -> Mask | None:
        """Tell a file's empty lines from its rows of empty cells."""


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


def stack_marks(rows: list[Any], height: int) -> tuple[Int64s, Int64s, int]:
    """Turn the marked rows of each column into what ``Table.marks`` gives."""
    return np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows))), height
