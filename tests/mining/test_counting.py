from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamminer.baskets import Baskets
from streamminer.mining import bitmaps
from streamminer.mining.bitmaps import count_by_bitmaps
from streamminer.mining.frequent import find_frequent
from streamminer.mining.hashtree import HashTree
from streamminer.settings import MiningSettings
from tests import naive, strategies


def one_vocabulary(*parts):
    whole = Baskets.from_lists([basket for part in parts for basket in part])
    ends = np.cumsum([0, *map(len, parts)])
    return [whole[start:end] for start, end in pairwise(ends)]


@given(strategies.baskets, strategies.baskets, strategies.baskets, st.sampled_from([1, 500]))
def test_a_grown_tree_counts_like_brute_force_either_way(first, second, counted, copies):
    parts = one_vocabulary(first, second, counted * copies)
    tree = HashTree(find_frequent(parts[0], 2, MiningSettings()))
    added = find_frequent(parts[1], 2, MiningSettings())
    places = tree.insert(added)

    nodes = np.arange(1, tree.size)
    every_item = np.arange(len(added.items), dtype=np.int32)
    by_tree = np.zeros(tree.size, np.int32)
    tree.count(parts[2], 1, by_tree)
    grown = tree.nodes(by_tree, added.items)
    itemsets, expected = grown.tuples(nodes), naive.itemsets(counted, 1)
    assert sorted(itemsets) == sorted(naive.itemsets(first, 2) | naive.itemsets(second, 2))
    assert grown.tuples(places[1:]) == added.tuples(np.arange(1, len(added)))
    assert by_tree[1:].tolist() == [copies * expected.get(itemset, 0) for itemset in itemsets]
    assert count_by_bitmaps(tree, nodes, every_item, parts[2]).tolist() == by_tree[1:].tolist()
    assert (
        count_by_bitmaps(tree, nodes[-3:], every_item, parts[2]).tolist()
        == by_tree[1:][-3:].tolist()
    )


def test_a_tree_follows_new_items_by_the_hundred_and_baskets_that_leave():
    first, second = np.random.default_rng(0).integers(150, size=(2, 400, 6)).tolist()
    second += [[item + 100 for item in basket] for basket in second]
    early, whole = Baskets.from_lists(first), Baskets.from_lists(first + second)
    tree = HashTree(find_frequent(early, 2, MiningSettings()))
    tree.insert(find_frequent(whole, 2, MiningSettings()))
    counts = np.zeros(tree.size, np.int32)
    tree.count(whole, 1, counts)
    tree.count(early, -1, counts)

    itemsets = tree.nodes(counts, whole.items).tuples(np.arange(1, tree.size))
    expected = naive.itemsets(second, 1)
    assert sorted(itemsets) == sorted(naive.itemsets(first + second, 2))
    assert counts.tolist() == [0, *(expected.get(itemset, 0) for itemset in itemsets)]


def test_bitmaps_start_afresh_for_each_block_of_baskets(monkeypatch):
    monkeypatch.setattr(bitmaps, "_BLOCK_WORDS", 0)
    lists = np.random.default_rng(0).integers(4, size=(1_200, 3)).tolist()
    baskets = Baskets.from_lists(lists)
    nodes = find_frequent(baskets, 1, MiningSettings())
    tree, every_item = HashTree(nodes), np.arange(4, dtype=np.int32)
    counted = {
        nodes.tuples(node)[0]: count_by_bitmaps(tree, node, every_item, baskets)[0]
        for node in np.arange(1, len(nodes))[:, None]
    }
    assert counted == naive.itemsets(lists, 1)
