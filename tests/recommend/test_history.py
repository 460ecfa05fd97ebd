from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamminer.baskets import Baskets
from streamminer.errors import StateError
from streamminer.recommend import History


@given(
    st.lists(st.sets(st.integers(0, 9), max_size=5), min_size=20, max_size=90),
    st.sets(st.integers(0, 90)),
    st.integers(1, 200),
)
def test_it_holds_the_latest_lines_however_split_and_restored(lists, cuts, max_lines):
    stored = {}
    for start, end in pairwise([0, *sorted(cuts), 90]):
        history = History(stored, max_lines)
        history.add(Baskets.from_lists(lists[start:end]))
        assert all(stored.get(key, blob) == blob for key, blob in history.blobs.items())
        stored = history.blobs

    expected = [tuple(sorted(basket)) for basket in lists if len(basket) >= 2]
    while sum(map(len, expected)) > max_lines:
        del expected[0]
    assert list(History(stored, max_lines).baskets()) == expected


def test_blobs_stay_few_writes_stay_small_and_old_items_go():
    history, stored, written = History(max_lines=1_600), {}, 0
    for number in range(2_000):
        history.add(Baskets.from_lists([[f"a{number}", f"b{number}"]]))
        written += sum(len(blob) for key, blob in history.blobs.items() if key not in stored)
        stored = history.blobs
        assert len(stored) < 25
    assert written / 2_000 < sum(map(len, stored.values())) / 20
    assert len(history.baskets().items) < 1_900


@pytest.mark.parametrize("blobs", [{"0-2": b"junk"}, {"junk": b""}])
def test_damaged_blobs_are_refused(blobs):
    with pytest.raises(StateError, match="damaged"):
        History(blobs).baskets()
