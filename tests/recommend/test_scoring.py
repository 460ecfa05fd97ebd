import numpy as np
import pytest

from streamminer.baskets import Baskets, offsets_of
from streamminer.recommend.scoring import Links, Query, best_items, ranks_of

SIZE, LIMIT = 9, 4


def by_hand(weights, counts, item_counts, query, cart):
    """Rows of item, score, antecedent, and the counts of the rule, antecedent and item."""
    rows = []
    for item in sorted(set(np.flatnonzero(query.allowed)) - set(cart)):
        score = weights[cart, item].sum() + int(query.popularity * item_counts[item])
        causes = [each for each in cart if counts[each, item] >= query.min_count]
        if score > 0 and causes:
            cause = max(causes, key=lambda each: counts[each, item] / (item_counts[each] + 5))
            rows.append([item, score, cause, counts[cause, item], *item_counts[[cause, item]]])
    return sorted(rows, key=lambda row: -row[1])[:LIMIT]


@pytest.mark.parametrize("min_count", [1, 3])
def test_lists_and_ranks_are_those_of_summing_a_table(min_count):
    random = np.random.default_rng(min_count)
    for _ in range(100):
        linked = random.random((SIZE, SIZE)) < 0.7
        weights = (random.integers(-3, 4, linked.shape) * linked).astype(np.int16)
        counts = (random.integers(5, size=linked.shape) * linked).astype(np.int32)
        item_counts = random.integers(5, 40, SIZE, np.int32)
        starts, consequents = offsets_of(linked.sum(axis=1)), linked.nonzero()[1].astype(np.int32)
        links = Links(starts, consequents, weights[linked], counts[linked], item_counts)
        query = Query(random.random(SIZE) < 0.9, 0.05, min_count)
        hidden, *cart = random.permutation(SIZE)[:4].tolist()

        expected = by_hand(weights, counts, item_counts, query, cart)
        assert best_items(links, query, cart, [], LIMIT) == expected
        carts = Baskets.from_ids([0, len(cart)], cart, range(SIZE))
        places = {row[0]: place for place, row in enumerate(expected, 1)}
        ranks = ranks_of(links, query, carts, np.array([hidden], np.int32), LIMIT)
        assert ranks.tolist() == [places.get(hidden, np.inf)]
