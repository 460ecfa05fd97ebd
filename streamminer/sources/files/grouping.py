"""Gathering rows into baskets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Baskets, Item
from streamminer.kernels import Floats, Int32s, Int64s, Mask, kernel
from streamminer.numbering import number_keys

_ROUNDING = 1e-9  # 0.1 + 0.2 - 0.3 kilograms is no purchase.


def number_pairs(first: NDArray[Any], second: NDArray[Any]) -> tuple[Int32s, Int32s]:
    """Do as ``number_keys`` does, for the pairs of two columns' codes."""
    return number_keys((first.astype(np.int64) << 32) + second)


def mixed(receipts: Int32s, count: int, codes: Int32s) -> Mask:
    """Find the receipts whose rows hold more than one code. Negative numbers are passed over."""
    found = np.zeros(count, np.bool_)
    _mixed(receipts, codes, np.full(count, -1, np.int32), found)
    return found


def gather(
    receipts: NDArray[Any],
    count: int,
    item_ids: NDArray[Any],
    items: Sequence[Item],
    quantities: Floats | None = None,
) -> Baskets:
    """Put each row's item in its receipt's basket, if its quantities there add up to above 0.

    A row with a negative receipt or item id is passed over.
    """
    receipts, item_ids = (np.require(ids, np.int32, ["C", "W"]) for ids in (receipts, item_ids))
    offsets, rows = np.zeros(count + 2, np.int64), np.empty(len(receipts), np.int32)
    if quantities is None or (quantities > _ROUNDING).all():
        holders = np.full(len(items), -1, np.int32)
        if (size := _gather_in_order(receipts, item_ids, holders, offsets, rows)) >= 0:
            return Baskets(np.maximum.accumulate(offsets[:-1]), rows[:size], items)
        offsets[:] = 0
    _sort_rows(receipts, item_ids, offsets, rows)
    amounts = np.empty(0) if quantities is None else quantities
    size = _net(offsets[:-1], rows, item_ids, amounts, np.zeros(len(items)))
    return Baskets(offsets[:-1], rows[:size], items)


@kernel
def _mixed(receipts: Int32s, codes: Int32s, seen: Int32s, found: Mask) -> None:
    for row in range(len(receipts)):
        receipt, code = receipts[row], codes[row]
        if receipt >= 0 and code >= 0 and seen[receipt] != code:
            found[receipt] |= seen[receipt] >= 0
            seen[receipt] = code


@kernel
def _gather_in_order(
    receipts: Int32s, item_ids: Int32s, holders: Int32s, ends: Int64s, kept: Int32s
) -> int:
    """Drop repeated items in one pass, or give -1 unless the rows come receipt by receipt."""
    size = last = 0
    for row in range(len(receipts)):
        receipt, item_id = receipts[row], item_ids[row]
        if receipt >= 0 and item_id >= 0:
            if receipt < last:
                return -1
            kept[np.uint64(size)] = item_id
            size += holders[np.uint32(item_id)] != receipt
            holders[np.uint32(item_id)] = last = receipt
            ends[np.uint32(receipt + 1)] = size
    return size


@kernel
def _sort_rows(receipts: Int32s, item_ids: Int32s, offsets: Int64s, rows: Int32s) -> None:
    # A counting sort. Counts stand two places up, so that filling leaves the offsets in place.
    for row in range(len(receipts)):
        if receipts[row] >= 0 and item_ids[row] >= 0:
            offsets[np.uint32(receipts[row] + 2)] += 1
    for receipt in range(2, len(offsets)):
        offsets[receipt] += offsets[receipt - 1]
    for row in range(len(receipts)):
        if receipts[row] >= 0 and item_ids[row] >= 0:
            end = np.uint32(receipts[row] + 1)
            rows[np.uint64(offsets[end])] = row
            offsets[end] += 1


@kernel
def _net(offsets: Int64s, rows: Int32s, item_ids: Int32s, amounts: Floats, totals: Floats) -> int:
    # Item ids take the place of row numbers, which are never needed again.
    size = start = 0
    for receipt in range(1, len(offsets)):
        end = offsets[receipt]
        for at in range(np.uint64(start), np.uint64(end)):
            row = np.uint32(rows[at])
            rows[at] = item_ids[row]
            totals[np.uint32(item_ids[row])] += amounts[row] if len(amounts) else 1.0
        for at in range(np.uint64(start), np.uint64(end)):
            item_id = rows[np.uint64(size)] = rows[at]
            size += totals[np.uint32(item_id)] > _ROUNDING
            totals[np.uint32(item_id)] = 0.0
        offsets[receipt], start = size, end
    return size
