"""Writing one segment to the store, for as long as nobody else does."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from streamminer.pipeline.state.checkpoint import Checkpoint
from streamminer.ports import BlobChanges, SegmentWrite, Store


class DeposedError(Exception):
    """Somebody else has claimed a segment, or the store lacks a write of this miner's."""

    def __init__(self, segment: str) -> None:
        self.segment = segment


class PublicChanges(NamedTuple):
    """What a generation changes in the public hashes. See ``SegmentWrite``."""

    window: Mapping[str, str]
    counts: Mapping[bytes, int]
    removed: Sequence[bytes]
    whole: bool = False


NO_GENERATION = PublicChanges({}, {}, ())


class SegmentWriter:
    """A claim on a segment. What is read after the claim stays true while its writes succeed."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self.name, self._token = store, name, secrets.token_hex(8)
        store.claim(name, self._token)
        stored = store.read_segment(name, counts=False)
        self.generation = int(stored.window["generation"]) if stored else 0
        """The last one that was written."""
        checkpoint = stored.checkpoint if stored else store.checkpoint(name)
        self.checkpoint = Checkpoint.decode(checkpoint) if checkpoint else Checkpoint()

    def write(self, public: PublicChanges, blobs: BlobChanges, **fields: Any) -> None:
        """Store changes, and some ``fields`` of the checkpoint, as one."""
        # The token moves on first. If this write is lost, with the changes that it took, every
        # later one then fails, and the miner starts again from what the store has.
        expected, self._token = self._token, secrets.token_hex(8)
        if blobs.get("drift") or blobs.get("samples"):
            fields["drift_version"] = self._token
        if blobs.get("model"):
            fields["model_version"] = self._token
        self.checkpoint = msgspec.structs.replace(self.checkpoint, **fields)
        self.generation = int(public.window.get("generation", self.generation))
        write = SegmentWrite(**public._asdict(), checkpoint=self.checkpoint.encode(), blobs=blobs)
        if not self._store.write_segment(self.name, write, expected, self._token):
            raise DeposedError(self.name)

    def is_deposed(self) -> bool:
        """Whether the store's last write of this segment is not this writer's last."""
        stored = self._store.read_segment(self.name, counts=False)
        return stored is None or stored.token != self._token
