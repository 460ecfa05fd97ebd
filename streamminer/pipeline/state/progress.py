"""How far the miners have read, which they tell ingest so that it keeps only a bounded lead."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from streamminer.pipeline.state.checkpoint import stored_position
from streamminer.ports import Store
from streamminer.times import SECOND_US

_PREFIX = "shard/"
# Times are rounded, so that a miner with nothing to read has seldom anything to write.
_TICK_US = 5 * SECOND_US


class Progress(msgspec.Struct):
    """What the owner of a shard last reported."""

    cursors: dict[int, int]
    awaited: int | None = None
    """The partition without which its clock cannot move, while many messages wait for that."""
    seen_us: int = 0
    """When it reported, or 0 if it has stopped."""
    entered_us: int = 0
    """When a message last passed its clock."""


def read_progress(facts: Mapping[str, str]) -> dict[int, Progress]:
    """Give each shard's last report."""
    texts = {name: text for name, text in facts.items() if name.startswith(_PREFIX)}
    decoded = {text: msgspec.json.decode(text, type=Progress) for text in {*texts.values()}}
    return {int(name.removeprefix(_PREFIX)): decoded[text] for name, text in texts.items()}


def report_progress(
    store: Store, facts: Mapping[str, str], shards: Iterable[int], progress: Progress
) -> None:
    """Store a report for some shards, unless the ``facts`` have it already."""
    times = {name: getattr(progress, name) for name in ("seen_us", "entered_us")}
    rounded = {name: time_us - time_us % _TICK_US for name, time_us in times.items()}
    text = msgspec.json.encode(msgspec.structs.replace(progress, **rounded)).decode()
    if names := [name for shard in shards if facts.get(name := f"{_PREFIX}{shard}") != text]:
        store.record_facts(dict.fromkeys(names, text))


class Lead(NamedTuple):
    """The stretch that a log holds, and whether ingest is holding it back."""

    first: int
    next: int
    held: bool


class Brake:
    """Decides which partitions ingest leaves in Kafka for now.

    It cannot lock: a miner reads on without ingest's help unless its clock waits for a partition
    that it has read to the end of its log, and such a partition is never held.
    """

    def __init__(self, store: Store, max_lead: int) -> None:
        self._store, self._max_lead = store, max_lead

    def decide(self, logs: Mapping[int, Lead], *, full: bool) -> tuple[set[int], set[int]]:
        """Name the partitions to hold, and those to store even if the store is ``full``."""
        facts = self._store.facts()
        reports = list(read_progress(facts).values())
        if not reports and (position := stored_position(self._store)):
            reports = [Progress(position.mark.cursors)]  # A miner that is yet to be upgraded.
        urgent = {
            at
            for each in reports
            if (at := each.awaited) is not None
            if at in logs and each.cursors.get(at, 0) >= logs[at].next
        }
        if full and any(each.awaited is not None for each in reports):
            return logs.keys() - urgent, urgent
        partitions = max(1, int(facts.get("partitions", 0)))
        # What is held is let go well below the bound, since each change costs a seek.
        bounds = {at: self._max_lead * (0.75 if log.held else 1) for at, log in logs.items()}
        over = [
            at for at, log in logs.items() if _lead(at, log, reports) * partitions >= bounds[at]
        ]
        heads = {at: self._store.head(at) for at in range(partitions if over else 0)}
        total = sum(
            _lead(at, Lead(head.first, head.next, head.held), reports)
            for at, head in heads.items()
            if head
        )
        return {at for at in over if total >= bounds[at]} - urgent, urgent


def _lead(partition: int, log: Lead, reports: list[Progress]) -> int:
    read = min((each.cursors.get(partition, 0) for each in reports), default=0)
    return max(0, log.next - max(read, log.first))
