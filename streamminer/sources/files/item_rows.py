"""Tables of one item a row."""

import shlex
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamminer.errors import InputError
from streamminer.kernels import Floats, Int32s, Mask
from streamminer.settings.files import FileSettings
from streamminer.sources.files.details import Details
from streamminer.sources.files.grouping import gather, number_pairs
from streamminer.sources.files.headers import named, position, with_role
from streamminer.sources.files.numbers import readings, undecided
from streamminer.sources.files.receipts import Receipts, listed, plural
from streamminer.sources.files.recognition import is_total
from streamminer.sources.files.refunds import signs, status_positions
from streamminer.sources.files.restarts import continued, split_by_store, split_by_time
from streamminer.sources.files.row_times import time_positions
from streamminer.sources.files.spellings import as_items
from streamminer.sources.files.tables import BLANK, Column, Table, as_text

_LONGEST_LINE_STEP = 3  # A line that was struck out leaves a gap.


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
    return max(_likely_items(table), key=lambda at: _filled(table, at), default=None)


def read_item_rows(table: Table, details: Details, settings: FileSettings) -> Receipts:
    """Put rows together by receipt, and net their quantities."""
    layout = _layout(table, settings)
    quantity = [] if layout.quantity is None else [layout.quantity]
    dated = details.time_positions if layout.by_usual_id else []
    statuses = status_positions(table, layout.item)
    wanted = [*layout.keys, *layout.stores, layout.item, *quantity, *statuses]
    columns = details.read_with(wanted, dated)
    if not settings.item_column:
        item, column = _fullest(table, layout, columns[layout.item], columns[layout.keys[0]])
        layout, columns = layout._replace(item=item), columns | {item: column}
    notes = [_description(table, layout)]
    items = as_items(columns[layout.item], notes, keep_case=settings.keep_case)
    if _may_be_merged(table, layout):
        columns[layout.keys[0]] = continued(columns[layout.keys[0]], items, notes)
    used = _used_rows(table, items, [columns[at] for at in layout.keys], layout, notes)
    receipts = _receipt_numbers(table, layout, columns, dated, settings, notes)
    count = int(receipts.max(initial=BLANK)) + 1
    if not used.all():
        receipts = np.where(used, receipts, BLANK)

    signed = signs([columns[at] for at in statuses], receipts, notes)
    if signed is not None:  # What is never bought, such as a way to pay, is no item.
        items = items.only(np.isin(items.codes, items.codes[signed > 0]))
    if layout.quantity is None:
        baskets = gather(receipts, count, items.codes, items.values, signed)
    else:
        quantities = columns[layout.quantity].only(used)
        options = _amounts(table, quantities, used, signed, settings, notes)
        baskets, *others = (
            gather(receipts, count, items.codes, items.values, each) for each in options
        )
        if any(not np.array_equal(other.item_ids, baskets.item_ids) for other in others):
            raise undecided(table, quantities)
    return details.added_to(baskets, receipts, notes).without_empty()


def _likely_items(table: Table) -> list[int]:
    likely = with_role(table.names, "item")
    places = [at for at in with_role(table.names, "line") if _numbers_lines(table, at)]
    return [at for at in likely if at not in places] or likely


def _numbers_lines(table: Table, position: int) -> bool:
    """Whether a column goes 1, 2, 1, 2, 3, as an ``Item #`` does that is a place on the receipt."""
    cells = [as_text(row[position]).removesuffix(".0") for row in table.head]
    numbers = [int(cell) if cell.isdecimal() and len(cell) < 6 else -1 for cell in cells if cell]
    steps = (now - last for last, now in pairwise(numbers) if now != 1)
    return numbers[:1] == [1] and all(0 < step <= _LONGEST_LINE_STEP for step in steps)


def _filled(table: Table, position: int) -> int:
    return sum(not isinstance(row[position], str) or row[position] != "" for row in table.head)


def _may_be_merged(table: Table, layout: _Layout) -> bool:
    """Whether a row with no key may go on from the last: one with no customer is a stranger's."""
    first, *others = layout.keys
    return layout.by_usual_id or (not others and first in with_role(table.names, "receipt"))


def _fullest(table: Table, layout: _Layout, items: Column, key: Column) -> tuple[int, Column]:
    """Look again at the columns of items, if the one that the first rows chose has gaps."""

    def sold(column: Column) -> int:
        ids = continued(key, column, []) if _may_be_merged(table, layout) else key
        return int(np.count_nonzero((column.codes != BLANK) & (ids.codes != BLANK)))

    likely = _likely_items(table)
    if len(likely) < 2 or BLANK not in items.codes:
        return layout.item, items
    return max(zip(likely, table.columns(likely), strict=True), key=lambda each: sold(each[1]))


def _receipt_numbers(
    table: Table,
    layout: _Layout,
    columns: dict[int, Column],
    dated: list[int],
    settings: FileSettings,
    notes: list[str],
) -> Int32s:
    receipts = columns[layout.keys[0]].codes
    for at in layout.keys[1:]:
        receipts = number_pairs(receipts, columns[at].codes)[0]
    for at in layout.stores:
        receipts = split_by_store(receipts, columns[at], notes)
    if dated:
        receipts = split_by_time(table, receipts, [columns[at] for at in dated], settings, notes)
    return receipts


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
        f"has no receipt column; pass --basket-column with one or more of: {listed(names)};"
        " if it is a summary by item, export the sales one by one instead"
    )


def _groups_items(table: Table, key: int, item: int) -> bool:
    """Whether a value comes with several items, as neither a row's id nor a product's does."""
    pairs = {(row[key], row[item]) for row in table.head}
    return len(pairs) > len({value for value, _ in pairs})


def _description(table: Table, layout: _Layout) -> str:
    names = table.names
    keys = " and ".join(listed([names[at]]) for at in layout.keys)
    note = f"One item a row: receipts by {keys}, items from {listed([names[layout.item]])}"
    if layout.quantity is not None:
        note += f", quantities from {listed([names[layout.quantity]])}"
    others = [at for at in _likely_items(table) if at != layout.item and _filled(table, at)]
    if not others:
        return f"{note}."
    flags = " or ".join(f"--item-column {_as_argument(names[at])}" for at in others[:3])
    return f"{note}. To take items from another column, pass {flags}."


def _as_argument(name: str) -> str:
    return shlex.quote(listed([name]))


def _used_rows(
    table: Table, items: Column, keys: list[Column], layout: _Layout, notes: list[str]
) -> Mask:
    has_item: Mask = items.codes != BLANK
    has_key = reduce(np.logical_and, (key.codes != BLANK for key in keys))
    repeated = items.repeated_header()
    if repeated is not None and (in_key := keys[0].repeated_header()) is not None:
        repeated &= in_key
        _note_rows(notes, repeated, "repeating the header")
        has_item, has_key = has_item & ~repeated, has_key & ~repeated
    if has_item.all() and has_key.all():
        return has_item
    _note_rows(notes, has_key & ~has_item, f"with no {listed([items.name])}")
    orphans = has_item & ~has_key
    if layout.by_usual_id and orphans.any():
        for row in np.flatnonzero(orphans)[:100].tolist():
            if not is_total(items.values[items.codes[row]]):
                raise InputError(
                    f"row {table.first_row + row:,} has an item but no {keys[0].name}; fill it in,"
                    " under merged cells too; or, if such rows are no sales,"
                    f" pass --basket-column {_as_argument(keys[0].name)} to leave them out"
                )
    _note_rows(notes, orphans, f"with no {' or no '.join(listed([key.name]) for key in keys)}")
    used: Mask = has_item & has_key
    return used


def _note_rows(notes: list[str], rows: Mask, reason: str) -> None:
    if count := int(np.count_nonzero(rows)):
        notes.append(f"Left out {plural(count, 'row')} {reason}.")


def _amounts(
    table: Table,
    quantities: Column,
    used: Mask,
    signed: Floats | None,
    settings: FileSettings,
    notes: list[str],
) -> list[Floats]:
    """Give what each row adds to its item, in each way that the quantities can be read."""
    options = readings(table, quantities, settings.decimal)
    if blanks := np.count_nonzero((quantities.codes == BLANK) & used):
        notes.append(f"Took a quantity of 1 for {plural(int(blanks), 'row')} with none.")
        options = [np.nan_to_num(amounts, nan=1) for amounts in options]
    if returns := np.count_nonzero((options[0] <= 0) & used):
        notes.append(f"Netted {plural(int(returns), 'row')} with a quantity of 0 or less.")
    # A refund or void that is already negative cancels another row, and must stay so.
    return options if signed is None else [np.minimum(each, each * signed) for each in options]
