"""What is costly to read or to put in order, and so is kept until it changes."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from typing import Any, Generic, Literal, TypeVar

import msgspec

from streamminer.catalog import Catalog
from streamminer.errors import UnavailableError
from streamminer.itemsets import Itemsets
from streamminer.listing import Listing
from streamminer.pipeline.lookups.answers import Stamp
from streamminer.pipeline.state.snapshot import Snapshot
from streamminer.rules import Rules
from streamminer.settings import FilterSettings

Value = TypeVar("Value")
Kind = Literal["rules", "itemsets"]

_MOST_LISTINGS = 16


class Served:
    """One generation's rules and itemsets."""

    def __init__(self, snapshot: Snapshot, catalog: Catalog) -> None:
        self.snapshot, self._catalog = snapshot, catalog
        self._listings: dict[bytes, Any] = {}

    @property
    def rules(self) -> Rules:
        """All of them, the most interesting first."""
        return self.listing("rules", FilterSettings())  # type: ignore[return-value]

    @property
    def itemsets(self) -> Itemsets:
        """All of them, the commonest first."""
        return self.listing("itemsets", FilterSettings())  # type: ignore[return-value]

    def listing(self, kind: Kind, filters: FilterSettings) -> Listing[Any]:
        """Filter and order them, once for any number of pages."""
        values = [getattr(filters, field.name) for field in fields(FilterSettings)]
        key = msgspec.json.encode([kind, values], enc_hook=lambda value: f"{value}")
        if (found := self._listings.get(key)) is None:
            found = getattr(self.snapshot.result, kind).filtered(filters, self._catalog).in_order()
            self._listings = dict([*self._listings.items(), (key, found)][-_MOST_LISTINGS:])
        return found  # type: ignore[no-any-return]


@dataclass
class Entry(Generic[Value]):
    """What was read, and the last stamp at which it was known to be current."""

    value: Value
    stamp: Stamp
    version: Hashable
    read_s: float


class Kept(Generic[Value]):
    """One thing for each of the segments last asked for. It stands in while the store is away."""

    def __init__(self, read: Callable[[str], Value], most: int, rest_s: float = 0) -> None:
        self._read, self._most, self._rest_s = read, most, rest_s
        self._entries: dict[str, Entry[Value]] = {}
        self._lock = threading.Lock()

    def get(self, stamp: Stamp, version: Hashable, *, away: bool) -> Entry[Value]:
        """Read again only if the version is new, and ``rest_s`` have passed since the last read."""
        with self._lock:
            entry, now_s = self._entries.pop(stamp.segment, None), time.monotonic()
            if entry and entry.version == version:
                entry.stamp = stamp
            elif not entry or not (away or now_s < entry.read_s + self._rest_s):
                try:
                    entry = Entry(self._read(stamp.segment), stamp, version, now_s)
                except UnavailableError:
                    if not entry:
                        raise
            self._entries = dict([*self._entries.items(), (stamp.segment, entry)][-self._most :])
            return entry
