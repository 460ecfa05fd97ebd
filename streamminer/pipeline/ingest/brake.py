"""Backpressure: ingest keeps only a bounded lead over the slowest miner."""

from collections.abc import Collection, Mapping

from streamminer.pipeline.state.progress import Progress, read_progress
from streamminer.ports import LogHead, Store

# A held partition is let go well below the bound, since each change costs a seek.
_RELEASE_SHARE = 0.75


class Brake:
    """Decides which partitions ingest leaves in Kafka for now.

    It cannot lock: a miner reads on without ingest's help unless its clock waits for a partition
    that it has read to the end of its log, and such a partition is never held.
    """

    def __init__(self, store: Store, max_lead: int) -> None:
        self._store, self._max_lead = store, max_lead
        self.is_full = False
        """Whether the store failed the last append that it was free to refuse."""

    def decide(self, own: Mapping[int, LogHead]) -> tuple[set[int], set[int]]:
        """Name, of a worker's logs, those to hold, and those to store even in a full store."""
        facts = self._store.facts()
        reports = read_progress(facts).values()
        awaited = [(at, each.cursors) for each in reports if (at := each.awaited) is not None]
        urgent = {at for at, read in awaited if at in own and read.get(at, 0) >= own[at].next}
        if self.is_full and awaited:  # A refusal ends the step, which the urgent ones need.
            return own.keys() - urgent, urgent
        # A log is held if it has more than its share of the lead, and all together have too much.
        partitions = max(1, int(facts.get("partitions", 0)))
        over = [
            at for at in own if partitions * _lead(at, own[at], reports) >= self._bound(own[at])
        ]
        every = range(partitions if over else 0)
        total = sum(_lead(at, head, reports) for at in every if (head := self._store.head(at)))
        return {at for at in over if total >= self._bound(own[at])} - urgent, urgent

    def _bound(self, head: LogHead) -> float:
        return self._max_lead * (_RELEASE_SHARE if head.held else 1)


def _lead(partition: int, head: LogHead, reports: Collection[Progress]) -> int:
    """How many of a log's offsets the slowest miner has yet to read."""
    read = min((each.cursors.get(partition, 0) for each in reports), default=0)
    return max(0, head.next - max(read, head.first))
