"""Removing what a pipeline has stored and published, so that its name can start anew."""

from itertools import count, takewhile
from typing import NamedTuple

from streamminer.errors import StateError
from streamminer.pipeline.miner.records import read_inherited
from streamminer.pipeline.state import layout
from streamminer.pipeline.state.progress import read_progress
from streamminer.pipeline.state.source import publish_anchors, read_anchors
from streamminer.pipeline.state.status import INGEST_SILENT_US
from streamminer.ports import Broker, Record, Store
from streamminer.settings import Settings
from streamminer.times import SECOND_US


class Remains(NamedTuple):
    """What there is to remove."""

    partitions: int
    segments: set[str]
    rule_keys: list[bytes]


def refuse_if_running(store: Store, settings: Settings, now_us: int) -> None:
    """A worker that is missed, being paused, takes the reset for a flush and fills Redis again."""
    facts = store.facts()
    heads = map(store.head, range(int(facts.get("partitions", 0))))
    seen_us = {
        "ingest": [head.seen_us for head in heads if head],
        "miner": [each.seen_us for each in read_progress(facts).values()],
    }
    since_us = now_us - INGEST_SILENT_US
    if roles := [role for role, times in seen_us.items() if max(times, default=0) > since_us]:
        raise StateError(
            f"pipeline {settings.name} is running ({', '.join(roles)}): stop its workers first. "
            f"One that was killed counts for {INGEST_SILENT_US // SECOND_US} seconds"
        )


def find_remains(broker: Broker, store: Store, settings: Settings) -> Remains:
    """Look in both servers, since either may have lost what the other names."""
    layout.create_output_topics(broker, settings)
    inherited = read_inherited(broker, settings)
    known = max(int(store.facts().get("partitions", 0)), len(read_anchors(broker, settings).logs))
    partitions = known + len(list(takewhile(store.head, count(known))))
    keys = sorted(key for each in inherited.values() for key in each.live_keys)
    return Remains(partitions, store.segments() | inherited.keys(), keys)


def remove(broker: Broker, store: Store, settings: Settings, remains: Remains) -> None:
    """Remove it all. If this is cut short, it can be done again."""
    broker.publish(settings.topic("rules"), (Record(key, None) for key in remains.rule_keys))
    statuses = [Record(name.encode(), None) for name in sorted(remains.segments)]
    broker.publish(settings.topic("status"), statuses)
    publish_anchors(broker, settings, None)
    store.erase(remains.partitions, remains.segments)
