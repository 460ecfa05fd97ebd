"""What the miner stores with each generation, for its successor and for readers."""

import msgspec

from streamminer.ports import ALL, Store


class Position(msgspec.Struct):
    """How far the logs had been read, and what the window had come to."""

    cursors: dict[int, int]
    window: str
    edge: int
    trimmed: bool
    """Whether baskets below the edge have been let go."""
    ahead: dict[int, list[int]]
    """The offsets of the baskets in each log that were rejected as ahead of the clock."""
    outcomes: dict[str, int]
    waiting: int


class Checkpoint(msgspec.Struct):
    """One segment's private state."""

    written_us: int
    rules: int
    rule_settings: dict[str, str]
    """The settings by which a reader gets the miner's rules from the counts."""
    raised_from: int | None
    auto_share: str | None
    position: Position | None
    """Only for the segment of the whole feed."""

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(data: bytes) -> "Checkpoint":
        return msgspec.msgpack.decode(data, type=Checkpoint)


def stored_position(store: Store) -> Position | None:
    """Read where the owner of the whole feed last stood."""
    segment = store.read_segment(ALL, counts=False)
    return Checkpoint.decode(segment.checkpoint).position if segment else None
