"""Every setting of both Kafka clients, and of the topics that are created."""

import logging
import time

from streamminer.adapters.kafka.endpoint import Config, Endpoint

CONNECT_TIMEOUT_MS = 3_000
REQUEST_TIMEOUT_MS = 5_000
DELIVERY_TIMEOUT_MS = 20_000  # a dead leader is replaced after 9 s, by default
POLL_RECORDS = 5_000
UNACKNOWLEDGED_RECORDS = 20_000
UNACKNOWLEDGED_BYTES = 16 << 20
PYTHON_LINGER_MS = 50  # a request costs as much as dozens of records, and a send ends in a flush

_BACKOFF_MS = 50
_READER_BACKOFF_MS = 10  # a new client waits this long, twice, before its first fetch
_MAX_BACKOFF_MS = 1_000
_SESSION_TIMEOUT_MS = 6_000  # the least that a broker allows by default
_MAX_POLL_INTERVAL_MS = 300_000  # a member stuck for this long hands its partitions on
_HEARTBEAT_MS = 500  # also how soon a member hears of a rebalance
_FETCH_WAIT_MS = 100  # a fetch from idle partitions holds up the next one from a busy partition
_PARTITION_FETCH_BYTES = 2 << 20
_FETCH_BYTES = 16 << 20
# kafka-python has one batch of a partition in flight, wakes its thread for each record while a full
# one waits, and splits one that is too large for a topic. confluent-kafka does none of these.
_PYTHON_BATCH_BYTES = 900 << 10
_BATCH_BYTES = 256 << 10
_LINGER_MS = 5

# The active segment is never compacted, and by default stays active for a week or a gigabyte.
COMPACTED_TOPIC = {
    "cleanup.policy": "compact",
    "segment.ms": str(10 * 60_000),
    "segment.bytes": str(64 << 20),
    "min.cleanable.dirty.ratio": "0.2",
}


def admin(endpoint: Endpoint) -> Config:
    """Configure kafka-python's admin client. The other clients build on this."""
    return endpoint.for_python() | {
        "client_id": "streamminer",
        "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS,
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        "retry_backoff_ms": _BACKOFF_MS,
        "reconnect_backoff_max_ms": _MAX_BACKOFF_MS,
    }


def producer(endpoint: Endpoint) -> Config:
    """Configure kafka-python's producer."""
    return admin(endpoint) | {
        "metrics_enabled": False,
        "enable_idempotence": True,
        "acks": "all",
        "batch_size": _PYTHON_BATCH_BYTES,
        "linger_ms": PYTHON_LINGER_MS,
        "max_block_ms": REQUEST_TIMEOUT_MS,
    }


def reader(endpoint: Endpoint) -> Config:
    """Configure a kafka-python consumer that reads whatever a topic holds, outside any group."""
    return admin(endpoint) | {
        "metrics_enabled": False,
        "retry_backoff_ms": _READER_BACKOFF_MS,
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_uncommitted",
        "max_poll_records": POLL_RECORDS,
        "fetch_max_wait_ms": _FETCH_WAIT_MS,
        "fetch_max_bytes": _FETCH_BYTES,
        "max_partition_fetch_bytes": _PARTITION_FETCH_BYTES,
    }


def member(endpoint: Endpoint, group: str) -> Config:
    """Configure a kafka-python member of a group."""
    return reader(endpoint) | {
        "client_id": _member_name(),
        "group_id": group,
        "retry_backoff_ms": _BACKOFF_MS,
        "auto_offset_reset": "none",
        "isolation_level": "read_committed",
        "session_timeout_ms": _SESSION_TIMEOUT_MS,
        "max_poll_interval_ms": _MAX_POLL_INTERVAL_MS,
        "heartbeat_interval_ms": _HEARTBEAT_MS,
    }


def confluent_producer(endpoint: Endpoint) -> Config:
    """Configure confluent-kafka's producer."""
    return _confluent(endpoint) | {
        "enable.idempotence": True,
        "acks": "all",
        "partitioner": "murmur2_random",
        "sticky.partitioning.linger.ms": 0,
        "batch.size": _BATCH_BYTES,
        "linger.ms": _LINGER_MS,
        "message.timeout.ms": DELIVERY_TIMEOUT_MS,
        "queue.buffering.max.messages": UNACKNOWLEDGED_RECORDS,
        "queue.buffering.max.kbytes": UNACKNOWLEDGED_BYTES >> 10,
        "delivery.report.only.error": True,
    }


def confluent_member(endpoint: Endpoint, group: str) -> Config:
    """Configure a confluent-kafka member of a group."""
    return _confluent(endpoint) | {
        "client.id": _member_name(),
        "group.id": group,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "error",
        "isolation.level": "read_committed",
        "check.crcs": True,
        "session.timeout.ms": _SESSION_TIMEOUT_MS,
        "max.poll.interval.ms": _MAX_POLL_INTERVAL_MS,
        "heartbeat.interval.ms": _HEARTBEAT_MS,
        "fetch.wait.max.ms": _FETCH_WAIT_MS,
        "fetch.max.bytes": _FETCH_BYTES,
        "max.partition.fetch.bytes": _PARTITION_FETCH_BYTES,
        "fetch.queue.backoff.ms": 10,
    }


def _confluent(endpoint: Endpoint) -> Config:
    return endpoint.for_confluent() | {
        "client.id": "streamminer",
        "allow.auto.create.topics": False,
        "socket.nagle.disable": True,
        "retry.backoff.ms": _BACKOFF_MS,
        "reconnect.backoff.max.ms": _MAX_BACKOFF_MS,
        "log_level": 2,  # critical: every lesser failure that matters is raised
        "logger": logging.getLogger("kafka.librdkafka"),  # or else it writes to standard error
    }


def _member_name() -> str:
    # Both clients deal out partitions in the order of the members' names. So the oldest member
    # keeps partition 0, and a standby that joins does not depose a working miner.
    # They share no sticky assignor: confluent-kafka's is cooperative, and so cannot be in a group
    # with a member that deals by range.
    return f"streamminer-{time.time_ns()}"
