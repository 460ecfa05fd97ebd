"""Tables of one item a row."""

from typing import NamedTuple

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.kernels import Int32s, Mask
from streamminer.settings.files import FileSettings
from streamminer.sources.files.details import Details
from streamminer.sources.files.grouping import gather, number_pairs
from streamminer.sources.files.headers import named, position, with_role
from streamminer.sources.files.numbers import readings, undecided
from streamminer.sources.files.receipts import Receipts, listed, plural
from streamminer.sources.files.recognition import is_total
from streamminer.sources.files.restarts import split_by_store, split_by_time
from streamminer.sources.files.row_times import time_positions
from streamminer.sources.files.spellings import as_items
from streamminer.sources.files.tables import BLANK, Column, Table


class _Layout(NamedTuple):
    keys: list[int]
    """The columns that together tell receipts apart."""
    stores: list[int]
    """The stores and tills that may each number their own receipts."""
    item: int
    quantity: int | None
    by_usual_id: bool


def item_position(table: Table, settings: FileSettings) -> int | None:
    """Find the column of items: the likeliest header among the fullest columns."""
    if settings.item_column:
        return named(table.names, settings.item_column, "--item-column")
    likely = with_role(table.names, "item")
    filled = [
        sum(not isinstance(row[at], str) or row[at] != "" for row in table.head) for at in likely
    ]
    return next((at for at, rows in zip(likely, filled, strict=True) if rows == max(filled)), None)


def read_item_rows(table: Table, details: Details, settings: FileSettings) -> Receipts:
    """Put rows together by receipt, and net their quantities."""
    layout = _layout(table, settings)
    quantity = [] if layout.quantity is None else [layout.quantity]
    dated = details.time_positions if layout.by_usual_id else []
    columns = details.read_with([*layout.keys, *layout.stores, layout.item, *quantity], dated)
    notes = [_description(table, layout)]
    items = as_items(columns[layout.item], notes, keep_case=settings.keep_case)
    used = _used_rows(table, items, [columns[at] for at in layout.keys], layout, notes)

    receipts = columns[layout.keys[0]].codes
    for at in layout.keys[1:]:
        receipts = number_pairs(receipts, columns[at].codes)[0]
    for at in layout.stores:
        receipts = split_by_store(receipts, columns[at], notes)
    if dated:
        receipts = split_by_time(table, receipts, [columns[at] for at in dated], settings, notes)
    count = int(receipts.max(initial=BLANK)) + 1
    if not used.all():
        receipts = np.where(used, receipts, BLANK)

    if layout.quantity is None:
        baskets = gather(receipts, count, items.codes, items.values)
    else:
        quantities = columns[layout.quantity].only(used)
        baskets = _netted(table, receipts, count, items, quantities, settings, notes)
    return details.added_to(baskets, receipts, notes).without_empty()


def _layout(table: Table, settings: FileSettings) -> _Layout:
    names, item = table.names, item_position(table, settings)
    if item is None:
        raise InputError(f"has no item column; pass --item-column with one of: {listed(names)}")
    quantity = next((at for at in with_role(names, "quantity") if at != item), None)
    if settings.quantity_column:
        quantity = named(names, settings.quantity_column, "--quantity-column")
    if settings.basket_column:
        keys = [named(names, name, "--basket-column") for name in settings.basket_column]
        return _Layout(keys, [], item, quantity, by_usual_id=False)
    stores = [at for at in with_role(names, "store") if at != item]
    if ids := [at for at in with_role(names, "receipt") if at != item]:
        return _Layout(ids[:1], stores, item, quantity, by_usual_id=True)
    if customers := with_role(names, "customer"):
        visit = time_positions(table, settings)
        return _Layout([customers[0], *visit], stores, item, quantity, by_usual_id=False)
    if (plain := position(names, "id")) is not None and _groups_items(table, plain, item):
        return _Layout([plain], stores, item, quantity, by_usual_id=True)
    raise InputError(
        f"has no receipt column; pass --basket-column with one or more of: {listed(names)}"
    )


def _groups_items(table: Table, key: int, item: int) -> bool:
    """Whether a value comes with several items, as neither a row's id nor a product's does."""
    pairs = {(row[key], row[item]) for row in table.head}
    return len(pairs) > len({value for value, _ in pairs})


def _description(table: Table, layout: _Layout) -> str:
    names = table.names
    keys = " and ".join(listed([names[at]]) for at in layout.keys)
    note = f"One item a row: receipts by {keys}, items from {listed([names[layout.item]])}"
    if others := [names[at] for at in with_role(names, "item") if at != layout.item]:
        note += f" (--item-column could name {listed(others)})"
    if layout.quantity is not None:
        note += f", quantities from {listed([names[layout.quantity]])}"
    return f"{note}."


def _used_rows(
    table: Table, items: Column, keys: list[Column], layout: _Layout, notes: list[str]
) -> Mask:
    has_item = items.codes != BLANK
    has_key = np.logical_and.reduce([key.codes != BLANK for key in keys])
    if items.name in items.values and keys[0].name in keys[0].values:
        repeated = items.codes == items.values.index(items.name)
        repeated &= keys[0].codes == list(keys[0].values).index(keys[0].name)
        _note_rows(notes, repeated, "repeating the header")
        has_item, has_key = has_item & ~repeated, has_key & ~repeated
    _note_rows(notes, has_key & ~has_item, f"with no {listed([items.name])}")
    orphans = has_item & ~has_key
    if layout.by_usual_id and orphans.any():
        for row in np.flatnonzero(orphans)[:100].tolist():
            if not is_total(items.values[items.codes[row]]):
                raise InputError(
                    f"row {table.first_row + row:,} has an item but no {keys[0].name}; fill it in,"
                    f" or pass --basket-column {keys[0].name} to leave such rows out"
                )
    _note_rows(notes, orphans, f"with no {' or no '.join(listed([key.name]) for key in keys)}")
    used: Mask = has_item & has_key
    return used


def _note_rows(notes: list[str], rows: Mask, reason: str) -> None:
    if count := int(np.count_nonzero(rows)):
        notes.append(f"Left out {plural(count, 'row')} {reason}.")


def _netted(
    table: Table,
    receipts: Int32s,
    count: int,
    items: Column,
    quantities: Column,
    settings: FileSettings,
    notes: list[str],
) -> Baskets:
    options = readings(table, quantities, settings.decimal)
    if blanks := np.count_nonzero((quantities.codes == BLANK) & (receipts >= 0)):
        notes.append(f"Took a quantity of 1 for {plural(int(blanks), 'row')} with none.")
        options = [np.nan_to_num(amounts, nan=1) for amounts in options]
    baskets, *others = (
        gather(receipts, count, items.codes, items.values, each) for each in options
    )
    if any(not np.array_equal(other.item_ids, baskets.item_ids) for other in others):
        raise undecided(table, quantities)
    if returns := np.count_nonzero(options[0] <= 0):
        notes.append(f"Netted {plural(int(returns), 'row')} with a quantity of 0 or less.")
    return baskets
