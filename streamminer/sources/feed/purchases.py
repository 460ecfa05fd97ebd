"""From the entries of receipts to the baskets of what was bought."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from streamminer.baskets import DROPPED, Baskets, offsets_of
from streamminer.kernels import Int32s, Int64s
from streamminer.sources.feed.expressions import Column, Object
from streamminer.sources.feed.scalars import Floats, Names, numbers
from streamminer.sources.feed.verdicts import Verdicts

_SCALARS = {str, int, float, type(None)}
_DECIMALS = 9  # So that 0.1 + 0.2 - 0.3 is nothing.


class EntryPaths(NamedTuple):
    """Where an entry that is an object keeps its item and its quantity."""

    item: Callable[[Column], Column]
    quantity: Callable[[Column], Column]


def purchases(entries: Column, sizes: Int64s, paths: EntryPaths, verdicts: Verdicts) -> Baskets:
    """Make a basket of each run of ``sizes`` entries, with the items whose net is above 0."""
    rows = np.repeat(np.arange(len(sizes)), sizes)
    kinds = set(map(type, entries))
    quantities = None
    if not kinds <= _SCALARS:
        entries, quantities = _open_objects(entries, kinds, rows, paths, verdicts)
    raw_ids, raw = encode(entries)
    names = Names.of(raw)
    if names.malformed.any() or names.too_long.any():
        names.check("An item", verdicts, raw_ids, rows)
    mapping, items = encode(names.texts, blank="")
    if quantities is not None and (quantities <= 0).any():
        _drop_returned(raw_ids, mapping, rows, quantities, len(raw))
        mapping = np.append(mapping, np.int32(DROPPED))
    return Baskets(offsets_of(sizes), raw_ids, raw).relabel(mapping, items)


def encode(values: Sequence[Any], blank: str | None = None) -> tuple[Int32s, list[Any]]:
    """Number values by first appearance, except that ``blank`` is ``DROPPED``."""
    ids: defaultdict[Any, int] = defaultdict(count().__next__)
    if blank is not None:
        ids[blank] = DROPPED
    numbered = np.fromiter(map(ids.__getitem__, values), np.int32, len(values))
    return numbered, list(ids)[blank is not None :]


def _open_objects(
    entries: Column, kinds: set[type], rows: Int64s, paths: EntryPaths, verdicts: Verdicts
) -> tuple[Column, Floats]:
    """Give each entry's item, as something hashable, and its quantity."""
    if all(issubclass(kind, Object) for kind in kinds):
        items, quantities = paths.item(entries), numbers(paths.quantity(entries), 1)
    else:
        at = [index for index, entry in enumerate(entries) if type(entry) not in _SCALARS]
        objects = [entries[index] for index in at]
        items, quantities = list(entries), np.ones(len(entries))
        quantities[at] = numbers(paths.quantity(objects), 1)
        for index, entry, item in zip(at, objects, paths.item(objects), strict=True):
            items[index] = entry if item is None else item
    if not set(map(type, items)) <= {str, int, float}:
        unusable = [
            type(item) not in _SCALARS or (item is None and entry is not None)
            for item, entry in zip(items, entries, strict=True)
        ]
        explanation = "An item must be text, a whole number, or an object with one as its id."
        verdicts.reject(rows[unusable], "invalid", explanation)
        items = [None if bad else item for item, bad in zip(items, unusable, strict=True)]
    verdicts.reject(rows[np.isnan(quantities)], "invalid", "A quantity must be a number.")
    return items, quantities


def _drop_returned(
    raw_ids: Int32s, mapping: Int32s, rows: Int64s, quantities: Floats, dropped_id: int
) -> None:
    """Give ``dropped_id`` to each entry whose item nets to nothing within its receipt."""
    at = np.flatnonzero(np.isin(rows, rows[quantities <= 0], kind="table"))
    _, group = np.unique(rows[at] << 32 | mapping[raw_ids[at]] + 1, return_inverse=True)
    nets = np.bincount(group, quantities[at])
    raw_ids[at[~(nets[group] > 10.0**-_DECIMALS)]] = dropped_id
