"""How a pipeline is doing, from the store alone."""

from collections import Counter
from collections.abc import Collection
from typing import Any, Literal

import msgspec

from streamminer.pipeline.state.checkpoint import Checkpoint, stored_position
from streamminer.pipeline.state.layout import shard_of
from streamminer.pipeline.state.progress import Progress, read_progress
from streamminer.pipeline.state.source import Source
from streamminer.ports import LogHead, Segment, Store
from streamminer.times import SECOND_US, to_iso

Staleness = Literal["no ingest", "no miner", "held back", "waiting for the clock", "feed quiet"]

INGEST_SILENT_US = 30 * SECOND_US
"""Ingest reports every few seconds, unless its group is being dealt out again."""
# A miner may be mining from scratch.
_MINER_SILENT_US = 90 * SECOND_US
_QUIET_US = 60 * SECOND_US


def read_status(store: Store, segment: str, now_us: int) -> dict[str, Any]:
    """Report a segment's last generation, and what became of every message that was read.

    ``state`` is ``not started``, ``catching up``, ``running`` or ``miner silent``, and ``stale``
    is ``None`` or says why the rules are not keeping up. Once there is a generation, ``drift`` has
    a ``state`` (``off``, ``learning`` or ``watching``), a ``message`` and ``open_incidents``, and
    ``model`` is ``None`` or has the ``generation`` that it was fitted to and its ``age_s``.
    """
    position = stored_position(store)  # First, so that it is never ahead of the heads.
    facts = store.facts()
    partitions = range(int(facts.get("partitions", 0)))
    heads = {partition: head for partition in partitions if (head := store.head(partition))}
    progress = read_progress(facts).get(shard_of(segment))
    tally = sum((Counter(head.tally) for head in heads.values()), Counter[str]())
    read, _ = tally.pop("read", 0), tally.pop("lost", 0)
    if position:
        tally += Counter(position.outcomes) + Counter(waiting=position.waiting)
    tally["unmined"] = max(0, read - tally.total())
    cursors = progress.cursors if progress else position.mark.cursors if position else {}
    sources = list(map(Source.of, heads.values()))
    status: dict[str, Any] = {
        "state": "catching up" if heads else "not started",
        "stale": _staleness(heads.values(), progress, tally["waiting"], now_us),
        "segment": segment,
        "lag": sum(
            max(0, head.topic_end - cursors.get(at, head.first)) for at, head in heads.items()
        ),
        "held_back": any(head.held and _is_read(head, now_us) for head in heads.values()),
        "read": read,
        "gaps": sum(source.gaps for source in sources),
        "lost": sum(source.lost for source in sources),
        "messages": dict(sorted((+tally).items())),
    }
    if stored := store.read_segment(segment, counts=False):
        status |= _generation(stored, progress, now_us)
    return status


def _generation(stored: Segment, progress: Progress | None, now_us: int) -> dict[str, Any]:
    window, checkpoint = stored.window, Checkpoint.decode(stored.checkpoint)
    stopped = progress and not progress.seen_us
    silent = stopped or now_us - checkpoint.written_us >= _MINER_SILENT_US
    return {
        "state": "miner silent" if silent else "running",
        **{name: int(window[name]) for name in ("generation", "baskets", "min_count")},
        "raised_from": checkpoint.raised_from,
        "rules": checkpoint.rules,
        "window_start": window["start"] or None,
        "window_end": window["end"] or None,
        "written_at": to_iso(checkpoint.written_us),
        "refresh_s": checkpoint.refresh_s,
        "rerun_s": checkpoint.rerun_s,
        "drift": msgspec.structs.asdict(checkpoint.drift),
        "model": _model(checkpoint, now_us),
    }


def _is_read(head: LogHead, now_us: int) -> bool:
    return bool(head.seen_us) and now_us - head.seen_us < INGEST_SILENT_US


def _staleness(
    heads: Collection[LogHead], progress: Progress | None, waiting: int, now_us: int
) -> Staleness | None:
    if not (heads and all(_is_read(head, now_us) for head in heads)):
        return "no ingest"
    if not (progress and progress.seen_us and now_us - progress.seen_us < _MINER_SILENT_US):
        return "no miner"
    if any(head.held for head in heads):
        return "held back"
    if now_us - progress.entered_us < _QUIET_US:
        return None
    return "waiting for the clock" if waiting or progress.awaited is not None else "feed quiet"


def _model(checkpoint: Checkpoint, now_us: int) -> dict[str, Any] | None:
    if not checkpoint.model_version:
        return None
    age_s = round(max(0, now_us - checkpoint.model_us) / SECOND_US, 1)
    return {"generation": checkpoint.model_generation, "age_s": age_s}
