"""How a pipeline is doing, from the store alone."""

from collections import Counter
from typing import Any

import msgspec

from streamminer.pipeline.checkpoint import Checkpoint, stored_position
from streamminer.ports import Store
from streamminer.times import SECOND_US, to_iso

# A miner writes at least twice a minute.
_SILENT_US = 90 * SECOND_US


def read_status(store: Store, segment: str, now_us: int) -> dict[str, Any]:
    """Report a segment's last generation, and what became of every message that was read.

    ``state`` is ``not started``, ``catching up``, ``running`` or ``miner silent``. Once there
    is a generation, ``drift`` has a ``state`` (``off``, ``learning`` or ``watching``), a
    ``message`` and ``open_incidents``, and ``model`` is ``None`` or has the ``generation`` that it
    was fitted to and its ``age_s``.
    """
    position = stored_position(store)  # First, so that it is never ahead of the heads.
    partitions = range(int(store.facts().get("partitions", 0)))
    heads = {partition: head for partition in partitions if (head := store.head(partition))}
    tally = sum((Counter(head.tally) for head in heads.values()), Counter[str]())
    read, lost = tally.pop("read", 0), tally.pop("lost", 0)
    if position:
        tally += Counter(position.outcomes) + Counter(waiting=position.waiting)
    tally["unmined"] = max(0, read - tally.total())
    cursors = position.mark.cursors if position else {}
    status: dict[str, Any] = {
        "state": "catching up" if heads else "not started",
        "segment": segment,
        "lag": sum(
            max(0, head.topic_end - cursors.get(at, head.next)) for at, head in heads.items()
        ),
        "read": read,
        "lost": lost,
        "messages": dict(sorted((+tally).items())),
    }
    if stored := store.read_segment(segment, counts=False):
        window, checkpoint = stored.window, Checkpoint.decode(stored.checkpoint)
        status |= {name: int(window[name]) for name in ("generation", "baskets", "min_count")}
        status |= {
            "state": "running" if now_us - checkpoint.written_us < _SILENT_US else "miner silent",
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
    return status


def _model(checkpoint: Checkpoint, now_us: int) -> dict[str, Any] | None:
    if not checkpoint.model_version:
        return None
    age_s = round(max(0, now_us - checkpoint.model_us) / SECOND_US, 1)
    return {"generation": checkpoint.model_generation, "age_s": age_s}
