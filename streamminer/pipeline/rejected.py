"""The rejected topic: messages that cannot count, each with its reason."""

import logging
from collections import Counter
from collections.abc import Sequence

from streamminer.messages import Rejection
from streamminer.ports import MAX_RECORD_BYTES, Broker, Record
from streamminer.settings import Settings

log = logging.getLogger(__name__)


def publish_rejections(
    broker: Broker,
    settings: Settings,
    rejections: Sequence[Rejection],
    values: Sequence[bytes | None],
) -> None:
    """Publish rejected messages, and return once Kafka has them all."""
    if rejections:
        records = (_record(settings, *each) for each in zip(rejections, values, strict=True))
        broker.publish(settings.topic("rejected"), records)
        log.debug("Rejected %s.", dict(Counter(rejection.reason for rejection in rejections)))


def _record(settings: Settings, rejection: Rejection, value: bytes | None) -> Record:
    headers = {"topic": settings.topic("transactions"), **rejection._asdict()}
    value = (value or b"") if settings.rejected_payload else b""
    if len(value) > MAX_RECORD_BYTES:
        headers["truncated_from"] = len(value)
    encoded = [(name, str(text).encode()) for name, text in headers.items()]
    return Record(None, value[:MAX_RECORD_BYTES], encoded)
