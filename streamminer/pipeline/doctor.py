"""Examining a pipeline's servers, stored state and feed, without changing any of them."""

import json
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from streamminer.errors import StateError, UnavailableError
from streamminer.messages import LINE, SALE, VOID, Messages, Rejection
from streamminer.pipeline.miner.follower import Follower
from streamminer.pipeline.state import layout
from streamminer.pipeline.state.source import Source
from streamminer.pipeline.state.status import read_status
from streamminer.ports import ALL, MAX_RECORD_BYTES, Batch, Broker, Store, Topic
from streamminer.settings import Settings
from streamminer.sources.feed import Decoded, Decoder
from streamminer.sources.feed.survey import Survey
from streamminer.sources.items import ItemRules
from streamminer.times import DAY_US, SECOND_US, Duration, to_iso

_SAMPLED_PARTITIONS = 6
_SAMPLED_AT_EACH_END = 250
_MESSAGES_SHOWN = 5
_ITEMS_SHOWN = 6
_PATHS_SHOWN = 30
_TELLING_RUN = 20
_AHEAD_US = 600 * SECOND_US
_LOSSES = {"transactions": "receipts", "drift": "alerts"}
_KINDS = {SALE: "sale", VOID: "void", LINE: "line"}


Verdict = Literal["ok", "warning", "broken"]


class Finding(NamedTuple):
    """One thing that was seen. Unless it is ``ok``, it says what to change."""

    verdict: Verdict
    subject: str
    finding: str


class Probe(Protocol):
    """How the servers are set up, in their own terms."""

    def redis(self) -> dict[str, Any]: ...

    def kafka(self) -> dict[str, Any]: ...

    def topic(self, name: str) -> dict[str, Any] | None: ...


def examine(probe: Probe, broker: Broker, store: Store, settings: Settings) -> Iterator[Finding]:
    """Check all that can be reached. A server that fails is one finding, and hides no other."""
    decoder, items, topic = Decoder(settings), ItemRules(settings), None
    try:
        yield from _check_kafka(probe, settings)
        name = settings.topic("transactions")
        topic = broker.describe(name) if probe.topic(name) else None
    except (UnavailableError, StateError) as error:
        yield _failure("Kafka", error, "Check that it runs, and the setting kafka.")
    try:
        yield from _check_feed([*_sample(broker, name, topic)], decoder, settings) if topic else ()
    except (UnavailableError, StateError) as error:
        yield _failure("feed", error, "No sample could be read.")
    try:
        yield from _check_redis(probe.redis())
        yield from _check_state(store, settings, items, topic)
    except (UnavailableError, StateError) as error:
        yield _failure("Redis", error, "Check that it runs, and the setting redis.")


def _failure(subject: str, error: Exception, advice: str) -> Finding:
    return Finding("broken", subject, f"{str(error).rstrip('.')}. {advice}")


def _check_redis(info: dict[str, Any]) -> Iterator[Finding]:
    def found(verdict: Verdict, text: str) -> Finding:
        return Finding(verdict, "Redis", text)

    version, policy = str(info["redis_version"]), info.get("maxmemory_policy", "unknown")
    used, most = info["used_memory"], info.get("maxmemory", 0)
    yield found("ok", f"Version {version}, using {used / 1e6:,.0f} MB; eviction policy {policy}.")
    if int(version.partition(".")[0]) < 7:
        yield found("broken", "It is too old: use Redis 7 or later, or Valkey.")
    if info.get("role") == "slave":
        yield found("broken", "It is a read-only replica: set redis to the primary's URL.")
    if policy.startswith("allkeys"):
        advice = "It may evict the window: CONFIG SET maxmemory-policy noeviction."
        yield found("broken" if most else "warning", advice)
    if not info.get("aof_enabled"):
        advice = "A restart loses all since the last snapshot, if any: CONFIG SET appendonly yes."
        yield found("warning", advice)
    if most and used > 0.9 * most:
        advice = f"It holds {used / most:.0%} of maxmemory: raise that, or shorten the window."
        yield found("broken" if used >= most else "warning", advice)


def _check_kafka(probe: Probe, settings: Settings) -> Iterator[Finding]:
    cluster = probe.kafka()
    version, brokers = ".".join(map(str, cluster["version"])), cluster["brokers"]
    yield Finding("ok", "Kafka", f"Protocol of version {version}; brokers {', '.join(brokers)}.")
    for role in ("transactions", "rules", "drift", "status", "rejected", "control"):
        name = settings.topic(role)
        if setup := probe.topic(name):
            faults = list(_topic_faults(role, setup, len(brokers)))
            yield from (Finding(verdict, name, text) for verdict, text in faults)
            if not faults:
                yield Finding("ok", name, _topic_summary(setup))
        elif name == settings.input_topic:
            yield Finding("broken", name, "It does not exist: create it, or correct input_topic.")
        else:
            yield Finding("ok", name, "It does not exist yet, and the pipeline will create it.")


def _topic_faults(role: str, setup: dict[str, Any], brokers: int) -> Iterator[tuple[Verdict, str]]:
    if "cleanup.policy" not in setup:
        yield "warning", "Its settings cannot be read: allow DescribeConfigs on it."
        return
    policy, retention_us = setup["cleanup.policy"], 1_000 * int(setup["retention.ms"])
    if role in ("rules", "status") and policy != "compact":
        yield "broken", "Retention deletes its live records: set cleanup.policy=compact."
    if role == "transactions" and "compact" in policy:
        yield "warning", "Compaction drops receipts that share a key: set cleanup.policy=delete."
    if role == "drift" and "compact" in policy:
        yield (
            "warning",
            "Compaction drops the alerts that open incidents: set cleanup.policy=delete.",
        )
    if role in _LOSSES and "delete" in policy and 0 <= retention_us < DAY_US:
        kept = Duration(retention_us)
        yield "warning", f"An outage of over {kept} loses {_LOSSES[role]}: raise retention.ms."
    if role == "rejected" and int(setup["max.message.bytes"]) <= MAX_RECORD_BYTES:
        yield "warning", "A large rejected message will not fit: set max.message.bytes=1048588."
    if role == "control" and setup["partitions"] != layout.SHARDS:
        yield "broken", f"It must have {layout.SHARDS} partitions: delete it, and start again."
    if setup["replicas"] == 1 < brokers:
        yield "warning", "It has one replica, so one broker's failure stops it: add replicas."


def _topic_summary(setup: dict[str, Any]) -> str:
    retention_us = 1_000 * int(setup["retention.ms"])
    kept = "kept for good" if retention_us < 0 else f"kept for {Duration(retention_us)}"
    kept = "compacted" if setup["cleanup.policy"] == "compact" else kept
    return f"Partitions {setup['partitions']}, replicas {setup['replicas']}, {kept}."


def _sample(broker: Broker, name: str, topic: Topic) -> Iterator[Batch]:
    """Read the oldest and the newest records of some partitions, as if they were sent now."""
    filled = (
        (at, range(*each)) for at, each in enumerate(topic.partitions) if each.end > each.first
    )
    for partition, held in islice(filled, _SAMPLED_PARTITIONS):
        offsets = sorted({*held[:_SAMPLED_AT_EACH_END], *held[-_SAMPLED_AT_EACH_END:]})
        values, now_ms = broker.look_up(name, partition, offsets), time.time_ns() // 1_000_000
        times_ms = [now_ms] * len(values)
        yield Batch(partition, held.start, held.stop, held.stop, offsets, times_ms, values)


def _check_feed(batches: list[Batch], decoder: Decoder, settings: Settings) -> Iterator[Finding]:
    if not batches:
        yield Finding("warning", "feed", "The topic is empty: `streamminer feed FILE` fills it.")
        return
    sample = [decoder.decode(batch, 1_000 * batch.times_ms[0]) for batch in batches]
    findings = [*_check_sample(sample, settings), *_check_newest(sample)]
    yield from findings
    survey = Survey(batches, settings)
    if survey.values and any(each.verdict == "broken" for each in findings):
        paths = sorted(survey.values, key=lambda path: -len(survey.values[path]))[:_PATHS_SHOWN]
        yield Finding("ok", "mapping", f"The commonest paths are {', '.join(sorted(paths))}.")
    if not settings.preset:
        yield from _check_mapping(survey, settings)


def _check_mapping(survey: Survey, settings: Settings) -> Iterator[Finding]:
    for key, path in survey.unmapped().items():
        advice = f"Nothing reads what looks like its {key}: try {key} = {json.dumps(path)}"
        yield Finding("warning", "mapping", advice)
    if survey.has_local_times() and str(settings.timezone) == "UTC":
        advice = "Times name no zone, and are read as UTC: if they are local, set timezone."
        yield Finding("warning", "mapping", advice)


def _check_newest(sample: list[Decoded]) -> Iterator[Finding]:
    """Find what has gone wrong lately, which a sound past would outweigh."""
    for messages, rejections, _ in sample:
        last = messages["offset"].max(initial=-1)
        run = [each for each in rejections if each.offset > last]
        if len(messages) and len(run) >= _TELLING_RUN:
            text = f"The last {len(run):,} are all rejected: see what the sender has changed."
            yield Finding("broken", _place(run[0].partition, run[0].offset), text)
    fields = np.concatenate([each.messages.fields for each in sample])
    if len(ahead := fields[fields["ts_us"] > fields["sent_ms"] * 1_000 + _AHEAD_US]):
        text = f"It waits for its time, {to_iso(ahead[0]['ts_us'])}, with {len(ahead) - 1:,} more"
        place = _place(ahead[0]["partition"], ahead[0]["offset"])
        yield Finding("warning", place, f"{text}: check the till's clock, and timezone.")


def _check_sample(sample: list[Decoded], settings: Settings) -> Iterator[Finding]:
    messages = Messages.concat([each.messages for each in sample])
    rejections = [rejection for each in sample for rejection in each.rejections]
    skipped = sum(each.skipped for each in sample)
    tally = f"Of a sample, {len(messages):,} are read, {len(rejections):,} rejected"
    tally += f" and {skipped:,} skipped."
    if len(messages) > len(rejections):
        yield Finding("ok", "feed", tally)
    else:
        yield Finding("broken", "feed", f"{tally} Check preset and mapping against a message.")
    yield from _readings(messages)
    yield from _refusals(rejections)
    if len(messages) and settings.segment_by and not messages["segment"].any():
        advice = f"No message has the field {settings.segment_by}: correct segment_by."
        yield Finding("broken", "feed", advice)
    if len(messages) and not len(messages.baskets.item_ids):
        yield Finding("broken", "feed", "No message has an item: check preset and mapping.")


def _readings(messages: Messages) -> Iterator[Finding]:
    for fields, basket in islice(
        zip(messages.fields, messages.baskets, strict=True), _MESSAGES_SHOWN
    ):
        when = "at the record's time" if fields["untimed"] else f"at {to_iso(fields['ts_us'])}"
        text = f"A {_KINDS[fields['kind']]} {when}, with {'an' if fields['receipt'] else 'no'} id"
        text += f", in {messages.segments[fields['segment'] - 1]}" if fields["segment"] else ""
        text += f": {', '.join(map(repr, basket[:_ITEMS_SHOWN]))}" if basket else ""
        text += f" and {len(basket) - _ITEMS_SHOWN:,} more" if basket[_ITEMS_SHOWN:] else ""
        yield Finding("ok", _place(fields["partition"], fields["offset"]), f"{text}.")


def _refusals(rejections: Iterable[Rejection]) -> Iterator[Finding]:
    alike: dict[str, list[Rejection]] = {}
    for each in rejections:
        alike.setdefault(each.explanation, []).append(each)
    for first, *others in sorted(alike.values(), key=len, reverse=True)[:_MESSAGES_SHOWN]:
        more = f", with {len(others):,} more" if others else ""
        text = f"Rejected as {first.reason}{more}. {first.explanation}"
        yield Finding("warning", _place(first.partition, first.offset), text)


def _place(partition: int, offset: int) -> str:
    return f"partition {partition} offset {offset}"


def _check_state(
    store: Store, settings: Settings, items: ItemRules, topic: Topic | None
) -> Iterator[Finding]:
    try:
        layout.check_facts(store, layout.reading_facts(settings))
        Follower(store, settings, items, ())  # It refuses a window that the logs cannot fill.
    except StateError as error:
        yield Finding("broken", "pipeline", f"With these settings, {error}.")
    head = store.head(0)
    if topic and head and (Source.of(head).topic_id or store.facts().get("topic_id")) != topic.id:
        advice = "The input topic has been created again: ingest will read it from its start."
        yield Finding("warning", "pipeline", advice)
    elif topic and (unseen := _unseen(store, topic)):
        advice = f"Ingest has not seen the last {unseen:,} messages: check that it runs."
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
