import numpy as np

from streamminer.baskets import Baskets
from streamminer.sources.files import Receipts
from streamminer.sources.message_files import script_of_receipts


def test_only_receipts_without_times_are_kept_to_one_partition():
    def keys(times_us):
        receipts = Receipts(Baskets.from_lists([["tea"], ["jam"]]), times_us, None, [])
        return {record.key for record in script_of_receipts(receipts, "store").records}

    assert keys(np.array([1, 2])) == {None}
    assert [key is None for key in keys(None)] == [False]
