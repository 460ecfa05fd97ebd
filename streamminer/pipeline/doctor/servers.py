"""How Kafka, its topics and Redis are set up."""

from collections.abc import Iterator
from typing import Any, Protocol

from streamminer.errors import StateError
from streamminer.pipeline.doctor.findings import Finding, Verdict
from streamminer.pipeline.miner.membership import check_control_topic
from streamminer.pipeline.state import layout
from streamminer.ports import KAFKA_BATCH_BYTES, MAX_RECORD_BYTES
from streamminer.settings import Settings
from streamminer.times import DAY_US, Duration

_LOSSES = {"transactions": "receipts", "drift": "alerts"}


class Probe(Protocol):
    """How the servers are set up, in their own terms."""

    def redis(self) -> dict[str, Any]: ...

    def kafka(self) -> dict[str, Any]: ...

    def topic(self, name: str) -> dict[str, Any] | None: ...


def check_redis(info: dict[str, Any]) -> Iterator[Finding]:
    """Check what the server says of itself."""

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


def check_kafka(probe: Probe, settings: Settings) -> Iterator[Finding]:
    """Check the cluster, and each of the pipeline's topics."""
    cluster = probe.kafka()
    version, brokers = ".".join(map(str, cluster["version"])), cluster["brokers"]
    yield Finding("ok", "Kafka", f"Protocol of version {version}; brokers {', '.join(brokers)}.")
    for role in ("transactions", "rules", "drift", "status", "rejected", "control"):
        name = settings.topic(role)
        if setup := probe.topic(name):
            faults = list(_topic_faults(role, setup, len(brokers)))
            if role == "control":
                faults += _control_faults(name, setup["partitions"], settings)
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
    if role != "transactions" and int(setup["max.message.bytes"]) <= MAX_RECORD_BYTES:
        advice = f"set max.message.bytes={KAFKA_BATCH_BYTES}"
        yield "warning", f"A large record or batch will not fit: {advice}."
    if setup["replicas"] == 1 < brokers:
        yield "warning", "It has one replica, so one broker's failure stops it: add replicas."


def _control_faults(
    name: str, partitions: int, settings: Settings
) -> Iterator[tuple[Verdict, str]]:
    shards = layout.shards_in_use(layout.reading_facts(settings))
    try:
        check_control_topic(name, partitions, len(shards))
    except StateError as error:
        yield "broken", f"{error}."


def _topic_summary(setup: dict[str, Any]) -> str:
    retention_us = 1_000 * int(setup["retention.ms"])
    kept = "kept for good" if retention_us < 0 else f"kept for {Duration(retention_us)}"
    kept = "compacted" if setup["cleanup.policy"] == "compact" else kept
    return f"Partitions {setup['partitions']}, replicas {setup['replicas']}, {kept}."
