"""A pipeline's state in Redis.

=================================  ==========  ==================================================
``sm:{NAME}:facts``                hash        facts about the pipeline
``sm:{NAME}:segments``             set         the names of its segments
``sm:{NAME/PARTITION}:head``       hash        a log's head and tally
``sm:{NAME/PARTITION}:log``        sorted set  its chunks, scored by their end
``sm:{NAME:SEGMENT}:miner``        hash        token, checkpoint, and the sizes of the next two
``sm:{NAME:SEGMENT}:window``       hash        public
``sm:{NAME:SEGMENT}:counts``       hash        public
``sm:{NAME:SEGMENT}:SHELF``        hash        the blobs on a shelf
``sm:{NAME:SEGMENT}:unavailable``  set         public, written by users
=================================  ==========  ==================================================

The braces are hash tags: the keys of each call share one, so they share a node of a cluster.
"""

import logging
import struct
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, get_args

import msgpack

from streamminer.adapters.redis import scripts
from streamminer.adapters.redis.connection import Connection
from streamminer.errors import StateError
from streamminer.ports import Chunk, LogHead, Segment, SegmentWrite, Shelf

log = logging.getLogger(__name__)

_BOUNDS = struct.Struct(">qq")
_TALLY = "tally:"
_ARGUMENTS_A_COMMAND = 4_000  # Lua's unpack fails at 8,000


class RedisStore:
    """The ``Store`` port on Redis 7 or Valkey, for the pipeline with this name."""

    def __init__(self, url: str, name: str) -> None:
        self._connection = Connection(url)
        self._name = name
        self._mistyped: set[str] = set()

    def facts(self) -> dict[str, str]:
        """Read what is recorded about the pipeline as a whole."""
        return _texts(self._call("HGETALL", f"sm:{{{self._name}}}:facts").items())

    def record_facts(self, facts: Mapping[str, str]) -> None:
        """Set some of those facts."""
        if facts:
            self._run(scripts.SET_FIELDS, [f"sm:{{{self._name}}}:facts"], *_flat(facts))

    def open_log(self, partition: int, start: int, topic_end: int, source: str = "") -> LogHead:
        """Begin a partition's log at ``start`` unless it exists, and give its head."""
        fields = self._run(scripts.OPEN_LOG, self._log_keys(partition), start, topic_end, source)
        return _head(_texts(_pairs(fields)))

    def head(self, partition: int) -> LogHead | None:
        """Read a log's head, if the log exists."""
        head, _ = self._log_keys(partition)
        fields = self._call("HGETALL", head)
        return _head(_texts(fields.items())) if fields else None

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
        if chunk.end < max(expected, chunk.start + 1):
            return False
        amounts = _flat({_TALLY + what: int(amount) for what, amount in tally.items()})
        arguments = (expected, chunk.start, chunk.end, topic_end, _member(chunk), source, *amounts)
        script = scripts.URGENT_APPEND if urgent else scripts.APPEND
        return bool(self._run(script, self._log_keys(partition), *arguments))

    def mend(self, partition: int, seen: LogHead, head: LogHead, filler: Chunk | None) -> bool:
        """Give a log the ``next``, ends and source of ``head``, only if it is still as ``seen``."""
        arguments = (
            *(seen.first, seen.next, seen.source),
            *(head.next, head.topic_end, head.backlog_end, head.source),
            *((filler.end, _member(filler)) if filler else ()),
        )
        return bool(self._run(scripts.MEND, self._log_keys(partition), *arguments))

    def note_end(self, partition: int, topic_end: int, source: str = "") -> None:
        """Raise the ``topic_end`` of a log that exists."""
        self._run(scripts.NOTE_END, self._log_keys(partition), topic_end, source)

    def note_seen(self, partition: int, seen_us: int, *, held: bool) -> None:
        """Set these fields of a log that exists."""
        self._run(scripts.NOTE_SEEN, self._log_keys(partition), seen_us, held)

    def chunks(self, partition: int, after: int, limit: int) -> list[Chunk]:
        """Read, in order, the first ``limit`` chunks that end above an offset."""
        _, log = self._log_keys(partition)
        members = self._call("ZRANGE", log, f"({after}", "+inf", "BYSCORE", "LIMIT", 0, limit)
        return [_chunk(member) for member in members]

    def trim(self, partition: int, before: int) -> None:
        """Drop the chunks that end at or below an offset, and raise ``first`` to the last end."""
        self._run(scripts.TRIM, self._log_keys(partition), before)

    def claim(self, segment: str, token: str) -> None:
        """Leave a token, whatever was there. Public hashes that are not whole are dropped."""
        # The name comes first, so that no crash leaves blobs that the next miner cannot find.
        self._run(scripts.ADD_NAME, [f"sm:{{{self._name}}}:segments"], segment)
        self._run(scripts.CLAIM, self._segment_keys(segment), token)

    def write_segment(self, segment: str, write: SegmentWrite, expected: str, token: str) -> bool:
        """Apply a write and leave ``token``, only if the token left before is ``expected``.

        Unless it is whole, it also fails if a public hash has been deleted since.
        """
        changes: list[Iterable[Any]] = [_flat(write.window), write.removed, _flat(write.counts)]
        for blobs in write.blobs.values():
            kept = {name: blob for name, blob in blobs.items() if blob is not None}
            changes += [blobs.keys() - kept, _flat(kept)]
        keys = self._segment_keys(segment, *write.blobs)
        arguments = (write.whole, expected, token, write.checkpoint, *map(_packed, changes))
        return bool(self._run(scripts.WRITE_SEGMENT, keys, *arguments))

    def read_segment(self, segment: str, *, counts: bool) -> Segment | None:
        """Read a segment, unless a hash that was asked for has been deleted since its write."""
        found = self._run(scripts.READ_SEGMENT, self._segment_keys(segment), int(counts))
        if not found:
            return None
        token, checkpoint, window, packed = found
        fields = msgpack.unpackb(packed, raw=True)
        counted = dict(zip(fields[::2], map(int, fields[1::2]), strict=True))
        return Segment(_texts(_pairs(window)), counted, checkpoint, token.decode())

    def checkpoint(self, segment: str) -> bytes | None:
        """Read a segment's last checkpoint, even if it has no generation."""
        found: bytes | None = self._call("HGET", self._segment_keys(segment)[0], "checkpoint")
        return found

    def read_blobs(self, segment: str, shelf: Shelf) -> dict[str, bytes]:
        """Read all the blobs on one of a segment's shelves."""
        blobs = self._call("HGETALL", f"sm:{{{self._name}:{segment}}}:{shelf}")
        return {name.decode(): blob for name, blob in blobs.items()}

    def segments(self) -> set[str]:
        """Name the segments that have been claimed."""
        return {name.decode() for name in self._call("SMEMBERS", f"sm:{{{self._name}}}:segments")}

    def unavailable(self, segment: str) -> set[str]:
        """Read the items that users have marked as not to be recommended in a segment."""
        key = f"sm:{{{self._name}:{segment}}}:unavailable"
        try:
            items = self._call("SMEMBERS", key)
        except StateError as error:
            # Users write this key, and a SET typed for SADD must not stop the pipeline.
            if "WRONGTYPE" not in str(error):
                raise
            if key not in self._mistyped:
                log.warning("%s is not a set, so it bars nothing: DEL it, then SADD items.", key)
            self._mistyped.add(key)
            return set()
        self._mistyped.discard(key)
        return {item.decode(errors="replace") for item in items}

    def erase(self, partitions: int, segments: Iterable[str]) -> None:
        """Remove logs, segments, and last what names them, so that a second try finds the rest."""
        for keys in (
            *map(self._log_keys, range(partitions)),
            *(self._segment_keys(segment, *get_args(Shelf)) for segment in segments),
            [f"sm:{{{self._name}}}:{part}" for part in ("facts", "segments")],
        ):
            self._call("UNLINK", *keys)

    def close(self) -> None:
        """Release the connections."""
        self._connection.close()

    def _log_keys(self, partition: int) -> list[str]:
        return [f"sm:{{{self._name}/{partition}}}:{part}" for part in ("head", "log")]

    def _segment_keys(self, segment: str, *shelves: Shelf) -> list[str]:
        parts = ("miner", "window", "counts", *shelves)
        return [f"sm:{{{self._name}:{segment}}}:{part}" for part in parts]

    def _call(self, *command: str | int) -> Any:
        with self._connection.calling() as client:
            return client.execute_command(*command)  # type: ignore[no-untyped-call]

    def _run(self, script: str, keys: list[str], *arguments: Any) -> Any:
        # redis-py would send the repr of a NumPy integer.
        plain = [each if isinstance(each, str | bytes) else int(each) for each in arguments]
        with self._connection.calling() as client:
            return client.register_script(script)(keys, plain)


def _flat(fields: Mapping[Any, Any]) -> Iterator[Any]:
    return chain.from_iterable(fields.items())


def _pairs(flat: list[bytes]) -> Iterable[tuple[bytes, bytes]]:
    return zip(flat[::2], flat[1::2], strict=True)


def _texts(pairs: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    return {field.decode(): value.decode() for field, value in pairs}


def _packed(arguments: Iterable[Any]) -> bytes:
    """Pack the arguments of many commands as one, which is twice as quick as sending each."""
    remaining = iter(arguments)
    commands = list(iter(lambda: list(islice(remaining, _ARGUMENTS_A_COMMAND)), []))
    # Redis's msgpack has no binary type.
    return bytes(msgpack.packb(commands, use_bin_type=False, default=int))


def _member(chunk: Chunk) -> bytes:
    return _BOUNDS.pack(chunk.start, chunk.end) + chunk.data


def _chunk(member: bytes) -> Chunk:
    start, end = _BOUNDS.unpack_from(member)
    return Chunk(start, end, member[_BOUNDS.size :])


def _head(fields: dict[str, str]) -> LogHead:
    return LogHead(
        first=int(fields["first"]),
        next=int(fields["next"]),
        topic_end=int(fields["topic_end"]),
        backlog_end=int(fields["backlog_end"]),
        tally={f.removeprefix(_TALLY): int(n) for f, n in fields.items() if f.startswith(_TALLY)},
        source=fields.get("source", ""),
        seen_us=int(fields.get("seen_us", 0)),
        held=fields.get("held") == "1",
    )
