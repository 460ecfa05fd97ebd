"""The ids of a stream's items."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from streamminer.baskets import Baskets, Item
from streamminer.kernels import Int32s, Mask

_SWEEP_FROM = 10_000


class Vocabulary:
    """Gives each item an id, and takes ids back from items that have gone."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self._ids: dict[str, int] = {}
        self._free: list[int] = []
        self._sweep_at = _SWEEP_FROM
        self._last: tuple[Sequence[Item], Int32s] = (), np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self._ids)

    def encode(self, baskets: Baskets) -> Baskets:
        """Put baskets in this vocabulary's ids, adding the items that are new."""
        if baskets.items is not self._last[0]:  # Slices of one data set share their items.
            few = len(baskets.items) <= len(baskets.item_ids)
            known = self.find(baskets.items) if few else np.full(len(baskets.items), -1, np.int32)
            self._last = baskets.items, known
        mapping = self._last[1]
        item_ids = mapping.take(baskets.item_ids)
        if item_ids.min(initial=0) < 0:
            unknown = np.flatnonzero(np.bincount(baskets.item_ids[item_ids < 0]))
            mapping[unknown] = self._intern([baskets.items[at] for at in unknown.tolist()])
            item_ids = mapping.take(baskets.item_ids)
        return Baskets(baskets.offsets, item_ids, self.items)

    def find(self, items: Sequence[Item]) -> Int32s:
        """Give each item's id, or -1."""
        return np.fromiter(map(self._ids.get, map(str, items), repeat(-1)), np.int32, len(items))

    @property
    def wants_sweep(self) -> bool:
        """Whether it has grown enough since the last sweep to pay for another."""
        return len(self) > self._sweep_at

    def sweep(self, in_use: Mask) -> None:
        """Free the ids that are not in use."""
        self.items = self.items.copy()  # Results made earlier keep the old meanings.
        for item_id in np.flatnonzero(~in_use).tolist():
            if self._ids.pop(str(self.items[item_id]), None) is not None:
                self.items[item_id] = ""
                self._free.append(item_id)
        self._sweep_at = max(_SWEEP_FROM, 2 * len(self))
        self._last = (), np.empty(0, np.int32)

    def _intern(self, items: Sequence[Item]) -> Int32s:
        ids = self.find(items)
        for at in np.flatnonzero(ids < 0).tolist():
            if not self._free:
                self._free.append(len(self.items))
                self.items.append("")
            item_id = ids[at] = self._ids[str(items[at])] = self._free.pop()
            self.items[item_id] = items[at]
        return ids
