"""Itemsets as columns: each is a node of a prefix tree, one item longer than its parent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Item, item_order
from streamminer.kernels import Int32s, Int64s

ROOT = 0
"""The node of the empty itemset."""

_PAGE = 65_536

Pageable = TypeVar("Pageable", bound=Any)
Row = TypeVar("Row", bound=NamedTuple)


class Itemset(NamedTuple):
    """A set of items, sorted, and the number of baskets that hold them all."""

    items: tuple[Item, ...]
    count: int  # type: ignore[assignment]


@dataclass(frozen=True, eq=False, slots=True)
class Nodes:
    """Counted itemsets, with every subset of each. A parent comes before its children."""

    parents: Int32s
    item_ids: Int32s
    counts: Int32s
    """The root's count is the number of baskets."""
    items: Sequence[Item]

    def __len__(self) -> int:
        return len(self.parents)

    def paths(self, nodes: NDArray[Any]) -> Int32s:
        """The item ids of some nodes, a row each, padded on the right with -1."""
        columns = []
        while nodes.any():
            columns.append(self.item_ids[nodes])
            nodes = self.parents[nodes]
        return np.array(columns, np.int32).reshape(len(columns), len(nodes)).T

    def tuples(self, nodes: NDArray[Any]) -> list[tuple[Item, ...]]:
        """The sorted items of some nodes."""
        distinct, places = np.unique(nodes, return_inverse=True)
        rows, items = self.sorted_paths(distinct)
        names = np.array([*items, None], object)
        lengths = (rows < len(items)).sum(axis=1)
        tuples = np.empty(len(distinct), object)
        for length in np.flatnonzero(np.bincount(lengths)):
            chosen = lengths == length
            columns = names[rows[chosen, :length].T].tolist()
            tuples[chosen] = np.fromiter(zip(*columns, strict=True), object, chosen.sum())
        return list(tuples[places])

    def sorted_paths(self, nodes: NDArray[Any]) -> tuple[Int32s, list[Item]]:
        """Like ``paths``, as rising indices into a sorted list of items, padded with its length."""
        paths = self.paths(nodes)
        used = np.flatnonzero(np.bincount(paths[paths >= 0])).tolist()
        used.sort(key=lambda item_id: item_order(self.items[item_id]))
        places = np.full(max(used, default=0) + 2, len(used), np.int32)
        places[used] = np.arange(len(used))
        return np.sort(places[paths], axis=1), [self.items[item_id] for item_id in used]


@dataclass(frozen=True, eq=False, slots=True)
class Itemsets(Sequence[Itemset]):
    """Frequent itemsets. Python objects are made only for those that are looked at."""

    tree: Nodes
    nodes: Int64s

    @property
    def counts(self) -> Int32s:
        """How many baskets hold each itemset."""
        return self.tree.counts[self.nodes]

    def columns(self) -> dict[str, list[Any]]:
        """Every field of every itemset as Python values."""
        return {"items": self.tree.tuples(self.nodes), "count": self.counts.tolist()}

    def __len__(self) -> int:
        return len(self.nodes)

    def __iter__(self) -> Iterator[Itemset]:
        return (row for page in pages(self) for row in as_rows(Itemset, page.columns()))

    @overload
    def __getitem__(self, index: int) -> Itemset: ...
    @overload
    def __getitem__(self, index: slice | Int64s) -> "Itemsets": ...
    def __getitem__(self, index: int | slice | Int64s) -> "Itemset | Itemsets":
        if isinstance(index, slice | np.ndarray):
            return Itemsets(self.tree, self.nodes[index])
        return next(iter(self[np.array([index])]))

    def __repr__(self) -> str:
        return f"<{len(self):,} itemsets>"


def pages(rows: Pageable) -> Iterator[Pageable]:
    """Cut itemsets or rules into runs that are small enough to turn into Python objects."""
    return (rows[start : start + _PAGE] for start in range(0, len(rows), _PAGE))


def as_rows(row: type[Row], columns: dict[str, list[Any]]) -> Iterator[Row]:
    """Make a named tuple of each row of some columns."""
    return map(
        partial(tuple.__new__, row), zip(*map(columns.__getitem__, row._fields), strict=True)
    )


def as_dicts(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Make a dictionary of each row of some columns."""
    return list(map(dict, map(partial(zip, list(columns)), zip(*columns.values(), strict=True))))
