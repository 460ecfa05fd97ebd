from collections import Counter

import numpy as np
import pytest

from streamminer.sources.files.grouping import gather


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("lowest_quantity", [None, 1, -2])
def test_a_basket_holds_the_items_whose_quantities_add_up_to_above_0(in_order, lowest_quantity):
    random = np.random.default_rng(0)
    receipts, item_ids = random.integers(-1, 80, 200), random.integers(-1, 4, 200)
    receipts = np.sort(receipts) if in_order else receipts
    quantities = random.integers(lowest_quantity or 1, 3, 200).astype(float)
    totals = Counter()
    for receipt, item_id, quantity in zip(receipts, item_ids, quantities, strict=True):
        totals[receipt, item_id] += quantity
    found = gather(receipts, 82, item_ids, "abcd", quantities if lowest_quantity else None)
    assert list(found) == [
        tuple(item for at, item in enumerate("abcd") if totals[receipt, at] > 0)
        for receipt in range(82)
    ]
