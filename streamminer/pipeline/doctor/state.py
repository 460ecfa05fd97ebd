"""Whether the stored state fits the settings, and keeps up."""

import time
from collections.abc import Iterator
from typing import Any

from streamminer.errors import StateError
from streamminer.pipeline.doctor.findings import Finding, Verdict
from streamminer.pipeline.miner.follower import resumable_position
from streamminer.pipeline.state import layout
from streamminer.pipeline.state.progress import read_progress
from streamminer.pipeline.state.source import Source
from streamminer.pipeline.state.status import read_status
from streamminer.ports import ALL, Store, Topic
from streamminer.settings import Settings


def check_state(store: Store, settings: Settings, topic: Topic | None) -> Iterator[Finding]:
    """Check the store against the settings and the input topic, then the status."""
    try:
        layout.check_facts(store, layout.reading_facts(settings))
        resumable_position(store, settings.window)
    except StateError as error:
        yield Finding("broken", "pipeline", f"With these settings, {error}.")
    head = store.head(0)
    if topic and head and (Source.of(head).topic_id or store.facts().get("topic_id")) != topic.id:
        advice = "The input topic has been created again: ingest will read it from its start."
        yield Finding("warning", "pipeline", advice)
    elif topic and (unseen := _unseen(store, topic)):
        advice = f"Ingest has not seen the last {unseen:,} messages: check that it runs."
        yield Finding("warning", "pipeline", advice)
    if len(terms := {each.mines_by for each in read_progress(store.facts()).values()} - {""}) > 1:
        advice = f"The miners differ ({'; '.join(sorted(terms))}): give all the same settings."
        yield Finding("warning", "pipeline", advice)
    yield from _check_status(read_status(store, ALL, time.time_ns() // 1_000), settings)


def _unseen(store: Store, topic: Topic) -> int:
    """Count what a stopped ingest cannot report as lag. The topic was looked at first."""
    heads = ((store.head(at), extent) for at, extent in enumerate(topic.partitions))
    return sum(
        max(0, Source.of(head).base + extent.end - head.topic_end) for head, extent in heads if head
    )


def _check_status(status: dict[str, Any], settings: Settings) -> Iterator[Finding]:
    def found(verdict: Verdict, text: str) -> Finding:
        return Finding(verdict, "pipeline", text)

    if status["state"] == "miner silent":
        yield found("broken", f"No miner has written since {status['written_at']}: start one.")
    elif status["stale"] == "no miner":
        yield found("broken", "Nothing mines what is stored: start a miner, or see its log.")
    else:
        yield found("ok", "It is {state}: {read:,} messages read, lag {lag:,}.".format(**status))
    if status["stale"] == "no ingest" and status["read"]:
        yield found("broken", "A partition has no ingest worker: start one, or see its log.")
    if drift := status.get("drift"):
        yield Finding(
            "ok", "drift", "{message} Open incidents: {open_incidents:,}.".format(**drift)
        )
    if status["held_back"]:
        yield found("warning", "Ingest waits for the miners: start one, or give them more time.")
    if status["gaps"]:
        advice = "Gaps: {gaps:,}, with {lost:,} messages known to be lost. Ingest's log has each"
        yield found("warning", f"{advice.format(**status)} cause; if it is retention, raise that.")
    if status.get("raised_from"):
        advice = "The budget holds min_count at {min_count:,}, above {raised_from:,}: ask for more"
        yield found("warning", f"{advice.format(**status)} support, or raise max_published.")
    outcomes = status["messages"]
    if rejected := sum(n for outcome, n in outcomes.items() if outcome.startswith("rejected")):
        advice = f"Rejected so far: {rejected:,}. {settings.topic('rejected')} has the reasons."
        yield found("warning", advice)
