import numpy as np
import pytest

from streamminer.baskets import Baskets
from streamminer.window.rows import Rows


@pytest.mark.parametrize("disorder", [1, 300, 20_000])
@pytest.mark.parametrize("by_count", [False, True])
def test_rows_out_of_order_leave_by_position_and_are_freed(by_count, disorder):
    random, rows = np.random.default_rng(disorder), Rows("position")
    inside, followed, edge, added = set(), set(), -1, 0
    for _ in range(60):
        size = int(random.integers(1, 2_500))
        serials = np.arange(added, added + size)
        positions = (serials - random.integers(0, disorder, size) + disorder) * 2**20 + serials
        added += size
        baskets = rows.vocabulary.encode(Baskets.from_lists(positions[:, None].tolist()))
        rows.validate(rows.append(baskets, positions, position=positions))
        voided = random.choice(len(rows), min(50, len(rows)), replace=False)
        rows.invalidate(voided)
        inside = (inside | set(positions[positions > edge].tolist())) - set(rows.positions[voided])
        if by_count:
            rows.keep_last(5_000)
            edge = sorted(inside)[-5_001] if len(inside) > 5_000 else edge
        else:
            rows.raise_edge(edge := (added - 5_000) * 2**20)
        inside = {position for position in inside if position > edge}

        entered, gone, expired = (set(rows.positions[each].tolist()) for each in rows.changes())
        assert gone <= set(rows.positions[voided].tolist())
        assert all(position <= edge for position in expired)
        left = gone | expired
        followed = (followed | entered) - left
        rows.forget()
        assert {item for (item,) in rows.window()} == inside == followed
        assert rows.size == len(inside)
        assert not inside or rows.positions[rows.oldest_row()] == min(inside)
    assert len(rows) < 10_000 + 1.2 * disorder
