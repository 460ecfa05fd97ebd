"""Reading a segment's last generation back from the store."""

from dataclasses import dataclass
from itertools import chain

import msgspec
import numpy as np

from streamminer.itemsets import Itemsets
from streamminer.mining.hashtree import HashTree
from streamminer.mining.strong import strong_rules
from streamminer.nodes import ROOT, Nodes
from streamminer.pipeline.state.checkpoint import Checkpoint
from streamminer.ports import Store
from streamminer.rules import Result
from streamminer.settings import MiningSettings, parse


@dataclass(frozen=True)
class Snapshot:
    """One generation of one segment."""

    segment: str
    generation: int
    window_start: str | None
    window_end: str | None
    result: Result


def read_snapshot(store: Store, segment: str) -> Snapshot | None:
    """Rebuild a segment's itemsets and strong rules, unfiltered, if it has been written."""
    stored = store.read_segment(segment, counts=True)
    if not stored:
        return None
    window, checkpoint = stored.window, Checkpoint.decode(stored.checkpoint)
    n_baskets, min_count = int(window["baskets"]), int(window["min_count"])
    nodes = _nodes(stored.counts, n_baskets)
    itemsets = Itemsets(nodes, np.flatnonzero(nodes.counts[1:] >= min_count) + 1)
    settings = parse(
        MiningSettings, {**checkpoint.rule_settings, "max_rules": checkpoint.strong_rules + 1}
    )
    result = Result(
        n_baskets, min_count, itemsets, strong_rules(HashTree(nodes), itemsets, settings)
    )
    start, end = window["start"] or None, window["end"] or None
    return Snapshot(segment, int(window["generation"]), start, end, result)


def _nodes(counts: dict[bytes, int], n_baskets: int) -> Nodes:
    keys = msgspec.json.decode(b"[%b]" % b",".join(counts), type=list[tuple[str, ...]])
    singles = ((n, key[0]) for n, key in zip(counts.values(), keys, strict=True) if len(key) == 1)
    # Ids rise with counts, so sorted ids are in the order of a path.
    items = [item for _, item in sorted(singles)]
    ids = {item: item_id for item_id, item in enumerate(items)}
    lengths = np.array([0, *map(len, keys)])
    held = np.arange(max(1, lengths.max())) < lengths[:, None]
    paths = np.full(held.shape, len(items), np.int32)
    paths[held] = np.fromiter(map(ids.__getitem__, chain.from_iterable(keys)), np.int32)
    paths = np.where(held, np.sort(paths), -1)
    order = np.lexsort(paths.T[::-1])
    lengths, parents = lengths[order], np.full(len(order), ROOT, np.int32)
    for length in range(2, held.shape[1] + 1):
        # In this order, a parent is the last node before that is one item shorter.
        shorter, nodes = np.flatnonzero(lengths == length - 1), np.flatnonzero(lengths == length)
        parents[nodes] = shorter[np.searchsorted(shorter, nodes) - 1]
    node_counts = np.array([n_baskets, *counts.values()], np.int32)[order]
    return Nodes(parents, paths[order, lengths - 1], node_counts, items)
