"""What the loops need from outside: a broker of topics and a store of state.

Any call may raise ``UnavailableError`` and be tried again later, and none blocks for long. A
server that refuses for good (no permission, a full disk) raises ``StateError``. No other error
of a client library escapes an adapter.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol

from streamminer.errors import StateError

ALL = "all"
"""The segment that holds the whole feed."""

MAX_RECORD_BYTES = 900_000
"""The largest value that may be published: Kafka takes about 1 MB by default."""

KAFKA_BATCH_BYTES = 1_048_588
"""That default, as a topic's ``max.message.bytes``."""


class NoTopicError(StateError):
    """A topic does not exist."""

    def __init__(self, topic: str, where: str = "") -> None:
        super().__init__(topic, where)  # A child process's error is made again from these.
        self.topic = topic

    def __str__(self) -> str:
        return "the topic {} does not exist{}".format(*self.args)


class OutOfRangeError(StateError):
    """A consumer's position is outside what its partition holds, or the topic is a new one."""


class Record(NamedTuple):
    """A record of a topic. With a key and no value, it is a tombstone."""

    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()


class Batch(NamedTuple):
    """What one poll read from one partition: every record from ``start`` up to ``end``.

    Offsets have gaps, so ``end`` may pass ``start`` when there is no record.
    """

    partition: int
    start: int
    end: int
    topic_end: int
    """The offset that a reader must reach to have caught up, as last heard. At least ``end``."""
    offsets: Sequence[int] = ()
    times_ms: Sequence[int] = ()
    values: Sequence[bytes | None] = ()


class Extent(NamedTuple):
    """The offsets that a partition holds now: from ``first`` up to ``end``."""

    first: int
    end: int


class Topic(NamedTuple):
    """A topic as it is now."""

    id: str
    """Differs once the topic has been deleted and created again."""
    partitions: list[Extent]


class Consumer(Protocol):
    """One member of a consumer group. It reads committed records only, on one thread."""

    def poll(self, timeout_s: float) -> list[Batch]:
        """Wait at most this long for records, and give a batch for every assigned partition.

        A batch starts where that partition's last one ended, or was sought to. An empty list
        means that this member has no partition. Raises ``OutOfRangeError`` until a position that
        is outside its partition has been sought elsewhere.
        """

    def seek(self, partition: int, offset: int) -> None:
        """Make an assigned partition's next batch start here."""

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Tell the group how far it has come, for lag tools only: never waits, never fails."""

    def close(self) -> None:
        """Leave the group, so that the other members take over at once."""


class Broker(Protocol):
    """Topics. Safe to share between threads."""

    def create(
        self, topic: str, *, partitions: int, compacted: bool = False, kept_days: int | None = None
    ) -> None:
        """Create a topic unless it exists, and wait until it can be used.

        With ``compacted``, one that exists is made so too: retention would delete live keys.
        ``kept_days`` is a new topic's retention, in place of the broker's default.
        """

    def describe(self, topic: str) -> Topic:
        """Look up a topic that exists."""

    def offset_at(self, topic: str, partition: int, time_ms: int) -> int:
        """Find the first record at or after a time, or else the partition's end."""

    def publish(self, topic: str, records: Iterable[Record]) -> None:
        """Append records, in order for each key, and return once all are acknowledged."""

    def scan(self, topic: str) -> Iterator[Record]:
        """Read a whole topic up to its present end, tombstones too, in order for each key."""

    def look_up(self, topic: str, partition: int, offsets: Sequence[int]) -> list[bytes | None]:
        """Read the values at some rising offsets, with ``None`` for a record that is gone."""

    def consume(self, topic: str, group: str, resume: Callable[[int], int]) -> Consumer:
        """Join a group. Within ``poll``, ``resume`` gives each new partition's first offset."""

    def close(self) -> None:
        """Release the connections."""


class Chunk(NamedTuple):
    """The messages of one partition from offset ``start`` up to ``end``, encoded."""

    start: int
    end: int
    data: bytes


class LogHead(NamedTuple):
    """Where one partition's log stands."""

    first: int
    """No chunk is missing from here on. Trimming moves it up."""
    next: int
    """The offset that the next append must expect."""
    topic_end: int
    """The partition's end when ingest last looked."""
    backlog_end: int
    """The partition's end when the log was opened."""
    tally: Mapping[str, int]
    """The sums of the tallies of all appends."""
    source: str = ""
    """Where its messages came from. A write that expects another source is refused."""
    seen_us: int = 0
    """When ingest last reported on it, or 0 if that worker has stopped."""
    held: bool = False
    """Whether ingest was then waiting for the miners."""


Shelf = Literal["mark", "drift", "samples", "history", "model"]
"""A segment's named blobs lie on shelves, so that a reader takes only the kind that it needs."""

BlobChanges = Mapping[Shelf, Mapping[str, bytes | None]]
"""The blobs to set on each shelf, with ``None`` for those to delete."""


class SegmentWrite(NamedTuple):
    """One generation of a segment."""

    window: Mapping[str, str]
    """Fields to set in the public ``window`` hash."""
    counts: Mapping[bytes, int]
    """Fields to set in the public ``counts`` hash."""
    removed: Sequence[bytes]
    """Fields to delete from it."""
    checkpoint: bytes
    """What the next miner needs in order to resume."""
    blobs: BlobChanges = MappingProxyType({})
    whole: bool = False
    """Whether ``counts`` replaces all the counts, as in a miner's first write. Blobs stay."""


class Segment(NamedTuple):
    """A segment as it was last written."""

    window: dict[str, str]
    counts: dict[bytes, int]
    checkpoint: bytes
    token: str


class Store(Protocol):
    """One pipeline's state. Each call but ``erase`` is atomic. Safe to share between threads.

    A store that is full refuses ``append`` alone, so that a miner can still work and trim.
    """

    def facts(self) -> dict[str, str]:
        """Read what is recorded about the pipeline as a whole."""

    def record_facts(self, facts: Mapping[str, str]) -> None:
        """Set some of those facts."""

    def open_log(self, partition: int, start: int, topic_end: int, source: str = "") -> LogHead:
        """Begin a partition's log at ``start`` unless it exists, and give its head."""

    def head(self, partition: int) -> LogHead | None:
        """Read a log's head, if the log exists."""

    def append(
        self,
        partition: int,
        expected: int,
        chunk: Chunk,
        topic_end: int,
        tally: Mapping[str, int],
        source: str = "",
        *,
        urgent: bool = False,
    ) -> bool:
        """Store a chunk and move ``next`` to its end, only if ``next`` is ``expected``.

        A chunk that starts below ``expected`` replaces the last chunk, and only if it starts
        where that one did: so a slow feed grows one chunk instead of leaving many tiny ones.
        Even a full store takes an ``urgent`` one.
        """

    def mend(self, partition: int, seen: LogHead, head: LogHead, filler: Chunk | None) -> bool:
        """Give a log the ``next``, ends and source of ``head``, only if it is still as ``seen``.

        The chunks that end above the new ``next`` are dropped, and ``filler`` is added.
        """

    def note_end(self, partition: int, topic_end: int, source: str = "") -> None:
        """Raise the ``topic_end`` of a log that exists."""

    def note_seen(self, partition: int, seen_us: int, *, held: bool) -> None:
        """Set these fields of a log that exists."""

    def chunks(self, partition: int, after: int, limit: int) -> list[Chunk]:
        """Read, in order, the first ``limit`` chunks that end above an offset."""

    def trim(self, partition: int, before: int) -> None:
        """Drop the chunks that end at or below an offset, and raise ``first`` to the last end."""

    def claim(self, segment: str, token: str) -> None:
        """Name a segment and leave a token, so that every earlier writer is fenced off."""

    def write_segment(self, segment: str, write: SegmentWrite, expected: str, token: str) -> bool:
        """Apply a write and leave ``token``, only if the token left before is ``expected``."""

    def read_segment(self, segment: str, *, counts: bool) -> Segment | None:
        """Read a segment that has a generation, with or without its counts."""

    def checkpoint(self, segment: str) -> bytes | None:
        """Read a segment's last checkpoint, even if it has no generation."""

    def read_blobs(self, segment: str, shelf: Shelf) -> dict[str, bytes]:
        """Read all the blobs on one of a segment's shelves."""

    def segments(self) -> set[str]:
        """Name the segments that have been written, or are about to be."""

    def unavailable(self, segment: str) -> set[str]:
        """Read the items that users have marked as not to be recommended in a segment."""

    def erase(self, partitions: int, segments: Iterable[str]) -> None:
        """Remove so many logs, these segments and the facts. What users have written stays."""

    def close(self) -> None:
        """Release the connections."""
