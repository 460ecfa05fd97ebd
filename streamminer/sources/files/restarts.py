"""Where a receipt ends, if its id does not say: tills reuse ids, and reports print each once."""

from functools import reduce
from typing import Any

import numpy as np

from streamminer.errors import InputError
from streamminer.kernels import Int32s, Mask
from streamminer.settings.files import FileSettings
from streamminer.sources.files.grouping import mixed, number_pairs
from streamminer.sources.files.receipts import listed, plural
from streamminer.sources.files.recognition import is_total
from streamminer.sources.files.row_times import NO_TIME, row_times
from streamminer.sources.files.tables import BLANK, Column, Table
from streamminer.times import HOUR_US


def continued(ids: Column, items: Column, notes: list[str]) -> Column:
    """Give an item with no id the one above it, if no id stands on more than one row."""
    known = ids.codes != BLANK
    if known.all():
        return ids
    if (header := ids.repeated_header()) is not None:  # A receipt may run over a page.
        known &= ~header
    if not known[0] or np.bincount(ids.codes[known]).max() > 1:
        return ids
    sold = np.array([*(not is_total(value) for value in items.values), False])
    below = (ids.codes == BLANK) & sold[items.codes]
    if below.any():
        notes.append(f"Rows with no {listed([ids.name])} belong to the receipt above.")
    return ids._replace(codes=np.where(below, _filled_down(ids.codes, known), ids.codes))


def split_by_store(receipts: Int32s, stores: Column, notes: list[str]) -> Int32s:
    """Start another receipt where an id is used in another store."""
    if not _varying(receipts, [stores]).any():
        return receipts
    notes.append(f"An id that recurs in another {listed([stores.name])} is another receipt.")
    return _renumbered(receipts, _filled_down(stores.codes, stores.codes != BLANK))


def split_by_time(
    table: Table, receipts: Int32s, columns: list[Column], settings: FileSettings, notes: list[str]
) -> Int32s:
    """Start another receipt where an id comes back after more than an hour."""
    varying = _varying(receipts, columns)
    if not varying.any():
        return receipts
    wanted = np.append(varying, False)[receipts]
    try:
        times_us = row_times(table, columns, settings, wanted, exact=False)[wanted]
    except InputError as error:
        notes.append(f"Receipts go by their id alone, because {error}.")
        return receipts
    times_us = _filled_down(times_us, times_us != NO_TIME)
    order = np.lexsort((times_us, receipts[wanted]))
    rows = np.flatnonzero(wanted)[order]
    restarts = (np.diff(times_us[order]) > HOUR_US) & (np.diff(receipts[rows]) == 0)
    if not restarts.any():
        return receipts
    notes.append(
        f"An id that comes back after more than an hour is another receipt"
        f" ({plural(int(restarts.sum()), 'time')}); --basket-column goes by its columns alone."
    )
    parts = np.zeros(len(receipts), np.int64)
    parts[rows[1:]] = np.cumsum(restarts)
    return _renumbered(receipts, parts)


def _varying(receipts: Int32s, columns: list[Column]) -> Mask:
    count = int(receipts.max(initial=BLANK)) + 1
    found: Mask = reduce(np.logical_or, (mixed(receipts, count, each.codes) for each in columns))
    return found


def _renumbered(receipts: Int32s, parts: Any) -> Int32s:
    rows = receipts != BLANK
    numbers = np.full(len(receipts), BLANK, np.int32)
    numbers[rows] = number_pairs(receipts[rows], parts[rows])[0]
    return numbers


def _filled_down(values: Any, known: Mask) -> Any:
    """Some exports give a receipt's store and time on its first row only."""
    return values[np.maximum.accumulate(np.arange(len(known)) * known)]
