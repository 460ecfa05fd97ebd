"""Columns mined as ``column=value`` items."""

from datetime import tzinfo

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int32s, Int64s
from streamminer.settings.files import FileSettings
from streamminer.sources.bins import Bins
from streamminer.sources.calendar import label_times
from streamminer.sources.files.grouping import gather, number_pairs
from streamminer.sources.files.numbers import readings, undecided
from streamminer.sources.files.receipts import listed
from streamminer.sources.files.spellings import as_items
from streamminer.sources.files.tables import BLANK, Column, Table, stacked

_NO_NUMBER = {"na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}


def attribute_items(
    table: Table,
    column: Column,
    receipts: Int32s,
    bins: Bins | None,
    settings: FileSettings,
    notes: list[str],
) -> Column:
    """Give each row's item for one column. A missing value gives none."""
    column = column.only(receipts != BLANK)
    if bins is None:
        column = as_items(column.merged(column.texts()), notes, keep_case=settings.keep_case)
    else:
        column = _binned(table, column, receipts, bins, settings.decimal)
        notes.append(f"Cut {listed([column.name])} into {listed(column.values)}.")
    return _labelled(column)


def calendar_items(name: str, times_us: Int64s, receipts: Int32s, zone: tzinfo) -> Column:
    """Give each row its receipt's weekday or part of the day."""
    rows = receipts != BLANK
    codes = np.full(len(receipts), BLANK, np.int32)
    codes[rows], labels = label_times(name, times_us[receipts[rows]], zone)
    return _labelled(Column(name, codes, labels))


def with_items(baskets: Baskets, receipts: Int32s, columns: list[Column]) -> Baskets:
    """Add to each basket the items that its rows have in these columns."""
    items = stacked([Column("", baskets.item_ids, baskets.items), *columns])
    owners = np.repeat(np.arange(len(baskets)), baskets.sizes)
    owners = np.concatenate([owners, np.tile(receipts, len(columns))])
    return gather(owners, len(baskets), items.codes, items.values)


def _labelled(column: Column) -> Column:
    return column._replace(values=[f"{column.name}={value}" for value in column.values])


def _binned(
    table: Table, column: Column, receipts: Int32s, bins: Bins, decimal: str | None
) -> Column:
    column = column.merged([
        "" if str(value).lower() in _NO_NUMBER else value for value in column.values
    ])  # fmt: skip
    amounts, *others = readings(table, column, decimal)
    if others and any("," in str(value) for value in column.values):
        raise undecided(table, column)
    # A receipt's total weighs once in the quantiles, however many of its rows repeat it.
    bins = bins.fitted(amounts[number_pairs(receipts, column.codes)[1]])
    return Column(column.name, bins.intervals(amounts).astype(np.int32), bins.labels())
