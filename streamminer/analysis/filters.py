"""Which rules or itemsets pass the filters. Each filter judges all that it is given."""

import operator
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamminer.analysis.measures import measure
from streamminer.analysis.significance import significant
from streamminer.analysis.subsets import Lattice
from streamminer.baskets import Item
from streamminer.catalog import Catalog, any_of, look_up
from streamminer.kernels import Mask
from streamminer.nodes import ROOT, Nodes
from streamminer.settings import FilterSettings

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class Sieve:
    """Filters what was mined from one tree, whose nodes below ``min_count`` are not frequent."""

    def __init__(self, tree: Nodes, min_count: int, catalog: Catalog) -> None:
        self._tree, self._min_count, self._catalog = tree, min_count, catalog

    def passing(self, rows: NDArray[Any], filters: FilterSettings) -> Mask:
        """Mark the rows that pass every filter but ``top``."""
        passing = np.ones(len(rows), np.bool_)
        for verdicts in self._verdicts(rows, filters):
            passing &= verdicts
        return passing

    def _verdicts(self, rows: NDArray[Any], filters: FilterSettings) -> Iterator[Mask]:
        tree, itemsets = self._tree, rows[:, -1]
        for each in filters.where:
            yield _COMPARISONS[each.comparison](measure(each.measure, tree, rows), each.bound)
        for column, required, barred in (
            (0, filters.with_antecedent, filters.without_antecedent),
            (1, filters.with_consequent, filters.without_consequent),
            (-1, filters.with_item, filters.without_item),
        ):
            yield from (self._holding(rows[:, column], pattern) for pattern in required)
            if barred:
                yield ~self._holding(rows[:, column], *barred)
        if self._catalog.overlaps:
            yield ~self._restating[itemsets]
        if filters.closed or filters.maximal:
            highest = self._lattice.highest_superset_counts(~self._restating)[itemsets]
            yield highest == 0 if filters.maximal else highest < tree.counts[itemsets]
        if filters.non_redundant:
            yield ~self._lattice.redundant(rows)
        if filters.fdr is not None:
            passing = ~self._restating[itemsets]
            passing[passing] = significant(tree, rows[passing], self._min_count, float(filters.fdr))
            yield passing

    def _holding(self, nodes: NDArray[Any], *patterns: Item) -> Mask:
        """Mark the nodes with an item whose code or name matches any of the patterns."""
        match = any_of(patterns).match
        matching = np.zeros(len(self._tree.items), np.bool_)
        matching[[at for at, labels in self._labels.items() if any(map(match, labels))]] = True
        distinct, places = self._tree.distinct(nodes)
        paths = self._tree.paths(distinct)
        return np.asarray((matching[paths] & (paths >= 0)).any(axis=1))[places]

    @cached_property
    def _frequent_items(self) -> dict[int, Item]:
        tree = self._tree
        singles = (tree.parents[1:] == ROOT) & (tree.counts[1:] >= self._min_count)
        return {item_id: tree.items[item_id] for item_id in tree.item_ids[1:][singles].tolist()}

    @cached_property
    def _labels(self) -> dict[int, set[str]]:
        return {at: self._catalog.labels(item) for at, item in self._frequent_items.items()}

    @cached_property
    def _lattice(self) -> Lattice:
        return Lattice(self._tree, self._min_count)

    @cached_property
    def _restating(self) -> Mask:
        """Mark the itemsets in which one product can stand for two items, as for its category."""
        tree, marked = self._tree, np.zeros(len(self._tree), np.bool_)
        if not self._catalog.overlaps or len(self._lattice.levels) < 2:
            return marked
        ids = {item: item_id for item_id, item in self._frequent_items.items()}
        overlapping = [
            min(item_id, ids[group]) << 32 | max(item_id, ids[group])
            for item, item_id in ids.items()
            for group in look_up(self._catalog.overlaps, item) or ()
            if group in ids
        ]
        pairs = self._lattice.levels[1]
        low, high = np.sort(tree.paths(pairs)).astype(np.int64).T
        marked[pairs] = np.isin(low << 32 | high, overlapping)
        return self._lattice.with_supersets(marked)
