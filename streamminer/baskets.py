"""Baskets as columns: integer ids in one flat array, and a list of the items they stand for."""

import math
import unicodedata
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, overload

import numpy as np

from streamminer.errors import InputError
from streamminer.instructions import prefetch
from streamminer.kernels import Int32s, Int64s, kernel
from streamminer.numbering import DROPPED, number_items, number_values

Item = str | int

# Scattered rows are fetched this far ahead of their turn.
_ROWS_AHEAD = 16


@dataclass(frozen=True, eq=False, slots=True)
class Baskets:
    """Sets of items. Basket ``i`` holds ``item_ids[offsets[i]:offsets[i + 1]]``, each id once.

    >>> baskets = Baskets.from_lists([["milk", "bread ", "milk"], [], [7]])
    >>> list(baskets)
    [('bread', 'milk'), (), (7,)]
    """

    offsets: Int64s
    item_ids: Int32s
    items: Sequence[Item]
    """What each id stands for. It may list items that no basket holds."""

    @classmethod
    def from_lists(cls, baskets: Iterable[Iterable[Any]]) -> Self:
        """Take any iterable of baskets, each an iterable of text or integers."""
        lists = _as_collections(baskets)
        offsets = offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))
        flat: list[Any] = []
        deque(map(flat.extend, lists), maxlen=0)
        try:
            numbered = number_items(flat)
        except TypeError as error:
            raise InputError(f"an item must be text or an integer ({error})") from None
        return cls.from_ids(offsets, *numbered)

    @classmethod
    def from_ids(cls, offsets: Any, item_ids: Any, items: Sequence[Any]) -> Self:
        """Take CSR arrays, cleaning ``items`` and dropping blanks and repeats within a basket."""
        raw = cls(np.array(offsets, np.int64), np.require(item_ids, np.int32, ["C", "W"]), items)
        raw.check_bounds()
        return raw.relabel(*_distinct_items(items))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Join runs of baskets, in order."""
        items = parts[0].items
        if any(part.items is not items for part in parts):
            mapping, items = _distinct_items([item for part in parts for item in part.items])
            bounds = offsets_of(np.array([len(part.items) for part in parts]))
            runs = [mapping[at + part.item_ids] for part, at in zip(parts, bounds, strict=False)]
        else:
            runs = [part.item_ids for part in parts]
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(offsets_of(sizes), np.concatenate(runs), items)

    @property
    def sizes(self) -> Int64s:
        """The number of items in each basket."""
        return self.offsets[1:] - self.offsets[:-1]

    def take(self, rows: Int64s) -> Self:
        """Copy out the baskets at these positions."""
        rows = np.require(rows, np.int64, ["C", "W"])
        if len(rows) and rows.view(np.uint64).max() >= len(self):
            raise IndexError(f"rows must lie between 0 and {len(self) - 1}")
        offsets = np.empty(len(rows) + 1, np.int64)
        item_ids = np.empty(_measure_rows(self.offsets, rows, offsets), np.int32)
        _copy_rows(self.offsets, self.item_ids, rows, item_ids)
        return type(self)(offsets, item_ids, self.items)

    def relabel(self, mapping: Int32s, items: Sequence[Item]) -> Self:
        """Give each item the id that ``mapping`` has for it, which may be shared or ``DROPPED``."""
        offsets, item_ids = np.empty_like(self.offsets), np.empty_like(self.item_ids)
        last_basket = np.zeros(len(items) + 1, np.int32)
        size = _relabel(self.offsets, self.item_ids, mapping, last_basket, offsets, item_ids)
        return type(self)(offsets, item_ids[:size], items)

    def compact(self) -> Self:
        """List only the items that some basket holds."""
        item_ids, used = self.item_ids.copy(), np.empty(len(self.items), np.int32)
        held = _renumber(item_ids, np.zeros(len(used), np.int32), used)
        return type(self)(self.offsets, item_ids, [self.items[at] for at in used[:held].tolist()])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, rows: int) -> tuple[Item, ...]: ...
    @overload
    def __getitem__(self, rows: slice) -> Self: ...
    def __getitem__(self, rows: int | slice) -> tuple[Item, ...] | Self:
        """Give one basket's items, or a run of the baskets, which shares their memory."""
        if not isinstance(rows, slice):
            row = range(len(self))[rows]
            return next(iter(self[row : row + 1]))
        start, stop, step = rows.indices(len(self))
        if step != 1:
            return self.take(np.arange(start, stop, step))
        offsets = self.offsets[start : max(start, stop) + 1]
        return type(self)(offsets - offsets[0], self.item_ids[offsets[0] : offsets[-1]], self.items)

    def __iter__(self) -> Iterator[tuple[Item, ...]]:
        flat = [self.items[item_id] for item_id in self.item_ids.tolist()]
        key = item_order if len(set(map(type, flat))) > 1 else None
        for start, end in pairwise(self.offsets.tolist()):
            yield tuple(sorted(flat[start:end], key=key))

    def __repr__(self) -> str:
        return f"<{len(self):,} baskets of {len(self.items):,} items>"

    def check_bounds(self) -> None:
        """Refuse arrays that do not fit together, since kernels check no index."""
        ends = self.offsets[:1].tolist(), self.offsets[-1:].tolist()
        if ends != ([0], [len(self.item_ids)]) or self.sizes.min(initial=0) < 0:
            raise InputError("offsets must rise from 0 to the number of item ids")
        if len(self.item_ids) and self.item_ids.view(np.uint32).max() >= len(self.items):
            raise InputError(f"item ids must lie between 0 and {len(self.items) - 1}")


def offsets_of(sizes: Any) -> Int64s:
    """Turn the sizes of consecutive runs into their bounds."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def item_order(item: Item) -> tuple[bool, Item]:
    """Sort integers by value and before text, which goes by code point."""
    return isinstance(item, str), item


def clean_item(item: Any) -> Item:
    """Trim text and put it in Unicode NFC. A blank or missing item comes back as ``""``."""
    if isinstance(item, str):
        return unicodedata.normalize("NFC", item.strip())
    if item is None or (isinstance(item, float | np.floating) and math.isnan(item)):
        return ""
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item)
    if isinstance(item, float | np.floating) and item.is_integer():
        return int(item)
    if type(item).__name__ == "NAType":  # pandas' own, which is not imported for this.
        return ""
    raise InputError(f"an item must be text or an integer, not {item!r:.40}")


def _distinct_items(raw: Sequence[Any]) -> tuple[Int32s, list[Item]]:
    """Number items by their cleaned text, so that 123, "123" and " 123" are one."""
    cleaned = _already_clean(raw)
    if cleaned and len({"", *cleaned}) > len(cleaned):
        return np.arange(len(cleaned), dtype=np.int32), cleaned
    cleaned = cleaned or list(map(clean_item, raw))
    mapping, texts = number_values(list(map(str, cleaned)), blank="")
    if len(texts) == len(raw):
        return mapping, cleaned
    distinct, firsts = np.unique(mapping, return_index=True)
    return mapping, [cleaned[first] for first in firsts[distinct != DROPPED].tolist()]


def _already_clean(raw: Sequence[Any]) -> list[Item]:
    """Give the items if they need no cleaning, found out in bulk."""
    kinds, items = set(map(type, raw)), list(raw)
    plain = kinds == {str} and "".join(items).isascii() and list(map(str.strip, items)) == items
    return items if plain or kinds == {int} else []


def _as_collections(baskets: Iterable[Iterable[Any]]) -> list[Collection[Any]]:
    if isinstance(baskets, str | bytes | Mapping) or not isinstance(baskets, Iterable):
        raise InputError(f"baskets must be a list of lists, not {type(baskets).__name__}")
    is_matrix = isinstance(baskets, np.ndarray) and baskets.ndim == 2 and baskets.shape[1] > 2
    is_sparse = hasattr(baskets, "tocsr")
    if is_sparse or (is_matrix and np.isin(np.asarray(baskets), (0, 1)).all()):
        raise InputError(
            "a matrix of 0 and 1 names no items; pass the lists that it was made from, "
            "or a data frame with a column for each item"
        )
    lists: list[Any] = list(baskets)
    kinds = set(map(type, lists))
    for kind in kinds:
        if issubclass(kind, str | bytes | Mapping) or not issubclass(kind, Iterable):
            raise InputError(
                f'each basket must be a list of items, such as ["milk"], not {kind.__name__}'
            )
    return lists if all(issubclass(kind, Collection) for kind in kinds) else list(map(list, lists))


@kernel
def _relabel(
    offsets: Int64s,
    item_ids: Int32s,
    mapping: Int32s,
    last_basket: Int32s,
    new_offsets: Int64s,
    new_ids: Int32s,
) -> int:
    size = new_offsets[0] = 0
    for basket in range(1, len(offsets)):
        last_basket[0] = basket  # Slot 0 is DROPPED's, which thus always looks like a repeat.
        for at in range(np.uint64(offsets[basket - 1]), np.uint64(offsets[basket])):
            new_id = new_ids[np.uint64(size)] = mapping[np.uint32(item_ids[at])]
            size += last_basket[np.uint32(new_id + 1)] != basket
            last_basket[np.uint32(new_id + 1)] = basket
        new_offsets[basket] = size
    return size


@kernel
def _renumber(item_ids: Int32s, places: Int32s, used: Int32s) -> int:
    """Number ids anew as they first occur, list the old ones in ``used``, and count them."""
    held = 0
    for at in range(len(item_ids)):
        old = np.uint32(item_ids[at])
        if not places[old]:
            used[held] = old
            places[old] = held = held + 1
        item_ids[at] = places[old] - 1
    return held


@kernel
def _measure_rows(offsets: Int64s, rows: Int64s, new_offsets: Int64s) -> int:
    size = new_offsets[0] = 0
    for index in range(len(rows)):
        prefetch(offsets, rows[min(index + 2 * _ROWS_AHEAD, len(rows) - 1)])
        size += offsets[rows[index] + 1] - offsets[rows[index]]
        new_offsets[index + 1] = size
    return size


@kernel
def _copy_rows(offsets: Int64s, item_ids: Int32s, rows: Int64s, new_ids: Int32s) -> None:
    size = index = 0
    while index < len(rows):
        prefetch(offsets, rows[min(index + 2 * _ROWS_AHEAD, len(rows) - 1)])
        prefetch(item_ids, offsets[rows[min(index + _ROWS_AHEAD, len(rows) - 1)]])
        start = offsets[rows[index]]
        index += 1
        while index < len(rows) and rows[index] == rows[index - 1] + 1:
            index += 1
        run, target = item_ids[start : offsets[rows[index - 1] + 1]], new_ids[size:]
        for at in range(len(run)):
            target[at] = run[at]
        size += len(run)
