"""What the algorithms share: threads that take one item's branch at a time, within a budget.

An item's branch holds the itemsets in which it is the rarest item.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamminer.errors import BudgetError
from streamminer.kernels import Int32s, Int64s, UInt32s, in_parallel, kernel, threads_for
from streamminer.mining.ranking import Ranked

MAX_DEPTH = 33
"""No search goes deeper: a frequent itemset this long has more subsets than any budget."""

NEXT_RANK, TOTAL = 0, 1
"""The shared counters: the next branch to take, and the itemsets in finished branches."""


class Job(NamedTuple):
    """What to find, and how far all threads have come."""

    min_count: int
    max_length: int
    budget: int
    counters: Int64s


class Found(NamedTuple):
    """One thread's itemsets. Each branch is a run that starts with its item alone."""

    steps_back: UInt32s
    """How far back the parent is, so that a run can be copied as it stands."""
    ranks: UInt32s
    counts: UInt32s
    spans: Int64s
    """The start and end of each rank's run, if this thread took it."""


def search(
    grow: Callable[[Job, Found], None], ranked: Ranked, job: Job, threads: int
) -> tuple[Int32s, Int32s, Int32s]:
    """Run ``grow`` on some threads, and join the branches as parents, item ids and counts."""

    def work(_: int) -> Found:
        # Memory that is never touched costs nothing. A step may overshoot by one entry a rank.
        capacity = job.budget + len(ranked.starts)
        steps_back, ranks, counts = (np.empty(capacity, np.uint32) for _ in range(3))
        found = Found(steps_back, ranks, counts, np.zeros((len(ranked.item_ids), 2), np.int64))
        grow(job, found)
        return found

    parts = in_parallel(work, range(threads))
    total = int(job.counters[TOTAL])
    if total > job.budget:
        raise BudgetError(f"more than {job.budget:,} itemsets (max_itemsets)")
    parents, item_ids, counts = (np.empty(1 + total, np.int32) for _ in range(3))
    parents[0], item_ids[0] = 0, -1
    spans = np.sum([part.spans for part in parts], axis=0)
    ends = 1 + np.cumsum(spans[:, 1] - spans[:, 0])
    run = in_parallel if threads_for(total // 4) > 1 else map
    list(run(lambda part: _join(part, ends, ranked.item_ids, parents, item_ids, counts), parts))
    return parents, item_ids, counts


@kernel
def _join(
    found: Found, ends: Int64s, item_of: Int32s, parents: Int32s, item_ids: Int32s, counts: Int32s
) -> None:
    for rank in range(1, len(ends)):
        start, end = found.spans[rank, 0], found.spans[rank, 1]
        for at in range(np.uint64(start), np.uint64(end)):
            node = np.uint64(ends[rank] - end + np.int64(at))
            parents[node] = node - found.steps_back[at] if found.steps_back[at] else np.uint64(0)
            item_ids[node] = item_of[found.ranks[at]]
            counts[node] = found.counts[at]
