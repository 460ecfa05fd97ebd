"""What has to be written after a refresh, found by array arithmetic on nodes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamminer.analysis.measures import FORMULAS, Counts
from streamminer.baskets import Item
from streamminer.itemsets import Itemsets
from streamminer.kernels import Floats, Int32s, Int64s, Mask
from streamminer.mining.hashtree import HashTree
from streamminer.nodes import ROOT
from streamminer.rules import Result, Rules

Texts = NDArray[np.object_]

_WATCHED = "support", "confidence", "lift"


class Differences(NamedTuple):
    """Itemsets and sides are compact JSON arrays of sorted items."""

    counts: dict[bytes, int]
    removed: list[bytes]
    rules: Rules
    """The rules that are new or have moved."""
    sides: Texts
    """Their antecedents and consequents, a row each."""
    vanished: Texts
    """The same for the rules that are strong no longer."""


class Published:
    """What was last written for one segment. A new one has written nothing."""

    def __init__(self, republish_change: float) -> None:
        self._republish_change = republish_change
        self._tree: HashTree | None = None
        self._itemsets: Itemsets | None = None
        self._texts: Texts = np.empty(0, object)
        self._item_counts = np.empty(0, np.int32)
        self._sides = np.empty((0, 2), np.int32)
        self._measures = np.empty((len(_WATCHED), 0))

    def update(self, result: Result, tree: HashTree, item_counts: Int32s) -> Differences:
        """Give what differs in a result, and take it as written."""
        old, old_texts = self._itemsets, self._texts
        moved = self._carry_over(result.itemsets, tree)
        counts, removed = self._item_differences(item_counts, result.itemsets.tree.items)
        written = np.zeros(len(result.itemsets.tree), np.int32)
        if old is not None:
            written[moved[old.nodes]] = old.counts
            gone = old.nodes[(moved[old.nodes] == ROOT) & (old.tree.parents[old.nodes] != ROOT)]
            removed += old_texts[gone].tolist()
        changed = result.itemsets[written[result.itemsets.nodes] != result.itemsets.counts]
        counts.update(
            zip(self._texts[changed.nodes].tolist(), changed.counts.tolist(), strict=True)
        )

        old_sides = self._sides
        send, survived = self._rule_differences(result.rules, moved[old_sides])
        rules = result.rules[send]
        sides, vanished = self._texts[rules.nodes[:, :2]], old_texts[old_sides[~survived]]
        return Differences(counts, removed, rules, sides, vanished)

    def _carry_over(self, itemsets: Itemsets, tree: HashTree) -> Int32s:
        """Give each old node's new number, or the root's if it is not frequent now."""
        nodes, old = itemsets.tree, self._itemsets
        frequent = np.zeros(tree.size + 1, np.bool_)
        frequent[itemsets.nodes] = True
        moved, texts = np.zeros(len(self._texts), np.int32), np.empty(len(nodes), object)
        if old is not None:
            found = old.nodes if tree is self._tree else tree.find(old.tree)[old.nodes]
            kept = frequent[found]
            moved[old.nodes[kept]] = found[kept]
            texts[found[kept]] = self._texts[old.nodes[kept]]
            frequent[found] = False
        if len(new := np.flatnonzero(frequent)):
            texts[new] = np.fromiter(_as_json(nodes.tuples(new)), object, len(new))
        self._tree, self._itemsets, self._texts = tree, itemsets, texts
        return moved

    def _item_differences(
        self, now: Int32s, items: Sequence[Item]
    ) -> tuple[dict[bytes, int], list[bytes]]:
        """An item that has gone is still in ``items``: its id passes on only after this."""
        before = grown(self._item_counts, len(now))
        changed = np.flatnonzero(before != now)
        before[changed] = counts = now[changed]
        self._item_counts, held = before, counts > 0
        written, removed = (
            _as_json(zip(map(items.__getitem__, item_ids.tolist())))
            for item_ids in (changed[held], changed[~held])
        )
        return dict(zip(written, counts[held].tolist(), strict=True)), removed

    def _rule_differences(self, rules: Rules, old_sides: Int32s) -> tuple[Mask, Mask]:
        """Mark the rules to send, and the old ones that are still strong."""
        sides = rules.nodes[:, :2]
        old, new = _matches(_keys(old_sides), _keys(sides))
        counts = Counts.of(rules.tree, rules.nodes)
        measures: Floats = np.array([FORMULAS[name](counts) for name in _WATCHED])
        sent = self._measures.take(old, axis=1)
        # The factor keeps a change of exactly the setting, give or take rounding, from counting.
        limit = self._republish_change * (1 + 1e-12) * sent
        steady = (abs(measures.take(new, axis=1) - sent) <= limit).all(axis=0)
        kept = new[steady]
        for now, before in zip(measures, sent, strict=True):
            now[kept] = before[steady]
        send, survived = np.ones(len(rules), np.bool_), np.zeros(len(old_sides), np.bool_)
        send[kept], survived[old] = False, True
        self._sides, self._measures = sides, measures
        return send, survived


def grown(counts: Int32s, size: int) -> Int32s:
    """Give some counts room for so many items, with no copy if they have it."""
    return np.pad(counts, (0, size - len(counts))) if size > len(counts) else counts


def _as_json(itemsets: Iterable[tuple[Item, ...]]) -> list[bytes]:
    """Encode many itemsets in one call. JSON escapes any line break within an item."""
    return msgspec.json.Encoder().encode_lines(itemsets).splitlines()


def _matches(old: Int64s, new: Int64s) -> tuple[Int64s, Int64s]:
    """Give both places of each key that is old and new. Only an old key may repeat."""
    if not len(old):
        return old, old
    order = old.argsort()
    places = order.take(old[order].searchsorted(new), mode="clip")
    found = np.flatnonzero(old[places] == new)
    return places[found], found


def _keys(sides: Int32s) -> Int64s:
    return sides[:, 0].astype(np.int64) << 32 | sides[:, 1]
