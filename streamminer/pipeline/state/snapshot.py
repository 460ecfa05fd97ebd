"""Reading a segment's last generation back from the store."""

from dataclasses import dataclass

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
    keys = msgspec.json.decode(b"[%b]" % b",".join(counts), type=list[list[str]])
    counted = list(zip(counts.values(), keys, strict=True))
    # Ids rise with counts, so sorted ids are in the order of a path.
    items = [key[0] for _, key in sorted(each for each in counted if len(each[1]) == 1)]
    ids = {item: item_id for item_id, item in enumerate(items)}
    paths = sorted((tuple(sorted(map(ids.__getitem__, key))), count) for count, key in counted)
    nodes = {(): ROOT} | {path: node for node, (path, _) in enumerate(paths, 1)}
    rows = [(ROOT, -1, n_baskets), *((nodes[path[:-1]], path[-1], count) for path, count in paths)]
    parents, item_ids, node_counts = np.array(rows, np.int32).T.copy()
    return Nodes(parents, item_ids, node_counts, items)
