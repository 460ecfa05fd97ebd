"""The time of each row, from one column or from a date and a time of day."""

from collections.abc import Callable, Sequence
from datetime import datetime, time
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streamminer.errors import InputError
from streamminer.kernels import Int32s, Int64s, Mask
from streamminer.settings.files import FileSettings
from streamminer.sources.files.dates import open_orders, to_clock, to_moment
from streamminer.sources.files.grouping import number_pairs
from streamminer.sources.files.headers import named, with_role
from streamminer.sources.files.receipts import listed
from streamminer.sources.files.tables import BLANK, Column, Table, cell_error
from streamminer.times import to_us

NO_TIME = np.iinfo(np.int64).max

Parsed = TypeVar("Parsed")


def time_positions(table: Table, settings: FileSettings) -> list[int]:
    """Find the column of times, or the column of dates and then that of times of day."""
    likely = with_role(table.names, "time", "date")
    clocks = [at for at in likely if _holds(table, at, to_clock)]
    moments = [at for at in likely if _holds(table, at, _in_any_order)]
    # Dates that cannot be read are an error to report, but a one-hot column of dates is fruit.
    dates = with_role(table.names, "date")
    moments = moments or [at for at in dates if any(len(str(row[at])) > 5 for row in table.head)]
    if settings.time_column:
        asked = named(table.names, settings.time_column, "--time-column")
        if _holds(table, asked, to_clock) and moments:
            return [moments[0], asked]
        moments = [asked]
    return moments[:1] + clocks[:1] if moments and moments[0] not in clocks else moments[:1]


def row_times(
    table: Table, columns: Sequence[Column], settings: FileSettings, wanted: Mask, *, exact: bool
) -> Int64s:
    """Read the times of the ``wanted`` rows; the others get ``NO_TIME``, as blank ones do.

    Unless ``exact``, either order of day and month will do.
    """
    days, rows = columns[0], np.flatnonzero(wanted & (columns[0].codes != BLANK))
    codes, first = number_pairs(days.codes[rows], columns[-1].codes[rows])
    order = settings.date_order or _date_order(table, days, exact=exact)
    moments = _parsed(table, days, rows[first], partial(to_moment, order=order))
    if len(columns) > 1:
        clocks = _parsed(table, columns[1], rows[first], to_clock)
        moments = list(map(_on_day, moments, clocks))
    distinct_us = [to_us(moment, settings.timezone) for moment in moments if moment]
    times_us = np.full(len(wanted), NO_TIME)
    times_us[rows] = np.array(distinct_us, np.int64)[codes]
    return times_us


def earliest(table: Table, times_us: Int64s, receipts: Int32s, count: int) -> Int64s:
    """Give each receipt the earliest time of its rows, of which one at least must have a time."""
    rows = receipts != BLANK
    firsts_us = np.full(count + 1, NO_TIME)
    np.minimum.at(firsts_us, receipts[rows], times_us[rows])
    if (timeless := rows & (firsts_us[receipts] == NO_TIME)).any():
        row = table.first_row + int(timeless.argmax())
        raise InputError(f"row {row:,} has no time, and its receipt needs one")
    return firsts_us[:count]


def _holds(table: Table, position: int, parse: Callable[[Any], object]) -> bool:
    """Go by the second value, since the first may be a row of units."""
    values = [row[position] for row in table.head[:20] if row[position] != ""]
    try:
        parse(values[:2][-1])
    except (ValueError, IndexError):
        return False
    return True


def _in_any_order(value: Any) -> datetime:
    return to_moment(value, open_orders([value])[0])


def _date_order(table: Table, days: Column, *, exact: bool) -> str:
    is_text = len(days.values) > 0 and isinstance(days.values[0], str)
    orders = open_orders(days.values if is_text else [])
    if exact and len(orders) > 1:
        code = next(at for at, value in enumerate(days.values) if open_orders([value])[1:])
        problem = "and no date shows which is the day; pass --date-order dmy or --date-order mdy"
        raise InputError(cell_error(table, days, code, problem))
    return orders[0]


def _parsed(
    table: Table, column: Column, rows: Int64s, parse: Callable[[Any], Parsed]
) -> list[Parsed | None]:
    codes = column.codes[rows].tolist()
    values = list(column.values) if 8 * len(codes) > len(column.values) else column.values
    parsed: dict[int, Parsed | None] = {BLANK: None}
    for code in codes:
        try:
            if code not in parsed:
                parsed[code] = parse(values[code])
        except (ValueError, OverflowError):
            problem = (
                "which is not a time such as 2026-01-31 09:15; check --date-order,"
                f" or pass --time-column with one of: {listed(table.names)}"
            )
            raise InputError(cell_error(table, column, code, problem)) from None
    return [parsed[code] for code in codes]


def _on_day(day: datetime | None, clock: time | None) -> datetime | None:
    return datetime.combine(day, clock, clock.tzinfo or day.tzinfo) if day and clock else day
