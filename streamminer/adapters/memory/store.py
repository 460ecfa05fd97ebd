"""A pipeline's state in process."""

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Iterable, Mapping
from operator import attrgetter
from threading import Lock

from streamminer.ports import Chunk, LogHead, Segment, SegmentWrite, Shelf

_END = attrgetter("end")


class MemoryStore:
    """The ``Store`` port in process. What it gives is a copy, as from a server."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._facts: dict[str, str] = {}
        self._heads: dict[int, LogHead] = {}
        self._logs: dict[int, list[Chunk]] = {}
        self._segments: dict[str, Segment] = {}
        self._names: set[str] = set()
        self._tokens: dict[str, str] = {}
        self._blobs: dict[tuple[str, Shelf], dict[str, bytes]] = {}
        self._unavailable: dict[str, frozenset[str]] = {}

    def facts(self) -> dict[str, str]:
        """Read what is recorded about the pipeline as a whole."""
        with self._lock:
            return dict(self._facts)

    def record_facts(self, facts: Mapping[str, str]) -> None:
        """Set some of those facts."""
        with self._lock:
            self._facts.update(facts)

    def open_log(self, partition: int, start: int, topic_end: int, source: str = "") -> LogHead:
        """Begin a partition's log at ``start`` unless it exists, and give its head."""
        with self._lock:
            self._logs.setdefault(partition, [])
            head = LogHead(start, start, topic_end, topic_end, {}, source)
            return self._heads.setdefault(partition, head)

    def head(self, partition: int) -> LogHead | None:
        """Read a log's head, if the log exists."""
        with self._lock:
            return self._heads.get(partition)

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
        """Store a chunk and move ``next`` to its end, only if ``next`` is ``expected``."""
        with self._lock:
            head = self._heads.get(partition)
            if not head or (head.next, head.source) != (expected, source):
                return False
            if chunk.end < max(expected, chunk.start + 1):
                return False
            log = self._logs[partition]
            if chunk.start < expected:
                if not log or log[-1].start != chunk.start:
                    return False
                log.pop()
            log.append(chunk)
            sums = Counter(head.tally)
            sums.update(tally)
            self._heads[partition] = head._replace(
                next=chunk.end, topic_end=max(head.topic_end, topic_end), tally=dict(sums)
            )
            return True

    def mend(self, partition: int, seen: LogHead, head: LogHead, filler: Chunk | None) -> bool:
        """Give a log the ``next``, ends and source of ``head``, only if it is still as ``seen``."""
        with self._lock:
            now = self._heads.get(partition)
            if not now or (now.first, now.next, now.source) != (seen.first, seen.next, seen.source):
                return False
            log = self._logs[partition]
            del log[bisect_right(log, head.next, key=_END) :]
            if filler:
                insort(log, filler, key=_END)
            self._heads[partition] = now._replace(
                next=head.next,
                topic_end=head.topic_end,
                backlog_end=head.backlog_end,
                source=head.source,
            )
            return True

    def note_end(self, partition: int, topic_end: int, source: str = "") -> None:
        """Raise the ``topic_end`` of a log that exists."""
        with self._lock:
            if (head := self._heads.get(partition)) and head.source == source:
                self._heads[partition] = head._replace(topic_end=max(head.topic_end, topic_end))

    def note_seen(self, partition: int, seen_us: int, *, held: bool) -> None:
        """Set these fields of a log that exists."""
        with self._lock:
            if head := self._heads.get(partition):
                self._heads[partition] = head._replace(seen_us=seen_us, held=held)

    def chunks(self, partition: int, after: int, limit: int) -> list[Chunk]:
        """Read, in order, the first ``limit`` chunks that end above an offset."""
        with self._lock:
            log = self._logs.get(partition, [])
            skipped = bisect_right(log, after, key=_END)
            return log[skipped : skipped + limit]

    def trim(self, partition: int, before: int) -> None:
        """Drop the chunks that end at or below an offset, and raise ``first`` to the last end."""
        with self._lock:
            log = self._logs.get(partition, [])
            if dropped := bisect_right(log, before, key=_END):
                self._heads[partition] = self._heads[partition]._replace(first=log[dropped - 1].end)
                del log[:dropped]

    def claim(self, segment: str, token: str) -> None:
        """Leave a token, whatever was there."""
        with self._lock:
            self._names.add(segment)
            self._tokens[segment] = token

    def write_segment(self, segment: str, write: SegmentWrite, expected: str, token: str) -> bool:
        """Apply a write and leave ``token``, only if the token left before is ``expected``."""
        with self._lock:
            if self._tokens.get(segment) != expected:
                return False
            old, self._tokens[segment] = self._segments.get(segment), token
            window = {**(old.window if old else {}), **write.window}
            counts = old.counts if old and not write.whole else {}
            for field in write.removed:
                counts.pop(field, None)
            counts.update(write.counts)
            self._segments[segment] = Segment(window, counts, write.checkpoint, token)
            for shelf, changes in write.blobs.items():
                blobs = self._blobs.setdefault((segment, shelf), {})
                for name, blob in changes.items():
                    if blob is None:
                        blobs.pop(name, None)
                    else:
                        blobs[name] = blob
            return True

    def read_segment(self, segment: str, *, counts: bool) -> Segment | None:
        """Read a segment that has a generation, with or without its counts."""
        with self._lock:
            if not ((kept := self._segments.get(segment)) and kept.window):
                return None
            counted = kept.counts.copy() if counts else {}
            return Segment(kept.window.copy(), counted, kept.checkpoint, self._tokens[segment])

    def checkpoint(self, segment: str) -> bytes | None:
        """Read a segment's last checkpoint, even if it has no generation."""
        with self._lock:
            return kept.checkpoint if (kept := self._segments.get(segment)) else None

    def read_blobs(self, segment: str, shelf: Shelf) -> dict[str, bytes]:
        """Read all the blobs on one of a segment's shelves."""
        with self._lock:
            return dict(self._blobs.get((segment, shelf), {}))

    def segments(self) -> set[str]:
        """Name the segments that have been claimed."""
        with self._lock:
            return set(self._names)

    def unavailable(self, segment: str) -> set[str]:
        """Read the items marked as not to be recommended in a segment."""
        return set(self._unavailable.get(segment, ()))

    def set_unavailable(self, segment: str, items: Iterable[str]) -> None:
        """Mark these items and no others, as users do in Redis."""
        self._unavailable[segment] = frozenset(items)

    def erase(self, partitions: int, segments: Iterable[str]) -> None:
        """Remove everything but what users have written."""
        with self._lock:
            self._facts, self._names, self._heads, self._logs = {}, set(), {}, {}
            self._segments, self._tokens, self._blobs = {}, {}, {}

    def close(self) -> None:
        """Do nothing: there is no connection."""
