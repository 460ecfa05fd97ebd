"""From the entries of receipts to the baskets of what was bought."""

from typing import NamedTuple

import numpy as np

from streamminer.baskets import Baskets, offsets_of
from streamminer.kernels import Floats, Int32s, Int64s
from streamminer.numbering import DROPPED, Numbered, number_texts, number_values
from streamminer.sources.feed.expressions import Column, Reader
from streamminer.sources.feed.scalars import Names, numbers
from streamminer.sources.feed.shapes import Object
from streamminer.sources.feed.verdicts import Verdicts

NOT_A_QUANTITY = "A quantity must be a number, or text that spells one."

_SCALARS = {str, int, float, type(None)}
_COMPOUND = (Object, tuple)
_LEAST_NET = 1e-9  # So that 0.1 + 0.2 - 0.3 is nothing.


class EntryPaths(NamedTuple):
    """Where an entry that is an object keeps its item and its quantity."""

    item: Reader
    quantity: Reader


def purchases(entries: Column, sizes: Int64s, paths: EntryPaths, verdicts: Verdicts) -> Baskets:
    """Make a basket of each run of ``sizes`` entries, with the items whose net is above 0."""
    rows = np.repeat(np.arange(len(sizes)), sizes)
    (spelling_ids, spellings), quantities = _number_entries(entries, rows, paths, verdicts)
    names = Names.of(spellings)
    if names.malformed.any() or names.too_long.any():
        names.check("An item", verdicts, spelling_ids, rows)
    if names.texts == spellings and all(spellings):
        mapping, items = np.arange(len(spellings), dtype=np.int32), spellings
    else:
        mapping, items = number_values(names.texts, blank="")
    if quantities is not None and (quantities <= 0).any():
        # What was returned takes one more spelling, which stands for no item.
        spelling_ids[_returned(mapping[spelling_ids], rows, quantities)] = len(mapping)
        mapping = np.append(mapping, np.int32(DROPPED))
    return Baskets(offsets_of(sizes), spelling_ids, spellings).relabel(mapping, items)


def _number_entries(
    entries: Column, rows: Int64s, paths: EntryPaths, verdicts: Verdicts
) -> tuple[Numbered, Floats | None]:
    """Number the items as they are spelled. Entries that are all text have no quantities."""
    if numbered := number_texts(entries):
        return numbered, None
    items, quantities = _open_objects(entries, paths)
    numbered = number_texts(items) or _number_mixed(items, rows, verdicts)
    verdicts.reject(rows[np.isnan(quantities)], "invalid", NOT_A_QUANTITY)
    return numbered, quantities


def _open_objects(entries: Column, paths: EntryPaths) -> tuple[Column, Floats]:
    """Give each entry's item and quantity. An object that names no item stays as it is."""
    kinds = set(map(type, entries))
    if kinds <= _SCALARS:
        return entries, np.ones(len(entries))
    if all(issubclass(kind, _COMPOUND) for kind in kinds):
        items, quantities = paths.item(entries), numbers(paths.quantity(entries), 1)
        if not all(items):
            items = [e if item is None else item for e, item in zip(entries, items, strict=True)]
        return items, quantities
    at = [index for index, entry in enumerate(entries) if isinstance(entry, _COMPOUND)]
    opened, quantities = list(entries), np.ones(len(entries))
    items, quantities[at] = _open_objects([entries[index] for index in at], paths)
    for index, item in zip(at, items, strict=True):
        opened[index] = item
    return opened, quantities


def _number_mixed(items: Column, rows: Int64s, verdicts: Verdicts) -> Numbered:
    if not set(map(type, items)) <= _SCALARS:
        explanation = "An item must be text, a whole number, or an object with one as its id."
        verdicts.reject(rows[[type(i) not in _SCALARS for i in items]], "invalid", explanation)
        items = [item if type(item) in _SCALARS else None for item in items]
    return number_values(items)


def _returned(item_ids: Int32s, rows: Int64s, quantities: Floats) -> Int64s:
    """Find the entries whose item nets to nothing within its receipt."""
    at = np.flatnonzero(np.isin(rows, rows[quantities <= 0]))
    _, group = np.unique(rows[at] << 32 | item_ids[at].view(np.uint32), return_inverse=True)
    returned: Int64s = at[~(np.bincount(group, quantities[at]) > _LEAST_NET)[group]]
    return returned
