"""How far the miners have read, which they tell ingest so that it keeps only a bounded lead."""

from collections.abc import Iterable, Mapping

import msgspec

from streamminer.pipeline.state.layout import shards_in_use
from streamminer.ports import Store
from streamminer.settings import Settings
from streamminer.times import SECOND_US

_PREFIX = "shard/"
# Times are rounded, so that a miner with nothing to read has seldom anything to write.
_TICK_US = 5 * SECOND_US


class Progress(msgspec.Struct):
    """What the owner of a shard last reported."""

    cursors: dict[int, int]
    awaited: int | None = None
    """The partition without which its clock cannot move, while many messages wait for that."""
    seen_us: int = 0
    """When it reported, or 0 if it has stopped."""
    entered_us: int = 0
    """When its window last took a message."""
    mines_by: str = ""
    """Its window and thresholds, in words."""


def mining_terms(settings: Settings) -> str:
    """Say what a miner mines by. Every miner of a pipeline should say the same."""
    names = "window", "min_support", "min_count", "min_confidence", "min_lift"
    return ", ".join(f"{name} {value}" for name in names if (value := getattr(settings, name)))


def read_progress(facts: Mapping[str, str]) -> dict[int, Progress]:
    """Give the last report of each shard in use. Any other's would never be brought up to date."""
    texts = {at: text for at in shards_in_use(facts) if (text := facts.get(f"{_PREFIX}{at}"))}
    decoded = {text: msgspec.json.decode(text, type=Progress) for text in {*texts.values()}}
    return {shard: decoded[text] for shard, text in texts.items()}


def report_progress(
    store: Store, facts: Mapping[str, str], shards: Iterable[int], progress: Progress
) -> None:
    """Store a report for some shards, unless the ``facts`` have it already."""
    times = {name: getattr(progress, name) for name in ("seen_us", "entered_us")}
    rounded = {name: time_us - time_us % _TICK_US for name, time_us in times.items()}
    text = msgspec.json.encode(msgspec.structs.replace(progress, **rounded)).decode()
    if names := [name for shard in shards if facts.get(name := f"{_PREFIX}{shard}") != text]:
        store.record_facts(dict.fromkeys(names, text))
