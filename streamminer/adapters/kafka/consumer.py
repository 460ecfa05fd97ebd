"""The ``Consumer`` port, over a group member of either client."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from streamminer.adapters.kafka.reader import UnreadableError
from streamminer.adapters.kafka.topics import Topics
from streamminer.errors import UnavailableError
from streamminer.ports import Batch, OutOfRangeError

_READ_S = 0.1  # a client does not end a read for a new assignment, so reads are short
_CHECK_EVERY_S = 1.0
_STALLED_CHECKS = 15

OnAssignment = Callable[[frozenset[int]], None]
"""Told all of a member's partitions after each rebalance, and none when it has been expelled."""


class Fetched(NamedTuple):
    """What a read brought from one partition, and the offset that it reached."""

    end: int
    offsets: Sequence[int] = ()
    times_ms: Sequence[int] = ()
    values: Sequence[bytes | None] = ()


class Member(Protocol):
    """A client in a group. After an assignment, it fetches nothing until ``start_at``."""

    @property
    def rebalancing(self) -> bool:
        """Whether it is waiting for an assignment."""

    def start_at(self, positions: Mapping[int, int]) -> None:
        """Read each assigned partition from a position."""

    def read(self, timeout_s: float) -> dict[int, Fetched]:
        """Wait at most this long for records."""

    def high_watermark(self, partition: int) -> int:
        """Give the end, open transactions included, that came with the last fetch, or 0."""

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Send offsets to the group, without waiting or failing."""

    def close(self) -> None:
        """Leave the group."""


class GroupConsumer:
    """Keeps the positions itself, so that no failure or rebalance in a client can skip a record.

    A partition stays this member's during a rebalance, until an assignment comes without it.
    """

    def __init__(
        self,
        topics: Topics,
        topic: str,
        join: Callable[[OnAssignment], Member],
        resume: Callable[[int], int],
    ) -> None:
        self._topics = topics
        self._topic = topic
        self._join = join
        self._resume = resume
        self._member: Member | None = None
        self._assignments: deque[frozenset[int]] = deque()
        self._positions: dict[int, int] = {}
        self._member_in_step = False
        self._topic_id: str | None = None
        self._partitions = 0
        self._ends: dict[int, int] = {}
        self._check_due = 0.0
        self._stalled_checks = 0

    def poll(self, timeout_s: float) -> list[Batch]:
        """Wait at most this long for records, and give a batch for every assigned partition."""
        deadline = time.monotonic() + timeout_s
        try:
            while True:
                batches = self._read(max(0.0, min(_READ_S, deadline - time.monotonic())))
                if any(b.end > b.start for b in batches) or time.monotonic() >= deadline:
                    break
        except BaseException as error:
            self._member_in_step = False
            if isinstance(error, UnreadableError):
                self.close()
            raise
        self._positions = {batch.partition: batch.end for batch in batches}
        return batches

    def seek(self, partition: int, offset: int) -> None:
        """Make an assigned partition's next batch start here."""
        if self._positions.get(partition, offset) != offset:
            self._positions[partition] = int(offset)
            self._member_in_step = False
            self._stalled_checks = 0

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Tell the group how far it has come, for lag tools only."""
        owned = {p: int(offset) for p, offset in offsets.items() if p in self._positions}
        if owned and self._member and not self._member.rebalancing:
            self._member.commit(owned)

    def close(self) -> None:
        """Leave the group."""
        member, self._member = self._member, None
        if member:
            member.close()
        self._assignments.clear()
        self._positions.clear()

    def _read(self, timeout_s: float) -> list[Batch]:
        if time.monotonic() >= self._check_due:
            self._check_topic()
            self._check_progress()
        member = self._member = self._member or self._join(self._assignments.append)
        # An assignment is announced before rebalancing ends, so this order cannot miss one.
        settled = not member.rebalancing
        self._take_assignments()
        if settled and not self._member_in_step:
            member.start_at(self._positions)
            self._member_in_step = True
        try:
            fetched = member.read(timeout_s)
        except OutOfRangeError as error:
            raise self._explain(error) from error
        if self._assignments or not self._member_in_step:
            fetched = {}
            self._take_assignments()
        reached = {p: fetched.get(p) or Fetched(start) for p, start in self._positions.items()}
        if any(read.end > self._positions[p] for p, read in reached.items()):
            self._stalled_checks = 0
            # Both clients read on in a new topic of the same name, if it is long enough.
            self._check_id(self._topics.id_of(self._topic))
        self._update_ends(member, reached)
        return [
            Batch(p, self._positions[p], read.end, max(read.end, self._ends[p]), *read[1:])
            for p, read in sorted(reached.items())
        ]

    def _take_assignments(self) -> None:
        while self._assignments:
            self._member_in_step = False
            assigned = self._assignments[0]
            self._positions = {p: at for p, at in self._positions.items() if p in assigned}
            if new := sorted(assigned - self._positions.keys()):
                resumed = {partition: int(self._resume(partition)) for partition in new}
                self._ends |= self._topics.ends(self._topic, new)
                self._positions |= resumed
            self._assignments.popleft()  # last, so that a resume that fails is tried again

    def _update_ends(self, member: Member, reached: Mapping[int, Fetched]) -> None:
        """Ask for the last stable offset where the one known is reached and more lies beyond."""
        if member.rebalancing:
            return
        if passed := [
            partition
            for partition, fetched in reached.items()
            if self._ends[partition] <= fetched.end < member.high_watermark(partition)
        ]:
            self._ends |= self._topics.ends(self._topic, passed)

    def _check_topic(self) -> None:
        """Notice what both clients keep quiet about: an outage, a new topic, more partitions."""
        topic_id, partitions = self._topics.require(self._topic)
        self._check_id(topic_id)
        if self._partitions != partitions:
            self.close()
        self._partitions = partitions
        self._ends = self._topics.ends(self._topic, list(self._positions))
        self._check_due = time.monotonic() + _CHECK_EVERY_S

    def _check_id(self, topic_id: str) -> None:
        known_id, self._topic_id = self._topic_id or topic_id, topic_id
        if known_id != topic_id:
            self.close()
            self._check_due = 0.0
            raise OutOfRangeError(f"the topic {self._topic} was deleted and created again")

    def _check_progress(self) -> None:
        """Replace a member that gets none of what there is: a new one says why, or works."""
        fetching = self._member and not self._member.rebalancing
        behind = any(at < self._ends[p] for p, at in self._positions.items())
        self._stalled_checks = self._stalled_checks + 1 if fetching and behind else 0
        if self._stalled_checks > _STALLED_CHECKS:
            self.close()
            raise UnavailableError(f"Kafka has stopped sending the records of {self._topic}")

    def _explain(self, error: OutOfRangeError) -> OutOfRangeError:
        extents = self._topics.describe(self._topic, "read_uncommitted").partitions
        for partition, (first, end) in enumerate(extents):
            if not first <= (position := self._positions.get(partition, first)) <= end:
                return OutOfRangeError(
                    f"offset {position} is outside partition {partition} of {self._topic}, "
                    f"which holds {first} up to {end}"
                )
        self.close()  # The log was cut, and has grown again. The client would not get past that.
        return OutOfRangeError(f"the topic {self._topic} has lost records that were read: {error}")
