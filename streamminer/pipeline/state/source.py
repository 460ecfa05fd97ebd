"""Where a log's messages came from, as its head records it and as Kafka remembers it."""

import secrets
from contextlib import suppress
from typing import Any, Self

import msgspec

from streamminer.ports import Broker, LogHead, Record
from streamminer.settings import Settings

_ANCHORS = b"anchors"


class Source(msgspec.Struct, frozen=True):
    """How a log's offsets, which only rise, stand to those of its partition, which may not."""

    topic_id: str = ""
    bases: tuple[tuple[int, int], ...] = ((0, 0),)
    """From each log offset on, what is added to Kafka's. A new or truncated topic adds one."""
    origin: int = 0
    """The log offset at which reading began under the last base."""
    counted_until: int = 0
    """Below this, what is read has been read before, and its rejections sent."""
    gaps: int = 0
    lost: int = 0
    """The records in the gaps, as far as that is known."""
    version: str = ""
    """Differs after every change, so that a reader knows to start again."""

    @classmethod
    def of(cls, head: LogHead) -> Self:
        """Read a log's source. The first release stored none, and tallied what was lost."""
        if head.source:
            return msgspec.json.decode(head.source, type=cls)
        lost = head.tally.get("lost", 0)
        return cls(origin=head.first, gaps=int(lost > 0), lost=lost)

    @property
    def base(self) -> int:
        return self.bases[-1][1]

    @property
    def kafka_counted_until(self) -> int:
        return self.counted_until - self.base

    def kafka_offset(self, offset: int) -> int:
        """Give the offset that a message of the log had in Kafka."""
        return offset - next((base for start, base in self.bases[::-1] if offset >= start), 0)

    def changed(self, **fields: Any) -> Self:
        """Give a new version of it."""
        return msgspec.structs.replace(self, **fields, version=secrets.token_hex(4))

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


class Anchor(msgspec.Struct):
    """What the control topic keeps of a log, by which it is begun again if Redis loses it."""

    source: Source
    first: int
    """From here on, the window may need its messages."""
    end: int
    """It had come at least this far."""


class Anchors(msgspec.Struct):
    """Each partition's anchor. There are none until a pipeline has started."""

    pipeline: str = ""
    """Tells the pipeline that left them from a later one with the same name."""
    logs: list[Anchor] = []


def read_anchors(broker: Broker, settings: Settings) -> Anchors:
    """Read the anchors that were last published."""
    latest = {key: value for key, value, _ in broker.scan(settings.topic("control"))}
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(latest.get(_ANCHORS) or b"{}", type=Anchors)
    return Anchors()


def publish_anchors(broker: Broker, settings: Settings, anchors: Anchors | None) -> None:
    """Replace the anchors. With none, the next ingest starts at ``start_from``."""
    value = msgspec.json.encode(anchors) if anchors else None
    broker.publish(settings.topic("control"), [Record(_ANCHORS, value)])
