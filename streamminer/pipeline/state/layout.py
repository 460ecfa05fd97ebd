"""A pipeline's topics and segments, and the facts that its stored state depends on."""

import dataclasses
import zlib
from collections.abc import Mapping
from urllib.parse import quote

from streamminer.errors import StateError
from streamminer.pipeline.state.chunks import FORMAT, check_format
from streamminer.ports import ALL, Broker, Store
from streamminer.settings import FeedSettings, Settings

SHARDS = 16
"""Segments are dealt among this many shards, each a partition of the control topic."""

WAY_FORWARD = "set it back, run `streamminer reset`, or start a pipeline with another name"
"""What to do about a setting that the stored state cannot honour."""

_INPUT_PARTITIONS = 3
# An incident can stay open for three weeks, and if Redis loses it, only its alert tells of it.
_ALERTS_KEPT_DAYS = 60


def create_input_topic(broker: Broker, settings: Settings) -> None:
    """Create the input topic, if it is the pipeline's own and missing."""
    if not settings.input_topic:
        broker.create(settings.topic("transactions"), partitions=_INPUT_PARTITIONS)


def create_output_topics(broker: Broker, settings: Settings) -> None:
    """Create the topics that the pipeline writes, unless they exist."""
    broker.create(settings.topic("rules"), partitions=1, compacted=True)
    broker.create(settings.topic("status"), partitions=1, compacted=True)
    broker.create(settings.topic("drift"), partitions=1, kept_days=_ALERTS_KEPT_DAYS)
    broker.create(settings.topic("rejected"), partitions=1)
    broker.create(settings.topic("control"), partitions=SHARDS, compacted=True)


def segment_name(value: str) -> str:
    """Name the segment of a field's value, so that it is never ``all`` nor breaks a Redis tag.

    >>> segment_name("s12"), segment_name("all"), segment_name("100%}")
    ('s12', '%61ll', '100%25%7D')
    """
    if value == ALL:
        return "%61ll"
    return "".join(quote(char) if char in "%{}" else char for char in value)


def shard_of(segment: str) -> int:
    """The shard that a segment belongs to."""
    return 0 if segment == ALL else zlib.crc32(segment.encode()) % SHARDS


def shards_in_use(facts: Mapping[str, str]) -> range:
    """The shards that can have a segment: without ``segment_by``, only that of the whole feed."""
    return range(SHARDS if facts.get("segment_by") else 1)


def reading_facts(settings: Settings) -> dict[str, str]:
    """The settings that decide what ingest stores."""
    names = {field.name for field in dataclasses.fields(FeedSettings)} - {"schema_registry"}
    facts = {name: str(getattr(settings, name) or "") for name in sorted(names)}
    return {"format": str(FORMAT), "input_topic": settings.topic("transactions"), **facts}


def given_facts(settings: Settings) -> dict[str, str]:
    """Those that are not defaults. A miner need not be told any, but must not be told others."""
    usual = reading_facts(Settings(name=settings.name))
    return dict(reading_facts(settings).items() - usual.items())


def check_facts(store: Store, wanted: Mapping[str, str]) -> None:
    """Refuse to add to a log that was read another way."""
    compare_facts(store.facts(), wanted)


def compare_facts(stored: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    """The same, for facts that have been read."""
    check_format(int(stored.get("format", FORMAT)))
    for name, value in sorted(wanted.items()):
        if stored.get(name, value) != value:
            raise StateError(
                f"the stored baskets were read with {name} {stored[name] or 'unset'}, not "
                f"{value or 'unset'}: {WAY_FORWARD}"
            )
