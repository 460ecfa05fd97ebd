"""Itemsets that stay just under every bound between reruns, and are still found on time."""

import numpy as np
import pytest

from streamminer.baskets import Baskets
from streamminer.errors import BudgetError
from streamminer.settings import MiningSettings
from streamminer.window.counts import SlidingCounts
from streamminer.window.vocabulary import Vocabulary
from tests import naive

MIN_COUNT = 200
JUST_UNTRACKED = 129
"""A rerun mines at 130."""

PAIR = {("a",): MIN_COUNT, ("b",): MIN_COUNT, ("a", "b"): MIN_COUNT}


class Growing:
    """A window of 10,000 empty baskets and some others, from which nothing leaves."""

    def __init__(self, baskets, **settings):
        self.vocabulary, self._settings = Vocabulary(), MiningSettings(**settings)
        self._held = [""] * 10_000 + baskets
        self.counts = SlidingCounts(lambda: self._encode(self._held), 300, len(self._held))
        self.result = self.counts.mine(MIN_COUNT, self._settings)

    def add(self, baskets):
        """Give the frequent itemsets once these baskets have entered."""
        self._held += baskets
        self.counts.slide(self._encode(baskets), self._encode([]))
        self.result = self.counts.mine(MIN_COUNT, self._settings)
        return naive.as_counts(self.result.itemsets)

    def _encode(self, baskets):
        return self.vocabulary.encode(Baskets.from_lists(map(list, baskets)))


@pytest.mark.parametrize(
    ("batches", "size", "pairs"),
    [(3, 450, 11), (1, 71, 16)],
    ids=["in arrivals that are forgotten", "in arrivals that are kept"],
)
def test_a_pair_that_just_escapes_each_mining_is_found_without_a_rerun(batches, size, pairs):
    window = Growing(["ab"] * JUST_UNTRACKED)
    for _ in range(batches):
        assert not window.add(["ab"] * pairs + [""] * (size - pairs))
    assert window.add(["ab"] * (MIN_COUNT - JUST_UNTRACKED - batches * pairs)) == PAIR
    assert window.counts.reruns == 1


def test_a_rerun_whose_margin_passes_the_budget_claims_nothing_below_the_threshold():
    window = Growing(["ab"] * 199 + ["uvwxyz"] * 150, max_itemsets=10)
    assert window.add(["ab"]) == PAIR


def test_the_budget_holds_between_reruns():
    window = Growing(["ab"] * MIN_COUNT, max_itemsets=3)
    with pytest.raises(BudgetError, match="max_itemsets"):
        window.add(["c"] * MIN_COUNT)


def test_a_result_keeps_its_counts_and_names_when_an_id_passes_to_a_new_item():
    window = Growing(["ab"] * MIN_COUNT)
    window.add([""])
    first = window.result
    window.vocabulary.encode(Baskets.from_lists([["gone"]]))
    window.vocabulary.sweep(np.array([True, True, False]))
    assert window.add(["c"] * MIN_COUNT + ["a"]) == PAIR | {("a",): 201, ("c",): MIN_COUNT}
    assert naive.as_counts(first.itemsets) == PAIR
    assert window.counts.reruns == 1
