"""What the miner stores with each generation, for its successor and for readers."""

from typing import Literal

import msgspec

from streamminer.ports import ALL, Store


class Mark(msgspec.Struct):
    """A point in the stream: how far the logs had been read, and what the clock showed."""

    cursors: dict[int, int]
    clock_us: int

    def is_within(self, other: "Mark") -> bool:
        """Whether the other has come at least as far in every way."""
        read = all(cursor <= other.cursors.get(at, 0) for at, cursor in self.cursors.items())
        return read and self.clock_us <= other.clock_us


class Position(msgspec.Struct):
    """What the window of the whole feed had come to."""

    mark: Mark
    window: str
    edge: int
    trimmed: bool
    """Whether baskets below the edge have been let go."""
    ahead: dict[int, list[int]]
    """The offsets of the baskets in each log that were rejected as ahead of the clock."""
    outcomes: dict[str, int]
    waiting: int


class DriftState(msgspec.Struct, frozen=True):
    """Whether drift can be seen, as the status gives it."""

    state: Literal["off", "learning", "watching"] = "off"
    message: str = "Drift is off, since drift_budget is 0."
    open_incidents: int = 0


class Checkpoint(msgspec.Struct):
    """One segment's private state."""

    written_us: int = 0
    rules: int = 0
    """Those that are live on the topic."""
    strong_rules: int = 0
    """Their number before any filter."""
    rule_settings: dict[str, str] = {}
    """The settings by which a reader gets the miner's rules from the counts."""
    raised_from: int | None = None
    auto_share: str | None = None
    refresh_s: float = 0
    """How long its last generation took to mine and store."""
    rerun_s: float = 0
    """How long its window last took to mine from scratch."""
    position: Position | None = None
    """Only for the segment of the whole feed."""
    drift: DriftState = DriftState()
    drift_version: str = ""
    """Changes with the incidents and with the samples, so at every refresh of a busy feed."""
    model_version: str = ""
    """Changes with the model. Empty while there is none."""
    model_us: int = 0
    """When the window that the model was fitted to was copied."""
    model_generation: int = 0
    """That window's generation."""

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(data: bytes) -> "Checkpoint":
        return msgspec.msgpack.decode(data, type=Checkpoint)


def read_checkpoint(store: Store, segment: str) -> Checkpoint | None:
    """Read a segment's checkpoint, if it has been written. This is cheap enough to poll."""
    stored = store.read_segment(segment, counts=False)
    return Checkpoint.decode(stored.checkpoint) if stored else None


def read_mark(store: Store, segment: str) -> Mark | None:
    """Read the point up to which a segment's drift samples and history have been fed."""
    blob = store.read_blobs(segment, "mark").get("mark")
    return msgspec.msgpack.decode(blob, type=Mark) if blob else None


def stored_position(store: Store) -> Position | None:
    """Read where the owner of the whole feed last stood."""
    stored = store.checkpoint(ALL)
    return Checkpoint.decode(stored).position if stored else None
