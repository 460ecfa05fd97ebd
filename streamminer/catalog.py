"""What items are called and how they are classed, in any letter case."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from streamminer.baskets import Item, clean_item

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Catalog:
    """A table of products. Each is keyed as it was written, and by its ``spelling_key``."""

    names: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, str] = field(default_factory=dict)
    """Each product's category at the level that is mined instead of it."""
    levels: frozenset[str] = frozenset()
    """All of those categories."""
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each product's categories that are mined beside it, as ``column=category``."""
    overlaps: Mapping[str, set[str]] = field(default_factory=dict)
    """For whatever is mined, those of the groups that share a product with it."""

    def name(self, item: Item) -> str:
        """What to call an item that was counted: the catalog's name for it, or else the item."""
        return (item not in self.levels and look_up(self.names, item)) or str(item)

    def labels(self, item: Item) -> set[str]:
        """What a filter's pattern may match: the spelling keys of an item and of its name."""
        return {spelling_key(item), spelling_key(self.name(item))}


def look_up(values: Mapping[str, Value], item: Item) -> Value | None:
    """Find an item as it is written, or else in any spelling."""
    return values.get(str(item)) or values.get(spelling_key(item))


def spelling_key(item: Item) -> str:
    """What an item's spellings have in common.

    >>> spelling_key("Whole\\xa0MILK"), spelling_key(7)
    ('whole milk', '7')
    """
    return unicodedata.normalize("NFKC", str(item)).casefold().replace("\u2019", "'")


def any_of(patterns: Iterable[Item]) -> re.Pattern[str]:
    """Compile items, in which ``*`` and ``?`` are wildcards, for matching with spelling keys."""
    keys = (spelling_key(clean_item(each)).replace("[", "[[]") for each in patterns)
    return re.compile("|".join(map(fnmatch.translate, keys)) or "(?!)")
